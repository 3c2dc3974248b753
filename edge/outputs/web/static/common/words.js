export const counted = (number, one, many = `${one}s`) => `${number.toLocaleString()} ${number === 1 ? one : many}`;
export const people = (count) => counted(count, "person", "people");
export const percent = (share) => `${Math.round(100 * share)}%`;
export const byName = new Intl.Collator(undefined, { numeric: true }).compare;

// For searching: "cafe" finds "Café".
export const unaccented = (text) => text.normalize("NFKD").replace(/\p{M}/gu, "").toUpperCase();

// The count of a sensor or a room, as a figure and as the words after it.
export const figure = ({ count, at_least, partial }) => (count === null ? "?" : `${count}${at_least || partial ? "+" : ""}`);
export const unit = ({ count, at_least, partial }) =>
  count === null ? "unknown" : at_least || partial ? `${count} or more people` : count === 1 ? "person" : "people";

export function duration(seconds) {
  if (seconds < 90) return `${Math.round(seconds)} s`;
  const minutes = Math.round(seconds / 60);
  if (minutes < 60) return `${minutes} min`;
  return minutes % 60 && minutes < 600 ? `${Math.floor(minutes / 60)} h ${minutes % 60} min` : `${Math.round(minutes / 60)} h`;
}

// The site's time zone, or the browser's if the server cannot name its own.
let timeZone;
export const setTimeZone = (name) => (timeZone = name ?? undefined);

export function timeFormat(options, locale = undefined) {
  const byZone = new Map();
  return (utcS) => {
    if (!byZone.has(timeZone)) byZone.set(timeZone, new Intl.DateTimeFormat(locale, { ...options, hourCycle: "h23", timeZone }));
    return byZone.get(timeZone).format(1000 * utcS);
  };
}

const CLOCK = { hour: "2-digit", minute: "2-digit" };
export const minute = timeFormat(CLOCK);
export const second = timeFormat({ ...CLOCK, second: "2-digit", timeZoneName: "short" });
export const moment = timeFormat({ year: "numeric", month: "short", day: "numeric", ...CLOCK, second: "2-digit", timeZoneName: "short" });

const withZone = timeFormat({ hour: "2-digit", timeZoneName: "short" }, "en-GB");
export const zoneName = (utcS) => withZone(utcS).split(" ").at(-1);

// 2027-01-04 13:05:00, as the site's clocks show it.
export const wallClock = timeFormat({ dateStyle: "short", timeStyle: "medium" }, "sv");
export const zoneOffsetS = (utcS) => Date.parse(`${wallClock(utcS).replace(" ", "T")}Z`) / 1000 - Math.floor(utcS);
