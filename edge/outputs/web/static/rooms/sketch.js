// Draws and reshapes the parts of a floor plan, by pointer or keyboard.
import { setAttributes, shape, syncChildren } from "../common/dom.js";

const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, 1], ArrowDown: [0, -1] };
const STEP_M = 0.1;
const REACH_PX = 18;

const rounded = (place, perMetre = 1 / STEP_M) => place.map((value) => Math.round(value * perMetre) / perMetre);
const plus = ([x, y], [dx, dy], times = 1) => rounded([x + dx * times, y + dy * times], 100);
const distance = (a, b) => Math.hypot(a[0] - b[0], a[1] - b[1]);
const sidesOf = (corners) => corners.map((corner, index) => [corner, corners[(index + 1) % corners.length]]);
const rectangle = ([x0, y0], [x1, y1]) => [[x0, y0], [x1, y0], [x1, y1], [x0, y1]];
export const metres = ([x, y]) => `${x} m, ${y} m`;

function nearestOnWalls(place, outline) {
  const feet = sidesOf(outline).map(([from, to]) => {
    const along = plus(to, from, -1);
    const share = ((place[0] - from[0]) * along[0] + (place[1] - from[1]) * along[1]) / distance(from, to) ** 2 || 0;
    return plus(from, along, Math.min(1, Math.max(0, share)));
  });
  return feet.reduce((best, foot) => (distance(foot, place) < distance(best, place) ? foot : best));
}

// It changes `floor.parts` in place. `selected` is the part with handles; `drawn`, one that is still getting corners.
export class Sketch {
  constructor(floor, onChange) {
    Object.assign(this, { floor, onChange, active: false, selected: null, drawn: null, drag: null });
    this.line = shape("path", { class: "sketched" });
    this.crosshair = shape("path", { class: "crosshair", d: "M-12 0H12M0-12V12" });
    this.handles = shape("g");
    floor.layers.editing.append(this.line, this.crosshair, this.handles);
    floor.onLayOut = () => this.draw();
    const listeners = { pointerdown: this.press, pointermove: this.move, pointerup: this.lift, pointercancel: this.lift, keydown: this.key };
    for (const [type, listener] of Object.entries(listeners)) floor.svg.addEventListener(type, (event) => this.active && listener.call(this, event));
  }

  select(part) {
    Object.assign(this, { selected: part, drawn: null });
    this.changed();
  }

  begin(kind, name) {
    Object.assign(this, { selected: null, drawn: { kind, name, corners: [] }, cursor: rounded(this.floor.parts[0].corners[0]) });
    this.changed();
    this.floor.svg.focus({ preventScroll: true });
  }

  get canFinish() {
    return this.drawn?.corners.length >= (this.drawn?.kind === "doors" ? 2 : 3);
  }

  finish() {
    const { drawn, floor } = this;
    if (drawn.kind === "outline_m") floor.parts[0] = drawn;
    else floor.parts.push(drawn);
    this.select(drawn);
  }

  // Where a corner of `part` goes when it is put at `place`.
  fitted(part, place) {
    return part.kind === "doors" ? nearestOnWalls(place, this.floor.parts[0].corners) : place;
  }

  // A corner on top of the first or the last one closes the shape.
  addCorner(place, reachM) {
    const { corners, kind } = this.drawn;
    const closes = corners.length && [corners[0], corners.at(-1)].some((corner) => distance(corner, place) <= reachM);
    if (!closes) corners.push(this.fitted(this.drawn, place));
    if (this.canFinish && (closes || kind === "doors")) this.finish();
    else this.changed();
  }

  // The handle between two corners becomes a corner when it is moved. Returns the corner's index.
  cornerOf({ key }) {
    if (key % 1) this.selected.corners.splice(Math.ceil(key), 0, this.handlePlaces().get(key));
    return Math.ceil(key);
  }

  press(event) {
    if (!event.isPrimary || event.button) return;
    const from = rounded(this.floor.placeOf(event));
    this.drag = { from };
    this.floor.svg.setPointerCapture(event.pointerId);
    if (this.drawn) return;
    if (event.target.parentNode === this.handles) this.drag.corner = this.cornerOf(event.target);
    else {
      this.selected = event.target.planPart ?? null;
      // The outline fills the drawing, so dragging it would mostly be a slip.
      if (this.selected && this.selected.kind !== "outline_m") this.drag.corners = this.selected.corners;
    }
    this.changed(false);
  }

