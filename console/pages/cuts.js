// Barrier groups, and the cuts of one.
import { fill, h, patch } from "../dom.js";
import { count, counted, exactSpan, span, time } from "../format.js";
import { ask, checkField, confirm, field, fieldGrid, input, openDialog } from "../forms.js";
import { path, reasonOf } from "../http.js";
import {
  addButton,
  badge,
  button,
  empty,
  iconButton,
  muted,
  pageHead,
  toast,
  toolbar,
} from "../parts.js";
import { picker } from "../picker.js";
import { may, MissingRight } from "../rights.js";
import { call, get } from "../session.js";
import { numbers, rowLink, Table } from "../table.js";
import { navigate } from "../view.js";

/** @typedef {import("../view.js").View} View */

const RETAINED_MAX = 100;

/** @param {string} name */
const hashOf = (name) => `#/cuts/${encodeURIComponent(name)}`;

/** @param {BarrierTopic} topic */
const nameOf = ({ stream, topic, kafka_name }) =>
  topic === null ? `${kafka_name} (deleted)` : `${stream} / ${topic}`;

/** @param {Barrier} barrier */
const scheduleOf = ({ interval }) =>
  interval === null ? "On request" : `Every ${exactSpan(interval)}`;

/** @param {Barrier} [barrier] The one to change. */
function define(barrier) {
  let topics = barrier?.topics.filter(({ topic }) => topic !== null) ?? [];
  const chips = h("ul", { class: "chips", "aria-label": "Topics" });
  const choose = (/** @type {BarrierTopic[]} */ chosen) => {
    topics = chosen;
    fill(
      chips,
      topics.map((each) =>
        h(
          "li",
          {},
          h("span", {}, nameOf(each)),
          iconButton("close", `Remove ${nameOf(each)}`, () =>
            choose(topics.filter((t) => t !== each)),
          ),
        ),
      ),
    );
  };
  choose(topics);
  const adder = picker({ isTopicOptional: false }, (stream, topic) => {
    const added = { stream: stream.name, topic: topic?.name ?? "", kafka_name: "" };
    choose([
      ...topics.filter((each) => each.stream !== added.stream || each.topic !== added.topic),
      added,
    ]);
  });

  const name = input({ required: true, value: barrier?.name, disabled: barrier !== undefined });
  const interval = input({
    value: barrier?.interval ? exactSpan(barrier.interval) : "",
    placeholder: "On request",
  });
  const retained = input({ type: "number", required: true, min: 1, max: RETAINED_MAX });
  retained.valueAsNumber = barrier?.retained_cuts ?? RETAINED_MAX;
  const pin = input({ type: "checkbox", checked: barrier?.pin });
  const fields = [
    field("Name", name),
    h("fieldset", {}, h("legend", {}, "Topics"), chips, adder.element),
    fieldGrid(field("Interval", interval, "Such as 30 s or 1 h"), field("Cuts to keep", retained)),
    checkField("Pin: keep the messages that its cuts need", pin),
  ];
  const title = barrier ? "Edit the barrier group" : "New barrier group";
  ask({ title, label: "Save", isWide: true }, fields, async () => {
    await adder.finish();
    if (topics.length === 0) throw new Error("Add at least one topic.");
    const chosen = barrier?.name ?? name.value;
    /** @type {Barrier[]} */
    const others = barrier ? [] : await get("/barriers");
    if (others.some((each) => each.name === chosen)) throw new Error("That name is taken.");
    const body = {
      topics: topics.map(({ stream, topic }) => ({ stream, topic })),
      interval: interval.value.trim() || null,
      retained_cuts: retained.valueAsNumber,
      pin: pin.checked,
    };
    await call("PUT", path`/barriers/${chosen}`, { body });
    navigate(hashOf(chosen));
  });
}

/** @param {View} view */
export async function cutsPage(view) {
  if (!may.manageServer()) throw new MissingRight("manage_servers");
  const topicsOf = (/** @type {Barrier} */ { topics }) => topics.map(nameOf).join(", ");
  /** @type {Table<Barrier>} */
  const table = new Table({
    label: "Barrier groups",
    key: ({ name }) => name,
    text: (each) => `${each.name} ${topicsOf(each)}`,
    open: ({ name }) => navigate(hashOf(name)),
    empty: () =>
      empty(
        "cuts",
        "No barrier groups",
        "Name some topics as a group and take cuts of it, so that jobs, audits and restores agree on one point.",
        addButton("Define a group", () => define()),
      ),
    columns: [
      {
        title: "Group",
        width: 13,
        order: ({ name }) => name,
        cell: ({ name }) => rowLink(name, hashOf(name)),
      },
      { title: "Topics", cell: topicsOf },
      {
        title: "Schedule",
        width: 13,
        cell: (each) => [h("span", {}, scheduleOf(each)), each.pin && badge("Pins", "accent")],
      },
      numbers("Cuts", (each) => each.cuts_count, count, 6),
      numbers(
        "Last complete",
        (each) => each.last_complete_epoch ?? 0,
        (epoch) => epoch || muted("none"),
        9,
      ),
    ],
  });
  await view.watch(
    () => get("/barriers", view.signal),
    (barriers) => table.set(barriers),
  );
  view.show(
    "Cuts",
    pageHead(
      {
        title: "Cuts",
        about: "A cut is one consistent offset in every partition of a barrier group’s topics",
      },
      addButton("New barrier group", () => define()),
    ),
    toolbar(table.filter, table.tally),
    table.element,
  );
}

