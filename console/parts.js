// The small pieces that pages are made of.
import { fill, h } from "./dom.js";
import { icon } from "./icons.js";

/** @typedef {import("./icons.js").IconName} IconName */

const TOAST_MS = 5000;

/**
 * @param {string} label
 * @param {() => unknown} onclick
 * @param {{icon?: IconName, kind?: "primary" | "danger"}} look
 */
export function button(label, onclick, look = {}) {
  const attributes = { type: "button", class: `button ${look.kind ?? ""}`, onclick };
  return h("button", attributes, look.icon && icon(look.icon), label);
}

/**
 * @param {string} label
 * @param {() => unknown} onclick
 */
export const addButton = (label, onclick) =>
  button(label, onclick, { icon: "plus", kind: "primary" });

/**
 * @param {IconName} name
 * @param {string} label
 * @param {() => unknown} onclick
 */
export function iconButton(name, label, onclick) {
  const attributes = { type: "button", class: "button quiet", title: label, "aria-label": label };
  return h("button", { ...attributes, onclick }, icon(name));
}

/**
 * @param {string} label
 * @param {string} href
 */
export const linkButton = (label, href) => h("a", { class: "button", href }, label);

/**
 * @param {string} text
 * @param {"plain" | "good" | "warn" | "bad" | "accent" | "other"} tone
 */
export const badge = (text, tone = "plain") => h("span", { class: `badge ${tone}` }, text);

/** @param {...Child} children */
export const muted = (...children) => h("span", { class: "muted" }, children);

/** @param {...Child} children */
export const toolbar = (...children) => h("div", { class: "toolbar" }, children);

/** @param {...Child} children */
export const actions = (...children) => h("div", { class: "actions" }, children);

export const brand = () =>
  h("div", { class: "brand" }, h("img", { src: "console/favicon.svg", alt: "" }), "Headrace");

/**
 * @param {{title: Child, about?: Child, trail?: [string, string][]}} heading
 * @param {...Child} buttons
 */
export function pageHead({ title, about, trail }, ...buttons) {
  const links = trail?.map(([label, href]) => h("a", { href }, label));
  return h(
    "header",
    { class: "page-head" },
    h(
      "div",
      {},
      links && h("nav", { class: "trail", "aria-label": "Breadcrumbs" }, links),
      h("h1", {}, title),
      about && h("p", { class: "muted" }, about),
    ),
    actions(buttons),
  );
}

/**
 * What stands in for content that is missing, and says what to do about it.
 * @param {IconName} name
 * @param {string} title
 * @param {Child} text
 * @param {...Child} buttons
 */
export function empty(name, title, text, ...buttons) {
  return h(
    "div",
    { class: "empty" },
    icon(name),
    h("h2", {}, title),
    h("p", {}, text),
    actions(buttons),
  );
}

/** @param {[string, Child][]} pairs */
export function facts(pairs) {
  const rows = pairs.map(([name, value]) => [h("dt", {}, name), h("dd", {}, value)]);
  return h("dl", { class: "facts" }, rows);
}

/**
 * @param {string} label
 * @param {() => string} text
 * @param {Element} source Is selected instead where there is no clipboard, as on plain HTTP.
 */
export function copyButton(label, text, source) {
  const element = button(
    label,
    async () => {
      try {
        await navigator.clipboard.writeText(text());
        fill(element, icon("copy"), "Copied");
      } catch {
        getSelection()?.selectAllChildren(source);
        fill(element, icon("copy"), "Selected: now copy it");
      }
    },
    { icon: "copy" },
  );
  return element;
}

export const toasts = h("div", { class: "toasts", role: "status" });

/** @param {string} text */
export function toast(text, { isError = false } = {}) {
  const element = h("div", { class: isError ? "toast bad" : "toast" }, text);
  fill(toasts, element);
  setTimeout(() => element.remove(), TOAST_MS);
}
