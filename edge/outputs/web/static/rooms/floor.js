// A room from above. Plans are in metres with y upward; the drawing is in pixels, so that text and lines keep their size.
import { element, setAttributes, setText, shape, syncChildren } from "../common/dom.js";
import { multiples } from "../common/plot.js";

const PADDING_PX = 32;
const TRAIL_MS = 4000;
const LAYERS = ["grid", "floor", "heat", "views", "parts", "sensors", "trails", "people", "names", "editing"];

let plansMade = 0;

// A plan as one list. `kind` is its key in the API.
export const partsOf = (plan) => [
  { kind: "outline_m", name: "Outline", corners: plan.outline_m },
  ...["zones", "ignore", "doors"].flatMap((kind) => Object.entries(plan[kind]).map(([name, corners]) => ({ kind, name, corners }))),
];

const extent = (corners, axis) => [Math.min, Math.max].map((pick) => pick(...corners.map((corner) => corner[axis])));

export class FloorPlan {
  constructor(parent) {
    Object.assign(this, { parts: [], sensors: [], trails: new Map(), marginM: 0.2, heat: null, zones: {}, onLayOut: () => {} });
    this.layers = Object.fromEntries(LAYERS.map((name) => [name, shape("g", { class: name })]));
    this.walls = shape("path");
    const clip = shape("clipPath", { id: `walls-${plansMade++}` }, this.walls);
    for (const name of ["views", "heat"]) this.layers[name].setAttribute("clip-path", `url(#${clip.id})`);
    this.svg = shape("svg", { class: "plan", role: "group", "aria-label": "Floor plan" }, clip, ...Object.values(this.layers));
    this.frame = parent.appendChild(element("div", {}, this.svg));
    new ResizeObserver(() => this.frame.clientWidth !== this.widthPx && requestAnimationFrame(() => this.layOut())).observe(this.frame);
  }

  toPx = ([x, y]) => [this.originPx[0] + x * this.scale, this.originPx[1] - y * this.scale];
  pathOf = (corners, closed = true) => `M${corners.map(this.toPx).join("L")}${closed ? "Z" : ""}`;

  placeOf({ clientX, clientY }) {
    const { left, top } = this.svg.getBoundingClientRect();
    return [(clientX - left - this.originPx[0]) / this.scale, (this.originPx[1] - clientY + top) / this.scale];
  }

  // Chooses the scale, so that the room, its sensors and `alsoShown` fit, and draws everything.
  layOut(alsoShown = []) {
    this.widthPx = this.frame.clientWidth;
    if (!this.parts.length || !this.widthPx) return;
    const places = [...this.parts.flatMap((part) => part.corners), ...this.sensors.map(({ mount }) => [mount.x_m, mount.y_m]), ...alsoShown];
    const [[left, right], [bottom, top]] = [0, 1].map((axis) => extent(places, axis)).map(([low, high]) => [low - this.marginM, high + this.marginM]);
    const tallestPx = Math.max(300, Math.min(innerHeight - 350, 720));
    this.scale = Math.min((this.widthPx - 2 * PADDING_PX) / (right - left), (tallestPx - 2 * PADDING_PX) / (top - bottom));
    this.originPx = [this.widthPx / 2 - (this.scale * (left + right)) / 2, PADDING_PX + this.scale * top];
    setAttributes(this.svg, { width: this.widthPx, height: 2 * PADDING_PX + this.scale * (top - bottom) });
    this.drawGrid(left, right, bottom, top);
    this.drawParts();
    this.drawSensors();
    this.drawHeat();
    this.layers.people.replaceChildren();
    this.onLayOut();
  }

  drawGrid(left, right, bottom, top) {
    const stepM = [1, 2, 5, 10, 20].find((step) => step * this.scale > 32) ?? 50;
    const line = (from, to, label, [dx, dy]) => {
      const [x, y] = this.toPx(from);
      return [shape("path", { d: this.pathOf([from, to], false) }), shape("text", { x: x + dx, y: y + dy }, `${label} m`)];
    };
    this.layers.grid.replaceChildren(
      ...multiples(left, right, stepM).flatMap((x) => line([x, bottom], [x, top], x, [0, 12])),
      ...multiples(bottom, top, stepM).flatMap((y) => line([left, y], [right, y], y, [-17, 0])),
    );
  }

