import { element, setText } from "./dom.js";
import { Plot } from "./plot.js";

// Brightness rises steadily, so the scale also reads without colour vision.
const STOPS = [[8, 12, 28], [36, 30, 92], [112, 40, 128], [194, 62, 108], [244, 128, 72], [252, 204, 96], [255, 252, 214]];
const COLOURS = Array.from({ length: 256 }, (_, level) => {
  const place = (level / 256) * (STOPS.length - 1);
  const [from, to] = STOPS.slice(Math.floor(place));
  return [...from.map((channel, index) => channel + (to[index] - channel) * (place % 1)), 255];
});
const KINDS = [
  ["macro_speeds_m_s", "Macro map", "walking, gestures"],
  ["micro_speeds_m_s", "Micro map", "breathing, small moves"],
];

export class MapPair {
  constructor(parent) {
    this.maps = KINDS.map(([speeds, title, shows]) => {
      const canvas = element("canvas", { role: "img", ariaLabel: `${title}: echo strength by range and speed` });
      const plot = new Plot(canvas, "Range (m)", "Speed away (m/s)");
      const heading = element("div", { className: "heading" }, element("h2", {}, title), element("span", { className: "muted" }, shows));
      parent.append(element("div", {}, heading, plot.node));
      return { speeds, canvas, plot };
    });
    const ramp = element("span", { className: "ramp" });
    ramp.style.background = `linear-gradient(to right, ${STOPS.map((stop) => `rgb(${stop})`)})`;
    this.top = element("span");
    this.scale = element("p", { className: "scale muted" }, "Noise", ramp, this.top);
    parent.append(this.scale);
  }

  draw(pictures, frame = 0) {
    const { rows, columns } = pictures;
    const levels = atob(pictures.frames[frame]);
    setText(this.top, `+${pictures.span_db} dB`);
    this.maps.forEach(({ speeds, canvas, plot }, kind) => {
      const image = new ImageData(columns, rows);
      for (let row = 0; row < rows; row++) {
        const from = (kind * rows + rows - 1 - row) * columns; // the highest speed goes on top
        for (let column = 0; column < columns; column++) {
          image.data.set(COLOURS[levels.charCodeAt(from + column)], 4 * (row * columns + column));
        }
      }
      Object.assign(canvas, { width: columns, height: rows }).getContext("2d").putImageData(image, 0, 0);
      // The axes give the cells' centres, and the picture reaches half a cell further.
      const [low, high] = pictures[speeds];
      const halfRow = (high - low) / Math.max(rows - 1, 1) / 2;
      const halfColumn = pictures.max_range_m / columns / 2;
      plot.setAxis("y", low - halfRow, high + halfRow);
      plot.setAxis("x", -halfColumn, pictures.max_range_m - halfColumn);
      setText(plot.note, "");
    });
  }

  clear(why) {
    for (const { canvas, plot } of this.maps) {
      canvas.getContext("2d").clearRect(0, 0, canvas.width, canvas.height);
      setText(plot.note, why);
    }
  }
}
