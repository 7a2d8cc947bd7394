// The anchors that have no position. There may be hundreds, so they share one list to pick from.

/** @import {Draft} from "./draft.js" */
import { button, byName, element, part, select, setText, show } from "../dom.js";
import { isPlaced, isSameName } from "../floors.js";
import { setAt } from "./paths.js";
import { newAnchor } from "./tools.js";

/** The devices that are heard on a broker. */
export const SCANNERS = ["espresense", "openmqttgateway"];

export class Unplaced {
  /** @type {string[]} The scanners or UWB anchors that are heard, and that the draft lacks. */
  #heard = [];
  #draft;

  /**
   * @param {Draft} draft
   * @param {() => void} changed
   */
  constructor(draft, changed) {
    this.#draft = draft;
    const choice = select("unplaced-anchor");
    choice.onchange = changed;
    button("unplaced-remove").onclick = () =>
      draft.edit((site) => setAt(site, `anchors/${choice.value}`, null));
    button("unplaced-add").onclick = () =>
      draft.edit(({ anchors }) => anchors.push(...this.#heard.map(newAnchor)));
  }

  /** Whether there is none. */
  get isEmpty() {
    return select("unplaced-anchor").length === 0;
  }

  /** @param {string[]} names Those that are heard, and that the saved site lacks. */
  show(names) {
    const [{ anchors }, choice] = [this.#draft.site, select("unplaced-anchor")];
    this.#heard = names.filter((name) => !anchors.some((it) => isSameName(it.name, name)));
    button("unplaced-add").hidden = this.#heard.length === 0;

    const options = anchors.filter((it) => !isPlaced(it)).map(({ key, name }) => [key, name]);
    const index = Math.max(choice.selectedIndex, 0);
    show(choice, options, () =>
      options
        .toSorted((a, b) => byName(a[1], b[1]))
        .map(([value, name]) => element("option", { value }, name)),
    );
    // Once one is placed, the next takes its turn.
    if (choice.selectedIndex !== index) choice.selectedIndex = Math.min(index, options.length - 1);
    part("unplaced-anchors").hidden = options.length === 0;
    setText(part("unplaced-count"), `${options.length} without a position`);
  }
}
