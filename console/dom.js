// Builds elements. A string among the children is always text, so nothing needs escaping.

/** With these, a name or a payload could show its characters in another order than it has them. */
const REORDERING = /[\u202a-\u202e\u2066-\u2069]/g;

/** @param {string} character */
const spelled = (character) => `\\u${character.charCodeAt(0).toString(16)}`;

/**
 * @param {Child} child
 * @returns {(Node | string)[]}
 */
function flatten(child) {
  if (Array.isArray(child)) return child.flatMap(flatten);
  if (child === null || child === undefined || child === false) return [];
  return [child instanceof Node ? child : String(child).replace(REORDERING, spelled)];
}

/**
 * @param {Element} element
 * @param {...Child} children
 */
export function fill(element, ...children) {
  element.replaceChildren();
  for (const child of flatten(children)) element.append(child);
}

/**
 * Like fill(), but leaves what is the same alone, and with it the focus and any selected text.
 * @param {Element} element
 * @param {...Child} children
 */
export function patch(element, ...children) {
  const wanted = flatten(children).map((each) => (each instanceof Node ? each : new Text(each)));
  const present = [...element.childNodes];
  if (wanted.length !== present.length) return fill(element, wanted);
  wanted.forEach((node, i) => node.isEqualNode(present[i]) || present[i].replaceWith(node));
}

/**
 * @template {Element} E
 * @param {E} element
 * @param {Record<string, unknown>} attributes
 * @param {Child[]} children
 */
function dress(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") {
      element.addEventListener(name.slice("on".length), /** @type {EventListener} */ (value));
    } else if (value !== undefined && value !== false) {
      element.setAttribute(name, value === true ? "" : String(value));
    }
  }
  fill(element, children);
  return element;
}

/**
 * An attribute that is a function, such as `onclick`, becomes a listener.
 * @template {keyof HTMLElementTagNameMap} K
 * @param {K} tag
 * @param {Record<string, unknown>} attributes
 * @param {...Child} children
 */
export function h(tag, attributes = {}, ...children) {
  return dress(document.createElement(tag), attributes, children);
}

/**
 * @template {keyof SVGElementTagNameMap} K
 * @param {K} tag
 * @param {Record<string, unknown>} attributes
 * @param {...Child} children
 */
export function svg(tag, attributes = {}, ...children) {
  return dress(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}
