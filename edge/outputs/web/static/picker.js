import { explain, post } from "./api.js";
import { element, setText } from "./dom.js";

const QUICK_COUNTS = 9;

// Asks for the true count. `save` takes it, and gives the stored label and a sentence about it.
export class CountPicker {
  constructor(parent, question, save, changed = () => {}) {
    this.changed = changed;
    const choose = (count) => this.act(async () => this.show(...(await save(count))));
    // The second half of a double click would label the next clip unseen.
    const quick = Array.from({ length: QUICK_COUNTS }, (_, count) =>
      element("button", { type: "button", onclick: (click) => click.detail > 1 || choose(count) }, String(count)));
    const other = element("input", { type: "number", min: 0, max: 1000, required: true, placeholder: "more", ariaLabel: "Another count" });
    this.choices = element("fieldset", {}, element("legend", {}, question), ...quick, other, element("button", {}, "Save"));
    const form = element("form", {}, this.choices);
    form.addEventListener("submit", (event) => {
      event.preventDefault();
      choose(other.valueAsNumber);
      form.reset();
    });
    this.hint = element("p", { className: "muted" });
    this.outcome = element("span", { role: "status" });
    this.undo = element("button", { className: "link", hidden: true }, "Undo");
    this.undo.addEventListener("click", () => this.act(async () => {
      await post("undo", { label: this.label.id });
      this.show(null, "Undone.");
      quick[0].focus();
    }));
    parent.append(form, this.hint, element("p", { className: "outcome" }, this.outcome, this.undo));
  }

  // `obstacle` says why there is nothing to label just now, if so.
  allow(site, obstacle = "") {
    const why = !site.live ? "The server is not answering."
      : !site.may_write ? "This token is read-only. Log in with the operator's to label."
      : !site.frame_log ? "The frame log is off, so nothing can be labelled."
      : obstacle;
    this.choices.disabled = Boolean(why);
    setText(this.hint, why);
  }

  show(label, sentence) {
    this.label = label;
    this.undo.hidden = !label;
    this.outcome.className = "";
    setText(this.outcome, sentence);
  }

  async act(work) {
    if (this.busy) return;
    this.busy = true;
    try {
      await work();
      this.changed();
    } catch (error) {
      this.outcome.className = "fault";
      setText(this.outcome, `That did not work. ${explain(error)}`);
    } finally {
      this.busy = false;
    }
  }
}
