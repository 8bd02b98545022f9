// Kafka records, which the API gives in the conventions of Iggy's Kafka gateway.
import { fromBase64, headerText, toBase64 } from "./payload.js";

const HEADERS_MAX = 200;
const HEADER_BYTES_MAX = 1024;

/**
 * @param {string} name
 * @param {Uint8Array} value
 * @returns {Header}
 */
const header = (name, value) => ({
  key: { kind: "string", value: toBase64(name) },
  value: { kind: "raw", value: toBase64(value.subarray(0, HEADER_BYTES_MAX)) },
});

/**
 * @param {Header[] | string} headers
 * @param {string} name
 */
export function findHeader(headers, name) {
  const key = btoa(name);
  const found = Array.isArray(headers) && headers.find((each) => each.key.value === key);
  return found ? headerText(found.value) : undefined;
}

/**
 * A record whose key or headers do not fit Iggy's lies whole in the payload.
 * @param {Uint8Array} bytes
 */
function openEnvelope(bytes) {
  const view = new DataView(bytes.buffer);
  let at = 0;
  const skip = (/** @type {number} */ size) => (at += size) - size;
  const number = () => view.getUint32(skip(4), true);
  const run = () => {
    const size = number();
    return bytes.subarray(skip(size), at);
  };
  const flags = view.getUint8(skip(1));
  const [key, value] = [run(), run()];
  const headers = flags & 1 ? [header("kafka.key", key)] : [];
  if (!(flags & 2)) headers.push(header("kafka.value", new TextEncoder().encode("null")));
  for (let left = Math.min(number(), HEADERS_MAX); left > 0; left--) {
    const name = new TextDecoder().decode(run().subarray(0, HEADER_BYTES_MAX));
    skip(1); // whether it has a value
    headers.push(header(`kafka.h.${name}`, run()));
  }
  return { payload: toBase64(value), size: value.length, headers };
}

/**
 * A message's content. That of a Kafka record has the record's value as its payload.
 * @param {PolledMessage} message
 */
export function contentOf({ header, payload, user_headers: headers }) {
  const stored = { payload, size: header.payload_length, headers };
  if (findHeader(headers, "kafka.v") === undefined) return stored;
  if (findHeader(headers, "kafka.value") !== undefined) return { payload: "", size: 0, headers };
  try {
    const isEnvelope = findHeader(headers, "kafka.envelope") !== undefined;
    return isEnvelope ? openEnvelope(fromBase64(payload)) : stored;
  } catch {
    return stored; // Any client can write those headers over other bytes.
  }
}
