import { Directory } from "../common/directory.js";
import { byId } from "../common/dom.js";
import * as detail from "./room.js";

const directory = new Directory(byId("rooms"), {
  noun: "room",
  totalTitle: "People",
  nothingYet: "This site has no rooms yet. Give one an outline_m under rooms in the site's file, and name it as a sensor's room. Its zones and doors can then be drawn here.",
  itemsOf: (site) => site.rooms,
  statusOf: detail.statusOf,
}, detail);

export const enter = (place, site) => directory.enter(place, site);
export const update = (site) => directory.update(site);
export const leave = detail.close;
