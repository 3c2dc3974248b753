// The gate's reports use only headings, tables, lists and paragraphs of Markdown. Every part becomes text, never markup.
import { element } from "../common/dom.js";

const plain = (text) => text.replace(/\\(.)|\*\*|`/g, (_, escaped) => escaped ?? "").trim();

export const reportTitle = (markdown) => plain(markdown.split("\n")[0].replace(/^#+/, ""));

export function reportNode(markdown) {
  return element("div", { className: "report" }, ...markdown.trim().split(/\n{2,}/).map(block));
}

function block(text) {
  const lines = text.split("\n");
  if (text.startsWith("#")) return element("h3", {}, plain(text.replace(/^#+/, "")));
  if (text.startsWith("- ")) return element("ul", {}, ...lines.map((line) => element("li", {}, plain(line.replace(/^- /, "")))));
  if (!text.startsWith("|")) return element("p", {}, plain(text));
  const row = (line, tag) => element("tr", {}, ...line.split(/(?<!\\)\|/).slice(1, -1).map((cell) =>
    element(tag, { className: { pass: "good", fail: "fault" }[plain(cell)] ?? "" }, plain(cell))));
  return element("div", { className: "table" }, element("table", {}, row(lines[0], "th"), ...lines.slice(2).map((line) => row(line, "td"))));
}
