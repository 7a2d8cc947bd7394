// What needs attention, at the top of every view.

/** @import {State} from "../reader/state.js" */
import { counted, part, sayAll, setText } from "../dom.js";

const MOST_OPEN = 2;

/**
 * @param {State} state
 * @param {(string | null)[]} own Those that the page has found.
 */
export function showProblems({ problems }, own) {
  // What is wrong with the model is said beside the model.
  const others = problems.filter((it) => it.part !== "model").map((it) => it.message);
  const texts = [...others, ...own].filter((text) => text !== null);
  const more = texts.slice(MOST_OPEN);
  sayAll(part("problems"), texts.slice(0, MOST_OPEN));
  sayAll(part("more-problems-list"), more);
  part("more-problems").hidden = more.length === 0;
  setText(part("more-problems-count"), counted(more.length, "more problem"));
}
