import { element, setText, syncChildren } from "./dom.js";

// A drawing area with two labelled axes. Ticks are real text, so they stay sharp and legible on a phone.
export class Plot {
  constructor(drawing, xTitle, yTitle) {
    this.x = element("div", { className: "ticks x" });
    this.y = element("div", { className: "ticks y" });
    this.note = element("p", { className: "note" });
    this.area = element("div", { className: "area" }, drawing, this.note);
    const titles = [["x", xTitle], ["y", yTitle]].map(([axis, title]) =>
      element("span", { className: `title ${axis}` }, title));
    this.xTitle = titles[0];
    this.node = element("div", { className: "plot" }, this.area, this.x, this.y, ...titles);
  }

  setAxis(axis, low, high, values = roundValues(low, high), label = plain) {
    syncChildren(this[axis], values, () => element("span"), (tick, value) => {
      setText(tick, label(value));
      tick.style.setProperty("--at", `${(100 * (value - low)) / (high - low)}%`);
    });
  }
}

const plain = (value) => String(Number(value.toPrecision(6))).replace("-", "−");

export function multiples(low, high, step) {
  const first = Math.ceil(low / step);
  const length = Math.floor(high / step) - first + 1;
  return Number.isFinite(length) ? Array.from({ length }, (_, index) => (first + index) * step) : [];
}

export function roundValues(low, high, smallestStep = 0) {
  const rough = Math.max((high - low) / 6, smallestStep);
  const decade = 10 ** Math.floor(Math.log10(rough));
  return multiples(low, high, decade * [1, 2, 5, 10].find((factor) => factor * decade >= rough));
}
