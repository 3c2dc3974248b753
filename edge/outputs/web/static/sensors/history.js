import { setText, shape } from "../common/dom.js";
import { Plot, multiples, roundValues } from "../common/plot.js";
import { minute, people, second, zoneName, zoneOffsetS } from "../common/words.js";

const TICK_S = { 1: 60, 12: 900, 288: 4 * 3600 };

export function traceDrawing() {
  const paths = ["grid", "gap", "fill", "line"].map((part) => shape("path", { class: part }));
  return shape("svg", { class: "trace", preserveAspectRatio: "none" }, ...paths);
}

// The line breaks wherever the count is unknown, and the gap is shaded. Returns the top of the scale.
export function drawTrace(drawing, history, { counts, partial }) {
  const top = Math.max(3, ...counts) + 0.5;
  const firstRecorded = Math.ceil((history.recorded_since_utc_s - history.start_utc_s) / history.step_s);
  const paths = { gap: "", fill: "", line: "" };
  for (let start = 0, end = 1; start < counts.length; start = end++) {
    const count = counts[start];
    while (counts[end] === count) end++;
    if (count !== null) {
      const joined = start > 0 && counts[start - 1] !== null;
      paths.line += `${joined ? "L" : "M"}${start} ${top - count}H${end}`;
      paths.fill += `M${start} ${top}v${-count}H${end}v${count}z`;
    } else if (end > firstRecorded) {
      paths.gap += `M${Math.max(start, firstRecorded)} 0V${top}H${end}V0z`;
    }
  }
  for (const point of partial) if (point >= firstRecorded) paths.gap += `M${point} 0v${top}h1V0z`;
  drawing.setAttribute("viewBox", `0 0 ${counts.length} ${top}`);
  for (const [part, path] of Object.entries(paths)) drawing.querySelector(`.${part}`).setAttribute("d", path);
  return top;
}

export class HistoryChart {
  constructor(parent, readout) {
    this.drawing = traceDrawing();
    this.drawing.role = "img";
    this.plot = new Plot(this.drawing, "", "People");
    this.readout = readout;
    this.plot.area.addEventListener("pointermove", (event) => this.point(event));
    this.plot.area.addEventListener("pointerleave", () => setText(readout, this.summary ?? ""));
    parent.append(this.plot.node);
  }

  draw(history, trace) {
    Object.assign(this, { history, trace });
    const top = drawTrace(this.drawing, history, trace);
    const [start, end] = [0, trace.counts.length].map((point) => history.start_utc_s + point * history.step_s);
    const zoneS = -zoneOffsetS(end);
    setText(this.plot.xTitle, `Time (${zoneName(end)}). Amber: the count was unknown.`);
    const times = multiples(start - zoneS, end - zoneS, TICK_S[history.step_s]).map((local) => local + zoneS);
    const counts = roundValues(0, top, 1);
    this.plot.setAxis("x", start, end, times, minute);
    this.plot.setAxis("y", 0, top, counts);
    const grid = counts.map((count) => `M0 ${top - count}H${trace.counts.length}`).join("");
    this.drawing.querySelector(".grid").setAttribute("d", grid);
    const known = trace.counts.filter((count) => count !== null);
    this.summary = known.length ? `peak of ${people(Math.max(...known))}` : "no counts";
    this.drawing.ariaLabel = `History since ${minute(start)}: ${this.summary}`;
    this.drawing.classList.remove("blank");
    if (!this.plot.area.matches(":hover")) setText(this.readout, this.summary);
  }

  clear() {
    this.trace = this.summary = null;
    this.drawing.classList.add("blank");
    setText(this.readout, "");
  }

  point(event) {
    if (!this.trace) return;
    const { left, width } = this.plot.area.getBoundingClientRect();
    const point = Math.floor(((event.clientX - left) / width) * this.trace.counts.length);
    const count = this.trace.counts[point] ?? null;
    const time = second(this.history.start_utc_s + point * this.history.step_s);
    setText(this.readout, `${time}: ${count === null ? "unknown" : people(count)}`);
  }
}
