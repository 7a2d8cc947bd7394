// Starts the built `plils` and a real Chromium, and stops them again.

import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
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

export function findProgram(variable, ...names) {
  const folders = process.env.PATH.split(path.delimiter);
  const paths = names.flatMap((name) => folders.map((folder) => path.join(folder, name)));
  const found = process.env[variable] ?? paths.find(existsSync);
  if (!found) throw new Error(`put ${names[0]} on PATH, or name it in ${variable}`);
  return found;
}

const launchChromium = () =>
  chromium.launch({
    executablePath: findProgram("CHROMIUM", "chromium"),
    args: [
      "--disable-gpu",
      "--disable-quic",
      "--disable-background-networking",
      "--disable-component-update",
    ],
  });

/** Tries `check` until it stops throwing. */
export async function eventually(check, patience_ms = PATIENCE_MS) {
  const deadline = Date.now() + patience_ms;
  for (;;) {
    try {
      return await check();
    } catch (failure) {
      if (Date.now() > deadline) throw failure;
      await pause(100);
    }
  }
}

/** Waits until an element's text matches. */
export const says = (page, selector, pattern, patience_ms) =>
  eventually(
    async () => assert.match(await page.locator(selector).innerText(), pattern),
    patience_ms,
  );

/** Presses a button as a person would, who does not press the same spot twice in half a second. */
export async function press(page, name) {
  const button = page
    .getByRole("button", { name, exact: true })
    .and(page.locator(":not([aria-busy=true])"));
  await pause(Math.max((pressed.get(page) ?? 0) + 520 - Date.now(), 0));
  await button.first().click();
  pressed.set(page, Date.now());
}
const pressed = new WeakMap();

export const visit = (page, view) => page.getByRole("link", { name: view, exact: true }).click();

/** Types into a field, and leaves it. */
export async function type(page, label, text) {
  const field = page.getByLabel(label, { exact: true }).locator("visible=true");
  await field.fill(text);
  await field.blur();
}

/** Makes a page keep the boxes of the text on its map, and its vibrations, in `spied`. */
export const spy = (page) =>
  page.addInitScript(() => {
    const spied = (globalThis.spied = { labels: {}, vibrations: 0 });
    navigator.vibrate = () => (spied.vibrations += 1);
    const { prototype } = globalThis.CanvasRenderingContext2D;
    const { fillText, drawImage } = prototype;
    prototype.drawImage = function (...given) {
      if (this.canvas.isConnected) spied.labels = {};
      drawImage.apply(this, given);
    };
    prototype.fillText = function (text, x, y, ...rest) {
      const {
        actualBoundingBoxLeft,
        actualBoundingBoxRight,
        actualBoundingBoxAscent,
        actualBoundingBoxDescent,
      } = this.measureText(text);
      const box = [
        x - actualBoundingBoxLeft,
        y - actualBoundingBoxAscent,
        x + actualBoundingBoxRight,
        y + actualBoundingBoxDescent,
      ];
      (spied.labels[text] ??= []).push(box);
      fillText.call(this, text, x, y, ...rest);
    };
  });

/** Metres to the page's pixels, read off the axes of a page that is spied on. */
export async function axes(page) {
  await page.evaluate(
    () => new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done))),
  );
  const [labels, map] = [
    await page.evaluate(() => globalThis.spied.labels),
    await page.locator("#map").boundingBox(),
  ];
  const ticks = Object.entries(labels).flatMap(([text, boxes]) =>
    boxes.map(([left, top, right, bottom]) => ({
      m: Number(text),
      x: (left + right) / 2,
      y: (top + bottom) / 2,
    })),
  );
  const scale = (axis, isOnIt) => {
    const on = ticks.filter((it) => Number.isFinite(it.m) && isOnIt(it)).sort((a, b) => a.m - b.m);
    const [first, last] = [on[0], on.at(-1)];
    return (m) =>
      map[axis] + first[axis] + ((m - first.m) * (last[axis] - first[axis])) / (last.m - first.m);
  };
  const [x, y] = [scale("x", (it) => it.y > map.height - 20), scale("y", (it) => it.x < 30)];
  return (x_m, y_m) => [x(x_m), y(y_m)];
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

  edit(name, change) {
    writeFileSync(path.join(this.folder, name), change(this.read(name)));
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

  /** `device` is a screen, or the context of another page, for a second tab beside it. */
  async open(url, device = DESKTOP, prepare = async () => {}) {
    this.#browser ??= await launchChromium();
    const context = device.newPage
      ? device
      : await this.#browser.newContext({ ...device, locale: "en-GB" });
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
  async photograph(page, name, options) {
    if (!process.env.SCREENSHOTS) return;
    mkdirSync(process.env.SCREENSHOTS, { recursive: true });
    await page.screenshot({ ...options, path: path.join(process.env.SCREENSHOTS, `${name}.png`) });
  }

  async stop(child) {
    child.kill("SIGCONT");
    if (child.exitCode === null && child.signalCode === null && child.kill())
      await once(child, "exit");
  }

  /** A simulated site with its survey and a model, its hardware, and a reader. */
  async serveSite(scenario, speed) {
    this.run("sim", scenario, "--out", "site");
    this.run("train", "site");
    const simulator = await this.start(
      ["sim", scenario, "--pty", "tty", "--speed", String(speed)],
      /Serving/,
    );
    const words = ["run", "site", "--port", "tty"];
    const reader = await this.serve(words);
    reader.startAgain = async () =>
      Object.assign(reader, await this.serve(words, {}, new URL(reader.url).host));
    return { simulator, reader };
  }

  async close() {
    await this.#browser?.close();
    for (const child of this.#children.toReversed()) await this.stop(child);
    rmSync(this.folder, { recursive: true });
  }
}

/** The middle, in the page's pixels, of the map's pixels that are about this colour. */
export async function findColour(page, colour, tolerance) {
  const found = await page.evaluate(
    ([colour, tolerance]) => {
      const canvas = document.getElementById("map");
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
