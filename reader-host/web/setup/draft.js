// The site while it is being edited, with every step kept for undoing.

/** @import {Reading} from "../fields.js" */
/** @import {Floor, SavedSite} from "../site.js" */
/** @import {Conflict} from "./merge.js" */
/** @import {Drawing, Path} from "./paths.js" */
import { Memory } from "../memory.js";
import { changesNothing, isOpen, merge, withKeys } from "./merge.js";
import { newKey, same, setAt, valueAt } from "./paths.js";

const MOST_STEPS = 200;
/** No file's name has a slash. */
const UNSENT = "unsent/";

/** @typedef {{text: string, mistake: string, over: unknown}} Typo `over` is the value that it was typed over. */
/** @typedef {{site: Drawing, typos: Record<string, Typo>, conflicts: Conflict[]}} Step */

export class Draft {
  /** Changes whenever the draft does. */
  version = 0;
  /** Changes whenever the user changes it. */
  edits = 0;
  /** @type {Drawing} The saved site, on which all steps build. */
  #base;
  /** @type {Step[]} */
  #steps = [];
  /** @type {Map<string, {file: File, image: HTMLImageElement}>} By the name that a plan gives. */
  #uploads = new Map();
  /** @type {Memory<{base: Drawing, step: Step}>} */
  #memory = new Memory(sessionStorage, "draft");
  #saved;
  #changed;

  /**
   * @param {SavedSite} saved
   * @param {() => void} changed
   */
  constructor(saved, changed) {
    this.#saved = saved;
    this.#changed = changed;
    const kept = this.#memory.value;
    this.#base = kept?.base ?? withKeys(saved.floor.site);
    if (kept) this.#steps = [kept.step];
    saved.addEventListener("change", () => this.#rebase());
    addEventListener("pagehide", () => this.#remember());
    document.addEventListener("visibilitychange", () => this.#remember());
  }

  get site() {
    return this.#step.site;
  }

  /** @returns {Floor} */
  get floor() {
    const { site } = this;
    const isSaved = site.plan?.image === this.#base.plan?.image;
    const image = this.#uploads.get(site.plan?.image ?? "")?.image;
    return { site, image: image ?? (isSaved ? this.#saved.floor.image : null) };
  }

  get isUnsaved() {
    return (
      this.#steps.length > 0 && (!changesNothing(this.site, this.#base) || this.typos.size > 0)
    );
  }

  get canUndo() {
    return this.#steps.length > 0;
  }

  /** Text that could not be read, by its field. It lapses once the value is changed in another way. */
  get typos() {
    const { site, typos } = this.#step;
    const all = Object.entries(typos);
    return new Map(all.filter(([field, { over }]) => isAt(site, field.split("#")[0], over)));
  }

  get conflicts() {
    return this.#step.conflicts.filter((conflict) => isOpen(conflict, this.site));
  }

  /** The plan's file, if the reader does not have it yet. It is null if a reload has lost it. */
  get unsent() {
    const name = this.site.plan?.image;
    return name?.startsWith(UNSENT) ? (this.#uploads.get(name)?.file ?? null) : undefined;
  }

  /**
   * Takes one step.
   * @param {(site: Drawing, step: Step) => void} change
   */
  edit(change) {
    this.#steps.push(structuredClone(this.#step));
    if (this.#steps.length > MOST_STEPS) this.#steps.shift();
    this.amend(change);
  }

  /**
   * Carries on with the last step, as a drag does.
   * @param {(site: Drawing, step: Step) => void} change
   */
  amend(change) {
    if (this.#steps.length === 0) return this.edit(change);
    change(this.site, this.#step);
    this.edits += 1;
    this.#announce();
  }

  /**
   * Takes what was typed into a field, or keeps the text to show with its mistake.
   * @template T
   * @param {string} field The path of its value. Where several fields share one, `#` and a name follow.
   * @param {string} text
   * @param {Reading<T>} reading
   * @param {(site: Drawing, value: T) => void} take
   */
  type(field, text, reading, take = (site, value) => setAt(site, field, value)) {
    this.edit((site, { typos }) => {
      delete typos[field];
      if (reading.mistake === undefined) take(site, reading.value);
      else
        typos[field] = { text, mistake: reading.mistake, over: valueAt(site, field.split("#")[0]) };
    });
  }

  /** @type {(conflict: Conflict, takesTheirs: boolean) => void} */
  settle({ path, theirs }, takesTheirs) {
    this.edit((site, step) => {
      if (takesTheirs) setAt(site, path, structuredClone(theirs));
      step.conflicts = step.conflicts.filter((it) => it.path !== path);
    });
  }

  /**
   * Holds an image until it is saved, and gives the name by which a plan can use it meanwhile.
   * @type {(file: File, image: HTMLImageElement) => string}
   */
  hold(file, image) {
    const name = `${UNSENT}${newKey()}`;
    this.#uploads.set(name, { file, image });
    return name;
  }

  /** @param {string} name What the reader calls the plan's file, now that it has it. */
  takeSentName(name) {
    const upload = this.#uploads.get(this.site.plan?.image ?? "");
    if (upload) this.#uploads.set(name, upload);
    this.amend((site) => setAt(site, "plan/image", name));
  }

  undo() {
    this.#steps.pop();
    this.edits += 1;
    this.#announce();
  }

  /** This is a step like any other, and can be undone. */
  discard() {
    this.edit((_, step) => Object.assign(step, structuredClone(untouched(this.#base))));
  }

  /** Starts anew, now that the reader has it all. */
  forget() {
    this.#steps = [];
    this.#announce();
  }

  get #step() {
    return this.#steps.at(-1) ?? untouched(this.#base);
  }

  #rebase() {
    const [base, { site }] = [this.#base, this.#saved.floor];
    if (site.revision !== base.revision) {
      const theirs = (this.#base = withKeys(site, base));
      const carry = (/** @type {Step} */ step) =>
        structuredClone({ ...step, ...merge(base, step.site, theirs, step.conflicts) });
      this.#steps = this.#steps.map(carry);
    }
    this.#announce();
  }

  #announce() {
    this.version += 1;
    this.#changed();
  }

  /** A phone may close a tab that is out of sight, without asking. */
  #remember() {
    this.#memory.value = this.isUnsaved ? { base: this.#base, step: this.#step } : null;
  }
}

/** @type {(site: Drawing) => Step} */
const untouched = (site) => ({ site, typos: {}, conflicts: [] });

/** @type {(site: Drawing, path: Path, value: unknown) => boolean} */
function isAt(site, path, value) {
  const present = valueAt(site, path);
  return present !== undefined && same(present, value);
}
