// How the rooms were used. What is shown is kept in the address, so a report can be bookmarked.
import { explain, get, poll, urlOf } from "../common/api.js";
import { byId, element, setFacts, setNotice, setText, syncChildren } from "../common/dom.js";
import { byName, duration, people, percent } from "../common/words.js";
import { FloorPlan, partsOf } from "../rooms/floor.js";
import { UseChart, dayName, dayOf, drawWeek, slotFrom } from "./charts.js";

const PERIODS = ["day", "week", "month"];
const REFRESH_MS = 60000;
const chart = new UseChart(byId("use-chart"), byId("use-readout"));
const floor = new FloorPlan(byId("heat-map"));

let asked;
let shown;
let stop;

const linkTo = (changes) => `#${new URLSearchParams(Object.entries({ page: "reports", ...asked, ...changes }).filter(([, value]) => value))}`;
const go = (changes) => (location.hash = linkTo(changes));
const usedShare = (total) => total.occupied_s / (total.occupied_s + total.empty_s);

const COLUMNS = {
  "Occupied": (total) => `${duration(total.occupied_s)} (${percent(usedShare(total))})`,
  "Average people": (total) => total.mean_people.toFixed(1),
  "Peak": (total) => (total.peak ? `${total.peak} on ${slotFrom(total.peak_at, shown.step)}` : "0"),
  "Over capacity": (total) => (total.over_capacity_s ? duration(total.over_capacity_s) : "never"),
};

// With no known moment there are no figures, which is not the same as an empty room.
function figuresOf(total, hasCapacity) {
  const isKnown = (title) => total.mean_people !== null && (hasCapacity || title !== "Over capacity");
  const known = Object.entries(COLUMNS).map(([title, figure]) => [title, isKnown(title) ? figure(total) : "–"]);
  return [...known, ["Unknown", total.unknown_s ? duration(total.unknown_s) : "none"]];
}

export function enter(place, site) {
  const period = PERIODS.includes(place.get("period")) ? place.get("period") : "day";
  asked = { period, date: place.get("date"), room: place.get("room"), zone: place.get("zone") };
  const query = Object.fromEntries(Object.entries(asked).filter(([key, value]) => value && key !== "zone"));
  const names = new Set(["", ...site.rooms.map((room) => room.name), asked.room ?? ""]);
  syncChildren(byId("report-room"), [...names], (name) => new Option(name || "All rooms", name));
  byId("report-room").value = asked.room ?? "";
  for (const button of byId("periods").children) button.ariaPressed = String(button.value === period);
  byId("report-csv").href = urlOf("report.csv", query);
  byId("report").ariaBusy = "true";
  // A room that was removed has a history, but no plan.
  const layout = () => asked.room && get("rooms", { room: asked.room }).then(({ rooms }) => rooms[0], () => null);
  const fail = (error) => {
    byId("report").hidden = true;
    setNotice(byId("report-fault"), explain(error));
  };
  stop = poll(REFRESH_MS, () => Promise.all([get("report", query), layout()]), ([report, room]) => show(report, room, site), fail);
}

export const leave = () => stop();
export function update() {}

function show(report, layout, site) {
  shown = report;
  Object.assign(byId("report"), { hidden: !report.places.length, ariaBusy: "false" });
  setNotice(byId("report-fault"), report.places.length ? "" : "Reports are by room, and this site has none yet.");
  byId("report-date").value = asked.date ?? report.start.slice(0, 10);
  const day = dayName(report.start, asked.period === "month" ? { month: "long", year: "numeric" } : { dateStyle: "full" });
  setText(byId("report-title"), `${asked.room ?? "All rooms"}${asked.zone ? `, ${asked.zone}` : ""}: ${asked.period === "week" ? "week from " : ""}${day}`);
  setText(byId("report-zone"), `Times are the site's (${site.timezone ?? `UTC${report.start.slice(19)}`}). Unknown time is left out of averages and shares.`);
  const capacities = new Map(site.rooms.map((room) => [room.name, room.capacity]));
  const capacityOf = (place) => (place.zone ? null : capacities.get(place.room) ?? null);
  const places = report.places.filter((place) => asked.room || !place.zone).sort((a, b) => byName(a.room, b.room));
  showTable(places, capacityOf);
  byId("report-table").closest(".card").hidden = Boolean(asked.room) && places.length < 2;
  const place = asked.room && (places.find((each) => each.zone === asked.zone) ?? places[0]);
  byId("room-use").hidden = byId("room-patterns").hidden = !place;
  if (place) showPlace(report, place, layout, capacityOf(place));
}

function showTable(places, capacityOf) {
  const rows = places.map((place) => {
    const name = asked.room ? place.zone ?? "The whole room" : place.room;
    const link = element("a", { className: "link name", href: linkTo({ room: place.room, zone: place.zone }) }, name);
    const cells = figuresOf(place.total, capacityOf(place) !== null).map(([, figure]) => element("td", {}, figure));
    cells[0].prepend(element("progress", { value: usedShare(place.total) || 0, ariaHidden: "true" }), " ");
    cells[3].classList.toggle("fault", place.total.over_capacity_s > 0);
    return element("tr", {}, element("td", {}, link), ...cells);
  });
  const heads = [asked.room ? "Zone" : "Room", ...Object.keys(COLUMNS), "Unknown"].map((title) => element("th", {}, title));
  byId("report-table").replaceChildren(element("tr", {}, ...heads), ...rows);
}

function showPlace(report, { total, series, by_weekday_and_hour, zone }, layout, capacity) {
  const hasDoors = !zone && total.entered !== null && Object.keys(layout?.plan.doors ?? {}).length;
  const doors = hasDoors ? [["Through the doors", `${total.entered} in, ${total.left} out`]] : [];
  const partial = total.partial_s ? [["With a sensor missing", duration(total.partial_s)]] : [];
  setFacts(byId("report-totals"), [...figuresOf(total, capacity !== null), ...partial, ...doors]);
  chart.draw(report, series, asked.period, capacity);
  byId("week-table").closest(".card").hidden = asked.period === "day";
  const most = drawWeek(byId("week-table"), by_weekday_and_hour);
  setText(byId("week-scale"), `The strongest colour is an average of ${people(Number(most.toFixed(1)))}. Striped hours have no data.`);
  byId("heat-map").closest(".card").hidden = !layout;
  if (!layout) return;
  setText(byId("heat-scale"), report.heat.cells.length ? "The stronger the colour, the longer people stayed there." : "No positions were recorded in this period.");
  Object.assign(floor, { parts: partsOf(layout.plan), heat: report.heat }).layOut();
}

byId("report-room").addEventListener("change", ({ target }) => go({ room: target.value, zone: null }));
byId("report-date").addEventListener("change", ({ target }) => target.validity.valid && go({ date: target.value }));
byId("periods").addEventListener("click", ({ target }) => target.value && go({ period: target.value }));
byId("earlier").addEventListener("click", () => shown && go({ date: new Date(dayOf(shown.start) - 86400000).toISOString().slice(0, 10) }));
byId("later").addEventListener("click", () => shown && go({ date: shown.end.slice(0, 10) }));
