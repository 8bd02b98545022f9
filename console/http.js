// One exchange with the server, and whether the last one reached it.
import { capital } from "./format.js";

export class ApiError extends Error {
  /**
   * @param {number} status 0 if there was no answer.
   * @param {string} reason
   */
  constructor(status, reason) {
    super(`${capital(reason)}.`);
    this.status = status;
  }
}

/** @param {unknown} error */
export const statusOf = (error) => (error instanceof ApiError ? error.status : undefined);

/**
 * Whether the same request may well succeed later.
 * @param {unknown} error
 */
export const isPassing = (error) => [0, 408, 429, 502, 503, 504].includes(statusOf(error) ?? -1);

/** @param {unknown} error */
export const reasonOf = (error) => (error instanceof Error ? error.message : String(error));

/** Has the events "lost" and "reached". */
export const connection = new EventTarget();

/**
 * Quotes the integers that JSON.parse() would round. The pattern cannot match inside a string,
 * where a quote follows a backslash, and is many times faster than a reviver on a long list.
 * @param {string} text
 */
function parse(text) {
  return JSON.parse(
    text.replace(/(\w":)(\d{16,})(?=[,}])/g, (whole, key, digits) =>
      Number.isSafeInteger(Number(digits)) ? whole : `${key}"${digits}"`,
    ),
  );
}

/**
 * A template tag that makes each value one segment of a path.
 * @param {TemplateStringsArray} parts
 * @param {...(string | number)} values
 */
export function path(parts, ...values) {
  // However they are escaped, a browser takes these for steps to another route.
  if (values.some((value) => value === "." || value === "..")) {
    throw new Error("A browser cannot ask for the name “.” or “..”. Use the headrace command.");
  }
  return String.raw(parts, ...values.map(encodeURIComponent));
}

/** @param {Query} query */
export function queryString(query) {
  const given = Object.entries(query).filter(([, value]) => value !== undefined);
  const text = String(new URLSearchParams(given.map(([key, value]) => [key, String(value)])));
  return text && `?${text}`;
}

/** @typedef {{query?: Query, body?: unknown, signal?: AbortSignal}} Extras */

/**
 * @param {string} method
 * @param {string} route
 * @param {Extras & {token?: string}} extras
 * @returns {Promise<{content: any, headers: Headers}>}
 */
export async function exchange(method, route, { query = {}, body, signal, token }) {
  const headers = new Headers();
  if (token) headers.set("Authorization", `Bearer ${token}`);
  if (body !== undefined) headers.set("Content-Type", "application/json");
  let response, text;
  try {
    // Relative, so that a proxy may serve everything under a prefix.
    const url = `.${route}${queryString(query)}`;
    response = await fetch(url, { method, headers, signal, body: JSON.stringify(body) });
    text = await response.text();
  } catch (error) {
    if (signal?.aborted) throw error;
    connection.dispatchEvent(new Event("lost"));
    throw new ApiError(0, "the server cannot be reached");
  }
  if (signal?.aborted) throw new DOMException("The page was left", "AbortError");
  const isJson = response.headers.get("Content-Type")?.startsWith("application/json");
  connection.dispatchEvent(new Event(response.status >= 500 && !isJson ? "lost" : "reached"));
  const content = isJson ? parse(text) : text;
  if (response.ok) return { content, headers: response.headers };
  throw new ApiError(response.status, content.reason ?? `the answer was ${response.status}`);
}
