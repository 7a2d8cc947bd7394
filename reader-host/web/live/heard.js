// The devices that scanners hear, from which the user picks the tags to follow.

/** @import {Reader} from "../reader/reader.js" */
import { part } from "../dom.js";

/** @param {Reader} reader */
export function showHeard(reader) {
  part("heard").hidden ||= !reader.state;
}
