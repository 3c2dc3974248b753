// Saving labels, undoing them, and listing them with their status.
import { explain, get, poll, post } from "../common/api.js";
import { element, setText, syncChildren } from "../common/dom.js";
import { write } from "../common/receipts.js";
import { counted, duration, moment, people } from "../common/words.js";

const MORE = 50;
const FEWEST_ASKED_FOR = 30;
const STATUSES = {
  usable: ["ok", "Ready for training"],
  "not over yet": ["starting", "Not over yet"],
  contradicted: ["fault", "Contradicts another label: undo one"],
  "skewed clock": ["fault", "Unusable: the sensor's clock was off"],
  "no logged frames": ["fault", "Unusable: no frames were kept"],
  saved: ["starting", "Saved"],
  undone: ["starting", "Undone"],
};

// Gives "saved", "undoing" and "undone" events, with the label as their `detail`, and "failed" for a save.
export const changes = new EventTarget();
const announce = (type, detail) => changes.dispatchEvent(new CustomEvent(type, { detail }));
const describe = (label) => `${people(label.count)} in ${label.sensor} at ${moment(label.start_utc_s)}`;

export function saveLabel(subject, count, list, send) {
  const words = { doing: `Saving ${people(count)} for ${subject}`, failed: `Could not save ${people(count)} for ${subject}.` };
  return write(subject, words, async () => {
    const label = await send().catch((error) => {
      announce("failed");
      throw error;
    });
    const replaced = list.overlapping(label).filter((other) => other.count !== count).at(-1);
    announce("saved", label);
    return [`Labelled ${describe(label)}${replaced ? `. The earlier label said ${replaced.count}` : ""}.`, () => undoLabel(label)];
  });
}

function undoLabel(label) {
  announce("undoing", label);
  write(label.id, { doing: `Undoing ${describe(label)}`, failed: `Could not undo ${describe(label)}.` }, async () => {
    // 409 means that it is undone already.
    await post("undo", { label: label.id }).catch((error) => error.status === 409 || Promise.reject(error));
    announce("undone", label);
    return [`Undone: ${describe(label)}.`];
  });
}

export class LabelList {
  constructor(parent, title, shownAtFirst) {
    Object.assign(this, { parent, shownAtFirst, known: new Map(), stopPolling: null, onChange: () => {} });
    this.summary = element("span", { className: "muted" });
    this.rows = element("div", { className: "rows" });
    this.more = element("button", { className: "link", hidden: true }, "Show older labels");
    this.more.addEventListener("click", () => {
      this.shown += MORE;
      this.refresh();
    });
    parent.append(element("div", { className: "heading" }, element("h2", {}, title), this.summary), this.rows, this.more);
    for (const type of ["saved", "undone", "failed"]) {
      changes.addEventListener(type, ({ detail: label }) => {
        if (!this.stopPolling) return;
        if (label && ["", label.sensor].includes(this.sensor)) this.known.set(label.id, { ...label, status: type });
        this.draw();
        this.refresh();
      });
    }
  }

  // "" stands for every sensor.
  follow(sensor) {
    Object.assign(this, { sensor, shown: this.shownAtFirst, known: new Map() });
    this.rows.replaceChildren();
    this.parent.hidden = Boolean(sensor);
    this.refresh();
  }

  stop() {
    this.stopPolling?.();
    this.stopPolling = null;
  }

  allow(site) {
    this.rows.classList.toggle("read-only", !site.may_write);
  }

  // The standing labels that share a moment with a clip or another label.
  overlapping({ sensor, start_utc_s, end_utc_s }) {
    const meets = (label) => label.sensor === sensor && label.end_utc_s > start_utc_s && label.start_utc_s < end_utc_s;
    return [...this.known.values()].filter((label) => label.status !== "undone" && meets(label));
  }

  refresh() {
    this.stop();
    const query = { limit: Math.max(this.shown, FEWEST_ASKED_FOR), ...(this.sensor && { sensor: this.sensor }) };
    this.stopPolling = poll(3000, () => get("labels", query), (answer) => this.take(answer), (error) => setText(this.summary, explain(error)));
  }

  take({ labels, total }) {
    const oldestId = labels.length < total ? labels.at(-1).id : 0;
    for (const label of this.known.values()) if (label.id >= oldestId) label.status = "undone";
    for (const label of labels) this.known.set(label.id, label);
    setText(this.summary, total ? counted(total, "label") : "none yet");
    this.more.hidden = Math.max(total, this.known.size) <= this.shown;
    this.draw();
  }

  // An undone label keeps its row, and none is added on top under the pointer, so that Undo hits what was aimed at.
  draw() {
    const pointedAt = matchMedia("(hover: hover)").matches && this.rows.matches(":hover");
    const newestId = pointedAt ? this.rows.firstChild.key : Infinity;
    const ids = [...this.known.keys()].filter((id) => id <= newestId).sort((a, b) => b - a).slice(0, this.shown);
    syncChildren(this.rows, ids, (id) => makeRow(this.known.get(id)), (row, id) => {
      const { status } = this.known.get(id);
      const [badge, undo] = [...row.children].slice(-2);
      badge.dataset.level = STATUSES[status][0];
      setText(badge, STATUSES[status][1]);
      undo.disabled = row.classList.toggle("undone", status === "undone");
    });
    if (ids.length) this.parent.hidden = false;
    this.onChange();
  }
}

function makeRow(label) {
  const period = `${moment(label.start_utc_s)}, for ${duration(label.end_utc_s - label.start_utc_s)}`;
  return element(
    "div",
    {},
    element("span", { className: "name" }, label.sensor),
    element("span", {}, people(label.count)),
    element("span", { className: "muted" }, period),
    element("span", { className: "health" }),
    element("button", { className: "link once", onclick: () => undoLabel(label), ariaLabel: `Undo ${describe(label)}` }, "Undo"),
  );
}
