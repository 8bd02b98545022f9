// A topic's options, shown and edited as the server's own catalog describes them.
import { h } from "./dom.js";
import { capital, exactSize, exactSpan, sentence } from "./format.js";
import { field, fieldGrid, input, select } from "./forms.js";
import { littleEndian } from "./payload.js";
import { get } from "./session.js";

const COMMON = ["message_expiry", "max_topic_size", "durability", "cleanup_policy"];
const SPAN = /expiry|_lag$|retention$/;
const SIZE = /_size$|^size_/;

/** @type {Record<string, string[] | undefined>} */
const CHOICES = {
  cleanup_policy: ["delete", "compact", "compact,delete"],
  compression_algorithm: ["none", "gzip"],
  consumer_offset_durability: ["replicated", "persisted"],
  durability: ["replicated", "persisted"],
  partition_resize_policy: ["mutable", "fixed"],
  preallocate_segments: ["false", "true"],
};

/** @type {Record<string, string | undefined>} */
const HINTS = {
  message_expiry: "How long a message is kept, such as 7 days",
  max_topic_size: "How much is kept, such as 10 GiB",
};

/**
 * The common ones come first.
 * @param {AbortSignal} [signal]
 */
export async function loadOptionSpecs(signal) {
  /** @type {OptionSpec[]} */
  const specs = await get("/options/topic", signal, { all: true });
  const rank = (/** @type {OptionSpec} */ { key }) =>
    COMMON.includes(key) ? COMMON.indexOf(key) : COMMON.length;
  return specs.filter(({ key }) => key !== "name").sort((a, b) => rank(a) - rank(b));
}

/** @param {OptionSpec} spec */
export const describeOption = ({ key, description }) => HINTS[key] ?? capital(description);

/** @param {OptionSpec} spec */
function defaultOf({ kind, default_value }) {
  if (kind === "string") return String.fromCharCode(...default_value);
  return String(kind === "bool" ? default_value[0] !== 0 : littleEndian(default_value));
}

/**
 * @param {OptionSpec} spec
 * @param {Options} options
 */
export function optionText(spec, options = {}) {
  const value = options[spec.key]?.value ?? defaultOf(spec);
  if (SPAN.test(spec.key)) return exactSpan(value);
  return SIZE.test(spec.key) ? exactSize(value) : value;
}

/**
 * @param {OptionSpec} spec
 * @param {string} value
 */
function controlFor(spec, value) {
  const choices = CHOICES[spec.key];
  if (!choices) return input({ value, placeholder: optionText(spec) });
  const others = choices.filter((each) => each !== defaultOf(spec)).map((each) => [each, each]);
  return select({ "": defaultOf(spec), ...Object.fromEntries(others) }, value);
}

/**
 * @param {OptionSpec} spec
 * @param {string} text
 */
function valueOf({ key, kind }, text) {
  if (kind === "bool") return text === "true";
  if (kind === "string" || !/^\d+$/.test(text)) return text;
  // The server would take 7 for microseconds or bytes, and soon delete everything.
  if ((SPAN.test(key) || SIZE.test(key)) && Number(text) > 0) {
    throw new Error(
      `${sentence(key)} needs a unit, such as ${text} ${SPAN.test(key) ? "days" : "GiB"}.`,
    );
  }
  return Number(text);
}

/**
 * Fields for these options, in which empty means the default.
 * @param {OptionSpec[]} specs
 * @param {Options} options
 */
export function optionFields(specs, options = {}) {
  const rows = specs.map((spec) => {
    const control = controlFor(spec, options[spec.key]?.explicit ? optionText(spec, options) : "");
    const element = field(sentence(spec.key), control, describeOption(spec));
    return { spec, control, element, initial: control.value };
  });
  const grid = (/** @type {boolean} */ isCommon) =>
    fieldGrid(
      rows.filter(({ spec }) => COMMON.includes(spec.key) === isCommon).map((row) => row.element),
    );

  return {
    element: [grid(true), h("details", {}, h("summary", {}, "More options"), grid(false))],
    changes() {
      const changed = rows
        .map(({ spec, control, initial }) => ({ spec, initial, text: control.value.trim() }))
        .filter(({ text, initial }) => text !== initial);
      const given = changed.filter(({ text }) => text !== "");
      return {
        set: Object.fromEntries(given.map(({ spec, text }) => [spec.key, valueOf(spec, text)])),
        reset: changed.filter(({ text }) => text === "").map(({ spec }) => spec.key),
      };
    },
  };
}
