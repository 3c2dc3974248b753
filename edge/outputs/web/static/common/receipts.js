// What was saved and what failed, at the foot of the window. Each message names what it is about.
import { explain } from "./api.js";
import { byId, element } from "./dom.js";

const bar = byId("receipts");
let latestWork = Promise.resolve();

export function clearDone() {
  for (const old of [...bar.children]) if (old.isDone) old.remove();
}

// Writes go one at a time in the order asked for, so none is dropped and the last one stands.
// `work` gives a sentence, and perhaps a function that undoes it. A failure stays up until `subject` is tried again.
export function write(subject, { doing, failed }, work) {
  for (const old of [...bar.children]) if (old.isDone || (old.isFailure && old.subject === subject)) old.remove();
  const receipt = element("p", { className: "receipt", subject }, element("span", {}, `${doing}…`));
  const close = element("button", { className: "link", ariaLabel: "Close the message", onclick: () => receipt.remove() }, "✕");
  bar.append(receipt);
  latestWork = latestWork.then(work).then(
    ([sentence, undo]) => {
      clearDone();
      const undoing = undo ? [element("button", { className: "link once", onclick: undo }, "Undo")] : [];
      Object.assign(receipt, { isDone: true }).replaceChildren(element("span", {}, sentence), ...undoing, close);
    },
    (error) => {
      clearDone();
      const words = element("span", { className: "fault", role: "alert" }, `${failed} ${explain(error)}`);
      Object.assign(receipt, { isFailure: true }).replaceChildren(words, close);
    },
  );
  return latestWork;
}

// The second half of a double click, or a key that is held down, would act on something not yet seen.
addEventListener("click", (click) => click.detail > 1 && click.target.closest(".once") && click.stopPropagation(), true);
addEventListener("keydown", (key) => key.repeat && key.key === "Enter" && key.preventDefault(), true);
