// One message in full.
import { fill, h } from "../dom.js";
import { size, time } from "../format.js";
import { select } from "../forms.js";
import { reasonOf } from "../http.js";
import { findHeader } from "../kafka.js";
import { actions, badge, button, copyButton, facts, muted, toast } from "../parts.js";
import {
  fromBase64,
  headerText,
  hexDump,
  isJson,
  prettyJson,
  preview,
  textOf,
} from "../payload.js";

const DOWNLOAD_MS = 60_000;

/**
 * @param {Message} message
 * @returns {[string, string][]}
 */
function headersOf({ headers }) {
  if (typeof headers === "string") return headers ? [["Unreadable, in base64", headers]] : [];
  return headers.map(({ key, value }) => [headerText(key), headerText(value)]);
}

/**
 * One line for a list.
 * @param {Message} message
 */
export function messageSummary(message) {
  const key = findHeader(message.headers, "kafka.key");
  const isTombstone = findHeader(message.headers, "kafka.value") === "null";
  const value = message.size > 0 ? preview(message) : muted(isTombstone ? "(null)" : "(empty)");
  return [key !== undefined && badge(key), value];
}

/**
 * @param {Message} message
 * @param {import("../reader.js").Reader} reader
 */
async function download({ partition, offset }, reader) {
  try {
    const [whole] = await reader.poll(partition, { value: offset, count: 1 }, { isWhole: true });
    if (whole?.offset !== offset) throw new Error("The message is no longer stored.");
    // Of this type, the browser never renders it.
    const blob = new Blob([fromBase64(whole.payload)], { type: "application/octet-stream" });
    const href = URL.createObjectURL(blob);
    h("a", { href, download: `message-${partition}-${offset}.bin` }).click();
    setTimeout(() => URL.revokeObjectURL(href), DOWNLOAD_MS);
  } catch (error) {
    toast(reasonOf(error), { isError: true });
  }
}

/**
 * @param {Message} message
 * @param {import("../reader.js").Reader} reader
 */
export function messageDetails(message, reader) {
  const bytes = fromBase64(message.payload);
  const isClipped = bytes.length < message.size;
  const text = textOf(bytes, isClipped);
  /** @type {Record<string, () => Child>} */
  const views = {
    ...(text !== undefined && isJson(text, isClipped) && { JSON: () => prettyJson(text) }),
    ...(text !== undefined && { Text: () => text }),
    Hex: () => hexDump(bytes),
  };
  const format = select(Object.fromEntries(Object.keys(views).map((name) => [name, name])));
  const content = h("pre", {
    class: "payload",
    tabindex: 0,
    role: "region",
    "aria-label": "Payload",
  });
  const draw = () => fill(content, views[format.value]());
  format.setAttribute("aria-label", "Show as");
  format.addEventListener("change", draw);
  draw();

  const headers = headersOf(message);
  return [
    actions(
      format,
      !isClipped && text !== undefined && copyButton("Copy", () => text, content),
      button("Download", () => download(message, reader), { icon: "download" }),
    ),
    isClipped && muted(`This is the start of ${size(message.size)}. Download it for the rest.`),
    content,
    facts([
      ["Partition", message.partition],
      ["Offset", String(message.offset)],
      ["Time", time(message.time, { milliseconds: true })],
      ["Size", size(message.size)],
      ["Id", message.id],
    ]),
    headers.length > 0 && [h("h3", {}, "Headers"), facts(headers)],
  ];
}