  move(event) {
    const { drag, drawn, selected } = this;
    if (!event.isPrimary || !(drag || drawn)) return;
    const place = (this.cursor = rounded(this.floor.placeOf(event)));
    if (drawn && drag && !drawn.corners.length) {
      const isDragged = distance(drag.from, place) * this.floor.scale > REACH_PX;
      const ends = [drag.from, place].map((end) => this.fitted(drawn, end));
      drag.outline = isDragged && (drawn.kind === "doors" ? ends : rectangle(...ends));
    } else if (drag?.corner !== undefined) selected.corners[drag.corner] = this.fitted(selected, place);
    else if (drag?.corners) selected.corners = drag.corners.map((corner) => this.fitted(selected, plus(corner, plus(place, drag.from, -1))));
    this.changed(false);
  }

  lift(event) {
    const { drag, drawn } = this;
    if (!drag || !event.isPrimary) return;
    this.drag = null;
    if (!drawn || event.type === "pointercancel") return this.changed();
    this.cursor = rounded(this.floor.placeOf(event));
    if (!drag.outline) return this.addCorner(this.cursor, REACH_PX / this.floor.scale);
    drawn.corners = drag.outline;
    this.finish();
  }

  key(event) {
    const { drawn, selected } = this;
    const arrow = ARROWS[event.key];
    const moved = (place) => plus(place, arrow, event.shiftKey ? 1 : STEP_M);
    const erases = ["Delete", "Backspace"].includes(event.key);
    const handle = event.target.parentNode === this.handles ? event.target : null;
    let focused;
    if (event.key === "Escape") this.drawn = this.selected = null;
    else if (drawn && arrow) this.cursor = moved(this.cursor);
    else if (drawn && erases) drawn.corners.pop();
    else if (drawn && ["Enter", " "].includes(event.key)) this.addCorner(this.cursor, 0);
    else if (handle && arrow) {
      focused = this.cornerOf(handle);
      selected.corners[focused] = this.cursor = this.fitted(selected, moved(selected.corners[focused]));
    } else if (handle && erases && !(handle.key % 1) && selected.corners.length > 3) {
      selected.corners.splice(handle.key, 1);
      focused = handle.key % selected.corners.length;
    } else if (selected && arrow) selected.corners = selected.corners.map((corner) => this.fitted(selected, moved(corner)));
    else return;
    event.preventDefault();
    this.changed();
    [...this.handles.children].find((each) => each.key === focused)?.focus();
  }

  // The scale must hold still under a pointer that is down.
  changed(mayRescale = true) {
    if (mayRescale) this.floor.layOut(this.drawn ? [this.cursor, ...this.drawn.corners].filter((place) => !this.isInView(place)) : []);
    else this.floor.drawParts();
    this.draw();
    this.onChange();
  }

  isInView(place) {
    const corners = this.floor.parts[0].corners;
    return distance(nearestOnWalls(place, corners), place) <= this.floor.marginM;
  }

  // By key: a corner's index, or that plus a half for the middle of the side after it.
  handlePlaces() {
    if (!this.selected) return new Map();
    const { corners, kind } = this.selected;
    return new Map(sidesOf(corners).flatMap(([from, to], index) => {
      const hasRoom = kind !== "doors" && distance(from, to) * this.floor.scale > 4 * REACH_PX;
      return [[index, from], ...(hasRoom ? [[index + 0.5, plus(from, plus(to, from, -1), 0.5)]] : [])];
    }));
  }

  draw() {
    const { floor, drawn, selected, drag } = this;
    const corners = drag?.outline || (drawn ? [...drawn.corners, this.cursor] : selected?.corners);
    this.line.setAttribute("d", corners ? floor.pathOf(corners) : "");
    setAttributes(this.crosshair, { display: drawn ? "inline" : "none", transform: drawn ? `translate(${floor.toPx(this.cursor)})` : "" });
    const places = this.handlePlaces();
    syncChildren(this.handles, [...places.keys()], (key) => shape("circle", { class: "handle", r: key % 1 ? 5 : 8, tabindex: 0, role: "button" }), (handle, key) => {
      const [cx, cy] = floor.toPx(places.get(key));
      setAttributes(handle, { cx, cy, "aria-label": `${key % 1 ? "New corner" : `Corner ${key + 1}`} at ${metres(places.get(key))}` });
    });
  }
}
