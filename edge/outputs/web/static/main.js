import { followSite, logOut } from "./common/connection.js";
import { byId, setNotice } from "./common/dom.js";
import { clearDone } from "./common/receipts.js";
import { byName, setTimeZone } from "./common/words.js";
import * as review from "./labels/review.js";
import * as models from "./models/models.js";
import * as reports from "./reports/reports.js";
import * as rooms from "./rooms/rooms.js";
import * as sensors from "./sensors/sensors.js";

const pages = new Map(Object.entries({ rooms, reports, sensors, review, models }));

let site;
let page;

function navigate() {
  const place = new URLSearchParams(location.hash.slice(1));
  const usual = site.rooms.length && !place.has("sensor") ? "rooms" : "sensors";
  const name = pages.has(place.get("page")) ? place.get("page") : usual;
  for (const link of document.querySelectorAll("[data-page]")) {
    link.ariaCurrent = link.dataset.page === name ? "page" : null;
    byId(link.dataset.page).hidden = link.dataset.page !== name;
  }
  if (page !== pages.get(name)) clearDone();
  page?.leave();
  page = pages.get(name);
  page.enter(place, site);
}

function trust(answer) {
  site = { ...answer, live: true };
  for (const items of [site.sensors, site.rooms]) items.sort((a, b) => byName(a.name, b.name));
  setTimeZone(site.timezone);
  byId("log-out").hidden = !site.logged_in;
  const refusal = site.config_refused;
  setNotice(byId("config-refused"), refusal ? `The last change to the site's file was refused, so the old settings still apply. ${refusal}` : "");
  if (page) page.update(site);
  else navigate();
}

function forget(advice) {
  if (!page) return;
  const unknown = { count: null, occupied: null, confidence: null, people: null, at_least: false, partial: false, connected: false };
  const health = { level: "offline", title: "Unknown", advice };
  const unknownZones = (room) => Object.fromEntries(Object.keys(room.zones).map((zone) => [zone, unknown]));
  site = {
    ...site,
    live: false,
    sensors: site.sensors.map((sensor) => ({ ...sensor, ...unknown, health })),
    rooms: site.rooms.map((room) => ({ ...room, ...unknown, reason: "unreachable", over_capacity: null, zones: unknownZones(room) })),
  };
  page.update(site);
}

addEventListener("hashchange", () => page && navigate());
byId("log-out").addEventListener("click", () => logOut(() => {
  page.leave();
  page = null;
}));
followSite(trust, forget);
