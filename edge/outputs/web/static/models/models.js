import { explain, get, poll } from "../common/api.js";
import { byId, element, setFacts, setNotice, syncChildren } from "../common/dom.js";
import { moment, percent } from "../common/words.js";
import { reportNode, reportTitle } from "./report.js";
import * as retrain from "./retrain.js";

const NAMES_SHOWN = 12;
const SHARES = new Map([
  ["simulated_exact", "Count right, in simulated rooms"],
  ["held_out_accuracy", "Count right, on your labels that it did not train on"],
  ["validation_accuracy", "Count right, on validation data"],
  ["base_lost", "Lost in simulated rooms by retraining"],
]);

let stop;

export function enter(_, site) {
  retrain.update(site);
  retrain.enter();
  stop = poll(2000, () => get("models"), show, (error) => show({ models: [], faults: [explain(error)], undeployed_reports: [] }));
}

export function leave() {
  retrain.leave();
  stop();
}

export const update = retrain.update;

function show({ models, faults, undeployed_reports }) {
  syncChildren(byId("undeployed"), undeployed_reports, (report) => foldedReport(`Latest attempt: ${reportTitle(report)}`, report));
  setNotice(byId("model-faults"), faults.join(" "));
  syncChildren(byId("model-list"), models.map((model) => JSON.stringify(model)), (key) => makeCard(JSON.parse(key)));
}

function standing(model) {
  if (model.fault) return ["offline", "Damaged"];
  if (model.refusal && !model.sensors.length) return ["offline", "Refused, not in use"];
  if (model.refusal) return ["fault", "In use, but refused for some sensors"];
  if (model.provider) return ["ok", model.site_default ? "In use, the site's default" : "In use"];
  return model.deployed ? ["fault", "Deployed, but not counting"] : ["starting", "Not in use"];
}

function* facts({ version, model, created_utc, provider, sensors, refusal, refused_for }) {
  if (version && model) yield ["Model", model];
  if (Date.parse(created_utc)) yield ["Trained", moment(Date.parse(created_utc) / 1000)];
  if (provider && sensors.length) yield ["Runs on", provider.toUpperCase()];
  if (sensors.length) yield ["Counts for", listed(sensors)];
  if (refused_for.length) yield ["Refused for", listed(refused_for)];
  if (refusal) yield ["Why", refusal];
}

function listed(names) {
  return names.slice(0, NAMES_SHOWN).join(", ") + (names.length > NAMES_SHOWN ? ` and ${names.length - NAMES_SHOWN} more` : "");
}

function foldedReport(title, report) {
  return element("details", {}, element("summary", {}, title), reportNode(report));
}

function makeCard(model) {
  const [level, title] = standing(model);
  const badge = element("span", { className: "health" }, title);
  badge.dataset.level = level;
  const about = element("dl", { className: "facts" });
  setFacts(about, facts(model));
  const scores = element("dl", { className: "facts scores" });
  const figure = (score) => score?.toLocaleString(undefined, { maximumFractionDigits: 3 }) ?? "–";
  setFacts(scores, Object.entries(model.scores).map(([name, score]) =>
    (SHARES.has(name) && score !== null ? [SHARES.get(name), percent(score)] : [name.replaceAll("_", " "), figure(score)])));
  const heading = element("h2", { className: "name" }, model.version ?? model.model);
  const words = element("p", { className: "muted" }, model.fault ?? model.description);
  const unscored = element("p", { className: "muted" }, model.fault ? "" : "No scores are recorded for it.");
  return element(
    "article",
    { className: "card model" },
    element("div", { className: "headline" }, heading, badge, words, about),
    scores.children.length ? scores : unscored,
    ...(model.report ? [foldedReport("The gate's report: how it was tested", model.report)] : []),
  );
}
