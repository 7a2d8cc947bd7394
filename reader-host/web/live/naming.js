// Giving the selected tag a name and a group.

/** @import {Reader} from "../reader/reader.js" */
/** @import {Tag} from "./tags.js" */
import { ask } from "../api.js";
import { button, input, part, show } from "../dom.js";
import { onPress } from "../presses.js";

export class NamingCard {
  #fields = { name: input("naming-name"), group: input("naming-group") };
  /** What the fields were filled with. A field that still holds this has not been typed in. */
  #filled = { id: "", name: "", group: "" };

  /** @param {Reader} reader */
  constructor(reader) {
    onPress(reader, button("naming-save"), () => this.#save());
    part("naming").onkeydown = ({ key, target }) => {
      if (key === "Enter" && target instanceof HTMLInputElement) button("naming-save").click();
    };
  }

  /** Only what was typed is sent, so that somebody else's change to the other field stands. */
  async #save() {
    const [{ id, ...filled }, { name, group }] = [this.#filled, this.#fields];
    const body = {
      id,
      name: name.value === filled.name ? undefined : name.value.trim() || id,
      group: group.value === filled.group ? undefined : group.value,
    };
    await ask("tags", { method: "POST", body });
    // The fields are filled anew, as the reader has spelt them.
    if (this.#filled.id === id) this.#filled.id = "";
  }

  /** @type {(tag: Tag | undefined, groups: string[]) => void} */
  show(tag, groups) {
    part("naming").hidden = !tag;
    const now = { id: tag?.id ?? "", name: tag?.name ?? "", group: tag?.group ?? "" };
    for (const key of /** @type {const} */ (["name", "group"])) {
      const field = this.#fields[key];
      const isUntouched = now.id !== this.#filled.id || field.value === this.#filled[key];
      if (isUntouched && field.value !== now[key]) field.value = now[key];
    }
    this.#filled = now;
    show(part("known-groups"), groups, () => groups.map((group) => new Option(group)));
  }
}
