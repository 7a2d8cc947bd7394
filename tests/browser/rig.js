// Starts the built `plils` and a real Chromium, and stops them again.

import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdirSync, mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import path from "node:path";
import { setTimeout as pause } from "node:timers/promises";
import { chromium } from "playwright-core";

const ROOT = path.resolve(import.meta.dirname, "../..");
const PLILS =
  process.env.PLILS ?? path.resolve(ROOT, process.env.CARGO_TARGET_DIR ?? "target", "debug/plils");
const PATIENCE_MS = 30_000;

export const DESKTOP = { viewport: { width: 1200, height: 720 } };
export const PHONE = {
  viewport: { width: 390, height: 780 },
  deviceScaleFactor: 2,
  hasTouch: true,
  isMobile: true,
};

function findChromium() {
  const folders = process.env.PATH.split(path.delimiter);
  const found =
    process.env.CHROMIUM ?? folders.map((folder) => path.join(folder, "chromium")).find(existsSync);
  if (!found) throw new Error("put chromium on PATH, or name it in CHROMIUM");
  return found;
}

/** Tries `check` until it stops throwing. */
export async function eventually(check) {
  const deadline = Date.now() + PATIENCE_MS;
  for (;;) {
    try {
      return await check();
    } catch (failure) {
      if (Date.now() > deadline) throw failure;
      await pause(100);
    }
  }
}

export class Rig {
  folder = mkdtempSync(path.join(tmpdir(), "plils-browser-"));
  /** Whatever a page threw, or loaded from elsewhere. */
  faults = [];
  #children = [];
  #browser;

  run(...words) {
    return execFileSync(PLILS, words, { cwd: this.folder, encoding: "utf8" });
  }

  read(name) {
    return readFileSync(path.join(this.folder, name), "utf8");
  }

  /** Starts a command, and waits until its log matches `ready`. */
  async start(words, ready, environment = {}) {
    const options = {
      cwd: this.folder,
      env: { ...process.env, ...environment },
      stdio: ["pipe", "ignore", "pipe"],
    };
    const child = spawn(PLILS, words, options);
    this.#children.push(child);
    let log = "";
    child.stderr.on("data", (chunk) => (log += chunk));
    const logged = (pattern) =>
      eventually(() => {
        const match = pattern.exec(log);
        if (!match) throw new Error(`plils ${words.join(" ")} has not said ${pattern}: ${log}`);
        log = log.slice(match.index + match[0].length);
        return match[0];
      });
    return { child, logged, said: await logged(ready) };
  }

  async serve(words, environment, address = "127.0.0.1:0") {
    const { child, said } = await this.start(
      [...words, "--listen", address],
      /http:\/\/\S+\//,
      environment,
    );
    return { child, url: said };
  }

  async open(url, device = DESKTOP, prepare = async () => {}) {
    this.#browser ??= await chromium.launch({
      executablePath: findChromium(),
      args: [
        "--disable-gpu",
        "--disable-quic",
        "--disable-background-networking",
        "--disable-component-update",
      ],
    });
    const context = await this.#browser.newContext({ ...device, locale: "en-GB" });
    const page = await context.newPage();
    page.setDefaultTimeout(PATIENCE_MS);
    page.on("pageerror", (error) => this.faults.push(error.message));
    page.on("request", (request) => {
      if (new URL(request.url()).origin !== new URL(url).origin) this.faults.push(request.url());
    });
    await prepare(page);
    await page.goto(url);
    return page;
  }

  /** With SCREENSHOTS set to a folder, keeps a picture of the page there. */
  async photograph(page, name) {
    if (!process.env.SCREENSHOTS) return;
    mkdirSync(process.env.SCREENSHOTS, { recursive: true });
    await page.screenshot({ path: path.join(process.env.SCREENSHOTS, `${name}.png`) });
  }

  async stop(child) {
    if (child.exitCode === null && child.kill()) await once(child, "exit");
  }

  async close() {
    await this.#browser?.close();
    for (const child of this.#children.toReversed()) await this.stop(child);
    rmSync(this.folder, { recursive: true });
  }
}

/** The middle, in the page's pixels, of the map's pixels that are about this colour. */
export async function findColour(page, colour, tolerance) {
  const found = await page.locator("#map").evaluate(
    (canvas, [colour, tolerance]) => {
      const { data } = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
      let [x, y, count] = [0, 0, 0];
      for (let pixel = 0; pixel < data.length / 4; pixel += 1) {
        if (colour.some((part, index) => Math.abs(data[4 * pixel + index] - part) > tolerance))
          continue;
        [x, y, count] = [
          x + (pixel % canvas.width),
          y + Math.floor(pixel / canvas.width),
          count + 1,
        ];
      }
      const box = canvas.getBoundingClientRect();
      const scale = box.width / canvas.width;
      return (
        count > 20 && { x: box.x + (x / count + 0.5) * scale, y: box.y + (y / count + 0.5) * scale }
      );
    },
    [colour, tolerance],
  );
  if (!found) throw new Error(`the map shows nothing in the colour ${colour}`);
  return found;
}
