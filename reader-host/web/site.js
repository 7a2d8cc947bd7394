// The site as the reader has it on disk.

/** @import {Corner} from "./geometry.js" */
/** @import {Reader} from "./reader/reader.js" */
import { PROMPT_MS, ask, download } from "./api.js";

/**
 * @typedef {object} Anchor
 * @property {string} name
 * @property {number} x_m
 * @property {number} y_m
 * @property {number | null} z_m
 * @property {number | null} node_id
 * @property {string | null} saved_as Its name on disk, by which a renamed anchor keeps its survey.
 * @property {boolean} [corrected] Whether its board has stayed, although its position has changed.
 */
/** @typedef {{name: string, corners: Corner[], saved_as: string | null}} Zone */
/** @typedef {{image: string, lower_left: Corner, width_m: number}} Plan */
/**
 * @typedef {object} Site
 * @property {string} revision Lets the reader refuse a save over someone else's change.
 * @property {string | null} name
 * @property {Corner[] | null} outline
 * @property {Plan | null} plan
 * @property {Anchor[]} anchors
 * @property {Zone[]} zones
 */
/** @typedef {{site: Site, image: HTMLImageElement | null}} Floor */

/** @type {Site} */
const UNKNOWN = { revision: "", name: null, outline: null, plan: null, anchors: [], zones: [] };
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

/** Sends a `change` event whenever `floor` is replaced. */
export class SavedSite extends EventTarget {
  /** @type {Floor} */
  floor = { site: UNKNOWN, image: null };
  #image;

  /** @param {Reader} reader */
  constructor(reader) {
    super();
    const site = reader.copy(
      (state) => [state.site_revision],
      () => /** @type {Promise<Site>} */ (ask("site", { patience_ms: PROMPT_MS })),
    );
    const image = (this.#image = reader.copy(
      () => (site.value?.plan ? [site.value.plan.image] : null),
      async () => decodeImage(await download("site/plan")),
    ));
    reader.addEventListener("change", () => {
      const floor = {
        site: site.value ?? UNKNOWN,
        image: (image.isCurrent && image.value) || null,
      };
      if (floor.site === this.floor.site && floor.image === this.floor.image) return;
      this.floor = floor;
      this.dispatchEvent(new Event("change"));
      reader.updateCopies();
    });
  }

  get isKnown() {
    return this.floor.site !== UNKNOWN;
  }

  /** Why the plan image is not shown, if the site has one. */
  get imageProblem() {
    const { failure } = this.#image;
    return failure ? `The plan image cannot be shown: ${failure.message}` : null;
  }
}
