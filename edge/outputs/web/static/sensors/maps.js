import { element, setText, syncChildren } from "../common/dom.js";
import { Plot } from "../common/plot.js";

// Brightness rises steadily, so the scale also reads without colour vision.
const STOPS = [[8, 12, 28], [36, 30, 92], [112, 40, 128], [194, 62, 108], [244, 128, 72], [252, 204, 96], [255, 252, 214]];
const COLOURS = Array.from({ length: 256 }, (_, level) => {
  const place = (level / 256) * (STOPS.length - 1);
  const [from, to] = STOPS.slice(Math.floor(place));
  return [...from.map((channel, index) => channel + (to[index] - channel) * (place % 1)), 255];
});
const VIEWS = {
  range_doppler: {
    titles: [["Large movements", "walking, gestures"], ["Small movements", "breathing, sitting still"]],
    axes: ["Distance from the sensor (m)", "Speed away (m/s)"],
    meaning: "echo strength by distance and speed",
    caption: "What the radar sees; not a floor plan. A bright patch is something moving at that distance.",
  },
  above: {
    titles: [["Moving points", "from above"], ["Still points", "from above"]],
    axes: ["Ahead (m)", "To the left (m)"],
    meaning: "points on the floor",
    caption: "What the radar sees, with the sensor looking right. A person is a cluster of bright points.",
  },
};
const ROW_AXES = ["macro_speeds_m_s", "micro_speeds_m_s"];

export class MapPair {
  constructor(parent) {
    this.parent = parent;
    this.nodes = [];
    this.excludedM = [];
    this.build("range_doppler");
  }

  build(view) {
    const { titles, axes, meaning, caption } = VIEWS[view];
    this.maps = titles.map(([title, shows], kind) => {
      const canvas = element("canvas", { role: "img", ariaLabel: `${title}: ${meaning}` });
      const plot = new Plot(canvas, ...axes);
      const heading = element("div", { className: "heading" }, element("h2", {}, title), element("span", { className: "muted" }, shows));
      const bands = plot.area.appendChild(element("div"));
      return { speeds: ROW_AXES[kind], bands, canvas, plot, node: element("div", {}, heading, plot.node) };
    });
    const ramp = element("span", { className: "ramp" });
    ramp.style.background = `linear-gradient(to right, ${STOPS.map((stop) => `rgb(${stop})`)})`;
    this.top = element("span");
    this.scale = element("p", { className: "scale muted" }, element("span", { className: "caption" }, caption), "Nothing", ramp, this.top);
    this.nodes.forEach((node) => node.remove());
    this.nodes = [...this.maps.map(({ node }) => node), this.scale];
    this.parent.append(...this.nodes);
    this.view = view;
  }

  draw(pictures, frame = 0) {
    const { rows, columns, view } = pictures;
    const above = view === "above";
    if (view !== this.view) this.build(view);
    const levels = atob(pictures.frames[frame]);
    setText(this.top, above ? "Many" : `Strong (+${pictures.span_db} dB)`);
    this.maps.forEach(({ speeds, bands, canvas, plot }, kind) => {
      const image = new ImageData(columns, rows);
      for (let row = 0; row < rows; row++) {
        // The highest speed goes on top. From above, with the sensor looking right, its left does.
        const from = (kind * rows + (above ? row : rows - 1 - row)) * columns;
        for (let column = 0; column < columns; column++) {
          image.data.set(COLOURS[levels.charCodeAt(from + column)], 4 * (row * columns + column));
        }
      }
      Object.assign(canvas, { width: columns, height: rows }).getContext("2d").putImageData(image, 0, 0);
      // Range and speed give the cells' centres, so the picture reaches half a cell further.
      const [low, high] = pictures[speeds];
      const halfRow = above ? 0 : (high - low) / Math.max(rows - 1, 1) / 2;
      const halfColumn = above ? 0 : pictures.max_range_m / columns / 2;
      plot.setAxis("y", low - halfRow, high + halfRow);
      plot.setAxis("x", pictures.min_range_m - halfColumn, pictures.max_range_m - halfColumn);
      setText(plot.note, "");
      const place = (rangeM) => `${Math.min(100, (100 * (rangeM + halfColumn)) / pictures.max_range_m)}%`;
      syncChildren(bands, above ? [] : this.excludedM.map(String), () => element("span", { className: "excluded" }, "Ignored"), (band, key) => {
        const [near, far] = key.split(",").map((text) => place(Number(text)));
        Object.assign(band.style, { left: near, width: `calc(${far} - ${near})` });
      });
    });
  }

  clear(why) {
    for (const { canvas, plot } of this.maps) {
      canvas.getContext("2d").clearRect(0, 0, canvas.width, canvas.height);
      setText(plot.note, why);
    }
  }
}
