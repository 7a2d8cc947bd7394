// A button that makes a board's LED flicker.

/** @import {Reader} from "../reader/reader.js" */
import { PROMPT_MS, ask } from "../api.js";
import { setText } from "../dom.js";
import { onPress } from "../presses.js";

/** No board confirms a blink, so the button says for this long that the reader has taken it. */
const SENT_MS = 3000;

export class BlinkButton {
  /** @type {number | string | undefined} */
  #id;
  /** @type {{id: unknown, until_ms: number} | undefined} */
  #sent;
  #button;

  /**
   * @param {Reader} reader
   * @param {HTMLButtonElement} button
   * @param {"reference" | "target"} role
   */
  constructor(reader, button, role) {
    this.#button = onPress(reader, button, async () => {
      const id = this.#id;
      this.#sent = undefined;
      await ask(`network/${role}/${id}/blink`, { method: "POST", patience_ms: PROMPT_MS });
      this.#sent = { id, until_ms: performance.now() + SENT_MS };
    });
  }

  /** @param {number | string | undefined} id The board's node id. Without one, the button hides. */
  show(id) {
    this.#id = id;
    this.#button.hidden = id === undefined;
    const isSent = this.#sent && this.#sent.id === id && performance.now() < this.#sent.until_ms;
    setText(this.#button, isSent ? "Sent" : "Blink");
  }
}
