import { get, poll } from "./api.js";
import { byId, element, followArrows, markCurrent, setNotice, setText, syncChildren } from "./dom.js";
import { drawTrace, traceDrawing } from "./history.js";
import * as detail from "./sensor.js";
import { percent } from "./words.js";

const FEW = 8;
const list = byId("sensor-list");
const narrow = matchMedia("(max-width: 860px)");

let site;
let chosen = null;
let shown;
let sparks = new Map();
let stopSparks;

export function enter(place, latest) {
  const left = chosen;
  chosen = place.get("sensor");
  update(latest);
  stopSparks = poll(2000, () => get("history"), keepSparks, () => {});
  if (!narrow.matches) return;
  // On a phone the sensor takes the list's place, so the focus has to follow.
  if (chosen !== null) byId("sensor-name").focus();
  else [...list.children].find((tile) => tile.key === left)?.focus();
}

export function leave() {
  stopSparks();
  detail.close();
}

export function update(latest) {
  site = latest;
  const { sensors } = site;
  const named = (name) => sensors.find((sensor) => sensor.name === name);
  // A newcomer that sorts first must not take the place of the sensor that is about to be corrected.
  const fallback = narrow.matches && sensors.length > 1 ? undefined : named(shown) ?? sensors[0];
  const current = chosen === null ? fallback : named(chosen);
  shown = current?.name;
  showTotals();
  showList(current);
  byId("sensors").classList.toggle("opened", Boolean(current));
  byId("sensors").classList.toggle("many", sensors.length > FEW);
  byId("sensors").classList.toggle("single", sensors.length === 1);
  if (current) detail.show(current, site);
  else detail.close();
}

function showTotals() {
  const known = site.sensors.filter((sensor) => sensor.count !== null);
  const unknown = site.sensors.length - known.length;
  // With a room unknown, a total is only a lower bound.
  const total = (number) => (known.length ? `${unknown ? "≥ " : ""}${number}` : "–");
  setText(byId("total-people"), total(known.reduce((sum, sensor) => sum + sensor.count, 0)));
  setText(byId("total-occupied"), total(known.filter((sensor) => sensor.occupied).length));
  setText(byId("total-unknown"), `${unknown} of ${site.sensors.length}`);
  byId("total-unknown").classList.toggle("warn", unknown > 0);
}

function showList(current) {
  const filtering = site.sensors.length > FEW;
  const text = byId("filter").value.trim().toLowerCase();
  const matches = ({ name, count }) =>
    !filtering || (name.toLowerCase().includes(text) && (count === null || !byId("only-unknown").checked));
  const listed = new Map(site.sensors.filter(matches).map((sensor) => [sensor.name, sensor]));
  byId("filters").hidden = !filtering;
  syncChildren(list, [...listed.keys()], makeTile, (tile, name) => fillTile(tile, listed.get(name)));
  markCurrent(list, current?.name);
  setNotice(byId("no-sensors"), !site.live ? ""
    : !site.sensors.length ? "No sensor has connected yet. Start radaredge capture, or list one under sensors in the site's file."
    : !listed.size ? "No sensor matches."
    : chosen !== null && !current ? "That sensor is not part of this site."
    : "");
}

function makeTile(name) {
  const parts = {
    count: element("strong", { className: "count" }),
    health: element("span", { className: "health" }),
    spark: Object.assign(traceDrawing(), { ariaHidden: "true" }),
  };
  const title = element("span", { className: "name", title: name }, name);
  const href = `#${new URLSearchParams({ sensor: name })}`;
  return element("a", { className: "tile card", href, parts }, title, parts.count, parts.health, parts.spark);
}

function fillTile(tile, { name, count, confidence, health }) {
  const { parts } = tile;
  setText(parts.count, count ?? "?");
  setText(parts.health, count === null ? health.title : `${percent(confidence)} sure`);
  parts.health.dataset.level = health.level;
  parts.count.dataset.state = count === null ? "unknown" : count ? "occupied" : "empty";
  const spark = sparks.get(name);
  if (spark && spark !== tile.drawn) drawTrace(parts.spark, ...spark);
  tile.drawn = spark;
  // It has no time axis, so a frozen one would pass for the present.
  parts.spark.classList.toggle("blank", !site.live);
}

function keepSparks(history) {
  sparks = new Map(history.sensors.map((trace) => [trace.name, [history, trace]]));
}

followArrows(list);
byId("filters").addEventListener("input", () => update(site));
addEventListener("keydown", (event) => {
  if (event.key !== "/" || event.target.matches("input, select") || !byId("filter").offsetParent) return;
  event.preventDefault();
  byId("filter").focus();
});
