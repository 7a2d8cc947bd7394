// What the browser remembers across a reload.

/** @template T */
export class Memory {
  #storage;
  #key;

  /**
   * @param {Storage} storage `sessionStorage` for this tab alone, or `localStorage` for all.
   * @param {string} name
   */
  constructor(storage, name) {
    this.#storage = storage;
    // Behind a proxy, several readers may share one origin.
    this.#key = `plils-${name} ${location.pathname}`;
  }

  /** @returns {T | null} */
  get value() {
    return JSON.parse(this.#storage.getItem(this.#key) ?? "null");
  }

  set value(value) {
    this.#storage.removeItem(this.#key);
    try {
      if (value !== null) this.#storage.setItem(this.#key, JSON.stringify(value));
    } catch {
      // It is too large, and lasts only as long as the page.
    }
  }
}
