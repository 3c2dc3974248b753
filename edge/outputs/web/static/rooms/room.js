// One room: its count, its live floor plan, and its zones, doors and sensors.
import { get, poll } from "../common/api.js";
import { showStatus } from "../common/directory.js";
import { byId, element, setFacts, setText, syncChildren } from "../common/dom.js";
import { people, unit } from "../common/words.js";
import { statusOf as sensorStatus } from "../sensors/sensor.js";
import { PlanEditor } from "./editor.js";
import { FloorPlan, partsOf } from "./floor.js";

const REASONS = {
  no_sensor: ["offline", "No sensor", "Give a sensor this room's name as its `room` in the site's file."],
  out_of_view: ["fault", "Out of view", "No sensor looks at this room's floor. Check their mount in the site's file."],
  partial: ["fault", "Partly unwatched", "A sensor gives no count, and somebody may be where only it looks."],
  warming_up: ["starting", "Warming up", ""],
  unreachable: ["offline", "Unknown", "This page has no recent word from the server."],
};
const floor = new FloorPlan(byId("floor"));
const editor = new PlanEditor(floor, followLayout);

let name = null;
let layout = null;
let drawnKey;
let stop = null;

export function statusOf(room) {
  if (room.count === null) {
    const [level, title, advice] = REASONS[room.reason] ?? ["offline", "No count", "None of its sensors gives a count. Open one below to see why."];
    return { level, title, advice };
  }
  const advice = room.partial ? "A sensor gives no count, so there may be more people." : "";
  if (room.over_capacity) return { level: "offline", title: `Over capacity of ${room.capacity}`, advice };
  if (room.partial) return { level: "fault", title: "Partial count", advice };
  return { level: "ok", title: `${room.occupied ? "In use" : "Free"}${room.capacity === null ? "" : ` · max ${room.capacity}`}`, advice };
}

export function show(room, site) {
  if (room.name !== name) open(room.name);
  const status = statusOf(room);
  const unplaced = room.count && !room.people ? "Its sensors count people but cannot place them all, so there are no dots." : "";
  showStatus(byId("room-count"), byId("room-health"), room, status);
  setText(byId("room-unit"), unit(room));
  setText(byId("room-advice"), `${status.advice} ${unplaced}`.trim());
  const zones = Object.entries(room.zones).map(([zone, { count }]) => [zone, count === null ? "unknown" : count ? people(count) : "empty"]);
  const doors = Object.keys(room.entered).map((door) => [door, `${room.entered[door]} in, ${room.left[door]} out`]);
  for (const [id, facts] of [["room-zones", zones], ["room-doors", doors]]) {
    setFacts(byId(id), facts);
    byId(id).parentNode.hidden = !facts.length;
  }
  showSensors(site);
  floor.showZones(editor.isOpen ? {} : room.zones);
  floor.showPeople(room.people ?? []);
  floor.svg.classList.toggle("unknown", room.count === null);
  byId("edit-plan").hidden = editor.isOpen || !layout || !site.may_write;
}

export function close() {
  stop?.();
  name = layout = stop = drawnKey = null;
  byId("room").hidden = true;
}

function open(roomName) {
  close();
  name = roomName;
  setText(byId("room-name"), name);
  byId("room-report").href = `#${new URLSearchParams({ page: "reports", room: name })}`;
  Object.assign(floor, { parts: [], sensors: [], trails: new Map() });
  floor.svg.classList.add("blank");
  byId("room").hidden = false;
  editor.showRoom(name);
  followLayout();
}

function followLayout() {
  if (name === null) return;
  stop?.();
  drawnKey = null;
  stop = poll(1500, () => get("rooms", { room: name }), ({ rooms }) => rooms.forEach(showLayout), () => {});
}

function showLayout(room) {
  layout = room;
  const key = JSON.stringify([room.revision, room.sensors]);
  if (key === drawnKey) return;
  drawnKey = key;
  floor.sensors = room.sensors;
  if (!editor.isOpen) floor.parts = partsOf(room.plan);
  floor.layOut();
  floor.svg.classList.remove("blank");
}

function showSensors(site) {
  const sensors = new Map(site.sensors.map((sensor) => [sensor.name, sensor]));
  const names = (layout?.sensors ?? []).map((sensor) => sensor.name).filter((each) => sensors.has(each));
  const make = (sensor) => element("a", { href: `#${new URLSearchParams({ sensor })}` },
    element("span", { className: "link" }, sensor), " ", element("span", { className: "health" }));
  syncChildren(byId("room-sensors"), names, make, (link, sensor) => {
    const { level, title } = sensorStatus(sensors.get(sensor));
    link.lastChild.dataset.level = level;
    setText(link.lastChild, title);
  });
}

byId("edit-plan").addEventListener("click", () => {
  byId("edit-plan").hidden = true;
  editor.begin(layout);
});
