import { get, poll, post } from "../common/api.js";
import { showStatus } from "../common/directory.js";
import { byId, choices, setFacts, setText } from "../common/dom.js";
import { moment, percent, unit } from "../common/words.js";
import { LabelList, saveLabel } from "../labels/labels.js";
import { CountPicker } from "../labels/picker.js";
import { HistoryChart } from "./history.js";
import { MapPair } from "./maps.js";

const MAPS_MS = 200;
const SKEWED_S = 2;
const UNSURE_BELOW = 0.6;
const maps = new MapPair(byId("live-maps"));
const chart = new HistoryChart(byId("history"), byId("history-readout"));
const picker = new CountPicker(byId("correction"), correct);
const labels = new LabelList(byId("sensor-labels"), "Your corrections and labels", 3);

let name = null;
let spanS = "300";
let stopMaps = null;
let stopHistory = null;

const ranges = (sensor) => sensor.excluded_ranges_m.map(([near, far]) => `${near}–${far} m`).join(", ");

export function statusOf(sensor) {
  if (sensor.count === null) return sensor.health;
  const unsure = sensor.confidence < UNSURE_BELOW;
  const sure = `${unsure ? "Only " : ""}${percent(sensor.confidence)} sure`;
  if (sensor.excluded_ranges_m.length) return { level: "fault", title: `Ignores ${ranges(sensor)} · ${sure}` };
  return { level: unsure ? "fault" : "ok", title: sure };
}

export function show(sensor, site) {
  if (sensor.name !== name) open(sensor.name, site);
  showStatus(byId("sensor-count"), byId("sensor-health"), sensor, statusOf(sensor));
  setText(byId("sensor-unit"), unit(sensor));
  setText(byId("sensor-advice"), [sensor.health.advice, ...(site.live ? warnings(sensor) : [])].join(" ").trim());
  setFacts(byId("sensor-facts"), facts(sensor));
  picker.allow(site, sensor.connected || !site.live ? "" : "The sensor is not sending, so there is nothing to label.");
  labels.allow(site);
  maps.excludedM = sensor.excluded_ranges_m;
  followMaps(sensor.connected);
}

export function close() {
  followMaps(false);
  stopHistory?.();
  labels.stop();
  name = null;
  byId("sensor").hidden = true;
}

function open(sensorName, site) {
  close();
  name = sensorName;
  setText(byId("sensor-name"), name);
  picker.ask("Count wrong? Press how many people have been here for the last 10 s.", name);
  if (site.frame_log) labels.follow(name);
  followHistory();
  byId("sensor").hidden = false;
}

function* warnings(sensor) {
  if (sensor.excluded_ranges_m.length) yield `Nobody ${ranges(sensor)} from the sensor is counted: see excluded_ranges_m in the site's file.`;
  if (sensor.model_refused) yield "The model that was last deployed is refused, so an older one counts.";
  if (Math.abs(sensor.clock_skew_s) > SKEWED_S) {
    yield `Its clock is ${Math.abs(sensor.clock_skew_s).toFixed(0)} s off, so labels miss their frames. Turn on NTP.`;
  }
}

function* facts(sensor) {
  if (sensor.model) yield [sensor.counts_locally ? "Model, on the sensor" : "Model", sensor.model];
  if (!sensor.last_heard_utc_s) return;
  yield ["Frames counted", sensor.frames_counted.toLocaleString()];
  yield ["Frames dropped", sensor.frames_dropped.toLocaleString()];
  if (!sensor.connected) yield ["Last heard", moment(sensor.last_heard_utc_s)];
}

function followMaps(wanted) {
  if (wanted && !stopMaps) {
    const wait = () => maps.clear("Waiting for frames");
    wait();
    const draw = (pictures) => (pictures ? maps.draw(pictures) : wait());
    stopMaps = poll(MAPS_MS, () => get("maps", { sensor: name }, 3000), draw, wait);
  } else if (!wanted) {
    stopMaps?.();
    stopMaps = null;
    maps.clear("No frames");
  }
}

function followHistory() {
  stopHistory?.();
  chart.clear();
  const draw = (history) => history.sensors.forEach((trace) => chart.draw(history, trace));
  // What was drawn stays through an outage: it has its times on the axis, and is still true.
  stopHistory = poll(1000, () => get("history", { sensor: name, span_s: spanS }), draw, () => {});
}

function correct(count) {
  const sensor = name;
  saveLabel(sensor, count, labels, () => post("corrections", { sensor, count }));
}

choices(byId("spans"), (value) => {
  spanS = value;
  followHistory();
});
