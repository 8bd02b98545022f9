// The fields that edit a user's rights: on the server, on streams and on topics.
import { h } from "../dom.js";
import { sentence } from "../format.js";
import { checkField, input } from "../forms.js";
import { mapFew } from "../live.js";
import { picker } from "../picker.js";
import { may } from "../rights.js";
import { get } from "../session.js";

const MESSAGES = ["poll_messages", "send_messages"];
const TOPIC = ["read_topic", "manage_topic", ...MESSAGES];
const STREAM = ["read_stream", "manage_stream", "read_topics", "manage_topics", ...MESSAGES];
const GLOBAL = [
  ...["servers", "users", "streams", "topics"].flatMap((each) => [
    `read_${each}`,
    `manage_${each}`,
  ]),
  ...MESSAGES,
];

/**
 * Its boxes write to `rights`.
 * @param {string} title
 * @param {string[]} names
 * @param {Rights} rights
 */
function rightsBox(title, names, rights) {
  return h(
    "fieldset",
    { class: "rights" },
    h("legend", {}, title),
    names.map((name) => {
      const box = input({ type: "checkbox", checked: rights[name] === true });
      box.addEventListener("change", () => (rights[name] = box.checked));
      return checkField(sentence(name), box);
    }),
  );
}

/**
 * The names of what the grants are on, by "stream" or "stream/topic", as far as we may read them.
 * @param {UserPermissions | null} permissions
 */
export async function grantNames(permissions) {
  const readable = Object.keys(permissions?.streams ?? {}).filter((id) => may.readStream(+id));
  /** @type {Stream[]} */
  const streams = await mapFew(readable, (id) => get(`/streams/${id}`));
  /** @type {Map<string, string>} */
  const names = new Map();
  for (const { id, name, topics } of streams) {
    names.set(`${id}`, name);
    for (const topic of topics) names.set(`${id}/${topic.id}`, `${name} / ${topic.name}`);
  }
  return names;
}

/** @param {Rights} rights */
const grantsAny = (rights) => Object.values(rights).includes(true);

/**
 * @param {UserPermissions | null} permissions
 * @param {Map<string, string>} names
 */
export function permissionFields(permissions, names = new Map()) {
  /** @type {UserPermissions} */
  const draft = structuredClone(permissions) ?? { global: {}, streams: null };
  const streams = draft.streams ?? {};
  const grants = h("div", { class: "grants" });
  const shown = new Set();

  /**
   * @param {string} stream
   * @param {string} [topic]
   */
  function showGrant(stream, topic) {
    const key = topic ? `${stream}/${topic}` : stream;
    if (shown.has(key)) return;
    shown.add(key);
    const onStream = (streams[stream] ??= {});
    grants.append(
      topic
        ? rightsBox(
            `On the topic ${names.get(key) ?? key}`,
            TOPIC,
            ((onStream.topics ??= {})[topic] ??= {}),
          )
        : rightsBox(`On the stream ${names.get(key) ?? key}`, STREAM, onStream),
    );
  }
  for (const [stream, rights] of Object.entries(streams)) {
    if (grantsAny(rights)) showGrant(stream);
    for (const topic of Object.keys(rights.topics ?? {})) showGrant(stream, topic);
  }
  const adder = picker({ isTopicOptional: true }, (stream, topic) => {
    names.set(`${stream.id}`, stream.name);
    if (topic) names.set(`${stream.id}/${topic.id}`, `${stream.name} / ${topic.name}`);
    showGrant(`${stream.id}`, topic && `${topic.id}`);
  });

  return {
    element: [
      rightsBox("Everywhere", GLOBAL, draft.global),
      grants,
      may.readStream() &&
        h("fieldset", {}, h("legend", {}, "Add rights on one stream or topic"), adder.element),
    ],
    /** Without the grants in which nothing is ticked. */
    value() {
      const kept = Object.entries(streams).flatMap(([id, rights]) => {
        const topics = Object.entries(rights.topics ?? {}).filter(([, each]) => grantsAny(each));
        const isUsed = grantsAny(rights) || topics.length > 0;
        return isUsed ? [[id, { ...rights, topics: Object.fromEntries(topics) }]] : [];
      });
      return { global: draft.global, streams: Object.fromEntries(kept) };
    },
  };
}
