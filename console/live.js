// Loops that keep a page current.
import { isPassing } from "./http.js";

const RETRY_MS = 1000;

/**
 * Ends early once `signal` is aborted. It lasts for as long as the tab is hidden, since all tabs
 * share the browser's six connections to the server.
 * @param {number} milliseconds
 * @param {AbortSignal} signal
 * @returns {Promise<void>}
 */
export function rest(milliseconds, signal) {
  return new Promise((resolve) => {
    const check = () => {
      if (document.hidden && !signal.aborted) {
        document.addEventListener("visibilitychange", check, { once: true });
        return;
      }
      clearTimeout(timer);
      signal.removeEventListener("abort", check);
      resolve();
    };
    const timer = setTimeout(check, milliseconds);
    signal.addEventListener("abort", check);
  });
}

/**
 * Runs `step` until `signal` is aborted, and through the server's absence. Any other failure
 * rejects.
 * @param {AbortSignal} signal
 * @param {() => Promise<number>} step Gives the milliseconds to rest before the next.
 */
export async function repeat(signal, step, firstRest = 0) {
  for (await rest(firstRest, signal); !signal.aborted;) {
    let pause = RETRY_MS;
    try {
      pause = await step();
    } catch (error) {
      if (!signal.aborted && !isPassing(error)) throw error;
    }
    await rest(pause, signal);
  }
}

/**
 * Maps with a few requests at a time, which leaves connections for the rest of the page.
 * @template T, R
 * @param {T[]} items
 * @param {(item: T) => Promise<R>} work
 */
export async function mapFew(items, work) {
  /** @type {R[]} */
  const results = [];
  const queue = items.entries();
  const worker = async () => {
    for (const [i, item] of queue) results[i] = await work(item);
  };
  await Promise.all([worker(), worker(), worker()]);
  return results;
}
