// The way to a better model: the labels so far, what is still needed, and a run of retrain.
import { explain, get, poll, post } from "../common/api.js";
import { byId, element, setNotice, setText, syncChildren } from "../common/dom.js";
import { write } from "../common/receipts.js";
import { byName, counted, duration, moment, people } from "../common/words.js";

const ENDINGS = {
  running: ["starting", "Retraining"],
  finished: ["ok", "Finished"],
  stopped: ["starting", "Stopped"],
  failed: ["fault", "Did not finish"],
};

let stopProgress;
let stopState;
let state;
let mayWrite;

export function enter() {
  stopProgress = poll(4000, () => get("labels/progress"), showProgress, (error) => setText(byId("label-total"), explain(error)));
  followState();
}

export function leave() {
  stopProgress();
  stopState();
  stopState = null;
}

export function update(site) {
  mayWrite = site.may_write;
  if (state) showState(state);
}

function followState() {
  stopState?.();
  stopState = poll(1500, () => get("retrain"), showState, () => {});
}

function showProgress({ labels, usable, needed, sensors }) {
  const unusable = labels > usable ? ` Review says what is wrong with the other ${labels - usable}.` : "";
  setText(byId("label-total"), labels ? `${counted(labels, "label")} so far, ${usable} of them usable.${unusable}` : "No labels yet.");
  setText(byId("label-need"), `A sensor needs ${needed.counts} different counts, such as an empty and a busy room, each with `
    + `${needed.labels} labels or ${duration(needed.logged_s)} of labelled time. Correct a count under Sensors, or label clips under Review.`);
  const keys = sensors.sort((a, b) => byName(a.name, b.name)).map((sensor) => JSON.stringify(sensor));
  syncChildren(byId("label-progress"), keys, (key) => makeRow(JSON.parse(key), needed));
}

function makeRow({ name, counts, counts_missing }, needed) {
  const nearest = counts.filter((each) => each.progress < 1).sort((a, b) => b.progress - a.progress).slice(0, counts_missing);
  const needs = nearest.map((each) => `${counted(needed.labels - each.labels, "more label")} of ${people(each.count)}`);
  if (nearest.length < counts_missing) needs.push(`${needed.labels} labels of another count`);
  const badge = element("span", { className: "health" }, needs.length ? `Needs ${needs.join(", and ")}` : "Enough to try");
  badge.dataset.level = needs.length ? "fault" : "ok";
  const bars = counts.map((each) => element("label", { className: "muted" },
    element("progress", { value: each.progress }), ` ${people(each.count)}: ${counted(each.labels, "label")}, ${duration(each.logged_s)}`));
  return element("div", {}, element("span", { className: "name" }, name), ...bars, badge);
}

function showState(answer) {
  const { command, obstacle, run } = (state = answer);
  const running = run?.state === "running";
  const why = obstacle ?? (mayWrite ? "" : "This token is read-only. Log in with the operator's to retrain.");
  byId("retrain").disabled = Boolean(why) || running;
  byId("stop-retrain").hidden = !running || !mayWrite;
  setNotice(byId("retrain-obstacle"), why);
  setText(byId("retrain-command"), command);
  byId("run").hidden = !run;
  if (!run) return;
  byId("run-state").dataset.level = ENDINGS[run.state][0];
  setText(byId("run-state"), ENDINGS[run.state][1]);
  setText(byId("run-time"), `started ${moment(run.started_utc_s)}, ${duration(run.elapsed_s)}${running ? " so far" : ""}`);
  byId("run-busy").hidden = !running;
  setText(byId("run-latest"), run.output.findLast(Boolean) ?? (running ? "Reading the labels" : ""));
  setText(byId("run-output"), run.output.join("\n"));
}

function send(path, doing, failed, done) {
  write("retrain", { doing, failed }, async () => {
    await post(path, {});
    if (stopState) followState();
    return [done];
  });
}

byId("retrain").addEventListener("click", () =>
  send("retrain", "Starting retraining", "Could not start retraining.", "Retraining has started. It goes on if you leave this page."));
byId("stop-retrain").addEventListener("click", () =>
  send("retrain/stop", "Stopping retraining", "Could not stop retraining.", "Retraining was asked to stop."));
