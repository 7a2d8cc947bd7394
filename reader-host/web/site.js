// The site as the reader has it on disk.

/** @import {Corner} from "./geometry.js" */
import { get, request } from "./api.js";
import { showFailure } from "./dom.js";

/**
 * @typedef {object} Anchor
 * @property {string} name
 * @property {number} x_m
 * @property {number} y_m
 * @property {number | null} z_m
 * @property {number | null} node_id
 * @property {string | null} saved_as Its name on disk, by which a renamed anchor keeps its survey.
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

/** @param {Blob} file */
export async function decodeImage(file) {
  const image = new Image();
  image.src = URL.createObjectURL(file);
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
  floor = {
    site: {
      revision: "",

      name: null,
      outline: null,
      plan: null,
      anchors: [],
      zones: [],
    },
    image: null,
  };

  async refresh() {
    /** @type {Site} */
    const site = await get("site");
    if (site.revision === this.floor.site.revision) return;
    let { image } = this.floor;
    if (site.plan?.image !== this.floor.site.plan?.image) {
      const download = async () => decodeImage(await (await request("site/plan")).blob());
      image = (site.plan && (await download().catch(showFailure))) ?? null;
    }
    this.floor = { site, image };
    this.dispatchEvent(new Event("change"));
  }
}
