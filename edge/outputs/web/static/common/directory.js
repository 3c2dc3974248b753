// A searchable list of sensors or rooms with their totals, beside the one that is open.
import { element, followArrows, markCurrent, setFacts, setNotice, setText, syncChildren } from "./dom.js";
import { figure, unaccented } from "./words.js";

const FEW = 8;
const narrow = matchMedia("(max-width: 860px)");

// `kind` has the `noun`, `itemsOf(site)`, `statusOf(item)`, the words for `nothingYet`, and may `decorate` a tile.
// `detail` can `show` an item and `close`.
export class Directory {
  constructor(section, kind, detail) {
    Object.assign(this, { section, kind, detail, chosen: null });
    const label = `Find a ${kind.noun}`;
    this.totals = element("dl", { className: "totals card" });
    this.search = element("input", { type: "search", placeholder: label, ariaLabel: label, ariaKeyShortcuts: "/" });
    this.troubled = element("input", { type: "checkbox" });
    this.filters = element("div", { className: "filters", hidden: true }, this.search, element("label", {}, this.troubled, " Needs a look"));
    this.list = element("div", { className: "list", role: "group", ariaLabel: `List of ${kind.noun}s` });
    this.empty = element("p", { className: "empty", hidden: true });
    section.prepend(element("div", { className: "master" }, this.totals, this.filters, this.list, this.empty));
    followArrows(this.list);
    this.filters.addEventListener("input", () => this.update(this.site));
    addEventListener("keydown", (event) => {
      if (event.key !== "/" || event.target.matches("input, select") || !this.search.offsetParent) return;
      event.preventDefault();
      this.search.focus();
    });
  }

  enter(place, site) {
    const left = this.chosen;
    this.chosen = place.get(this.kind.noun);
    this.update(site);
    if (!narrow.matches) return;
    // On a phone the item takes the list's place, so the focus has to follow.
    if (this.chosen !== null) this.section.querySelector("h1").focus();
    else [...this.list.children].find((tile) => tile.key === left)?.focus();
  }

  update(site) {
    this.site = site;
    const items = this.kind.itemsOf(site);
    const named = (name) => items.find((item) => item.name === name);
    // A newcomer that sorts first must not take the place of the one that is about to be acted on.
    const fallback = narrow.matches && items.length > 1 ? undefined : named(this.shown) ?? items[0];
    const current = this.chosen === null ? fallback : named(this.chosen);
    this.shown = current?.name;
    this.showTotals(items);
    this.showList(items, current);
    this.section.classList.toggle("opened", Boolean(current));
    this.section.classList.toggle("many", items.length > FEW);
    this.section.classList.toggle("single", items.length === 1);
    if (current) this.detail.show(current, site);
    else this.detail.close();
  }

  showTotals(items) {
    const known = items.filter((item) => item.count !== null);
    const unknown = items.length - known.length;
    const total = (number, isLeast) => (known.length ? `${number}${isLeast ? "+" : ""}` : "–");
    const present = known.reduce((sum, item) => sum + item.count, 0);
    setFacts(this.totals, [
      [this.kind.totalTitle, total(present, unknown || known.some((item) => item.at_least || item.partial))],
      ["Occupied", total(known.filter((item) => item.occupied).length, unknown)],
      ["Unknown", `${unknown} of ${items.length}`],
    ]);
    this.totals.lastChild.classList.toggle("warn", unknown > 0);
  }

  showList(items, current) {
    const { noun, statusOf, nothingYet, decorate } = this.kind;
    const filtering = items.length > FEW;
    const text = unaccented(this.search.value.trim());
    const matches = (item) => unaccented(item.name).includes(text) && !(this.troubled.checked && statusOf(item).level === "ok");
    const listed = new Map((filtering ? items.filter(matches) : items).map((item) => [item.name, item]));
    this.filters.hidden = !filtering;
    syncChildren(this.list, [...listed.keys()], (name) => this.makeTile(name), (tile, name) => {
      showStatus(tile.children[1], tile.children[2], listed.get(name), statusOf(listed.get(name)));
      decorate?.(tile, this.site);
    });
    markCurrent(this.list, current?.name);
    setNotice(this.empty, !this.site.live ? ""
      : !items.length ? nothingYet
      : !listed.size ? `No ${noun} matches.`
      : this.chosen !== null && !current ? `That ${noun} is not part of this site.`
      : "");
  }

  makeTile(name) {
    return element(
      "a",
      { className: "tile card", href: `#${new URLSearchParams({ [this.kind.noun]: name })}` },
      element("span", { className: "name" }, name),
      element("strong", { className: "count" }),
      element("span", { className: "health" }),
    );
  }
}

// A count is green only while nothing is in doubt.
export function showStatus(count, badge, item, { level, title }) {
  setText(count, figure(item));
  setText(badge, title);
  const state = item.over_capacity ? "over" : item.count === null || level !== "ok" ? "doubtful" : item.count ? "occupied" : "empty";
  if (badge.dataset.level !== level) badge.dataset.level = level;
  if (count.dataset.state !== state) count.dataset.state = state;
}
