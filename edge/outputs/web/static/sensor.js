import { get, poll, post } from "./api.js";
import { byId, setFacts, setText } from "./dom.js";
import { HistoryChart } from "./history.js";
import { MapPair } from "./maps.js";
import { CountPicker } from "./picker.js";
import { moment, people, percent, second } from "./words.js";

const MAPS_MS = 200;
const SKEWED_S = 2;
const maps = new MapPair(byId("live-maps"));
const chart = new HistoryChart(byId("history"), byId("history-readout"));
const picker = new CountPicker(byId("correction"), "The count is wrong. It is", correct);

let name = null;
let spanS = "300";
let stopMaps = null;
let stopHistory = null;

export function show(sensor, site) {
  if (sensor.name !== name) open(sensor.name);
  const { count, confidence, health } = sensor;
  setText(byId("sensor-count"), count ?? "?");
  byId("sensor-count").dataset.state = count === null ? "unknown" : count ? "occupied" : "empty";
  setText(byId("sensor-unit"), count === null ? "unknown" : count === 1 ? "person" : "people");
  const [track, words] = byId("sensor-confidence").children;
  track.firstChild.style.width = percent(confidence ?? 0);
  setText(words, count === null ? "no count" : `${percent(confidence)} sure`);
  byId("sensor-health").dataset.level = health.level;
  setText(byId("sensor-health"), health.title);
  setText(byId("sensor-advice"), [health.advice, ...(site.live ? warnings(sensor) : [])].join(" ").trim());
  setFacts(byId("sensor-facts"), facts(sensor));
  picker.allow(site, sensor.connected ? "" : "The sensor is not sending, so there is nothing to label.");
  followMaps(sensor.connected);
}

export function close() {
  followMaps(false);
  stopHistory?.();
  name = null;
  byId("sensor").hidden = true;
}

function open(sensorName) {
  close();
  name = sensorName;
  setText(byId("sensor-name"), name);
  picker.show(null, "");
  followHistory();
  byId("sensor").hidden = false;
}

function* warnings(sensor) {
  if (sensor.model_refused) yield "The model that was last deployed is refused, so an older one counts.";
  if (Math.abs(sensor.clock_skew_s) > SKEWED_S) {
    yield `Its clock is ${Math.abs(sensor.clock_skew_s).toFixed(0)} s off, so labels miss their frames. Turn on NTP.`;
  }
}

function* facts(sensor) {
  if (sensor.model) yield [sensor.counts_locally ? "Model, on the sensor" : "Model", sensor.model];
  if (!sensor.last_heard_utc_s) return;
  yield ["Frames counted", sensor.frames_counted.toLocaleString()];
  yield ["Dropped", sensor.frames_dropped.toLocaleString()];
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

async function correct(count) {
  const earlier = picker.label;
  const label = await post("corrections", { sensor: name, count });
  const replaces = earlier?.sensor === label.sensor && earlier.count !== count && earlier.end_utc_s > label.start_utc_s;
  const period = `from ${second(label.start_utc_s)} to ${second(label.end_utc_s)}`;
  return [label, `Labelled ${people(count)} ${period}${replaces ? `, in place of ${earlier.count}` : ""}.`];
}

byId("spans").addEventListener("click", ({ target }) => {
  if (!target.dataset.span) return;
  spanS = target.dataset.span;
  for (const button of byId("spans").children) button.ariaPressed = String(button === target);
  followHistory();
});
