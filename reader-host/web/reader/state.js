// The reader's state, as /api/v1/page gives it.

/** @import {Corner, Point} from "../geometry.js" */
/** @import {Report} from "../live/tags.js" */

/**
 * @typedef {object} State
 * @property {string} run Differs from one start of the reader to the next.
 * @property {string} time
 * @property {number} uptime_s
 * @property {"ok" | "degraded" | "blind"} status
 * @property {{part: string, message: string}[]} problems
 * @property {boolean} keeps_history
 * @property {boolean} may_change False with `view_token`.
 * @property {boolean} has_network Whether any input is an nRF24 receiver.
 * @property {boolean} has_named_anchors Whether the anchors report their own names.
 * @property {boolean} has_ranges Whether a walk can find them.
 * @property {Record<string, "unheard" | "silent" | "suspect">} anchors All others are heard.
 * @property {string[]} unknown_nodes
 * @property {string} site_revision
 * @property {number} newest_event
 * @property {{revision: number, is_whole: boolean, erasures: number, changed: Report[]}} tags
 * @property {Model} model
 * @property {Survey} survey
 * @property {Walk | null} walk
 */

/** @typedef {{tag: string, is_open: boolean, elapsed_s: number, rounds: number, anchors: string[]}} Walk */

/** @typedef {{samples: number, newest: number}} Extent */
/**
 * @typedef {object} Training
 * @property {number} unix_s
 * @property {Extent | null} survey
 * @property {{mean_m: number, p90_m: number, weak_places: Corner[], weak_floors?: string[]} | null} forecast
 * @property {string[]} notes
 */
/**
 * @typedef {object} Model
 * @property {string | null} method
 * @property {Training | null} trained Of the model in use.
 * @property {boolean} is_set_aside
 * @property {string | null} problem
 * @property {boolean} has_previous
 * @property {number | null} training The share of the work that is done.
 * @property {{cause: string, is_held_back: boolean} | null} failure
 */

/**
 * @typedef {object} Task
 * @property {string} tag
 * @property {string} [zone]
 * @property {Point} at
 * @property {Point | null} to
 * @property {string} [floor]
 * @property {number | null} z_m
 * @property {number} samples
 * @property {string | null} replaces
 */
/** @typedef {{number: number, task: Task, taken: number, heard: Record<string, number>}} Underway */
/**
 * @typedef {{ending: "saved", samples: number, replaced: number | null}
 *   | {ending: "cancelled"}
 *   | {ending: "failed", cause: string, is_of_height: boolean}} Ending
 */
/** @typedef {{anchor: string, shift_m: number, readings: number}} Displacement */
/**
 * @typedef {object} Summary
 * @property {string} coverage
 * @property {number} remaining
 * @property {number | null} remaining_rooms Null unless rooms come before points.
 * @property {number} outdated
 * @property {Extent} extent
 * @property {Displacement[]} displacements
 * @property {{name: string, has_next: boolean}[]} floors
 */
/**
 * @typedef {object} Survey
 * @property {number} revision
 * @property {string | null} problem
 * @property {Summary | null} summary
 * @property {Underway | null} recording
 * @property {({number: number, task: Task} & Ending) | null} outcome
 * @property {string | null} undo
 * @property {string[]} carriers The tags that are heard, while there is no model to locate them.
 */

export {};
