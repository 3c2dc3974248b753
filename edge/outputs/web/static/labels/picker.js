import { element, setText } from "../common/dom.js";

const QUICK_COUNTS = 9;

// Asks for the true count, and hands it to `choose`.
export class CountPicker {
  constructor(parent, choose, ...moreButtons) {
    const press = (count) => this.obstacle || choose(count);
    const quick = Array.from({ length: QUICK_COUNTS }, (_, count) =>
      element("button", { type: "button", className: "once", onclick: () => press(count) }, String(count)));
    const other = element("input", { type: "number", min: 0, max: 1000, required: true, placeholder: "more", ariaLabel: "Another count" });
    this.controls = [...quick, other, element("button", {}, "Save")];
    this.question = element("legend", { tabIndex: -1 });
    this.group = element("fieldset", {}, this.question, ...this.controls, ...moreButtons);
    const form = element("form", {}, this.group);
    form.addEventListener("submit", (event) => {
      event.preventDefault();
      if (this.obstacle) return;
      choose(other.valueAsNumber);
      form.reset();
    });
    this.hint = element("p", { className: "muted" });
    parent.append(form, this.hint);
  }

  // A half-typed count does not carry over to the next `subject`.
  ask(question, subject) {
    setText(this.question, question);
    this.group.ariaLabel = `${subject}: ${question}`;
    this.group.form.reset();
  }

  // `obstacle` says why there is nothing to label just now. A disabled control would lose the focus, so they are only marked.
  // A weak link is no obstacle: the press is sent, and its receipt tells how it went.
  allow(site, obstacle = "") {
    this.obstacle = !site.may_write ? "This token is read-only. Log in with the operator's to label."
      : !site.frame_log ? "The frame log is off, so nothing can be labelled."
      : obstacle;
    for (const control of this.controls) control.ariaDisabled = String(Boolean(this.obstacle));
    setText(this.hint, this.obstacle);
  }
}
