// One visit to a page: where it draws, and the signal that ends its requests when it is left.
import { fill } from "./dom.js";
import { isPassing, reasonOf, statusOf } from "./http.js";
import { repeat, rest } from "./live.js";
import { button, empty, linkButton } from "./parts.js";
import { MissingRight } from "./rights.js";

const REFRESH_MS = 2000;
const SLOWEST_REFRESH_MS = 20_000;

/**
 * Unlike setting the location, this leaves the present page before it returns.
 * @param {string} hash
 */
export function navigate(hash) {
  if (hash !== location.hash) history.pushState(null, "", hash);
  dispatchEvent(new Event("hashchange"));
}

export const reload = () => navigate(location.hash);

export class View {
  #visit = new AbortController();
  signal = this.#visit.signal;

  /**
   * @param {HTMLElement} root
   * @param {string[]} parameters
   * @param {URLSearchParams} query
   */
  constructor(root, parameters, query) {
    this.root = root;
    this.parameters = parameters;
    this.query = query;
  }

  leave() {
    this.#visit.abort();
  }

  /**
   * @param {string} title
   * @param {...Child} children
   */
  show(title, ...children) {
    if (this.signal.aborted) return;
    document.title = `${title} · Headrace`;
    fill(this.root, children);
    this.root.scrollTop = 0;
    this.root.removeAttribute("aria-busy");
    this.root.inert = false;
    if (document.activeElement === document.body) this.root.focus({ preventScroll: true });
  }

  /** @param {unknown} error */
  async fail(error) {
    if (this.signal.aborted) return;
    const reason = reasonOf(error);
    if (error instanceof MissingRight || statusOf(error) === 403) {
      this.show("No access", empty("lock", "You may not see this", reason));
    } else if (statusOf(error) === 404) {
      const back = linkButton("Go to the streams", "#/streams");
      this.show("Not found", empty("search", "There is nothing here", reason, back));
    } else {
      this.show("Error", empty("alert", "That did not load", reason, button("Try again", reload)));
    }
    if (!isPassing(error)) return this.leave();
    await rest(REFRESH_MS, this.signal);
    if (!this.signal.aborted) reload();
  }

  /**
   * Loads and draws now, and again for as long as the page is shown.
   * @template T
   * @param {() => Promise<T>} load
   * @param {(loaded: T) => void} draw
   * @returns {Promise<() => Promise<unknown>>} Does it once more, for after a change.
   */
  async watch(load, draw, signal = this.signal) {
    let newest = 0;
    const refresh = async () => {
      const turn = ++newest;
      const began = performance.now();
      const loaded = await load();
      if (turn === newest) draw(loaded);
      // A long list is fetched less often, so that watching it costs the server little.
      return Math.min(Math.max(REFRESH_MS, 20 * (performance.now() - began)), SLOWEST_REFRESH_MS);
    };
    // An open form may be about to delete what is watched.
    const step = async () => (document.querySelector("dialog form") ? REFRESH_MS : refresh());
    repeat(signal, step, await refresh()).catch((error) => this.fail(error));
    return refresh;
  }
}
