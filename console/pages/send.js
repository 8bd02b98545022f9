// The form that sends one message.
import { fill, h } from "../dom.js";
import { field, fieldGrid, form, input, select } from "../forms.js";
import { isJson, toBase64 } from "../payload.js";
import { call } from "../session.js";
import { checkSame } from "./resource-forms.js";

const EXAMPLE = '{"hello": "world"}';

/**
 * @param {string} text
 * @param {string} format
 */
function encodePayload(text, format) {
  if (format === "json" && !isJson(text)) throw new Error("The payload is not valid JSON.");
  if (format !== "base64") return toBase64(text);
  try {
    return btoa(atob(text));
  } catch {
    throw new Error("The payload is not valid base64.");
  }
}

/**
 * @param {string} name
 * @param {string} value
 */
const header = (name, value, kind = "string") => ({
  key: { kind: "string", value: toBase64(name) },
  value: { kind, value: toBase64(value) },
});

/**
 * A message has a key only as a Kafka record, whose other headers then take a prefix.
 * @param {string} lines
 * @param {string} key
 */
function encodeHeaders(lines, key) {
  const headers = lines
    .split("\n")
    .filter((line) => line.trim())
    .map((line) => {
      const [, name, value] = /^\s*([^:]*[^:\s])\s*:\s*(.*\S)/.exec(line) ?? [];
      if (!name) throw new Error("Each header is a line such as “app: web”.");
      return header(key ? `kafka.h.${name}` : name, value);
    });
  if (key) headers.push(header("kafka.v", "\x01", "uint8"), header("kafka.key", key, "raw"));
  return headers.length > 0 ? headers : undefined;
}

/**
 * @param {string} partition
 * @param {string} key
 */
function partitioning(partition, key) {
  if (partition === "") return key ? { kind: "messages_key", value: toBase64(key) } : undefined;
  const bytes = new Uint8Array(4);
  new DataView(bytes.buffer).setUint32(0, Number(partition), true);
  return { kind: "partition_id", value: toBase64(bytes) };
}

/** @param {import("./topic.js").TopicView} page */
export function sendForm({ route, topic }) {
  const payload = h(
    "textarea",
    { rows: 4, required: true, spellcheck: "false" },
    topic.messages_count === 0 && EXAMPLE,
  );
  const format = select({ text: "Text", json: "JSON, checked", base64: "Base64" });
  const partition = input({
    type: "number",
    min: 0,
    max: topic.partitions_count - 1,
    placeholder: "Any",
  });
  const key = input({ placeholder: "None" });
  const headers = h("textarea", { rows: 2, spellcheck: "false", placeholder: "name: value" });
  const outcome = h("span", { class: "outcome", role: "status" });

  const element = form(
    [
      field("Payload", payload, "Ctrl+Enter sends it"),
      fieldGrid(field("Format", format), field("To partition", partition)),
      field("Key", key),
      field("Headers", headers),
    ],
    { label: "Send", beside: outcome },
    async () => {
      fill(outcome);
      const body = {
        partitioning: partitioning(partition.value, key.value),
        messages: [
          {
            payload: encodePayload(payload.value, format.value),
            user_headers: encodeHeaders(headers.value, key.value),
          },
        ],
      };
      await checkSame(route, topic);
      const [sent] = (await call("POST", `${route}/messages`, { body })).confirmations;
      fill(outcome, `Sent to partition ${sent.partition_id}, offset ${sent.base_offset}`);
    },
  );
  element.addEventListener("keydown", (event) => {
    if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) element.requestSubmit();
  });
  return element;
}
