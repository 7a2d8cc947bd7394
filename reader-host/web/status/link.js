// Whether what the page shows is the present, and if not, why.

/** @import {Reader, Trouble} from "../reader/reader.js" */
import { clockTime, part, say, setText } from "../dom.js";

const HEALTH = {
  ok: ["good", "Live"],
  degraded: ["warn", "Needs attention"],
  blind: ["bad", "Cannot see"],
};

/** @type {Record<Trouble, [words: string, cause: string]>} */
const TROUBLES = {
  starting: ["Connecting", ""],
  behind: ["Catching up", "The page is catching up with the reader."],
  offline: ["Offline", "This device has no network."],
  unreachable: [
    "No connection",
    "The reader cannot be reached. It is off, or the network is down.",
  ],
  silent: ["No answer", "The reader does not answer. It has hung, or the network loses requests."],
  proxy: ["No connection", "The proxy in front of the reader cannot reach it."],
  token: ["Needs the token", "The reader needs its token."],
  refused: ["Refused", "The page is not getting the reader's state:"],
};

/**
 * @param {Reader} reader
 * @param {number | null} replayed_ms The time that the map shows, if that is the past.
 */
export function showLink(reader, replayed_ms) {
  const { state, trouble, failure, answered_ms } = reader;
  let [tone, words] = HEALTH[state?.status ?? "blind"];
  const sentences = [];
  if (replayed_ms !== null) {
    [tone, words] = ["past", "Replay"];
    sentences.push(`This is a replay of \`${clockTime(replayed_ms)}\`.`);
  }
  if (trouble) {
    tone = trouble === "starting" || trouble === "behind" ? "warn" : "bad";
    words = TROUBLES[trouble][0];
    sentences.push(TROUBLES[trouble][1]);
    if (trouble === "refused" && failure instanceof Error) sentences.push(`${failure.message}.`);
    if (state && replayed_ms === null) sentences.push(`This is as of ${clockTime(answered_ms)}.`);
  }
  part("connection").dataset.tone = part("not-current").dataset.tone = tone;
  setText(part("connection"), words);
  say(part("not-current"), sentences.join(" ").trim());
  document.body.classList.toggle("behind", trouble !== null);
}
