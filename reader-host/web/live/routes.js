// The Routes switch. While it is on, the page follows the nRF24 network, and one reference may be
// selected.

/** @import {Floor} from "../floors.js" */
/** @import {Page} from "../main.js" */
/** @import {Painter} from "../map/painter.js" */
import { PROMPT_MS, ask } from "../api.js";
import { button, part, say } from "../dom.js";
import { Memory } from "../memory.js";
import { drawNetwork } from "./arrows.js";
import { BlinkButton } from "./blink.js";
import { Network } from "./network.js";
import { showReferences, summarise } from "./references.js";

/** Each reference reports about every 15 s, but each at its own time. */
const FETCH_EVERY_S = 3;
/** An older answer is not shown as the present, even if no request has failed. */
const CURRENT_S = 10;

export class Routes {
  /** @type {number | undefined} A reference's node id. */
  selected;
  /** @type {Memory<boolean>} */
  #memory = new Memory(localStorage, "routes");
  #isSwitchedOn = this.#memory.value === true;
  /** @type {unknown[]} What the map's floor was last drawn from. */
  #drawn = [];
  #page;
  #isOffered;
  #copy;
  #blink;

  /**
   * @param {Page} page
   * @param {() => boolean} isOffered Whether the map shows the present of an nRF24 site.
   */
  constructor(page, isOffered) {
    const { reader, saved } = (this.#page = page);
    this.#isOffered = isOffered;
    this.#blink = new BlinkButton(reader, button("reference-blink"), "reference");
    this.#copy = reader.copy(
      ({ run, uptime_s }) =>
        this.#isOn ? [run, saved.site.revision, Math.floor(uptime_s / FETCH_EVERY_S)] : null,
      async ({ run, uptime_s }) => {
        const { references } = await ask("network", { patience_ms: PROMPT_MS });
        return { run, uptime_s, network: new Network(references, saved.site.anchors) };
      },
    );
    button("routes-toggle").onclick = () => {
      this.#memory.value = this.#isSwitchedOn = !this.#isSwitchedOn;
      this.selected = undefined;
      reader.updateCopies();
      page.refresh();
    };
  }

  /** The last that was fetched, however old, while the routes are shown. */
  get network() {
    return this.#isOn ? this.#copy.value?.network : undefined;
  }

  show() {
    const { network, selected } = this;
    const [{ failure }, isCurrent] = [this.#copy, this.#isCurrent];
    button("routes-toggle").hidden = !this.#isOffered();
    button("routes-toggle").ariaPressed = String(this.#isSwitchedOn);
    part("routes").hidden = !this.#isOn;
    part("references").classList.toggle("outdated", !isCurrent);
    const cause = failure && !this.#page.reader.trouble ? `: ${failure.message}` : "";
    const isLate = failure || (network && !isCurrent);
    say(part("routes-problem"), isLate ? `The routes are not up to date${cause}` : null);
    say(part("routes-summary"), isLate ? null : network ? summarise(network) : "Looking…");
    const reference = selected === undefined ? undefined : network?.references.get(selected);
    showReferences(network, reference);
    this.#blink.show(reference?.id);

    const drawn = [network, selected, isCurrent];
    if (drawn.some((it, index) => it !== this.#drawn[index])) this.#page.map.redrawFloor();
    this.#drawn = drawn;
  }

  /** @type {(painter: Painter, floor: Floor) => void} */
  draw(painter, floor) {
    if (this.network) drawNetwork(painter, this.network, floor, this.selected, this.#isCurrent);
  }

  get #isOn() {
    return this.#isSwitchedOn && this.#isOffered();
  }

  get #isCurrent() {
    const [{ state, trouble }, { value, failure }] = [this.#page.reader, this.#copy];
    if (!state || !value || trouble || failure) return false;
    return value.run === state.run && state.uptime_s - value.uptime_s < CURRENT_S;
  }
}
