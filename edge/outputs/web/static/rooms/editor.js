// The controls for changing a room's plan. A draft is kept for each room until it is saved or cancelled.
import { put } from "../common/api.js";
import { byId, setText, syncChildren } from "../common/dom.js";
import { write } from "../common/receipts.js";
import { partsOf } from "./floor.js";
import { Sketch, metres } from "./sketch.js";

const NOUNS = { outline_m: "Outline", zones: "Zone", ignore: "Ignored area", doors: "Door" };
const HINTS = {
  area: "Drag a rectangle, or tap each corner and then the first again. Keyboard: arrows move (Shift: 1 m), Enter puts a corner, Enter again finishes.",
  door: "Tap the door's two ends on one wall. Keyboard: arrows move (Shift: 1 m), Enter puts an end.",
  selected: "Drag the shape or its corners; a small handle adds a corner. Keyboard: Tab to the plan or a corner, then arrows. Delete removes a corner.",
  none: "Tap a shape to change it, or add one. A zone gets its own count, nobody in an ignored area is counted, and a door counts entries and exits.",
};

export class PlanEditor {
  // `onEnd` is called when a draft is over, or the stored plan has changed.
  constructor(floor, onEnd) {
    Object.assign(this, { floor, onEnd, drafts: new Map() });
    const sketch = (this.sketch = new Sketch(floor, () => this.showControls()));
    const on = (id, type, listener) => byId(id).addEventListener(type, listener);
    on("add-part", "click", ({ target }) => target.value && sketch.begin(target.value, this.freeName(target.value)));
    on("finish-part", "click", () => sketch.finish());
    on("part", "change", ({ target }) => sketch.select(floor.parts[target.value] ?? null));
    on("part-name", "input", ({ target }) => {
      sketch.selected.name = target.value;
      sketch.changed(false);
    });
    on("delete-part", "click", () => {
      floor.parts.splice(floor.parts.indexOf(sketch.selected), 1);
      sketch.select(null);
    });
    on("save-plan", "click", () => this.save());
    on("cancel-plan", "click", () => this.end(this.room));
    addEventListener("beforeunload", (event) => this.drafts.size && event.preventDefault());
  }

  get isOpen() {
    return this.drafts.has(this.room);
  }

  begin({ name, plan, revision }) {
    this.drafts.set(name, { parts: partsOf(structuredClone(plan)), before: plan, revision });
    this.showRoom(name);
    byId("add-part").firstElementChild.focus();
  }

  end(room) {
    this.drafts.delete(room);
    if (room === this.room) this.showRoom(room);
    this.onEnd();
  }

  showRoom(room) {
    this.room = room;
    const { floor, isOpen } = this;
    byId("editor").hidden = byId("editor-end").hidden = !isOpen;
    floor.svg.classList.toggle("edited", isOpen);
    floor.svg.tabIndex = isOpen ? 0 : -1;
    floor.marginM = isOpen ? 0.8 : 0.2;
    if (isOpen) floor.parts = this.drafts.get(room).parts;
    this.sketch.active = isOpen;
    this.sketch.select(null);
  }

  freeName(kind) {
    let number = 1;
    while (this.floor.parts.some((part) => part.name === `${NOUNS[kind]} ${number}`)) number++;
    return kind === "outline_m" ? NOUNS[kind] : `${NOUNS[kind]} ${number}`;
  }

  showControls() {
    const { drawn, selected, cursor, canFinish } = this.sketch;
    const { parts } = this.floor;
    syncChildren(byId("part"), [-1, ...parts.keys()], (index) => new Option("", index), (option, index) =>
      setText(option, index < 0 ? "Choose a shape" : parts[index].name));
    byId("part").value = parts.indexOf(selected);
    const isNamed = Boolean(selected) && selected.kind !== "outline_m";
    byId("part-name").disabled = byId("delete-part").disabled = !isNamed;
    if (document.activeElement !== byId("part-name") || !isNamed) byId("part-name").value = isNamed ? selected.name : "";
    byId("finish-part").disabled = !canFinish;
    byId("finish-part").hidden = !drawn?.corners.length;
    byId("save-plan").hidden = !byId("finish-part").hidden;
    for (const button of byId("add-part").querySelectorAll("[value]")) button.ariaPressed = String(button.value === drawn?.kind);
    setText(byId("editor-hint"), HINTS[drawn ? (drawn.kind === "doors" ? "door" : "area") : selected ? "selected" : "none"]);
    setText(byId("editor-place"), cursor && (drawn || selected) ? metres(cursor) : "");
  }

  save() {
    const { room } = this;
    const { parts, before, revision } = this.drafts.get(room);
    const named = (kind) => parts.filter((part) => part.kind === kind).map((part) => [part.name.trim(), part.corners]);
    const kinds = ["zones", "ignore", "doors"];
    const plan = structuredClone({ outline_m: parts[0].corners, ...Object.fromEntries(kinds.map((kind) => [kind, Object.fromEntries(named(kind))])) });
    const unclear = kinds.find((kind) => Object.keys(plan[kind]).filter(Boolean).length < named(kind).length);
    if (unclear) return setText(byId("editor-hint"), `Not saved. Give each ${NOUNS[unclear].toLowerCase()} a name of its own.`);
    const store = (body) => put(`rooms/${encodeURIComponent(room)}`, body);
    const restore = (saved) => write(room, { doing: `Putting back the plan of ${room}`, failed: `Could not put back the plan of ${room}.` }, async () => {
      await store({ ...before, revision: saved.revision });
      this.onEnd();
      return [`The plan of ${room} is as it was before.`];
    });
    write(room, { doing: `Saving the plan of ${room}`, failed: `Could not save the plan of ${room}.` }, async () => {
      const saved = await store({ ...plan, revision });
      this.end(room);
      return [`Saved the plan of ${room}. Counting uses it now.`, () => restore(saved)];
    });
  }
}
