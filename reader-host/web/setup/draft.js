// The site while it is being edited, with every step kept for undoing.

/** @import {Reading} from "../fields.js" */
/** @import {Floor, FloorPicker} from "../floors.js" */
/** @import {SavedSite} from "../site.js" */
/** @import {Conflict} from "./merge.js" */
/** @import {Drawing, Path} from "./paths.js" */
import { floorOf, storeyOf, storeysOf } from "../floors.js";
import { Memory } from "../memory.js";
import { plansOf } from "../site.js";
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
  #picker;
  #changed;

  /**
   * @param {SavedSite} saved
   * @param {FloorPicker} picker
   * @param {() => void} changed
   */
  constructor(saved, picker, changed) {
    this.#picker = picker;
    this.#saved = saved;
    this.#changed = changed;
    // One that a page of an earlier release has left has another shape.
    const kept = this.#memory.value?.base.floors ? this.#memory.value : null;
    this.#base = kept?.base ?? withKeys(saved.site);
    if (kept) this.#steps = [kept.step];
    saved.addEventListener("change", () => this.#rebase());
    addEventListener("pagehide", () => this.#remember());
    document.addEventListener("visibilitychange", () => this.#remember());
  }

  get site() {
    return this.#step.site;
  }

  /** @returns {Floor<Drawing>} The one that is picked. */
  get floor() {
    const [saved, storey] = [this.#saved, this.storeyIn(this.site)];
    return floorOf(
      this.site,
      this.#picker.picked,
      (name) => this.#uploads.get(name)?.image ?? saved.imageOf(name),
      () => saved.surveyedOn("saved_as" in storey ? storey.saved_as : null),
    );
  }

  /**
   * The part of `site` that holds that floor's outline and plan.
   * @param {Drawing} site
   */
  storeyIn(site) {
    return storeyOf(site, this.#picker.picked);
  }

  /** @type {(field: "outline" | "plan", storey?: Drawing | Drawing["floors"][number]) => Path} */
  pathOf(field, storey = this.storeyIn(this.site)) {
    return "key" in storey ? `floors/${storey.key}/${field}` : field;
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

  /** The plans that the reader does not have yet. A reload loses their files. */
  get unsent() {
    return storeysOf(this.site).flatMap((storey) => {
      const name = storey.plan?.image;
      if (!name?.startsWith(UNSENT)) return [];
      return { name, path: this.pathOf("plan", storey), file: this.#uploads.get(name)?.file };
    });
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

  /**
   * @param {string} held The name that `hold` gave.
   * @param {string} name What the reader calls the file, now that it has it.
   */
  takeSentName(held, name) {
    const upload = this.#uploads.get(held);
    if (upload) this.#uploads.set(name, upload);
    this.amend((site) => {
      for (const plan of plansOf(site)) if (plan.image === held) plan.image = name;
    });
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
    const [base, { site }] = [this.#base, this.#saved];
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
