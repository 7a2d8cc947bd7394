// Requests to the reader, with its token if it wants one.

import { dialog, input } from "./dom.js";

const TOKEN_KEY = "plils-token";

/** @type {Promise<void> | undefined} */
let asking;

function askForToken() {
  asking ??= new Promise((resolve) => {
    dialog("token-dialog").onclose = () => {
      if (input("token").validity.valid)
        localStorage.setItem(TOKEN_KEY, input("token").value.trim());
      input("token").value = "";
      asking = undefined;
      resolve();
    };
    dialog("token-dialog").showModal();
  });
  return asking;
}

/**
 * A successful response, or an error with the reader's own explanation.
 * @param {string} path Under /api/v1/.
 * @param {RequestInit} options
 * @returns {Promise<Response>}
 */
export async function request(path, options = {}) {
  const headers = new Headers(options.headers);
  const token = localStorage.getItem(TOKEN_KEY);
  if (token) headers.set("Authorization", `Bearer ${token}`);
  const response = await fetch(`api/v1/${path}`, { ...options, headers }).catch(() => {
    throw new Error("the reader does not answer");
  });
  if (response.ok) return response;
  if (response.status === 401) return askForToken().then(() => request(path, options));
  const isJson = response.headers.get("Content-Type") === "application/json";
  const cause = isJson ? (await response.json()).error : await response.text();
  throw new Error(cause || response.statusText);
}

/** @param {string} path */
export const get = async (path) => (await request(path)).json();

/**
 * @param {"POST" | "PUT" | "DELETE"} method
 * @param {string} path
 * @param {unknown} [body]
 */
export const send = (method, path, body) =>
  request(path, {
    method,
    body: JSON.stringify(body),
    headers: { "Content-Type": "application/json" },
  });

/**
 * The reader's server-sent events. `EventSource` cannot send a token.
 * @param {Response} response
 * @returns {AsyncGenerator<{type: string, data: any}[]>} Those of each chunk.
 */
export async function* eventsOf(response) {
  const reader = response.body?.pipeThrough(new TextDecoderStream()).getReader();
  let unfinished = "";
  while (reader) {
    const { value, done } = await reader.read();
    if (done) return;
    const blocks = (unfinished + value).split("\n\n");
    unfinished = blocks.pop() ?? "";
    yield blocks.flatMap((block) => {
      const lines = block.split("\n");
      const [type, data] = ["event:", "data:"].map((field) =>
        lines
          .find((line) => line.startsWith(field))
          ?.slice(field.length)
          .trim(),
      );
      return type && data ? [{ type, data: JSON.parse(data) }] : [];
    });
  }
}

/** @param {number} ms */
export const pause = (ms) => new Promise((resolve) => setTimeout(resolve, ms));
