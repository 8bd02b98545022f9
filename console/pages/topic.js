// One topic: its heading, and the tabs for its messages, partitions, groups and settings.
import { h, patch } from "../dom.js";
import { capital, count, counted, sentence, size, time } from "../format.js";
import { describeOption, loadOptionSpecs, optionText } from "../options.js";
import { actions, addButton, button, empty, facts, muted, pageHead, toolbar } from "../parts.js";
import { endOf } from "../reader.js";
import { may, MissingRight } from "../rights.js";
import { get } from "../session.js";
import { numbers, rowLink, Table } from "../table.js";
import { navigate, reload } from "../view.js";
import { groupsTab } from "./groups.js";
import { messagesTab } from "./messages.js";
import { purge, remove } from "./resource-forms.js";
import { addPartitions, deletePartitions, editTopic } from "./topic-forms.js";

/**
 * @typedef {object} TopicView
 * @property {import("../view.js").View} view
 * @property {string} route
 * @property {number} streamId
 * @property {Topic} topic As it was when last loaded.
 * @property {() => Promise<Topic>} load
 * @property {boolean} mayManage
 */

/** @param {TopicView} page */
async function partitionsTab(page) {
  const { view, route } = page;
  const hashOf = (/** @type {Partition} */ { id }) => `#${route}?partition=${id}`;
  /** @type {Table<Partition>} */
  const table = new Table({
    label: "Partitions",
    key: ({ id }) => id,
    open: (partition) => navigate(hashOf(partition)),
    empty: () =>
      empty("streams", "No partitions", "The topic can take no messages until it has one."),
    columns: [
      {
        title: "Partition",
        order: ({ id }) => id,
        cell: (each) => rowLink(`Partition ${each.id}`, hashOf(each)),
      },
      numbers("Messages", (each) => each.messages_count, count, 11),
      numbers("Next offset", (each) => String(endOf(each)), String, 11),
      numbers("Segments", (each) => each.segments_count),
      numbers("Size", (each) => each.size, size),
    ],
  });
  await view.watch(page.load, ({ partitions }) => table.set(partitions));
  const isResizable = page.topic.options.partition_resize_policy?.value !== "fixed";
  return [
    page.mayManage &&
      isResizable &&
      toolbar(
        muted("Each partition is an ordered log with offsets of its own."),
        actions(
          page.topic.partitions_count > 0 &&
            button("Delete partitions", () => deletePartitions(route, page.topic), {
              kind: "danger",
            }),
          addButton("Add partitions", () => addPartitions(route, page.topic)),
        ),
      ),
    table.element,
  ];
}

/** @param {TopicView} page */
async function settingsTab(page) {
  const { view, route, topic } = page;
  const specs = await loadOptionSpecs(view.signal);
  const parent = may.readStream(page.streamId) ? `#/streams/${page.streamId}` : "#/streams";
  /** @type {[string, Child][]} */
  const options = specs.map((spec) => {
    const tag = topic.options[spec.key]?.explicit ? "strong" : "span";
    const value = h(tag, {}, optionText(spec, topic.options) || "–");
    return [sentence(spec.key), [value, muted(describeOption(spec))]];
  });
  return [
    toolbar(
      muted(
        `Topic ${topic.id} of stream ${page.streamId}, created ${time(topic.created_at)}. `,
        "What has been set is bold.",
      ),
      page.mayManage &&
        actions(
          button("Purge", () => purge("topic", route, page.topic), { kind: "danger" }),
          button("Delete", () => remove("topic", route, page.topic, parent), { kind: "danger" }),
          button("Edit", () => editTopic(route, page.topic, specs), {
            icon: "edit",
            kind: "primary",
          }),
        ),
    ),
    h("section", { class: "card settings" }, facts(options)),
  ];
}

/** @type {Record<string, (page: TopicView) => Promise<Child>>} */
const TABS = {
  messages: messagesTab,
  partitions: partitionsTab,
  groups: groupsTab,
  settings: settingsTab,
};

/**
 * A stream's own route lists all its topics, which is a lot to fetch for a name.
 * @param {number} id
 * @param {AbortSignal} signal
 * @returns {Promise<[string, string][]>}
 */
async function streamCrumb(id, signal) {
  if (!may.readStream(id)) return [];
  /** @type {Stream[]} */
  const streams = may.readStream()
    ? await get("/streams", signal)
    : [await get(`/streams/${id}`, signal)];
  return streams.filter((each) => each.id === id).map(({ name }) => [name, `#/streams/${id}`]);
}

/** @param {import("../view.js").View} view */
export async function topicPage(view) {
  const [streamId, topicId] = view.parameters.map(Number);
  const tab = view.parameters[2] ?? "messages";
  if (!may.readTopic(streamId, topicId)) throw new MissingRight("read_topic");
  const route = `/streams/${streamId}/topics/${topicId}`;
  const [topic, crumb] = await Promise.all([
    get(route, view.signal),
    streamCrumb(streamId, view.signal),
  ]);

  const [title, about] = [h("span"), h("span")];
  /** @param {Topic} loaded */
  const adopt = (loaded) => {
    if (loaded.created_at !== topic.created_at) reload();
    patch(title, loaded.name);
    patch(
      about,
      [
        counted(loaded.messages_count, "message"),
        size(loaded.size),
        counted(loaded.partitions_count, "partition"),
      ].join(" · "),
    );
    return (page.topic = loaded);
  };
  /** @type {TopicView} */
  const page = {
    view,
    route,
    streamId,
    topic,
    load: () => get(route, view.signal).then(adopt),
    mayManage: may.manageTopic(streamId, topicId),
  };
  adopt(topic);

  const tabs = Object.keys(TABS).map((name) => {
    const href = name === "messages" ? `#${route}` : `#${route}/${name}`;
    return h("a", { href, "aria-current": name === tab && "page" }, capital(name));
  });
  view.show(
    topic.name,
    pageHead({ title, about, trail: [["Streams", "#/streams"], ...crumb] }),
    h("nav", { class: "tabs", "aria-label": "Topic" }, tabs),
    await TABS[tab](page),
  );
}
