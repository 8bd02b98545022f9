// Fields, forms and the dialogs that hold them.
import { fill, h } from "./dom.js";
import { reasonOf } from "./http.js";
import { actions, button, iconButton } from "./parts.js";

let lastId = 0;

/** @param {Record<string, unknown>} attributes */
export const input = (attributes = {}) =>
  h("input", { autocomplete: "off", autocapitalize: "off", spellcheck: "false", ...attributes });

/**
 * @param {Record<string, string>} choices Labels by their values.
 * @param {string} [chosen]
 */
export function select(choices, chosen) {
  return h(
    "select",
    {},
    Object.entries(choices).map(([value, label]) =>
      h("option", { value, selected: value === chosen }, label),
    ),
  );
}

/**
 * @param {string} label
 * @param {HTMLElement} control
 * @param {string} [hint]
 */
export function field(label, control, hint) {
  control.id = `field-${++lastId}`;
  if (hint) control.setAttribute("aria-describedby", `${control.id}-hint`);
  return h(
    "div",
    { class: "field" },
    h("label", { for: control.id }, label),
    control,
    hint && h("small", { id: `${control.id}-hint` }, hint),
  );
}

/** @param {...Child} fields */
export const fieldGrid = (...fields) => h("div", { class: "field-grid" }, fields);

/**
 * @param {string} label
 * @param {HTMLInputElement} box
 */
export const checkField = (label, box) => h("label", { class: "check" }, box, label);

/**
 * Submits once at a time, and shows a failure above its buttons.
 * @param {Child} fields
 * @param {{label: string, isDangerous?: boolean, beside?: Child}} submit
 * @param {() => Promise<unknown>} act
 */
export function form(fields, { label, isDangerous, beside }, act) {
  const problem = h("p", { class: "problem", role: "alert" });
  const kind = isDangerous ? "danger solid" : "primary";
  const element = h(
    "form",
    {},
    fields,
    problem,
    actions(beside, h("button", { class: `button ${kind}` }, label)),
  );
  element.addEventListener("submit", async (event) => {
    event.preventDefault();
    if (element.hasAttribute("aria-busy")) return;
    element.setAttribute("aria-busy", "true");
    fill(problem);
    try {
      await act();
    } catch (error) {
      fill(problem, reasonOf(error));
      problem.scrollIntoView({ block: "nearest" });
    }
    element.removeAttribute("aria-busy");
  });
  return element;
}

/**
 * @param {string} title
 * @param {Child} content
 */
export function openDialog(title, content, { isWide = false } = {}) {
  const id = `dialog-${++lastId}`;
  // The button comes last so that the first field gets the focus.
  /** @type {HTMLDialogElement} */
  const dialog = h(
    "dialog",
    { class: isWide && "wide", "aria-labelledby": id },
    h("h2", { id }, title),
    content,
    iconButton("close", "Close", () => dialog.close()),
  );
  dialog.addEventListener("close", () => dialog.remove());
  document.body.append(dialog);
  dialog.showModal();
  return dialog;
}

export function closeDialogs() {
  for (const dialog of document.querySelectorAll("dialog")) dialog.close();
}

/**
 * A form in a dialog, which closes once `act` has succeeded.
 * @param {{title: string, label: string, isDangerous?: boolean, isWide?: boolean}} look
 * @param {Child} fields
 * @param {() => Promise<unknown>} act
 */
export function ask(look, fields, act) {
  // A form that loads something first can be asked for twice.
  if (document.querySelector("dialog[open] form")) return;
  const beside = button("Cancel", () => dialog.close());
  const content = form(fields, { ...look, beside }, async () => {
    await act();
    dialog.close();
  });
  const dialog = openDialog(look.title, content, look);
}

/**
 * Asks before what cannot be undone. With a `name`, that has to be typed.
 * @param {{title: string, label: string, text: string, name?: string}} look
 * @param {() => Promise<unknown>} act
 */
export function confirm({ title, label, text, name }, act) {
  const typed = input({ required: true });
  const fields = [
    h("p", {}, text),
    name !== undefined && field(`Type “${name}” to confirm`, typed),
  ];
  ask({ title, label, isDangerous: true }, fields, async () => {
    // A name may hold what cannot be typed into one line.
    const visible = (text = "") => text.replace(/[\p{C}\s]/gu, "");
    if (visible(typed.value) !== visible(name)) throw new Error("That is not its name.");
    await act();
  });
}
