// A table that has elements only for the rows in sight, so its length costs nothing.
import { fill, h, patch } from "./dom.js";
import { count, counted } from "./format.js";
import { input } from "./forms.js";
import { empty } from "./parts.js";

const ROW_PX = 40; // as in parts.css
const SPARE_ROWS = 8;
const collator = new Intl.Collator("en", { numeric: true });

/**
 * @template T
 * @typedef {object} Column
 * @property {string} title
 * @property {(item: T) => Child} cell
 * @property {(item: T) => string | number} [order] Makes the column sortable.
 * @property {number} [width] In rem. The others share what is left.
 * @property {string} [kind] A class: "number", "mono" or "buttons".
 */

/**
 * @template T
 * @typedef {object} Layout
 * @property {string} label A plural, ending in "s".
 * @property {Column<T>[]} columns
 * @property {(item: T) => string | number} key
 * @property {() => Child} empty
 * @property {(item: T) => unknown} [open] On a click, or Enter.
 * @property {(item: T) => string} [text] What the filter searches.
 * @property {boolean} [growsAtTop] Then the rows in sight stay there as others arrive.
 */

/**
 * A column of numbers, which can be sorted.
 * @template T
 * @param {string} title
 * @param {(item: T) => U64} value
 * @param {(value: U64) => Child} show
 * @returns {Column<T>}
 */
export function numbers(title, value, show = count, width = 8) {
  const order = (/** @type {T} */ item) => parseFloat(String(value(item)));
  return { title, width, kind: "number", order, cell: (item) => show(value(item)) };
}

/**
 * The row is what takes the focus, and Enter follows its link.
 * @param {string} text
 * @param {string} href
 */
export const rowLink = (text, href) =>
  h("a", { href, tabindex: -1, title: text }, text.trim() ? text : `“${text}”`);

/** @template T */
export class Table {
  /** @type {T[]} */
  #all = [];
  /** @type {T[]} */
  #shown = [];
  /** @type {Map<string | number, HTMLTableRowElement>} */
  #rows = new Map();
  /** @type {{column: Column<T>, sign: number} | undefined} */
  #sorting;
  /** @type {string | number | undefined} */
  #selected;
  #layout;
  #table;
  #body = h("tbody");
  #notice = h("div");
  #sizer = h("div");
  #scroller = h("div", { class: "scroller", tabindex: -1 }, this.#sizer, this.#notice);

