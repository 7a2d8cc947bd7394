// What stands between a draft and saving it: mistakes, conflicts, and effects on the survey.

/** @import {Reader} from "../reader/reader.js" */
/** @import {Draft} from "./draft.js" */
/** @import {Conflict} from "./merge.js" */
/** @import {Drawing, Path} from "./paths.js" */
import { ask } from "../api.js";
import { buttonRow, counted, element, part, prose, sayAll, show } from "../dom.js";
import { mark } from "../fields.js";
import { setAt, valueAt, withoutKeys } from "./paths.js";

/** @typedef {{field: string, message: string}} Remark */
/**
 * @typedef {object} Verdict The reader's, on one version of the draft.
 * @property {Remark[]} faults
 * @property {Remark[]} doubts
 * @property {{index: number, shift_m: number}[]} moves
 * @property {string[]} losses
 * @property {string[]} effects
 */

/** @type {Verdict} */
const NOTHING = { faults: [], doubts: [], moves: [], losses: [], effects: [] };

/** @type {Record<string, string>} */
const FIELD_NAMES = {
  x_m: "x",
  y_m: "y",
  z_m: "height",
  node_id: "board",
  elevation_m: "elevation",
};

export class Review {
  #copy;
  #draft;

  /**
   * @param {Reader} reader
   * @param {Draft} draft
   */
  constructor(reader, draft) {
    this.#draft = draft;
    this.#copy = reader.copy(
      ({ run, survey, model, may_change }) =>
        draft.isUnsaved && may_change
          ? [
              draft.version,
              run,
              survey.revision,
              survey.undo,
              survey.recording?.number,
              model.trained?.unix_s,
            ]
          : null,
      async () => {
        const site = structuredClone(draft.site);
        /** @type {Verdict} */
        const verdict = await ask("site/review", { method: "POST", body: withoutKeys(site) });
        return { site, verdict };
      },
    );
  }

  /** Why the verdict is not on the draft as it is, if it is not. */
  get failure() {
    return this.#copy.failure;
  }

  get verdict() {
    return (this.#draft.isUnsaved && this.#copy.value?.verdict) || NOTHING;
  }

  /** What the user must have seen before it is saved, as a text that differs if that does. */
  get warnings() {
    const { doubts, losses } = this.verdict;
    return [...doubts.map((it) => it.message), ...losses].join();
  }

  /** @returns {Map<Path, string>} What stops the draft from being saved, by its field. */
  get mistakes() {
    const draft = this.#draft;
    const mistakes = this.#byPath(this.verdict.faults);
    for (const [field, typo] of draft.typos) mistakes.set(field, typo.mistake);
    for (const { path } of draft.unsent.filter(({ file }) => !file))
      mistakes.set(path, "The page was reloaded, so load the image again.");
    return mistakes;
  }

  show() {
    const [draft, { mistakes, verdict }] = [this.#draft, this];
    const doubts = this.#byPath(verdict.doubts);
    // Their fields are on another floor, or belong to an anchor that is not placed.
    const unmarked = new Map(mistakes);
    for (const field of part("setup-panel").querySelectorAll("[data-path]")) {
      const path = (field instanceof HTMLElement && field.dataset.path) || "";
      const mistake = mistakes.get(path);
      unmarked.delete(path);
      if (field instanceof HTMLElement)
        mark(field, mistake ?? doubts.get(path), mistake ? "bad" : "warn");
    }
    const moves = verdict.moves.flatMap(({ index, shift_m }) => {
      const path = this.#pathOf(`anchors/${index}`);
      const { name, corrected = false } = valueAt(draft.site, path) ?? {};
      return name === undefined ? [] : [{ path, name, corrected, shift_m }];
    });
    show(part("moves"), moves, () => (moves.length > 0 ? [this.#moveRow(moves)] : []));
    const conflicts = draft.conflicts.map((it) => ({ ...it, text: describe(it, draft.site) }));
    show(part("conflicts"), conflicts, () => conflicts.map((it) => this.#conflictRow(it)));
    sayAll(part("effects"), [
      ...unmarked.values(),
      ...doubts.values(),
      ...verdict.losses,
      ...verdict.effects,
    ]);
  }

  /** The reader counts floors, anchors and zones in the draft that it was sent. */
  #pathOf(/** @type {string} */ field) {
    const site = this.#copy.value?.site;
    return field.replace(
      /^(floors|anchors|zones)\/\d+/,
      (item, list) => `${list}/${site && valueAt(site, item).key}`,
    );
  }

  #byPath(/** @type {Remark[]} */ remarks) {
    return new Map(remarks.map(({ field, message }) => [this.#pathOf(field), message]));
  }

  /**
   * One question for all, which leaves room on a phone for what follows from the answer.
   * @param {{path: Path, name: string, corrected: boolean, shift_m: number}[]} moves
   */
  #moveRow(moves) {
    const [{ name, shift_m }, isOne] = [moves[0], moves.length === 1];
    const texts = isOne
      ? ["The board has moved", "Its position was wrong"]
      : ["The boards have moved", "Their positions were wrong"];
    const options = texts.map((text, index) => {
      const option = element("input", { type: "radio", name: "moved" });
      option.checked = moves.every((it) => it.corrected) === (index === 1);
      option.onchange = () =>
        this.#draft.edit((site) => {
          for (const { path } of moves) setAt(site, `${path}/corrected`, index === 1);
        });
      return element("label", { class: "option" }, option, text);
    });
    const question = isOne
      ? `\`${name}\` is ${shift_m.toFixed(2)} m from where it was surveyed.`
      : `${moves.length} anchors are not where they were surveyed.`;
    return element(
      "li",
      {},
      element("p", {}, ...prose(question)),
      element("div", { class: "options" }, ...options),
    );
  }

  /** @param {Conflict & {text: string}} conflict */
  #conflictRow(conflict) {
    const choices = ["Keep mine", "Take theirs"].map((text, index) =>
      Object.assign(element("button", {}, text), {
        onclick: () => this.#draft.settle(conflict, index === 1),
      }),
    );
    return buttonRow(conflict.text, ...choices);
  }
}

/** @type {(conflict: Conflict, site: Drawing) => string} */
function describe({ path, theirs }, site) {
  const [list, key, field = list] = path.split("/");
  const owner = key ? `\`${(valueAt(site, `${list}/${key}`) ?? theirs).name}\`` : "the site";
  if (key && field === list)
    return `You have ${theirs ? "removed" : "changed"} ${owner}, and it has been ${theirs ? "changed" : "removed"} elsewhere.`;
  /** @param {any} value */
  const brief = (value) => {
    if (Array.isArray(value)) return counted(value.length, "corner");
    return value?.width_m ? `an image ${value.width_m} m wide` : `\`${value ?? "nothing"}\``;
  };
  const what = `the ${FIELD_NAMES[field] ?? field} of ${owner}`;
  return `You have set ${what} to ${brief(valueAt(site, path))}, and it has been set to ${brief(theirs)} elsewhere.`;
}
