// A report's times come in the site's zone, as 2027-01-04T13:05:00+01:00, and are shown as they are written.
import { element, setAttributes, setText, shape } from "../common/dom.js";
import { Plot, roundValues } from "../common/plot.js";
import { duration, percent } from "../common/words.js";

export const dayOf = (time) => new Date(`${time.slice(0, 10)}T00:00Z`);
export const dayName = (time, options) => dayOf(time).toLocaleDateString(undefined, { ...options, timeZone: "UTC" });
const clockOf = (time) => time.slice(11, 16);
const shortDay = (time) => dayName(time, { weekday: "short", day: "numeric", month: "short" });
const when = (time) => `${shortDay(time)}, ${clockOf(time)}`;

// The history knows when a peak came only to within five minutes, or for longer reports an hour.
export function slotFrom(time, step) {
  const end = new Date(Date.parse(`${time.slice(0, 16)}Z`) + 60000 * (step === "5min" ? 5 : 60));
  return `${when(time)}–${clockOf(end.toISOString())}`;
}

// Each gives a step's label on the axis, if it has one.
const TICKS = {
  day: (time) => /(00|06|12|18):00/.test(clockOf(time)) && clockOf(time),
  week: (time) => clockOf(time) === "12:00" && dayName(time, { weekday: "short" }),
  month: (time) => dayOf(time).getUTCDay() === 1 && dayName(time, { day: "numeric", month: "short" }),
};

export class UseChart {
  constructor(parent, readout) {
    this.paths = Object.fromEntries(["grid", "gap", "peak", "over", "mean", "capacity"].map((part) => [part, shape("path", { class: part })]));
    this.drawing = shape("svg", { class: "trace", preserveAspectRatio: "none", role: "img", "aria-label": "People over time" }, ...Object.values(this.paths));
    this.plot = new Plot(this.drawing, "", "People");
    for (const type of ["pointermove", "pointerdown"]) this.plot.area.addEventListener(type, (event) => setText(readout, this.describe(event)));
    this.readout = readout;
    parent.append(this.plot.node);
  }

  draw(report, series, period, capacity) {
    Object.assign(this, { report, series });
    const { starts } = report;
    const top = Math.max(3, capacity ?? 0, ...series.peak) + 0.5;
    const gap = starts.length > 50 ? 0 : 0.12;
    const bars = (heightOf) => starts.map((_, step) => `M${step + gap} ${top}v${-(heightOf(step) ?? 0)}h${1 - 2 * gap}V${top}z`).join("");
    const unknownShare = (step) => series.unknown_s[step] / (series.unknown_s[step] + series.occupied_s[step] + series.empty_s[step]) || 0;
    const counts = roundValues(0, top, 1);
    const paths = {
      grid: counts.map((count) => `M0 ${top - count}H${starts.length}`).join(""),
      gap: bars((step) => top * unknownShare(step)),
      peak: bars((step) => series.peak[step]),
      over: bars((step) => (series.over_capacity_s[step] ? series.peak[step] : 0)),
      mean: bars((step) => series.mean_people[step]),
      capacity: capacity === null ? "" : `M0 ${top - capacity}H${starts.length}`,
    };
    for (const [part, d] of Object.entries(paths)) setAttributes(this.paths[part], { d });
    setAttributes(this.drawing, { viewBox: `0 0 ${starts.length} ${top}` });
    const centre = period === "month" ? 0.5 : 0;
    const labels = new Map(starts.map((time, step) => [step + centre, TICKS[period](time)]).filter(([, label]) => label));
    this.plot.setAxis("x", 0, starts.length, [...labels.keys()], (at) => labels.get(at));
    this.plot.setAxis("y", 0, top, counts);
    setText(this.readout, "Point at a bar for its figures.");
  }

  describe({ clientX }) {
    const { report, series } = this;
    const { left, width } = this.plot.area.getBoundingClientRect();
    const step = Math.max(0, Math.min(report.starts.length - 1, Math.floor(((clientX - left) / width) * report.starts.length)));
    const time = report.step === "day" ? shortDay(report.starts[step]) : when(report.starts[step]);
    if (series.peak[step] === null) return `${time}: ${series.unknown_s[step] ? "unknown" : "still to come"}`;
    const unknown = series.unknown_s[step] ? `, unknown for ${duration(series.unknown_s[step])}` : "";
    return `${time}: peak ${series.peak[step]}, average ${series.mean_people[step].toFixed(1)}${unknown}`;
  }
}

// Seven rows of 24 hours, shaded by the average number of people. Returns the highest.
export function drawWeek(table, { mean_people, occupied_share }) {
  const most = Math.max(...mean_people.flat());
  const hours = mean_people[0].map((_, hour) => String(hour).padStart(2, "0"));
  const rows = mean_people.map((means, weekday) => {
    const day = dayName(`2024-01-0${weekday + 1}`, { weekday: "short" }); // 2024 began on a Monday
    const cells = means.map((mean, hour) => {
      const figures = mean === null ? "no data" : `${mean.toFixed(1)} people on average, occupied ${percent(occupied_share[weekday][hour])}`;
      const title = `${day} ${hours[hour]}:00: ${figures}`;
      const cell = element("td", { title, ariaLabel: title, className: mean === null ? "none" : "" });
      cell.style.setProperty("--share", percent(mean / most || 0));
      return cell;
    });
    return element("tr", {}, element("th", { scope: "row" }, day), ...cells);
  });
  const heads = hours.filter((hour) => hour % 3 === 0).map((hour) => element("th", { colSpan: 3 }, hour));
  table.replaceChildren(...rows, element("tr", {}, element("th"), ...heads));
  return most;
}
