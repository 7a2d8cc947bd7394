// Saving a draft, and the line that says truly whether it is saved.

/** @import {Page} from "../main.js" */
/** @import {State} from "../reader/state.js" */
/** @import {Draft} from "./draft.js" */
/** @import {Path} from "./paths.js" */
/** @import {Review} from "./review.js" */
/** @import {Sketch} from "./sketch.js" */
import { Refused, Unanswered, ask } from "../api.js";
import { button, counted, part, say, setText } from "../dom.js";
import { onPress } from "../presses.js";
import { nextStep, showNextStep } from "../status/standing.js";
import { withoutKeys } from "./paths.js";

const CONFLICT = 409;
/** Each try follows a merge, so only a site that keeps changing needs more. */
const MOST_TRIES = 3;

export class Saving {
  /** @type {{version: number, text: string} | null} Why the draft was not saved, as it was then. */
  #refusal = null;
  /** The edits that Save was last pressed for. They are saved once nothing of them is unsaved. */
  #asked = -1;
  /** The warnings that the user has had the chance to read. */
  #warned = "";
  #page;
  #draft;
  #sketch;
  #review;
  #reveal;

  /**
   * @param {Page} page
   * @param {Draft} draft
   * @param {Sketch} sketch
   * @param {Review} review
   * @param {(path: Path) => void} reveal Brings the fields of a value onto the screen.
   */
  constructor(page, draft, sketch, review, reveal) {
    this.#page = page;
    this.#draft = draft;
    this.#sketch = sketch;
    this.#review = review;
    this.#reveal = reveal;
    onPress(page.reader, button("save"), () => this.#press());
  }

  /** @param {State} state */
  show(state) {
    const [draft, review] = [this.#draft, this.#review];
    const isUnsaved = draft.isUnsaved || this.#sketch.isBegun;
    const refusal = this.#refusal?.version === draft.version ? this.#refusal.text : null;
    const pending = refusal ?? this.#obstacle() ?? "";
    const saved = this.#asked === draft.edits ? "Saved to the site's folder." : "";
    say(part("setup-message"), isUnsaved ? `Not saved yet. ${pending}`.trim() : saved);
    part("setup-message").dataset.tone = isUnsaved && pending ? "bad" : "";
    setText(button("save"), review.verdict.doubts.length > 0 ? "Save anyway" : "Save");
    this.#warned = review.warnings;

    const { is_set_aside } = state.model;
    say(part("setup-model"), !isUnsaved && is_set_aside ? "The trained model is set aside." : null);
    const hasAnchors = draft.site.anchors.length > 0;
    showNextStep(part("setup-next"), isUnsaved ? null : nextStep(state, hasAnchors), "setup");
  }

  #obstacle() {
    const [conflicts, mistakes] = [this.#draft.conflicts.length, this.#review.mistakes.size];
    if (conflicts > 0) return "The site has been changed elsewhere too. Choose what to keep.";
    return mistakes > 0 ? `Put right the ${counted(mistakes, "marked field")}.` : null;
  }

  async #press() {
    const [draft, warned, panel] = [this.#draft, this.#warned, part("setup-panel")];
    // A phone leaves the focus in the field, whose text would then not be taken.
    if (document.activeElement instanceof HTMLInputElement) document.activeElement.blur();
    this.#refusal = null;
    let text = this.#sketch.finish();
    // An edit that was made meanwhile would be lost.
    panel.inert = this.#page.map.canvas.inert = true;
    try {
      text ??= await this.#save(warned);
      if (text === null) this.#asked = draft.edits;
    } catch (failure) {
      if (failure instanceof Unanswered) this.#asked = draft.edits;
      const lost = "No answer came from the reader. Your changes are still here, so save again.";
      text =
        failure instanceof Unanswered ? lost : `The reader refused it: ${Object(failure).message}`;
    }
    panel.inert = this.#page.map.canvas.inert = false;
    if (text) this.#refusal = { version: draft.version, text };
    button("save").focus();
    this.#pointAtMistake();
    this.#page.refresh();
  }

  /**
   * @param {string} warned
   * @returns {Promise<string | null>} What the user must do first.
   */
  async #save(warned) {
    const [{ reader }, draft, review] = [this.#page, this.#draft, this.#review];
    for (let tries = 1; ; tries += 1) {
      await reader.catchUp();
      if (!draft.isUnsaved) return null;
      if (reader.failure ?? review.failure) throw reader.failure ?? review.failure;
      // The site may have changed just now, and the draft with it.
      await reader.updateCopies();
      if (this.#obstacle()) return this.#obstacle();
      if (review.warnings && review.warnings !== warned)
        return "Read the above, and then save again.";
      try {
        for (const { name, file } of draft.unsent)
          draft.takeSentName(name, (await ask("site/plan", { method: "POST", body: file })).image);
        await ask("site", { method: "PUT", body: withoutKeys(draft.site) });
      } catch (failure) {
        if (failure instanceof Refused && failure.status === CONFLICT && tries < MOST_TRIES)
          continue;
        throw failure;
      }
      await reader.catchUp();
      draft.forget();
      return null;
    }
  }

  #pointAtMistake() {
    const [path] = this.#review.mistakes.keys();
    if (path === undefined) return;
    this.#reveal(path);
    const field = part("setup-panel").querySelector(`[data-path="${path}"]`);
    if (field instanceof HTMLElement) field.focus();
  }
}
