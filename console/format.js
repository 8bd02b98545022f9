// Numbers, sizes and times for people to read.

/** @typedef {[string, number][]} Units */

/** @type {Units} */
const SIZES = [
  ["TiB", 2 ** 40],
  ["GiB", 2 ** 30],
  ["MiB", 2 ** 20],
  ["KiB", 2 ** 10],
  ["B", 1],
];
/** @type {Units} */
const SPANS = [
  ["d", 864e8],
  ["h", 36e8],
  ["min", 6e7],
  ["s", 1e6],
  ["ms", 1e3],
  ["µs", 1],
];

const UNLIMITED = 2n ** 64n - 1n;
const grouped = new Intl.NumberFormat("en");
const monthAndDay = new Intl.DateTimeFormat("en", { month: "short", day: "numeric" });
const rounded = new Intl.NumberFormat("en", { maximumSignificantDigits: 3 });
const shortened = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });

/** @param {U64 | bigint} value */
export const count = (value) => grouped.format(BigInt(value));

/** @param {number} value */
export const compact = (value) => shortened.format(Math.round(value * 100) / 100);

/**
 * @param {U64 | bigint} value
 * @param {string} noun
 */
export const counted = (value, noun) => `${count(value)} ${noun}${BigInt(value) === 1n ? "" : "s"}`;

/**
 * @param {number} value
 * @param {Units} units
 */
function roughly(value, units) {
  const [name, unit] = units.find(([, each]) => value >= each) ?? units[units.length - 1];
  return `${rounded.format(value / unit)} ${name}`;
}

/**
 * In the largest unit that loses nothing, so that the server reads the same value back.
 * @param {U64 | bigint} value
 * @param {Units} units
 */
function exactly(value, units) {
  const whole = BigInt(value);
  if (whole === UNLIMITED) return "unlimited";
  const unit = units.find(([, each]) => whole % BigInt(each) === 0n);
  return unit && whole > 0n ? `${whole / BigInt(unit[1])} ${unit[0]}` : "0";
}

/** @param {number | string} bytes A number, or the API's "1024 B". */
export const size = (bytes) => roughly(Math.round(parseFloat(String(bytes))), SIZES);

/** @param {number} microseconds */
export const span = (microseconds) => roughly(microseconds, SPANS);

/** @param {U64 | bigint} bytes */
export const exactSize = (bytes) => exactly(bytes, SIZES);

/** @param {U64 | bigint} microseconds */
export const exactSpan = (microseconds) => exactly(microseconds, SPANS);

/**
 * In the browser's time zone, as 2026-03-01 09:30:00.
 * @param {U64} microseconds
 */
export function time(microseconds, { milliseconds = false } = {}) {
  const date = new Date(Number(microseconds) / 1000);
  const local = new Date(date.getTime() - date.getTimezoneOffset() * 60_000);
  if (Number.isNaN(local.getTime())) return "far in the future";
  return local
    .toISOString()
    .replace("T", " ")
    .slice(0, milliseconds ? -1 : -5);
}

/**
 * The time of day if that is today, and else the day and the minute.
 * @param {U64} microseconds
 */
export function shortTime(microseconds) {
  const [day, clock] = time(microseconds, { milliseconds: true }).split(" ");
  if (time(Date.now() * 1000).startsWith(day)) return clock;
  return `${monthAndDay.format(Number(microseconds) / 1000)}, ${clock.slice(0, 5)}`;
}

/**
 * "topic_created" becomes "Topic created".
 * @param {string} text
 */
export const sentence = (text) => capital(text.replaceAll("_", " "));

/**
 * A path or a setting's name at the start keeps its spelling.
 * @param {string} text
 */
export const capital = (text) =>
  text.replace(/^[a-z](?!\w*[_./]\w)/, (first) => first.toUpperCase());
