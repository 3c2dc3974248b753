import { explain, get, poll } from "./api.js";
import { byId, setNotice, setText } from "./dom.js";
import * as models from "./models.js";
import * as review from "./review.js";
import * as sensors from "./sensors.js";
import { byName } from "./words.js";

const POLL_MS = 500;
const TRUSTED_MS = 2800;
const NO_ANSWER = { level: "offline", title: "Unknown", advice: "The server is not answering." };
const pages = new Map(Object.entries({ sensors, review, models }));

let site = { live: false, sensors: [], may_write: false, frame_log: true };
let page;
let expiry;

function navigate() {
  const place = new URLSearchParams(location.hash.slice(1));
  const name = pages.has(place.get("page")) ? place.get("page") : "sensors";
  for (const link of document.querySelectorAll("[data-page]")) {
    link.ariaCurrent = link.dataset.page === name ? "page" : null;
    byId(link.dataset.page).hidden = link.dataset.page !== name;
  }
  page?.leave();
  page = pages.get(name);
  page.enter(place, site);
}

function setLink(level, title, outage = "") {
  byId("link").dataset.level = level;
  setText(byId("link"), title);
  setNotice(byId("outage"), outage);
}

function trust(answer, askedMs) {
  site = { ...answer, live: true, sensors: answer.sensors.sort((a, b) => byName(a.name, b.name)) };
  // From when it was asked for, since an answer that travelled slowly is already old.
  clearTimeout(expiry);
  expiry = setTimeout(() => document.hidden || lose(), askedMs + TRUSTED_MS - performance.now());
  setLink("ok", site.may_write ? "Live" : "Live, read-only");
  page.update(site);
}

function forgetCounts() {
  const unknown = { count: null, occupied: null, confidence: null, connected: false, health: NO_ANSWER };
  site = { ...site, live: false, sensors: site.sensors.map((sensor) => ({ ...sensor, ...unknown })) };
  page.update(site);
}

function lose(error) {
  setLink("offline", "Offline", `${explain(error)} Every count is unknown. This page keeps trying.`);
  forgetCounts();
}

// A hidden tab is not kept up to date, so it must not come back showing old counts.
document.addEventListener("visibilitychange", () => {
  if (!document.hidden) return;
  setLink("starting", "Connecting");
  forgetCounts();
});
addEventListener("hashchange", navigate);
navigate();
poll(POLL_MS, () => get("sensors", {}, TRUSTED_MS), (...answer) => document.hidden || trust(...answer), lose);