  element = h("div", { class: "table card" }, this.#scroller);
  filter = input({ type: "search", placeholder: "Filter", "aria-keyshortcuts": "/" });
  tally = h("span", { class: "muted" });

  /** @param {Layout<T>} layout */
  constructor(layout) {
    this.#layout = layout;
    const head = h(
      "tr",
      {},
      layout.columns.map((column) => this.#heading(column)),
    );
    const attributes = { role: "grid", "aria-label": layout.label, class: layout.open && "opens" };
    this.#table = h("table", attributes, h("thead", {}, head), this.#body);
    const leastRem = layout.columns.reduce((sum, column) => sum + (column.width ?? 8), 0);
    this.#table.style.minWidth = `${leastRem}rem`;
    this.#sizer.append(this.#table);

    this.#scroller.addEventListener("scroll", () => this.#draw());
    new ResizeObserver(() => requestAnimationFrame(() => this.#draw())).observe(this.#scroller);
    this.#body.addEventListener("click", (event) => this.#onClick(event));
    this.#body.addEventListener("keydown", (event) => this.#onKey(event));
    this.filter.setAttribute("aria-label", `Filter ${layout.label.toLowerCase()}`);
    this.filter.addEventListener("input", () => this.#rearrange());
    this.filter.addEventListener("keydown", (event) => {
      if (event.key !== "ArrowDown" && event.key !== "Enter") return;
      event.preventDefault();
      this.#focus(0);
    });
  }

  /** @param {T[]} items */
  set(items) {
    const { key, growsAtTop } = this.#layout;
    const scrolled = this.#scroller.scrollTop;
    const top = Math.floor(scrolled / ROW_PX);
    const anchor = growsAtTop && scrolled > 0 ? this.#shown[top] : undefined;
    this.#all = items;
    this.#arrange();
    const now = anchor ? this.#shown.findIndex((item) => key(item) === key(anchor)) : -1;
    if (now >= 0) this.#scroller.scrollTop = scrolled + (now - top) * ROW_PX;
    this.#draw();
  }

  focus() {
    this.#focus(Math.ceil(this.#scroller.scrollTop / ROW_PX));
  }

  /** @param {T} [item] */
  select(item) {
    this.#selected = item && this.#layout.key(item);
    this.#draw();
  }

  /** @param {Column<T>} column */
  #heading(column) {
    const onclick = () => {
      const first = column.kind === "number" ? -1 : 1;
      const sign = this.#sorting?.column === column ? -this.#sorting.sign : first;
      this.#sorting = { column, sign };
      this.#table.querySelector("[aria-sort]")?.removeAttribute("aria-sort");
      cell.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
      this.#rearrange();
    };
    const title = column.order
      ? h("button", { type: "button", onclick }, column.title)
      : h("span", {}, column.title);
    const cell = h("th", { scope: "col", class: column.kind }, title);
    if (column.width) cell.style.width = `${column.width}rem`;
    return cell;
  }

  #rearrange() {
    this.#scroller.scrollTop = 0;
    this.set(this.#all);
  }

  #arrange() {
    const wanted = this.filter.value.trim().toLowerCase();
    const { text } = this.#layout;
    const shown = this.#all.filter(
      (item) => !wanted || text?.(item).toLowerCase().includes(wanted),
    );
    const order = this.#sorting?.column.order;
    const sign = this.#sorting?.sign ?? 1;
    if (order) {
      shown.sort((left, right) => {
        const [a, b] = [order(left), order(right)];
        return sign * (typeof a === "number" ? a - Number(b) : collator.compare(a, String(b)));
      });
    }
    this.#shown = shown;

    const total = this.#all.length;
    this.#sizer.hidden = shown.length === 0;
    this.#sizer.style.height = `${(shown.length + 1) * ROW_PX}px`;
    this.#table.setAttribute("aria-rowcount", String(shown.length + 1));
    const whole = counted(total, this.#layout.label.toLowerCase().slice(0, -1));
    patch(this.tally, wanted && `${count(shown.length)} of `, total > 0 && whole);
    if (shown.length > 0) fill(this.#notice);
    else if (total === 0) patch(this.#notice, this.#layout.empty());
    else patch(this.#notice, empty("search", "Nothing matches", "Try a shorter filter."));
  }

  #draw() {
    const { key, columns } = this.#layout;
    const top = Math.floor(this.#scroller.scrollTop / ROW_PX);
    const first = Math.max(0, top - SPARE_ROWS);
    const end = top + Math.ceil(innerHeight / ROW_PX) + SPARE_ROWS;
    const focused = document.activeElement;
    const hadFocus = this.#body.contains(focused);

    const old = this.#rows;
    this.#rows = new Map();
    this.#shown.slice(first, end).forEach((item, i) => {
      const row = old.get(key(item)) ?? h("tr");
      old.delete(key(item));
      this.#rows.set(key(item), row);
      row.setAttribute("aria-rowindex", String(first + i + 2));
      row.setAttribute("aria-selected", String(key(item) === this.#selected));
      row.tabIndex = (hadFocus ? row.contains(focused) : first + i === top) ? 0 : -1;
      patch(
        row,
        columns.map((column) => h("td", { class: column.kind }, column.cell(item))),
      );
    });
    for (const row of old.values()) row.remove();
    [...this.#rows.values()].forEach((row, i) => {
      if (this.#body.children[i] !== row) this.#body.insertBefore(row, this.#body.children[i]);
    });
    this.#sizer.style.paddingTop = `${first * ROW_PX}px`;

    if (hadFocus && document.activeElement !== focused && focused instanceof HTMLElement) {
      (focused.isConnected ? focused : this.#scroller).focus({ preventScroll: true });
    }
  }

  /** @param {Event} event */
  #indexOf(event) {
    const row = /** @type {Element} */ (event.target).closest("tr");
    return Number(row?.getAttribute("aria-rowindex")) - 2;
  }

  /** @param {number} wanted */
  #focus(wanted) {
    const index = Math.max(0, Math.min(wanted, this.#shown.length - 1));
    if (!this.#shown[index]) return;
    const least = (index + 2) * ROW_PX - this.#scroller.clientHeight;
    this.#scroller.scrollTop = Math.min(Math.max(this.#scroller.scrollTop, least), index * ROW_PX);
    this.#draw();
    this.#rows.get(this.#layout.key(this.#shown[index]))?.focus({ preventScroll: true });
    this.#draw();
  }

  /** @param {MouseEvent} event */
  #onClick(event) {
    const item = this.#shown[this.#indexOf(event)];
    const isOnControl = /** @type {Element} */ (event.target).closest("a, button");
    if (item && !isOnControl) this.#layout.open?.(item);
  }

  /** @param {KeyboardEvent} event */
  #onKey(event) {
    const index = this.#indexOf(event);
    const page = Math.floor(this.#scroller.clientHeight / ROW_PX) - 1;
    /** @type {Record<string, number>} */
    const steps = {
      ArrowDown: 1,
      ArrowUp: -1,
      PageDown: page,
      PageUp: -page,
      End: Infinity,
      Home: -Infinity,
    };
    if (event.key in steps) this.#focus(index + steps[event.key]);
    else if (event.key !== "Enter" || !(event.target instanceof HTMLTableRowElement)) return;
    else this.#layout.open?.(this.#shown[index]);
    event.preventDefault();
  }
}
