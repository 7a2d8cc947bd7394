// The panel's card on the references: how they stand, and the details of one.

/** @import {Network, Reference} from "./network.js" */
import { byName, counted, element, part, select, setText, show } from "../dom.js";

/** @param {Reference} reference */
const hasRoute = (reference) => (reference.next_reference ?? reference.next_receiver) !== null;

/** @param {Reference} reference */
function troubleOf(reference) {
  if (reference.state !== "reporting") return reference.state;
  if (!hasRoute(reference)) return "without a route";
  return reference.dropped ? "dropping messages" : null;
}

/** @param {Network} network */
export function summarise({ references }) {
  const troubles = [...references.values()].map(troubleOf);
  const counts = [...new Set(troubles)]
    .filter((it) => it !== null)
    .sort(byName)
    .map((trouble) => `${troubles.filter((it) => it === trouble).length} ${trouble}`);
  return `${counted(references.size, "reference")}: ${counts.join(", ") || "all reporting"}`;
}

/** @type {(network: Network, reference: Reference) => [term: string, value: string][]} */
function detailsOf(network, reference) {
  const { id, state, age_s, next_reference, next_receiver, route_tries, sent, links } = reference;
  const age = age_s === null ? "None yet" : `${age_s} s ago`;
  /** @type {[string, string][]} */
  const always = [
    ["Node id", String(id)],
    ["Last report", state === "missing" ? `${age} (missing)` : age],
  ];
  if (age_s === null) return always;
  const receiver = next_receiver === null ? "None" : `Receiver ${next_receiver}`;
  const heard = links.filter((link) => link.heard.some(Boolean));
  const neighbours = heard.map((link) => network.nameOf(link.id)).sort(byName);
  return [
    ...always,
    ["Firmware", String(reference.firmware)],
    ["Slot", String(reference.slot)],
    ["Next hop", next_reference === null ? receiver : network.nameOf(next_reference)],
    ["Expected tries", (hasRoute(reference) && route_tries?.toFixed(1)) || "No route"],
    ["Relayed", String(reference.relayed)],
    ["Dropped", String(reference.dropped)],
    ["Neighbours heard", sent === 0 ? "Not counted yet" : neighbours.join(", ") || "None"],
  ];
}

/**
 * @param {Network | undefined} network
 * @param {Reference | undefined} selected
 */
export function showReferences(network, selected) {
  part("references").hidden = !network;
  if (!network) return;
  const choice = select("reference");
  const references = [...network.references.values()];
  // Options are kept and refilled, so that a new report does not close the open list.
  const names = references.map(({ id }) => /** @type {const} */ ([id, network.nameOf(id)]));
  show(choice, names, () => [
    element("option", { value: "" }, "Choose, or pick an anchor"),
    ...names
      .sort((a, b) => byName(a[1], b[1]))
      .map(([id]) => element("option", { value: String(id) })),
  ]);
  for (const option of [...choice.options].slice(1)) {
    const reference = network.references.get(Number(option.value));
    const [name, trouble] = [
      network.nameOf(Number(option.value)),
      reference && troubleOf(reference),
    ];
    setText(option, trouble ? `${name} (${trouble})` : name);
  }
  const value = String(selected?.id ?? "");
  if (choice.value !== value) choice.value = value;

  part("reference-details").hidden = !selected;
  show(part("reference-details"), selected ? detailsOf(network, selected) : [], (details) =>
    details.flatMap(([term, value]) => [element("dt", {}, term), element("dd", {}, value)]),
  );
}
