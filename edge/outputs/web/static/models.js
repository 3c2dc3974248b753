import { explain, get, poll } from "./api.js";
import { byId, element, setFacts, setNotice, syncChildren } from "./dom.js";
import { moment } from "./words.js";

const NAMES_SHOWN = 12;

let stop;

export function enter() {
  stop = poll(2000, () => get("models"), show, (error) => show({ models: [], faults: [explain(error)] }));
}

export function leave() {
  stop();
}

export function update() {}

function show({ models, faults }) {
  setNotice(byId("model-faults"), faults.join(" "));
  syncChildren(byId("model-list"), models.map((model) => JSON.stringify(model)), (key) => makeCard(JSON.parse(key)));
}

function standing(model) {
  if (model.fault) return ["offline", "Damaged"];
  if (model.provider) return ["ok", model.site_default ? "In use, the site's default" : "In use"];
  return model.deployed ? ["fault", "Deployed, but not counting"] : ["starting", "Not in use"];
}

function* facts({ version, model, created_utc, provider, sensors }) {
  if (version && model) yield ["Model", model];
  if (Date.parse(created_utc)) yield ["Trained", moment(Date.parse(created_utc) / 1000)];
  if (provider) yield ["Runs on", provider.toUpperCase()];
  const more = sensors.length > NAMES_SHOWN ? ` and ${sensors.length - NAMES_SHOWN} more` : "";
  if (sensors.length) yield ["Counts for", sensors.slice(0, NAMES_SHOWN).join(", ") + more];
}

function makeCard(model) {
  const [level, title] = standing(model);
  const badge = element("span", { className: "health" }, title);
  badge.dataset.level = level;
  const about = element("dl", { className: "facts" });
  setFacts(about, facts(model));
  const scores = element("dl", { className: "facts scores" });
  const figure = (score) => score?.toLocaleString(undefined, { maximumFractionDigits: 3 }) ?? "–";
  setFacts(scores, Object.entries(model.scores).map(([name, score]) => [name.replaceAll("_", " "), figure(score)]));
  const heading = element("h2", { className: "name" }, model.version ?? model.model);
  const words = element("p", { className: "muted" }, model.fault ?? model.description);
  const unscored = element("p", { className: "muted" }, model.fault ? "" : "No scores are recorded for it.");
  return element(
    "article",
    { className: "card model" },
    element("div", { className: "headline" }, heading, badge, words, about),
    scores.children.length ? scores : unscored,
  );
}
