// What the user may do, so that pages offer nothing else. The server alone enforces it.
import { get, userId } from "./session.js";

/** @type {User} */
export let me;

/** @param {AbortSignal} signal */
export async function loadRights(signal) {
  me = await get(`/users/${userId()}`, signal);
}

/**
 * Whether the user has one of these rights on the server, the stream or the topic.
 * @param {string[]} names
 * @param {number} [stream]
 * @param {number} [topic]
 */
function has(names, stream = -1, topic = -1) {
  const onStream = me.permissions?.streams?.[stream];
  const scopes = [me.permissions?.global, onStream, onStream?.topics?.[topic]];
  return scopes.some((rights) => names.some((name) => rights?.[name]));
}

const MANAGE_STREAM = ["manage_streams", "manage_stream"];
const READ_STREAM = [...MANAGE_STREAM, "read_streams", "read_stream"];
const MANAGE_TOPIC = [...MANAGE_STREAM, "manage_topics", "manage_topic"];
const READ_TOPIC = [...READ_STREAM, ...MANAGE_TOPIC, "read_topics", "read_topic"];

/** @param {...string} names */
const anyOf = (...names) => has.bind(null, names);

export const may = {
  readServer: anyOf("read_servers", "manage_servers"),
  manageServer: anyOf("manage_servers"),
  readUsers: anyOf("read_users", "manage_users"),
  manageUsers: anyOf("manage_users"),
  readStream: anyOf(...READ_STREAM),
  manageStream: anyOf(...MANAGE_STREAM),
  readTopic: anyOf(...READ_TOPIC),
  manageTopic: anyOf(...MANAGE_TOPIC),
  send: anyOf(...MANAGE_TOPIC, "send_messages"),
};

export class MissingRight extends Error {
  /** @param {string} right */
  constructor(right) {
    super(`This page takes the right ${right}. Ask someone who manages users for it.`);
  }
}
