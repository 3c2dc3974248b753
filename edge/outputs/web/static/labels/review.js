// The queue of clips. Nothing in it moves by itself: a labelled clip keeps its place, and new ones wait to be asked for.
import { explain, get, poll, post } from "../common/api.js";
import { byId, element, followArrows, markCurrent, setNotice, setText, syncChildren } from "../common/dom.js";
import { counted, moment, people } from "../common/words.js";
import * as player from "./clip.js";
import { LabelList, changes, saveLabel } from "./labels.js";
import { CountPicker } from "./picker.js";

const PAGE = 100;
const KEPT_FOR = {
  uncertain: "The model was unsure",
  change: "The count changed",
  sample: "Random sample",
  correction: "Correction",
  label: "Label",
};
const list = byId("clip-list");
const skip = element("button", { type: "button", className: "once skip", onclick: () => openNext() }, "Skip");
const picker = new CountPicker(byId("clip-label"), labelClip, skip);
const labels = new LabelList(byId("all-labels"), "Labels", 10);
const savedHere = new Set();

let site;
let clips = new Map();
let waiting = 0;
let arrivals = 0;
let current;
let latestPress;
let stop = null;

const sensorQuery = () => (byId("queue-sensor").value ? { sensor: byId("queue-sensor").value } : {});
const labelOf = (clip) => labels.overlapping(clip).at(-1);
const clipOf = (label, among) => [...among].find((clip) => clip.sensor === label.sensor && clip.start_utc_s === label.start_utc_s);

export function enter(_, latest) {
  update(latest);
  restart();
}

export function leave() {
  stop();
  stop = null;
  labels.stop();
  player.close();
}

export function update(latest) {
  site = latest;
  const names = ["", ...site.sensors.map((sensor) => sensor.name)];
  syncChildren(byId("queue-sensor"), names, (name) => new Option(name || "All sensors", name));
  picker.allow(site, player.obstacle());
  labels.allow(site);
}

function restart() {
  clips = new Map();
  open(undefined);
  labels.follow(byId("queue-sensor").value);
  follow();
}

// With a `limit`, the first answer's older clips join the list.
function follow(limit = null) {
  stop?.();
  const take = (queue) => {
    const isNew = (clip) => !clips.has(clip.id);
    const oldestS = Math.min(...[...clips.values()].map((clip) => clip.start_utc_s));
    const joining = !clips.size ? queue.clips : limit ? queue.clips.filter((clip) => clip.start_utc_s <= oldestS) : [];
    for (const clip of joining) clips.set(clip.id, clip);
    [waiting, arrivals, limit] = [queue.waiting, queue.clips.filter((clip) => isNew(clip) && clip.start_utc_s > oldestS).length, null];
    if (!current && joining.length) open(joining[0]);
    else draw();
  };
  const ask = () => get("clips", { ...sensorQuery(), limit: limit ?? PAGE });
  stop = poll(3000, ask, take, (error) => setNotice(byId("no-clips"), explain(error)));
}

function open(clip) {
  current = clip;
  byId("clip").hidden = !clip;
  if (clip) {
    player.open(clip, () => update(site));
    picker.ask("How many people were really there?", `${clip.sensor} at ${moment(clip.start_utc_s)}`);
  } else player.close();
  update(site);
  draw();
  const tile = [...list.children].find((each) => each.key === clip?.id);
  if (tile) list.scrollTop = Math.min(tile.offsetTop, Math.max(list.scrollTop, tile.offsetTop + tile.offsetHeight - list.clientHeight));
}

function openNext() {
  const all = [...clips.values()];
  const at = all.findIndex((clip) => clip.id === current.id);
  open([...all.slice(at + 1), ...all.slice(0, at + 1)].find((clip) => !labelOf(clip)));
}

function draw() {
  const unlabelled = [...clips.values()].filter((clip) => !labelOf(clip)).length;
  setText(byId("queue-title"), `${counted(waiting, "clip")} to review`);
  setNotice(byId("new-clips"), arrivals ? `Show ${counted(arrivals, "new clip")}` : "");
  byId("older-clips").hidden = waiting <= unlabelled + arrivals;
  syncChildren(list, [...clips.keys()], makeTile, (tile, id) => {
    const label = labelOf(clips.get(id));
    setText(tile.children[1], label ? `Labelled ${label.count}` : "");
  });
  markCurrent(list, current?.id);
  setNotice(byId("no-clips"), waiting ? "" : "Nothing is waiting. A clip is kept when the model is unsure, when the count changes, and now and then at random.");
  const label = current && labelOf(current);
  const by = label && (savedHere.has(label.id) ? "You labelled" : "Someone else, or another tab, labelled");
  setNotice(byId("clip-labelled"), label ? `${by} this clip ${people(label.count)}.` : "");
}

function makeTile(id) {
  const clip = clips.get(id);
  return element(
    "button",
    { className: "tile clip card", onclick: () => open(clip) },
    element("span", { className: "name" }, clip.sensor),
    element("span", { className: "done" }),
    element("span", { className: "muted" }, `${moment(clip.start_utc_s)} · ${KEPT_FOR[clip.reason]}`),
  );
}

function labelClip(count) {
  const clip = current;
  const ownLabels = () => labels.overlapping(clip).filter((label) => label.start_utc_s === clip.start_utc_s).map(({ id }) => id);
  // Only a label that was on the screen at the press, or was made in this tab, may be replaced.
  const seen = ownLabels();
  const press = (latestPress = { clip });
  saveLabel(`${clip.sensor} at ${moment(clip.start_utc_s)}`, count, labels, async () => {
    const replaces = [...seen, ...ownLabels().filter((id) => savedHere.has(id))];
    const label = await post("labels", { clip: clip.id, count, replaces });
    savedHere.add(label.id);
    press.labelId = label.id;
    return label;
  });
}

changes.addEventListener("saved", ({ detail: label }) => {
  if (!stop) return;
  if (latestPress?.labelId === label.id && latestPress.clip.id === current?.id) openNext();
  follow();
});

// At once, so that on a slow link a count that is meant for this clip cannot go to another.
changes.addEventListener("undoing", ({ detail: label }) => {
  if (!stop) return;
  open(clipOf(label, clips.values()));
  picker.question.focus();
});

changes.addEventListener("undone", async ({ detail: label }) => {
  if (stop && !current) {
    // It was labelled before this list was made, or is not a clip's label.
    const queue = await get("clips", { sensor: label.sensor, limit: 1e8 }).catch(() => ({ clips: [] }));
    const clip = clipOf(label, queue.clips);
    if (stop && clip) {
      clips = new Map([[clip.id, clip], ...clips]);
      open(clip);
    }
  }
  if (stop) follow();
});

labels.onChange = draw;
followArrows(list);
byId("queue-sensor").addEventListener("change", restart);
byId("new-clips").addEventListener("click", restart);
byId("older-clips").addEventListener("click", () => follow(clips.size + arrivals + PAGE));
