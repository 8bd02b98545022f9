// Creating and changing a topic and its partitions.
import { h } from "../dom.js";
import { counted } from "../format.js";
import { ask, field, fieldGrid, input } from "../forms.js";
import { reasonOf } from "../http.js";
import { loadOptionSpecs, optionFields } from "../options.js";
import { toast } from "../parts.js";
import { call, get } from "../session.js";
import { navigate, reload } from "../view.js";
import { checkSame } from "./resource-forms.js";

const PARTITIONS_AT_ONCE = 1000;

/** @param {number} max */
const partitionCount = (max) => input({ type: "number", required: true, min: 1, max, value: 1 });

/** @param {string} name */
async function findOrCreateStream(name) {
  /** @type {Stream[]} */
  const streams = await get("/streams");
  return streams.find((each) => each.name === name) ?? call("POST", "/streams", { body: { name } });
}

/** @param {Stream} [parent] Without it, the form asks for a stream too. */
export async function createTopic(parent) {
  const specs = await loadOptionSpecs().catch((error) => toast(reasonOf(error), { isError: true }));
  if (!specs) return;
  const stream = input({ required: true, value: "demo" });
  const name = input({ required: true, autofocus: true });
  const partitions = partitionCount(PARTITIONS_AT_ONCE);
  const options = optionFields(specs);
  const fields = [
    !parent && field("Stream", stream, "It is created if it is new"),
    fieldGrid(field("Name", name), field("Partitions", partitions)),
    options.element,
  ];
  ask({ title: "New topic", label: "Create topic", isWide: true }, fields, async () => {
    const body = {
      name: name.value,
      partitions_count: partitions.valueAsNumber,
      options: options.changes().set,
    };
    if (parent) await checkSame(`/streams/${parent.id}`, parent);
    const topics = `/streams/${(parent ?? (await findOrCreateStream(stream.value))).id}/topics`;
    const created = await call("POST", topics, { body });
    navigate(`#${topics}/${created.id}`);
  });
}

/**
 * @param {string} route
 * @param {Topic} topic
 * @param {OptionSpec[]} specs
 */
export function editTopic(route, topic, specs) {
  const name = input({ required: true, value: topic.name });
  const shownName = name.value;
  const options = optionFields(
    specs.filter(({ updatable }) => updatable),
    topic.options,
  );
  const fields = [field("Name", name), options.element];
  ask({ title: "Edit the topic", label: "Save", isWide: true }, fields, async () => {
    const { set, reset } = options.changes();
    if (name.value !== shownName) set.name = name.value;
    if (Object.keys(set).length + reset.length === 0) return;
    await checkSame(route, topic);
    await call("PUT", route, { body: { ...set, reset } });
    toast(`Saved ${name.value}.`);
    reload();
  });
}

/**
 * @param {string} route
 * @param {Topic} topic
 */
export function addPartitions(route, topic) {
  const amount = partitionCount(PARTITIONS_AT_ONCE);
  const fields = field("How many", amount, "Messages with a key may then go to another partition");
  ask({ title: "Add partitions", label: "Add" }, fields, async () => {
    await checkSame(route, topic);
    await call("POST", `${route}/partitions`, { body: { partitions_count: amount.valueAsNumber } });
    toast(`Added ${counted(amount.valueAsNumber, "partition")}.`);
    reload();
  });
}

/**
 * @param {string} route
 * @param {Topic} topic
 */
export function deletePartitions(route, topic) {
  const amount = partitionCount(Math.min(topic.partitions_count, PARTITIONS_AT_ONCE));
  const fields = [
    h("p", {}, "This deletes the last partitions and their messages for good."),
    field("How many", amount),
  ];
  ask({ title: "Delete partitions", label: "Delete", isDangerous: true }, fields, async () => {
    await checkSame(route, topic);
    await call("DELETE", `${route}/partitions`, {
      query: { partitions_count: amount.valueAsNumber },
    });
    toast(`Deleted ${counted(amount.valueAsNumber, "partition")}.`);
    reload();
  });
}
