// Bytes as people read them: JSON, text or hex.
import { h } from "./dom.js";

const PREVIEW_BYTES = 240;
const HEX_BYTES = 4096;
const HEX_LINE_BYTES = 8;
const ARGUMENTS_MAX = 8192;
const INDENT_MAX = 32;
const JSON_TOKEN = /"[^"\\]*(?:\\.[^"\\]*)*"?|[{[]\s*[\]}]|[{}[\],:]|[^\s{}[\],:]+/g;

/** @param {string} base64 */
export function fromBase64(base64) {
  const text = atob(base64);
  const bytes = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i++) bytes[i] = text.charCodeAt(i);
  return bytes;
}

/** @param {Uint8Array | string} data Text is taken as UTF-8. */
export function toBase64(data) {
  const bytes = typeof data === "string" ? new TextEncoder().encode(data) : data;
  let text = "";
  for (let at = 0; at < bytes.length; at += ARGUMENTS_MAX) {
    text += String.fromCharCode(...bytes.subarray(at, at + ARGUMENTS_MAX));
  }
  return btoa(text);
}

/**
 * Undefined for what is not text.
 * @param {Uint8Array} bytes
 * @param {boolean} isClipped Then they may end in the middle of a character.
 */
export function textOf(bytes, isClipped = false) {
  try {
    const text = new TextDecoder("utf-8", { fatal: true }).decode(bytes, { stream: isClipped });
    return /[\0-\b\x0e-\x1a]/.test(text) ? undefined : text;
  } catch {
    return undefined;
  }
}

/** @param {Uint8Array} bytes */
const hex = (bytes) => Array.from(bytes, (byte) => byte.toString(16).padStart(2, "0")).join(" ");

/** @param {Uint8Array} bytes */
export function hexDump(bytes) {
  const lines = [];
  for (let at = 0; at < Math.min(bytes.length, HEX_BYTES); at += HEX_LINE_BYTES) {
    const line = bytes.subarray(at, at + HEX_LINE_BYTES);
    const letters = String.fromCharCode(...line).replace(/[^ -~]/g, "·");
    const address = at.toString(16).padStart(4, "0");
    lines.push(`${address}  ${hex(line).padEnd(3 * HEX_LINE_BYTES)} ${letters}`);
  }
  return lines.join("\n") + (bytes.length > HEX_BYTES ? "\n…" : "");
}

/** @param {Message} message */
export function preview({ payload, size }) {
  const bytes = fromBase64(payload.slice(0, (PREVIEW_BYTES / 3) * 4));
  return textOf(bytes, size > bytes.length) ?? h("span", { class: "muted" }, hex(bytes));
}

/**
 * @param {string} text
 * @param {boolean} isClipped Then only its start can be judged.
 */
export function isJson(text, isClipped = false) {
  if (isClipped) return /^[\s[]*\{\s*"/.test(text);
  try {
    JSON.parse(text);
    return true;
  } catch {
    return false;
  }
}

/**
 * Indents and colours JSON token by token. Parsing it would round long numbers, and reorder
 * or drop keys.
 * @param {string} text
 * @returns {Child}
 */
export function prettyJson(text) {
  const tokens = text.match(JSON_TOKEN) ?? [];
  let depth = 0;
  const newline = () => `\n${"  ".repeat(Math.min(depth, INDENT_MAX))}`;
  return tokens.map((token, i) => {
    if (token === "{" || token === "[") depth++;
    if (token === "}" || token === "]") depth--;
    if ("{[,".includes(token) && token.length === 1) return token + newline();
    if (token === "}" || token === "]") return newline() + token;
    if (token === ":") return ": ";
    const kind = tokens[i + 1] === ":" ? "key" : token[0] === '"' ? "string" : "literal";
    return h("span", { class: `json-${kind}` }, token);
  });
}

/**
 * @param {ArrayLike<number>} bytes
 * @returns {bigint}
 */
export const littleEndian = (bytes) =>
  Array.from(bytes).reduceRight((sum, byte) => (sum << 8n) | BigInt(byte), 0n);

/**
 * A header's name or value.
 * @param {HeaderPart} part
 */
export function headerText({ kind, value }) {
  const bytes = fromBase64(value);
  const view = new DataView(bytes.buffer);
  if (kind === "bool") return String(bytes[0] !== 0);
  if (kind.startsWith("uint")) return String(littleEndian(bytes));
  if (kind.startsWith("int")) return String(BigInt.asIntN(8 * bytes.length, littleEndian(bytes)));
  if (kind === "float32" && bytes.length === 4) return String(view.getFloat32(0, true));
  if (kind === "float64" && bytes.length === 8) return String(view.getFloat64(0, true));
  return textOf(bytes) ?? hex(bytes);
}
