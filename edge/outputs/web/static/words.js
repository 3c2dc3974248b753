export const people = (count) => `${count} ${count === 1 ? "person" : "people"}`;
export const percent = (share) => `${Math.round(100 * share)}%`;
export const byName = new Intl.Collator(undefined, { numeric: true }).compare;

function timeFormat(options) {
  const format = new Intl.DateTimeFormat(undefined, options);
  return (utcS) => format.format(1000 * utcS);
}

export const minute = timeFormat({ timeStyle: "short", hourCycle: "h23" });
export const second = timeFormat({ timeStyle: "medium", hourCycle: "h23" });
export const moment = timeFormat({ dateStyle: "medium", timeStyle: "medium", hourCycle: "h23" });
