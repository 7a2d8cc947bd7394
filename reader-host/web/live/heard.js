// The devices that scanners hear, from which the user picks the tags to follow.

/** @import {Copy} from "../reader/copy.js" */
/** @import {Reader} from "../reader/reader.js" */
import { PROMPT_MS, ask } from "../api.js";
import { counted, element, part, setText } from "../dom.js";
import { onPress } from "../presses.js";

/** @typedef {{id: string, name: string | null, scanner: string, rssi_dbm: number}} Device */
/** @typedef {{has_scanners: boolean, devices: Device[]}} Heard */

const REFRESH_S = 2;
/** A site with no scanners may be given some while the page is open. */
const REFRESH_WITHOUT_SCANNERS_S = 20;
const MOST_LISTED = 50;

/** @param {Device} device */
const describe = ({ id, name, scanner, rssi_dbm }) =>
  `${name ? `${name} (${id})` : id} · ${Math.round(rssi_dbm)} dBm at ${scanner}`;

class HeardCard {
  #count = element("small");
  #choice = element("select", { "aria-label": "Device" });
  #name = element("input", { maxlength: "100", autocomplete: "off" });
  #follow = element("button", {}, "Follow");
  #note = element("p", { class: "note" });
  #fields = element("fieldset", { class: "fields" });
  /** @type {Copy<Heard>} */
  #heard;

  /** @param {Reader} reader */
  constructor(reader) {
    this.#heard = reader.copy(
      ({ run, uptime_s }) => {
        const period_s = this.#heard?.value?.has_scanners ? REFRESH_S : REFRESH_WITHOUT_SCANNERS_S;
        return [run, Math.floor(uptime_s / period_s)];
      },
      () => ask("heard", { patience_ms: PROMPT_MS }),
    );
    onPress(reader, this.#follow, () => this.#save());
    this.#choice.onchange = () => this.show();
    this.#name.onkeydown = (event) => {
      if (event.key === "Enter") this.#follow.click();
    };
    this.#fields.append(
      this.#choice,
      element("div", { class: "row" }, element("label", {}, "Tag name ", this.#name), this.#follow),
    );
    part("heard").append(element("h2", {}, "Heard nearby ", this.#count), this.#fields, this.#note);
  }

  async #save() {
    const id = this.#choice.value;
    const name = this.#name.value.trim() || this.#name.placeholder;
    await ask("tags", { method: "POST", body: { id, name } });
    this.#choice.selectedOptions[0]?.remove();
    [this.#choice.value, this.#name.value] = ["", ""];
  }

  show() {
    const { has_scanners = false, devices = [] } = this.#heard.value ?? {};
    part("heard").hidden = !has_scanners;
    // New options would close the open list, or move another device under the user's finger.
    if (document.activeElement !== this.#choice) this.#list(devices);
    const chosen = this.#choice.value;
    this.#name.placeholder = devices.find(({ id }) => id === chosen)?.name ?? chosen;
    this.#follow.disabled = chosen === "";
    this.#fields.hidden = this.#choice.length <= 1;
    setText(this.#count, counted(devices.length, "device"));
    setText(
      this.#note,
      devices.length === 0
        ? "The scanners hear no other device."
        : "These are neither followed nor stored. Hold yours by a scanner, and it comes first.",
    );
  }

  /** @param {Device[]} devices The one that is chosen stays, even if it is no longer heard. */
  #list(devices) {
    const [chosen] = [...this.#choice.selectedOptions].filter((option) => option.value !== "");
    const options = devices
      .slice(0, MOST_LISTED)
      .map((device) => element("option", { value: device.id }, describe(device)));
    if (chosen && !options.some((option) => option.value === chosen.value)) options.push(chosen);
    this.#choice.replaceChildren(element("option", { value: "" }, "Choose a device"), ...options);
    this.#choice.value = chosen?.value ?? "";
  }
}

/** @type {HeardCard | undefined} */
let card;

/** @param {Reader} reader */
export function showHeard(reader) {
  (card ??= new HeardCard(reader)).show();
}
