// The login, and the requests made under it. The token lives in this tab's sessionStorage.
import { exchange, isPassing, statusOf } from "./http.js";

const KEY = "headrace.session";
const HOUR_MS = 3_600_000;
const RETRY_MS = 2000;

/** Has the event "expired", for a session that the server has ended. */
export const session = new EventTarget();

/** @typedef {{token: string, userId: number, renewAt: number}} Login */

/** @type {Login | null} */
let held = JSON.parse(sessionStorage.getItem(KEY) ?? "null");
/** @type {Promise<void> | undefined} */
let renewal;
let timer = 0;

export const userId = () => held?.userId;

/** @param {Login | null} next */
function hold(next) {
  held = next;
  sessionStorage.setItem(KEY, JSON.stringify(next));
  clearTimeout(timer);
  if (next) timer = setTimeout(() => (renewal = renew(next)), next.renewAt - Date.now());
}

function expire() {
  hold(null);
  session.dispatchEvent(new Event("expired"));
}

/** @param {Awaited<ReturnType<typeof exchange>>} reply */
function accept({ content, headers }) {
  // By the server's clock, as ours may differ.
  const now = Date.parse(headers.get("Date") ?? "") || Date.now();
  const third = (content.access_token.expiry * 1000 - now) / 3;
  const renewAt = Date.now() + Math.min(Math.max(third, 250), HOUR_MS);
  hold({ token: content.access_token.token, userId: content.user_id, renewAt });
}

/** @param {Login} old */
async function renew(old) {
  try {
    const reply = await exchange("POST", "/users/refresh-token", { body: { token: old.token } });
    if (held === old) accept(reply);
  } catch (error) {
    if (held !== old) return;
    if (isPassing(error)) hold({ ...old, renewAt: Date.now() + RETRY_MS });
    else expire();
  }
}

/** @param {{username: string, password: string} | {token: string}} body */
export async function logIn(body) {
  const route = "token" in body ? "/personal-access-tokens/login" : "/users/login";
  accept(await exchange("POST", route, { body }));
}

export async function logOut() {
  await renewal;
  const token = held?.token;
  hold(null);
  // If this fails, a token that nobody holds any more runs out by itself.
  await exchange("DELETE", "/users/logout", { token }).catch(() => {});
}

/**
 * @param {string} method
 * @param {string} route
 * @param {import("./http.js").Extras} extras
 * @returns {Promise<any>}
 */
export async function call(method, route, extras = {}) {
  for (;;) {
    await renewal;
    const token = held?.token;
    try {
      return (await exchange(method, route, { ...extras, token })).content;
    } catch (error) {
      if (statusOf(error) !== 401) throw error;
      // A renewal ends the old token at once, so it may have overtaken this request.
      await renewal;
      if (held && held.token === token) expire();
      if (!held) throw error;
    }
  }
}

/**
 * @param {string} route
 * @param {AbortSignal} [signal]
 * @param {Query} [query]
 */
export const get = (route, signal, query) => call("GET", route, { signal, query });

hold(held);