  drawParts() {
    const [outline, ...others] = this.parts;
    const pathOf = (part) => Object.assign(shape("path", { class: part.kind, d: this.pathOf(part.corners, part.kind !== "doors") }), { planPart: part });
    this.walls.setAttribute("d", this.pathOf(outline.corners));
    this.layers.floor.replaceChildren(pathOf(outline));
    this.layers.parts.replaceChildren(...others.map(pathOf));
    const middle = (corners) => [0, 1].map((axis) => extent(corners, axis).reduce((a, b) => a + b) / 2);
    const roomMiddle = middle(outline.corners);
    this.layers.names.replaceChildren(...others.map((part) => {
      let [x, y] = this.toPx(middle(part.corners));
      let anchor = "middle";
      if (part.kind === "doors") {
        // Beside the door, on the room's side.
        const [[x0, y0], [x1, y1]] = part.corners;
        if (Math.abs(x1 - x0) > Math.abs(y1 - y0)) y += y0 > roomMiddle[1] ? 16 : -16;
        else [x, anchor] = x0 > roomMiddle[0] ? [x - 10, "end"] : [x + 10, "start"];
      } else if (part.kind === "zones") y = this.toPx([0, extent(part.corners, 1)[1]])[1] + 15;
      return Object.assign(shape("text", { class: part.kind, x, y, "text-anchor": anchor }), { planPart: part });
    }));
    this.showZones(this.zones);
  }

  drawSensors() {
    const state = (sensor) => (sensor.reason ? "off" : "on");
    this.layers.views.replaceChildren(...this.sensors.map((sensor) =>
      shape("path", { class: state(sensor), d: sensor.field_of_view_m.map((ring) => this.pathOf(ring)).join("") })));
    this.layers.sensors.replaceChildren(...this.sensors.map((sensor) => {
      const { x_m, y_m, facing_deg } = sensor.mount;
      const transform = `translate(${this.toPx([x_m, y_m])}) rotate(${facing_deg})`;
      return shape("path", { class: state(sensor), transform, d: "M-9 5h18v-8h-4l-5-7-5 7h-4z" }, shape("title", {}, sensor.name));
    }));
  }

  drawHeat() {
    const { cell_m: side = 0, cells = [] } = this.heat ?? {};
    const most = cells.reduce((high, cell) => Math.max(high, cell[2]), 0);
    // The square root, or one desk would outshine every path.
    this.layers.heat.replaceChildren(...cells.map(([x, y, personS]) =>
      shape("path", { d: this.pathOf([[x, y], [x + side, y], [x + side, y + side], [x, y + side]]), opacity: Math.sqrt(personS / most) || 0 })));
  }

  // `zones` has the live state by name, or nothing where only the names are wanted.
  showZones(zones) {
    this.zones = zones;
    const countOf = ({ kind, name }) => (kind === "zones" && Object.hasOwn(zones, name) ? zones[name].count : undefined);
    for (const text of this.layers.names.children) {
      const count = countOf(text.planPart);
      setText(text, count === undefined ? text.planPart.name : `${text.planPart.name}: ${count ?? "?"}`);
    }
    for (const path of this.layers.parts.children) {
      path.classList.toggle("used", countOf(path.planPart) > 0);
      path.classList.toggle("unknown", countOf(path.planPart) === null);
    }
  }

  showPeople(people) {
    if (!this.scale) return;
    const nowMs = performance.now();
    const recent = (id) => (this.trails.get(id) ?? []).filter((step) => nowMs - step.atMs < TRAIL_MS);
    this.trails = new Map(people.map(({ id, x_m, y_m }) => [id, [...recent(id), { place: [x_m, y_m], atMs: nowMs }]]));
    const ids = [...this.trails.keys()];
    const placesOf = (id) => this.trails.get(id).map((step) => step.place);
    // A dot glides to its newest place, so the trail ends at the one before.
    syncChildren(this.layers.trails, ids, () => shape("polyline"), (line, id) =>
      line.setAttribute("points", placesOf(id).slice(0, -1).map(this.toPx).join(" ")));
    syncChildren(this.layers.people, ids, () => shape("circle", { r: 9 }), (dot, id) => {
      const [x, y] = this.toPx(placesOf(id).at(-1));
      dot.style.transform = `translate(${x}px, ${y}px)`;
    });
  }
}
