import { explain, get, poll, post } from "./api.js";
import * as player from "./clip.js";
import { byId, element, followArrows, markCurrent, setNotice, setText, syncChildren } from "./dom.js";
import { CountPicker } from "./picker.js";
import { moment, people } from "./words.js";

const LABELS_SHOWN = 10;
const KEPT_FOR = {
  uncertain: "Low confidence",
  change: "Count changed",
  sample: "Random sample",
  correction: "Correction",
  label: "Label",
};
const list = byId("clip-list");
const picker = new CountPicker(byId("clip-label"), "How many people were there?", labelClip, refresh);

let site;
let clips = new Map();
let waiting = 0;
let current;
let stop = null;

export function enter(place, latest) {
  current = clips.get(place.get("clip")) ?? { id: place.get("clip") };
  update(latest);
  follow();
  if (place.has("clip")) byId("clip").scrollIntoView({ block: "nearest" });
}

export function leave() {
  stop();
  stop = null;
  player.close();
}

export function update(latest) {
  site = latest;
  const names = ["", ...site.sensors.map((sensor) => sensor.name)];
  syncChildren(byId("queue-sensor"), names, (name) => new Option(name || "All sensors", name));
  picker.allow(site, current?.sensor ? "" : "Choose a clip.");
  for (const button of byId("label-list").querySelectorAll("button")) button.disabled = !site.may_write;
}

function follow() {
  const sensor = byId("queue-sensor").value;
  const ask = () => Promise.all([get("clips", sensor ? { sensor } : {}), get("labels")]);
  const show = ([queue, { labels }]) => {
    showQueue(queue);
    showLabels(labels.slice(0, LABELS_SHOWN));
    update(site);
  };
  stop = poll(3000, ask, show, (error) => setNotice(byId("no-clips"), explain(error)));
}

function refresh() {
  if (!stop) return;
  stop();
  follow();
}

function showQueue(queue) {
  const order = [...clips.keys()];
  clips = new Map(queue.clips.map((clip) => [clip.id, clip]));
  waiting = queue.waiting;
  // New clips never take the place of the one being watched. Once that has gone, the next one does.
  const next = order.slice(order.indexOf(current?.id) + 1).find((id) => clips.has(id));
  current = clips.get(current?.id) ?? clips.get(next) ?? queue.clips[0];
  setText(byId("queue-title"), `${waiting.toLocaleString()} ${waiting === 1 ? "clip" : "clips"} to review`);
  syncChildren(list, [...clips.keys()], (id) => makeTile(clips.get(id)));
  markCurrent(list, current?.id);
  setNotice(byId("no-clips"), clips.size ? "" : "Nothing is waiting. A clip is kept when the model is unsure, when the count changes, and now and then at random.");
  byId("clip").hidden = !current; // its label can still be undone in the list below
  if (current) player.open(current);
  else player.close();
}

function makeTile(clip) {
  return element(
    "a",
    { className: "tile clip card", href: `#page=review&clip=${clip.id}` },
    element("span", { className: "name" }, clip.sensor),
    element("strong", { className: "count" }, String(clip.count ?? "?")),
    element("span", { className: "muted" }, `${KEPT_FOR[clip.reason]} · ${moment(clip.start_utc_s)}`),
  );
}

async function labelClip(count) {
  const { id } = current;
  const label = await post("labels", { clip: id, count });
  // Gone at once, so that a second press cannot give it a second count.
  if (stop) showQueue({ waiting: waiting - 1, clips: [...clips.values()].filter((clip) => clip.id !== id) });
  return [label, `Labelled ${people(count)} for the clip of ${moment(label.start_utc_s)}.`];
}

function showLabels(labels) {
  const known = new Map(labels.map((label) => [label.id, label]));
  syncChildren(byId("label-list"), [...known.keys()], (id) => makeLabelRow(known.get(id)));
  byId("no-labels").hidden = labels.length > 0;
}

function makeLabelRow(label) {
  async function undo() {
    try {
      await post("undo", { label: label.id });
      if (picker.label?.id === label.id) picker.show(null, "Undone.");
      setText(byId("label-fault"), "");
      refresh();
    } catch (error) {
      setText(byId("label-fault"), explain(error));
    }
  }
  const period = `${moment(label.start_utc_s)}, for ${Math.round(label.end_utc_s - label.start_utc_s).toLocaleString()} s`;
  return element(
    "div",
    {},
    element("span", { className: "name" }, label.sensor),
    element("span", {}, people(label.count)),
    element("span", { className: "muted" }, period),
    element("button", { className: "link", onclick: undo, ariaLabel: `Undo ${label.sensor}, ${period}` }, "Undo"),
  );
}

followArrows(list);
byId("queue-sensor").addEventListener("change", refresh);