/** @param {Cut} cut */
function showCut(cut) {
  /** @type {Table<{topic: string, partition_id: number, next_offset?: U64}>} */
  const table = new Table({
    label: "Offsets",
    key: (each) => `${each.partition_id} ${each.topic}`,
    empty: () => empty("cuts", "No partitions", "The group’s topics had none."),
    columns: [
      { title: "Topic", order: ({ topic }) => topic, cell: ({ topic }) => topic },
      numbers("Partition", (each) => each.partition_id, String),
      {
        title: "Next offset",
        width: 11,
        kind: "number",
        cell: (each) => each.next_offset ?? badge("Missing", "bad"),
      },
    ],
  });
  table.set([
    ...cut.missing.map(({ kafka_name, partition_id }) => ({ topic: kafka_name, partition_id })),
    ...cut.topics.flatMap((topic) =>
      topic.partitions.map((each) => ({ ...each, topic: nameOf(topic) })),
    ),
  ]);
  const about = h("p", { class: "muted" }, "What lies below each offset is inside the cut.");
  openDialog(`Cut ${cut.epoch}`, [about, table.element], { isWide: true });
}

/** @returns {Table<Cut>} */
function cutTable() {
  /** @param {Cut} cut */
  const total = ({ topics }) =>
    String(
      topics
        .flatMap((each) => each.partitions)
        .reduce((sum, each) => sum + BigInt(each.next_offset), 0n),
    );
  return new Table({
    label: "Cuts",
    growsAtTop: true,
    key: ({ epoch }) => epoch,
    open: showCut,
    empty: () =>
      empty("cuts", "No cuts yet", "Taking one writes nothing to the topics, and no writer waits."),
    columns: [
      { title: "Epoch", width: 7, cell: ({ epoch }) => h("strong", {}, epoch) },
      {
        title: "Status",
        width: 9,
        cell: ({ status }) =>
          status === "complete" ? badge("Complete", "good") : badge("Partial", "warn"),
      },
      { title: "Triggered", cell: (cut) => time(cut.triggered_at) },
      numbers(
        "Took",
        (cut) => cut.completed_at - cut.triggered_at,
        (took) => (took ? span(+took) : "< 1 ms"),
      ),
      numbers("Sum of offsets", total, count, 12),
    ],
  });
}

/**
 * Newest first. A long list comes in several replies.
 * @param {string} route
 * @param {Barrier} barrier
 * @param {AbortSignal} signal
 */
async function loadCuts(route, barrier, signal) {
  /** @type {Cut[]} */
  const cuts = [];
  for (let newest = 0; newest < Number(barrier.last_epoch); newest = Number(cuts[0].epoch)) {
    const more = await get(`${route}/cuts`, signal, { from_epoch: newest + 1 });
    if (more.length === 0) break;
    cuts.unshift(...more.reverse());
  }
  return cuts;
}

/** @param {View} view */
export async function barrierPage(view) {
  if (!may.manageServer()) throw new MissingRight("manage_servers");
  const name = decodeURIComponent(view.parameters[0]);
  const route = path`/barriers/${name}`;
  const table = cutTable();
  const about = h("span");
  let barrier = /** @type {Barrier} */ ({});
  /** @type {Cut[]} */
  let cuts = [];

  const load = async () => {
    /** @type {Barrier} */
    const loaded = await get(route, view.signal);
    const isSame = cuts.length === loaded.cuts_count && cuts[0]?.epoch === loaded.last_epoch;
    return { loaded, known: isSame ? cuts : await loadCuts(route, loaded, view.signal) };
  };
  const refresh = await view.watch(load, ({ loaded, known }) => {
    [barrier, cuts] = [loaded, known];
    patch(
      about,
      [
        scheduleOf(barrier),
        `keeps ${counted(barrier.retained_cuts, "cut")}`,
        barrier.pin && "pins their data",
        barrier.topics.map(nameOf).join(", "),
      ]
        .filter(Boolean)
        .join(" · "),
    );
    table.set(cuts);
  });

  const trigger = async () => {
    try {
      const cut = await call("POST", `${route}/cuts`);
      toast(`Cut ${cut.epoch} is ${cut.status}.`, { isError: cut.status !== "complete" });
      await refresh();
    } catch (error) {
      if (!view.signal.aborted) toast(reasonOf(error), { isError: true });
    }
  };
  const text = "This deletes the group and its cuts. The topics stay, and are no longer pinned.";
  const remove = () =>
    confirm({ title: "Delete the barrier group", label: "Delete", text, name }, async () => {
      await call("DELETE", route);
      navigate("#/cuts");
    });
  view.show(
    name,
    pageHead(
      { title: name, about, trail: [["Cuts", "#/cuts"]] },
      button("Edit", () => define(barrier)),
      button("Delete", remove, { kind: "danger" }),
      button("Take a cut", trigger, { icon: "cuts", kind: "primary" }),
    ),
    table.element,
  );
}
