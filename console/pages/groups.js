// Iggy and Kafka consumer groups with their lag: all of them, or one topic's.
import { h, patch } from "../dom.js";
import { count, counted } from "../format.js";
import { ask, confirm, field, input, openDialog } from "../forms.js";
import { reasonOf } from "../http.js";
import {
  actions,
  addButton,
  badge,
  empty,
  iconButton,
  muted,
  pageHead,
  toast,
  toolbar,
} from "../parts.js";
import { call, get } from "../session.js";
import { numbers, Table } from "../table.js";
import { reload } from "../view.js";
import { checkSame } from "./resource-forms.js";

/** @typedef {import("../view.js").View} View */

/** @param {GroupRow} group */
const routeOf = (group) => `/streams/${group.stream_id}/topics/${group.topic_id}`;

/** @param {GroupRow} group */
const keyOf = (group) => `${routeOf(group)}/${group.protocol}/${group.name}`;

/** @param {U64} lag */
const showLag = (lag) => (lag === 0 ? badge("Caught up", "good") : h("strong", {}, count(lag)));

/**
 * @param {View} view
 * @param {GroupRow} group
 */
async function showPartitions(view, group) {
  /** @type {Table<GroupPartition>} */
  const table = new Table({
    label: "Partitions",
    key: (each) => each.partition_id,
    empty: () => empty("groups", "Nothing to show", "The group or its partitions are gone."),
    columns: [
      { title: "Partition", cell: (each) => each.partition_id, order: (each) => each.partition_id },
      {
        title: "Next to read",
        width: 9,
        kind: "number",
        cell: (each) => each.next_offset ?? muted("none stored"),
      },
      numbers("End", (each) => each.end_offset, String),
      numbers("Lag", (each) => each.lag, showLag),
    ],
  });
  const about = h("p", { class: "muted" });
  const topic = h("a", { href: `#${routeOf(group)}` }, `${group.stream} / ${group.topic}`);
  const open = new AbortController();
  openDialog(group.name, [h("p", {}, "Reads ", topic), about, table.element], {
    isWide: true,
  }).addEventListener("close", () => open.abort());
  view.signal.addEventListener("abort", () => open.abort(), { signal: open.signal });

  const query = {
    stream_id: group.stream_id,
    topic_id: group.topic_id,
    name: group.name,
    partitions: true,
  };
  /** @param {GroupRow[]} groups */
  const draw = (groups) => {
    const now = groups.find((each) => keyOf(each) === keyOf(group));
    patch(
      about,
      now && `${counted(now.members_count, "member")} · ${counted(now.lag, "message")} behind`,
    );
    table.set(now?.partitions ?? []);
  };
  await view
    .watch(() => get("/consumer-groups", open.signal, query), draw, open.signal)
    .catch((error) => patch(about, reasonOf(error)));
}

/** @param {GroupRow} group */
function deleteGroup(group) {
  const text = `This deletes ${group.name} with its stored offsets. The messages stay.`;
  confirm({ title: "Delete the group", label: "Delete", text }, async () => {
    const route = `${routeOf(group)}/consumer-groups/${group.group_id}`;
    if ((await get(route)).name !== group.name) throw new Error("It has already been deleted.");
    await call("DELETE", route);
    toast(`Deleted ${group.name}.`);
    reload();
  });
}

/**
 * @param {string} route The topic's.
 * @param {Topic} topic
 */
function createGroup(route, topic) {
  const name = input({ required: true });
  const fields = field("Name", name, "For Iggy clients. A Kafka group creates itself");
  ask({ title: "New consumer group", label: "Create group" }, fields, async () => {
    await checkSame(route, topic);
    await call("POST", `${route}/consumer-groups`, { body: { name: name.value } });
    reload();
  });
}

/**
 * @param {View} view
 * @param {Query} [query] Names one topic.
 */
async function groupTable(view, query) {
  const place = (/** @type {GroupRow} */ group) => `${group.stream} / ${group.topic}`;
  /** @type {Table<GroupRow>} */
  const table = new Table({
    label: "Consumer groups",
    key: keyOf,
    text: (group) => `${group.name} ${place(group)} ${group.protocol}`,
    open: (group) => showPartitions(view, group),
    empty: () =>
      empty(
        "groups",
        "No consumer groups",
        "A group shares a topic’s partitions among its members, and remembers how far they have read. " +
          "Those of Iggy and Kafka clients appear here, with their lag.",
      ),
    columns: [
      {
        title: "Group",
        order: ({ name }) => name,
        cell: ({ name }) => h("strong", { title: name }, name),
      },
      {
        title: "Protocol",
        width: 7,
        order: ({ protocol }) => protocol,
        cell: ({ protocol }) =>
          protocol === "iggy" ? badge("Iggy", "accent") : badge("Kafka", "other"),
      },
      ...(query ? [] : [{ title: "Topic", order: place, cell: place }]),
      numbers("Members", (group) => group.members_count),
      numbers("Lag", (group) => group.lag, showLag, 10),
      {
        title: "Actions",
        width: 4,
        kind: "buttons",
        cell: (group) =>
          group.protocol === "iggy" &&
          iconButton("trash", `Delete ${group.name}`, () => deleteGroup(group)),
      },
    ],
  });
  await view.watch(
    () => get("/consumer-groups", view.signal, query),
    (groups) => table.set(groups),
  );
  return table;
}

/** @param {import("./topic.js").TopicView} page */
export async function groupsTab({ view, route, streamId, topic }) {
  const table = await groupTable(view, { stream_id: streamId, topic_id: topic.id });
  const create = addButton("New group", () => createGroup(route, topic));
  return [toolbar(table.filter, table.tally, actions(create)), table.element];
}

/** @param {View} view */
export async function groupsPage(view) {
  const table = await groupTable(view);
  view.show(
    "Consumer groups",
    pageHead({
      title: "Consumer groups",
      about: "Lag is how many messages a group has yet to read",
    }),
    toolbar(table.filter, table.tally),
    table.element,
  );
}
