// What every view says of the model and the survey, and what to do next about them.

/** @import {Model, State, Task} from "../reader/state.js" */
import { counted, element, part, prose, say, show } from "../dom.js";
import { onFloor } from "../floors.js";
import { written } from "../geometry.js";

/** @typedef {{text: string, view: "setup" | "survey"}} NextStep */

/** @param {Task} task */
export function placeOf({ zone, at, to, floor }) {
  const unnamed = to
    ? `the line from ${written(at)} to ${written(to)}`
    : `the point ${written(at)}`;
  return (zone ? `the room \`${zone}\`` : unnamed) + onFloor(floor);
}

/** @param {Model} model */
function describeModel({ method, trained, is_set_aside }) {
  if (!method) return "No model is in use, so no tag can be located.";
  if (!trained) {
    const why = is_set_aside ? "The trained model is set aside" : "No trained model is in use";
    return `${why}, so \`${method}\` places tags from the anchors' positions alone.`;
  }
  const date = new Date(1000 * trained.unix_s).toLocaleString(undefined, {
    dateStyle: "medium",
    timeStyle: "short",
  });
  const { survey, forecast } = trained;
  const expected = forecast ? ` It expects a mean error of ${forecast.mean_m.toFixed(2)} m.` : "";
  return `The model in use is \`${method}\`, ${survey ? "trained" : "from a file dated"} ${date}.${expected}`;
}

/** @param {State} state */
function describeActivity({ model: { training }, survey: { recording } }) {
  return [
    recording && `Recording ${placeOf(recording.task)}: ${counted(recording.taken, "sample")}.`,
    training !== null && `Training: ${Math.round(100 * training)}% done.`,
  ]
    .filter(Boolean)
    .join(" ");
}

/**
 * @param {State} state
 * @param {boolean} hasAnchors
 * @returns {NextStep | null}
 */
export function nextStep({ model, survey: { summary, recording } }, hasAnchors) {
  if (!hasAnchors && !model.trained) return { text: "Place the anchors.", view: "setup" };
  if (!summary || recording || model.training !== null) return null;
  const { displacements, outdated, remaining, remaining_rooms, extent } = summary;
  const trainedOn = model.trained?.survey ?? extent;
  const hasChanged = trainedOn.samples !== extent.samples || trainedOn.newest !== extent.newest;
  // After a failure, training again on the same survey would fail again.
  const canTrain = extent.samples > 0 && !model.failure;
  const text = [
    displacements.length > 0 &&
      `Say whether the board of \`${displacements[0].anchor}\` has moved.`,
    outdated > 0 && `Redo ${counted(outdated, "point")} near a changed anchor, and train again.`,
    model.failure?.is_held_back && "Delete or redo the recording that is wrong, and train again.",
    model.problem && !model.failure && (model.method || model.is_set_aside) && "Train again.",
    (!model.trained || (hasChanged && !canTrain)) &&
      (remaining_rooms ?? remaining) > 0 &&
      (remaining_rooms
        ? `Walk through ${counted(remaining_rooms, "room")}, and train.`
        : `Record ${counted(remaining, "point")}, and train.`),
    !model.method && extent.samples === 0 && "Record points all over the site, and train.",
    !model.trained && canTrain && "Train a model on the survey.",
    hasChanged && canTrain && "Train again, since the survey has changed.",
  ].find(Boolean);
  return text ? { text, view: "survey" } : null;
}

/**
 * @param {HTMLElement} target
 * @param {NextStep | null} step
 * @param {string} view The one that is open.
 */
export function showNextStep(target, step, view) {
  show(target, { step, view }, () => {
    if (!step) return [];
    const link = element("a", { href: `#${step.view}` }, "Go there");
    return ["Next: ", ...prose(step.text), " ", ...(step.view === view ? [] : [link])];
  });
}

/** @type {(state: State, hasAnchors: boolean, view: string) => void} */
export function showStanding(state, hasAnchors, view) {
  const { model, survey } = state;
  say(part("model-in-use"), describeModel(model));
  say(part("model-problem"), hasAnchors || model.trained ? model.problem : null);
  say(part("coverage"), hasAnchors && survey.summary ? `Survey: ${survey.summary.coverage}` : null);
  say(part("survey-problem"), survey.problem && `The survey cannot be read: ${survey.problem}`);
  say(part("activity"), describeActivity(state));
  say(
    part("training-failure"),
    model.failure && `The model has not changed: ${model.failure.cause}`,
  );
  showNextStep(part("next-step"), nextStep(state, hasAnchors), view);
}
