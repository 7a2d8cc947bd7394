// Requests to the reader, and the ways in which they fail.

export const TOKEN_KEY = "plils-token";
/** For what the reader answers from memory. If that takes longer, it has hung or is cut off. */
export const PROMPT_MS = 4000;
/** Saving rewrites the survey, which takes a small computer this long if it is large. */
const USUAL_PATIENCE_MS = 30_000;
/** For an answer that has begun, such as a plan image on a poor link. */
const BODY_PATIENCE_MS = 120_000;
/** What a proxy answers when it cannot reach the reader. */
const GATEWAY_STATUSES = [502, 503, 504];

/** The reader answered, and did not do it. */
export class Refused extends Error {
  /**
   * @param {number} status
   * @param {{error: string, field?: string}} refusal
   */
  constructor(status, { error, field }) {
    super(error);
    this.status = status;
    /** The key of the request's body that holds the mistake. */
    this.field = field;
  }
}

/** No whole answer came, so the reader may or may not have done it. */
export class Unanswered extends Error {
  /** @param {"offline" | "unreachable" | "silent" | "proxy"} reason */
  constructor(reason) {
    super(
      "no answer came from the reader. Once the page is current, it shows whether this was done",
    );
    this.reason = reason;
  }
}

/**
 * @typedef {object} Options
 * @property {"POST" | "PUT" | "DELETE"} [method]
 * @property {Record<string, string | number | boolean | null | undefined>} [query]
 * @property {unknown} [body] A file as it is, and anything else as JSON.
 * @property {number} [patience_ms] How long the answer may take to begin.
 * @property {string} [token] In place of the one that the browser remembers.
 */

/**
 * The whole body of a successful answer.
 * @param {string} path Under /api/v1/.
 * @param {Options} options
 * @returns {Promise<Blob>}
 */
export async function download(path, options = {}) {
  const { method, query = {}, body, patience_ms = USUAL_PATIENCE_MS } = options;
  const { token = localStorage.getItem(TOKEN_KEY) } = options;
  const given = Object.entries(query).flatMap(([key, value]) =>
    value === null || value === undefined ? [] : [[key, String(value)]],
  );
  const url = `api/v1/${path}${given.length > 0 ? "?" : ""}${new URLSearchParams(given)}`;
  const headers = new Headers(token ? { Authorization: `Bearer ${token}` } : {});
  const isJson = body !== undefined && !(body instanceof Blob);
  if (isJson) headers.set("Content-Type", "application/json");

  const timeout = new AbortController();
  let timer = setTimeout(() => timeout.abort(), patience_ms);
  let response, content;
  try {
    const sent = isJson ? JSON.stringify(body) : body;
    response = await fetch(url, { method, headers, body: sent, signal: timeout.signal });
    clearTimeout(timer);
    timer = setTimeout(() => timeout.abort(), BODY_PATIENCE_MS);
    content = await response.blob();
  } catch {
    if (!navigator.onLine) throw new Unanswered("offline");
    throw new Unanswered(timeout.signal.aborted ? "silent" : "unreachable");
  } finally {
    clearTimeout(timer);
  }
  if (response.ok) return content;
  const { status } = response;
  if (content.type === "application/json")
    throw new Refused(status, JSON.parse(await content.text()));
  if (GATEWAY_STATUSES.includes(status)) throw new Unanswered("proxy");
  throw new Refused(status, { error: `a proxy refused the request with the status ${status}` });
}

/**
 * The JSON of a successful answer, if it has any.
 * @param {string} path
 * @param {Options} [options]
 * @returns {Promise<any>}
 */
export async function ask(path, options) {
  const text = await (await download(path, options)).text();
  return text === "" ? undefined : JSON.parse(text);
}

/** @param {number} ms */
export const pause = (ms) => new Promise((resolve) => setTimeout(resolve, ms));
