// The floor that the map shows, and the bar above the map in which it is picked.

/** @import {Corner, Point} from "./geometry.js" */
/** @import {Anchor, Plan, Site, Zone} from "./site.js" */
import { element, part, setText, show } from "./dom.js";
import { Memory } from "./memory.js";

/**
 * What there is on one floor.
 * @template {Site} [S=Site]
 * @typedef {object} Floor
 * @property {S} site
 * @property {string | null} name Null unless the site lists its floors.
 * @property {Corner[] | null} outline
 * @property {Plan | null} plan
 * @property {HTMLImageElement | null} image
 * @property {(S["anchors"][number] & Point)[]} anchors Those that have a position.
 * @property {S["zones"][number][]} zones
 * @property {Point[]} surveyed The places of its survey, if too little else tells where it lies.
 */

/** @type {(a: string | null | undefined, b: string | null | undefined) => boolean} */
export const isSameName = (a, b) => a?.toLowerCase() === b?.toLowerCase();

/** @param {Site} site */
export const hasFloors = (site) => site.floors.length > 1;

/**
 * Whether something whose floor is `named` is on `floor`. What names none is from when the site had
 * one floor, and counts as on the first.
 * @type {(floor: Pick<Floor, "site" | "name">, named: string | null | undefined) => boolean}
 */
export const isOn = ({ site, name }, named) =>
  !hasFloors(site) || isSameName(named ?? site.floors[0].name, name);

/** @type {<A extends Anchor>(anchor: A) => anchor is A & Point} */
export const isPlaced = (anchor) => anchor.x_m !== null && anchor.y_m !== null;

/** A number alone would not be taken for a floor. */
export const floorTitle = (/** @type {string} */ name) =>
  /^[-+]?\d+$/.test(name) ? `Floor ${name}` : name;

/**
 * Whether only its survey can tell the shape of a floor.
 * @type {(site: Site, storey: Pick<Site, "outline" | "plan">) => boolean}
 */
export const isVague = ({ anchors }, { outline, plan }) =>
  !outline && !plan && (anchors.length < 2 || !anchors.every(isPlaced));

/** @type {<S extends Site>(site: S) => (S | S["floors"][number])[]} All that hold an outline and a plan. */
export const storeysOf = (site) => (site.floors.length > 0 ? site.floors : [site]);

/** The end of a phrase about a place. */
export const onFloor = (/** @type {string | null | undefined} */ name) =>
  name ? ` on \`${floorTitle(name)}\`` : "";

/**
 * The part of `site` that holds the outline and plan of the floor `name`, or else of the first.
 * @template {Site} S
 * @param {S} site
 * @param {string | null} name
 * @returns {S | S["floors"][number]}
 */
export const storeyOf = (site, name) =>
  site.floors.find((it) => isSameName(it.name, name)) ?? storeysOf(site)[0];

/**
 * @template {Site} S
 * @param {S} site
 * @param {string | null} wanted
 * @param {(image: string) => HTMLImageElement | undefined} imageOf
 * @param {(floor: string | null) => Point[]} surveyedOn
 * @returns {Floor<S>}
 */
export function floorOf(site, wanted, imageOf, surveyedOn) {
  const storey = storeyOf(site, wanted);
  const { outline, plan } = storey;
  const name = storey === site ? null : storey.name;
  // What names a floor that the site lacks is a mistake, and must be somewhere to be put right.
  const isHere = (/** @type {Anchor | Zone} */ { floor }) =>
    isOn({ site, name }, site.floors.some((it) => isSameName(it.name, floor)) ? floor : null);
  return {
    site,
    name,
    outline,
    plan,
    image: (plan && imageOf(plan.image)) ?? null,
    anchors: site.anchors.filter(isPlaced).filter(isHere),
    zones: site.zones.filter((zone) => !zone.floor || isHere(zone)),
    surveyed: isVague(site, storey) ? surveyedOn(name) : [],
  };
}

/** Sends `change` when another floor is picked. All views share the choice. */
export class FloorPicker extends EventTarget {
  /** @type {Memory<string>} */
  #memory = new Memory(sessionStorage, "floor");
  #picked = this.#memory.value;

  /** A site that lacks this floor shows its first. */
  get picked() {
    return this.#picked;
  }

  /** @param {string | null} name */
  pick(name) {
    if (name === this.#picked) return;
    this.#memory.value = this.#picked = name;
    this.dispatchEvent(new Event("change"));
  }

  /**
   * @param {Floor} floor
   * @param {(floor: string) => number} tagsOn
   */
  show({ site, name: shown }, tagsOn) {
    const [bar, names] = [part("floor-picker"), site.floors.map((it) => it.name)];
    bar.hidden = !hasFloors(site);
    show(bar, names, () =>
      names.map((name) => {
        const made = element("button", { "aria-label": name }, name, element("small"));
        return Object.assign(made, { onclick: () => this.pick(name) });
      }),
    );
    bar.querySelectorAll("button").forEach((button, index) => {
      const isShown = names[index] === shown;
      if (isShown && button.ariaPressed !== "true")
        button.scrollIntoView({ block: "nearest", inline: "nearest" });
      button.ariaPressed = String(isShown);
      setText(button.children[0], String(tagsOn(names[index]) || ""));
    });
  }
}
