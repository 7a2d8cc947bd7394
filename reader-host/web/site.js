// The site as the reader has it on disk.

/** @import {Corner, Point} from "./geometry.js" */
/** @import {FloorPicker} from "./floors.js" */
/** @import {Reader} from "./reader/reader.js" */
import { PROMPT_MS, ask, download } from "./api.js";
import { floorOf, hasFloors, isSameName, isVague, storeysOf } from "./floors.js";

/**
 * @typedef {object} Anchor
 * @property {string} name
 * @property {number | null} x_m
 * @property {number | null} y_m
 * @property {string | null} floor
 * @property {number | null} z_m
 * @property {number | null} node_id
 * @property {string | null} saved_as Its name on disk, by which a renamed anchor keeps its survey.
 * @property {boolean} [corrected] Whether its board has stayed, although its position has changed.
 */
/** @typedef {{name: string, corners: Corner[], floor: string | null, saved_as: string | null}} Zone Without a floor, it is on all. */
/** @typedef {{image: string, lower_left: Corner, width_m: number}} Plan */
/**
 * @typedef {object} Storey A floor, as the site lists it.
 * @property {string} name
 * @property {Corner[] | null} outline
 * @property {Plan | null} plan
 * @property {number | null} elevation_m
 * @property {string | null} saved_as Empty for what was the only floor, and had no name.
 */
/**
 * @typedef {object} Site
 * @property {string} revision Lets the reader refuse a save over someone else's change.
 * @property {string | null} name
 * @property {string | null} device
 * @property {Corner[] | null} outline This and the plan hold only while there are no `floors`.
 * @property {Plan | null} plan
 * @property {Storey[]} floors Lowest first.
 * @property {Anchor[]} anchors
 * @property {Zone[]} zones
 */

/** @type {Site} */
const UNKNOWN = {
  revision: "",
  name: null,
  device: null,
  outline: null,
  plan: null,
  floors: [],
  anchors: [],
  zones: [],
};
/** Browsers round an image's size to whole pixels, which must not change its shape. */
const SVG_WIDTH_PX = 2000;

/**
 * Browsers guess a size for an SVG image that gives none, so this takes one from its view box.
 * @param {Blob} file
 */
async function withSize(file) {
  const svg = new DOMParser().parseFromString(await file.text(), "image/svg+xml").documentElement;
  if (!(svg instanceof SVGSVGElement)) return file;
  if (["width", "height"].every((name) => /^[\d.][^%]*$/.test(svg.getAttribute(name) ?? "")))
    return file;
  const box = svg.viewBox.baseVal;
  if (!box?.width || !box.height)
    throw new Error("this SVG image has neither a size nor a viewBox, so its shape is unknown");
  svg.setAttribute("width", String(SVG_WIDTH_PX));
  svg.setAttribute("height", String((SVG_WIDTH_PX * box.height) / box.width));
  return new Blob([new XMLSerializer().serializeToString(svg)], { type: file.type });
}

/** @param {Blob} file */
export async function decodeImage(file) {
  const image = new Image();
  image.src = URL.createObjectURL(file.type === "image/svg+xml" ? await withSize(file) : file);
  try {
    await image.decode();
  } catch {
    throw new Error("the plan must be a PNG, JPEG, WebP or SVG image");
  } finally {
    URL.revokeObjectURL(image.src);
  }
  return image;
}

/** @param {Site} site */
export const plansOf = (site) => storeysOf(site).flatMap((it) => it.plan ?? []);

/** Sends a `change` event whenever `site` is replaced, or an image arrives. */
export class SavedSite extends EventTarget {
  /** @type {Site} */
  site = UNKNOWN;
  /** @type {Map<string, HTMLImageElement>} By their files' names. */
  #images = new Map();
  #image;
  #footprints;
  #picker;

  /**
   * @param {Reader} reader
   * @param {FloorPicker} picker
   */
  constructor(reader, picker) {
    super();
    this.#picker = picker;
    const site = reader.copy(
      (state) => [state.site_revision],
      () => /** @type {Promise<Site>} */ (ask("site", { patience_ms: PROMPT_MS })),
    );
    const wanted = () => [...new Set(plansOf(site.value ?? UNKNOWN).map((plan) => plan.image))];
    this.#image = reader.copy(
      () => (wanted().length > 0 ? wanted() : null),
      () => this.#fetchImages(wanted()),
    );
    this.#footprints = reader.copy(
      ({ run, survey }) =>
        storeysOf(this.site).some((it) => isVague(this.site, it)) ? [run, survey.revision] : null,
      () => /** @type {Promise<[floor: string, places: Point[]][]>} */ (ask("survey/footprints")),
    );
    reader.addEventListener("change", () => {
      if (!site.value || site.value === this.site) return;
      this.site = site.value;
      this.dispatchEvent(new Event("change"));
      reader.updateCopies();
    });
  }

  /** The one that is picked. */
  get floor() {
    const surveyedOn = (/** @type {string | null} */ name) => this.surveyedOn(name);
    return floorOf(this.site, this.#picker.picked, (it) => this.imageOf(it), surveyedOn);
  }

  get isKnown() {
    return this.site !== UNKNOWN;
  }

  /** @param {string} name */
  imageOf(name) {
    return this.#images.get(name);
  }

  /** @param {string | null | undefined} name A floor's name on disk. */
  surveyedOn(name) {
    const floors = this.#footprints.value ?? [];
    return floors.find(([floor]) => !hasFloors(this.site) || isSameName(floor, name))?.[1] ?? [];
  }

  /** One that fails does not hold up the others. */
  async #fetchImages(/** @type {string[]} */ names) {
    this.#images = new Map([...this.#images].filter(([name]) => names.includes(name)));
    const failures = [];
    for (const image of names.filter((name) => !this.#images.has(name))) {
      try {
        this.#images.set(
          image,
          await decodeImage(await download("site/plan", { query: { image } })),
        );
        this.dispatchEvent(new Event("change"));
      } catch (failure) {
        failures.push(failure);
      }
    }
    if (failures.length > 0) throw failures[0];
  }

  /** Why the plan image is not shown, if the site has one. */
  get imageProblem() {
    const { failure } = this.#image;
    return failure ? `The plan image cannot be shown: ${failure.message}` : null;
  }
}
