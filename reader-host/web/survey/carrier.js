// The tag that the surveyor carries, and how high. The browser remembers both.

/** @import {Feed} from "../live/feed.js" */
import { byName, element, input, part, select, show } from "../dom.js";
import { mark, optional, readField, readLength } from "../fields.js";
import { Memory } from "../memory.js";

export class Carrier {
  /** @type {Memory<string>} */
  #tag = new Memory(localStorage, "tag-in-hand");
  /** @type {string[]} Those that are heard, although nothing locates them. */
  #unlocated = [];
  #feed;
  #choice;
  #height;
  #heightLabel;

  /**
   * @param {Feed} feed
   * @param {"survey" | "walk"} view What the ids of its fields begin with.
   */
  constructor(feed, view) {
    this.#feed = feed;
    this.#choice = select(`${view}-tag`);
    this.#height = input(`${view}-height`);
    this.#heightLabel = part(`${view}-height-label`);
    const [choice, height] = [this.#choice, this.#height];
    choice.onchange = () => {
      this.#tag.value = choice.value || null;
      mark(choice, null);
    };
    /** @type {Memory<string>} */
    const typed = new Memory(localStorage, "height");
    height.value = typed.value ?? "";
    height.onchange = () => {
      typed.value = height.value;
      readField(height, optional(readLength));
    };
  }

  /** Never a guess among several: another tag's samples would spoil the survey unnoticed. */
  get tag() {
    const chosen = this.#tag.value;
    const heard = this.#heard;
    return chosen ?? (heard.length === 1 ? heard[0] : null);
  }

  /** A tag that reports rarely is stale between its reports. */
  get #heard() {
    const isThere = (/** @type {string} */ presence) => presence === "live" || presence === "stale";
    const located = [...this.#feed.tags.values()].filter((tag) => isThere(tag.presence));
    return [...new Set([...located.map((tag) => tag.id), ...this.#unlocated])];
  }

  /** @type {(usesHeights: boolean, unlocated: string[]) => void} */
  show(usesHeights, unlocated) {
    this.#unlocated = unlocated;
    const [{ tag }, choice] = [this, this.#choice];
    const ids = new Set([...this.#heard, ...(tag === null ? [] : [tag])]);
    const options = [...ids]
      .map((id) => [id, this.#feed.nameOf(id)])
      .sort((a, b) => byName(a[1], b[1]));
    // A list that is open would close if it were changed.
    if (document.activeElement !== choice || choice.length <= 1) {
      const all = [["", "Choose…"], ...options];
      show(choice, all, () => all.map(([value, name]) => element("option", { value }, name)));
      choice.value = tag ?? "";
    }
    if (tag !== null) mark(choice, null);
    this.#heightLabel.hidden = !usesHeights;
  }

  /**
   * What a recording needs, or else null, with the field marked that lacks it.
   * @param {boolean} usesHeights
   */
  read(usesHeights) {
    const { tag } = this;
    const height = usesHeights ? readField(this.#height, optional(readLength)) : { value: null };
    const none = "No tag has been heard yet. Switch one on near a receiver.";
    if (tag === null) {
      mark(this.#choice, this.#heard.length === 0 ? none : "Choose the tag that you are carrying.");
      this.#choice.focus();
    } else if (height.value === undefined) this.#height.focus();
    else return { tag: (this.#tag.value = tag), z_m: height.value };
    return null;
  }

  /** @param {string} mistake */
  blameHeight(mistake) {
    mark(this.#height, mistake);
    this.#height.focus();
  }
}
