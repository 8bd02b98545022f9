// The list of streams, and one stream with its topics.
import { h, patch } from "../dom.js";
import { count, counted, exactSpan, size, time } from "../format.js";
import { ask, field, input } from "../forms.js";
import { mapFew } from "../live.js";
import { addButton, badge, button, empty, muted, pageHead, toolbar } from "../parts.js";
import { may, me } from "../rights.js";
import { call, get } from "../session.js";
import { numbers, rowLink, Table } from "../table.js";
import { navigate, reload } from "../view.js";
import { checkSame, purge, remove } from "./resource-forms.js";
import { createTopic } from "./topic-forms.js";

/** @typedef {import("../view.js").View} View */

/**
 * @template {Resource} T
 * @param {string} label
 * @param {(item: T) => string} hashOf
 * @param {import("../table.js").Column<T>[]} columns
 * @param {() => Child} whenEmpty
 * @returns {Table<T>}
 */
function resourceTable(label, hashOf, columns, whenEmpty) {
  return new Table({
    label,
    key: hashOf,
    text: ({ name }) => name,
    open: (item) => navigate(hashOf(item)),
    empty: whenEmpty,
    columns: [
      {
        title: "Name",
        order: ({ name }) => name,
        cell: (item) => rowLink(item.name, hashOf(item)),
      },
      ...columns,
      numbers("Messages", (item) => item.messages_count, count, 9),
      numbers("Size", (item) => item.size, size, 7),
      numbers(
        "Created",
        (item) => item.created_at,
        (at) => muted(time(at)),
        12,
      ),
    ],
  });
}

/** @param {Stream} stream */
function isEncrypted({ options }) {
  return (options.encryption_key_source?.value ?? "none") !== "none";
}

function createStream() {
  const name = input({ required: true });
  ask({ title: "New stream", label: "Create stream" }, field("Name", name), async () => {
    const created = await call("POST", "/streams", { body: { name: name.value } });
    navigate(`#/streams/${created.id}`);
  });
}

/**
 * @param {string} route
 * @param {Stream} stream
 */
function renameStream(route, stream) {
  const name = input({ required: true, value: stream.name });
  const fields = field("Name", name, "Clients that use the old name, Kafka’s too, must be changed");
  ask({ title: "Rename the stream", label: "Save" }, fields, async () => {
    await checkSame(route, stream);
    await call("PUT", route, { body: { name: name.value } });
    reload();
  });
}

/**
 * For a user who may not list streams: the topics that its grants name.
 * @param {View} view
 */
async function grantedPage(view) {
  const grants = Object.entries(me.permissions?.streams ?? {});
  const load = () =>
    mapFew(grants, async ([id, rights]) => {
      const route = `/streams/${id}/topics`;
      const readable = Object.keys(rights.topics ?? {}).filter((each) => may.readTopic(+id, +each));
      /** @type {Topic[]} */
      const topics = may.readTopic(+id)
        ? await get(route, view.signal)
        : await Promise.all(readable.map((each) => get(`${route}/${each}`, view.signal)));
      return topics.map((topic) => ({ ...topic, stream: id }));
    });
  /** @type {Table<Topic & {stream: string}>} */
  const table = resourceTable(
    "Topics",
    ({ stream, id }) => `#/streams/${stream}/topics/${id}`,
    [numbers("Stream id", ({ stream }) => stream)],
    () =>
      empty(
        "lock",
        "No topics to show",
        "Listing streams takes the right read_streams. Topics on which you have read_topic appear here.",
      ),
  );
  await view.watch(load, (lists) => table.set(lists.flat()));
  view.show(
    "Streams",
    pageHead({ title: "Streams", about: "The topics that you were granted" }),
    toolbar(table.filter, table.tally),
    table.element,
  );
}

/** @param {View} view */
export async function streamsPage(view) {
  if (!may.readStream()) return grantedPage(view);
  /** @type {Table<Stream>} */
  const table = resourceTable(
    "Streams",
    ({ id }) => `#/streams/${id}`,
    [numbers("Id", ({ id }) => id, String, 6), numbers("Topics", (each) => each.topics_count)],
    () =>
      empty(
        "streams",
        "No streams yet",
        "A stream groups topics, which hold the messages. Start with one of each.",
        may.manageStream() && addButton("Create your first topic", () => createTopic()),
      ),
  );
  await view.watch(
    () => get("/streams", view.signal),
    (streams) => table.set(streams),
  );
  view.show(
    "Streams",
    pageHead(
      { title: "Streams", about: "Kafka clients create their topics in the stream kafka" },
      may.manageStream() && addButton("New stream", createStream),
    ),
    toolbar(table.filter, table.tally),
    table.element,
  );
}

/** @param {View} view */
export async function streamPage(view) {
  const id = Number(view.parameters[0]);
  const route = `/streams/${id}`;
  const create = (label = "New topic") =>
    may.manageTopic(id) && addButton(label, () => createTopic(stream));
  /** @type {Table<Topic>} */
  const table = resourceTable(
    "Topics",
    (topic) => `#${route}/topics/${topic.id}`,
    [
      numbers("Partitions", (topic) => topic.partitions_count, count, 7),
      numbers(
        "Expiry",
        (topic) => topic.message_expiry,
        (expiry) => exactSpan(expiry).replace("unlimited", "never"),
        7,
      ),
    ],
    () =>
      empty(
        "message",
        "No topics yet",
        "A topic holds messages, in one or more partitions.",
        create("Create a topic"),
      ),
  );

  const [title, about] = [h("span"), h("span")];
  let stream = /** @type {Stream} */ ({});
  await view.watch(
    () => get(route, view.signal),
    (loaded) => {
      stream = loaded;
      patch(title, stream.name, isEncrypted(stream) && badge("Encrypted", "accent"));
      patch(about, `${counted(stream.messages_count, "message")} · ${size(stream.size)}`);
      table.set(stream.topics);
    },
  );
  view.show(
    stream.name,
    pageHead(
      { title, about, trail: [["Streams", "#/streams"]] },
      may.manageStream(id) && [
        button("Rename", () => renameStream(route, stream)),
        button("Purge", () => purge("stream", route, stream), { kind: "danger" }),
        button("Delete", () => remove("stream", route, stream, "#/streams"), { kind: "danger" }),
      ],
      create(),
    ),
    toolbar(table.filter, table.tally),
    table.element,
  );
}
