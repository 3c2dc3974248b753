import { get, poll } from "../common/api.js";
import { Directory } from "../common/directory.js";
import { byId } from "../common/dom.js";
import { drawTrace, traceDrawing } from "./history.js";
import * as detail from "./sensor.js";

let sparks = new Map();
let stopSparks;

const directory = new Directory(byId("sensors"), {
  noun: "sensor",
  totalTitle: "People seen",
  nothingYet: "No sensor has connected yet. Start radaredge capture, or list one under sensors in the site's file.",
  itemsOf: (site) => site.sensors,
  statusOf: detail.statusOf,
  decorate: drawSpark,
}, detail);

export function enter(place, site) {
  directory.enter(place, site);
  const keep = (history) => (sparks = new Map(history.sensors.map((trace) => [trace.name, [history, trace]])));
  stopSparks = poll(2000 + 20 * site.sensors.length, () => get("history"), keep, () => {});
}

export function leave() {
  stopSparks();
  detail.close();
}

export const update = (site) => directory.update(site);

function drawSpark(tile, site) {
  tile.spark ??= tile.appendChild(Object.assign(traceDrawing(), { ariaHidden: "true" }));
  const spark = sparks.get(tile.key);
  if (spark && spark !== tile.drawn) drawTrace(tile.spark, ...spark);
  tile.drawn = spark;
  // It has no time axis, so a frozen one would pass for the present.
  tile.spark.classList.toggle("blank", !site.live);
}
