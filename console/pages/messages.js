// The message browser: a list that seeks and follows, beside one message or the send form.
import { fill, h, patch } from "../dom.js";
import { count, counted, shortTime, size, time } from "../format.js";
import { field, input, select } from "../forms.js";
import { queryString, reasonOf } from "../http.js";
import { repeat } from "../live.js";
import { actions, badge, button, empty, iconButton, muted, toolbar } from "../parts.js";
import { endOf, Reader } from "../reader.js";
import { may } from "../rights.js";
import { Table } from "../table.js";
import { messageDetails, messageSummary } from "./message.js";
import { sendForm } from "./send.js";

/** @typedef {import("./topic.js").TopicView} TopicView */

const STARTS = { newest: "Newest", oldest: "Oldest", offset: "Offset", time: "Time" };
const KEPT_MESSAGES = 2000;
/** A topic with more partitions opens on its first, as reading each takes a request. */
const MERGED_PARTITIONS = 128;
const TAIL_REST_MS = 250;
const LISTED_DAMAGE = 3;

/**
 * The form that says where to read. Its state is kept in the location, so it can be linked to.
 * @param {TopicView} page
 * @param {() => void} onSeek
 */
function seekForm({ view: { query }, route, topic }, onSeek) {
  const usual = topic.partitions_count > MERGED_PARTITIONS ? "0" : "";
  const partition = input({ type: "number", min: 0, placeholder: "All" });
  const from = select(STARTS, query.get("from") ?? "newest");
  const offset = input({ inputmode: "numeric", pattern: "\\d{1,19}", required: true });
  const moment = input({ type: "datetime-local", step: 1, required: true });
  partition.value = query.get("partition") ?? usual;
  offset.value = query.get("offset") ?? "0";
  moment.value = query.get("time") ?? time((Date.now() - 3_600_000) * 1000);

  const [offsetField, timeField] = [field("Offset", offset), field("Time", moment)];
  const go = h("button", { class: "button" }, "Go");
  const element = h(
    "form",
    { class: "seek", "aria-label": "Seek" },
    field("Partition", partition),
    field("From", from),
    offsetField,
    timeField,
    go,
  );
  const arrange = () => {
    offsetField.hidden = offset.disabled = from.value !== "offset";
    timeField.hidden = moment.disabled = from.value !== "time";
  };
  arrange();
  from.addEventListener("change", () => {
    arrange();
    element.requestSubmit();
  });
  element.addEventListener("submit", (event) => {
    event.preventDefault();
    history.replaceState(
      null,
      "",
      `#${route}${queryString({
        partition: partition.value === usual ? undefined : partition.value,
        from: from.value === "newest" ? undefined : from.value,
        offset: offset.disabled ? undefined : offset.value,
        time: moment.disabled ? undefined : moment.value,
      })}`,
    );
    onSeek();
  });

  const read = () => {
    /** @type {Record<string, Query | undefined>} */
    const starts = {
      oldest: { kind: "first" },
      offset: { kind: "offset", value: offset.value.replace(/^0+(?=\d)/, "") },
      time: { kind: "timestamp", value: Math.max(0, new Date(moment.value).getTime() * 1000) },
    };
    return {
      start: starts[from.value],
      only: partition.value === "" ? undefined : +partition.value,
    };
  };
  return { element, read };
}

/**
 * Changes when a partition is purged, added or deleted, after which old positions mean nothing.
 * @param {Partition[]} partitions
 */
const historyOf = (partitions) => partitions.map(({ context }) => context.incarnation).join();

/** @param {Set<string>} damaged */
function damageNotice(damaged) {
  if (damaged.size === 0) return null;
  const listed = [...damaged].slice(0, LISTED_DAMAGE).join(", ");
  const rest = damaged.size - LISTED_DAMAGE;
  return [" ", badge("Damaged", "bad"), ` ${listed}`, rest > 0 && `, and ${count(rest)} more`];
}

class Browser {
  /** @type {Message[]} */
  #messages = [];
  #reading = new AbortController();
  #isLive = true;
  #skipped = 0n;
  /** @type {Set<string>} */
  #damaged = new Set();
  /** @type {() => Child} */
  #whenEmpty = () => null;
  #status = muted();
  #more = h("span");
  #side = h("aside", { class: "side card", hidden: true });
  #live = h(
    "button",
    { type: "button", class: "button live", onclick: () => this.#toggleLive() },
    "Live",
  );
  #page;
  #seek;
  /** @type {HTMLElement | undefined} Kept, so that a draft outlives a look at a message. */
  #sendForm;

  /** @type {Table<Message>} */
  #table = new Table({
    label: "Messages",
    growsAtTop: true,
    key: ({ partition, offset }) => `${partition}/${offset}`,
    open: (message) => this.#showMessage(message),
    empty: () => this.#whenEmpty(),
    columns: [
      { title: "Time", width: 8.5, cell: (each) => muted(shortTime(each.time)) },
      { title: "Partition", width: 5, kind: "number", cell: (each) => each.partition },
      { title: "Offset", width: 7.5, kind: "number", cell: (each) => String(each.offset) },
      { title: "Payload", kind: "mono", cell: messageSummary },
      { title: "Size", width: 5.5, kind: "number", cell: (each) => muted(size(each.size)) },
    ],
  });

  /** @param {TopicView} page */
  constructor(page) {
    this.#page = page;
    this.#seek = seekForm(page, () => this.read());
    page.view.signal.addEventListener("abort", () => this.#reading.abort());
    this.#side.addEventListener("keydown", (event) => event.key === "Escape" && this.#closeSide());
    const maySend = may.send(page.streamId, page.topic.id) && page.topic.partitions_count > 0;
    if (maySend && page.topic.messages_count === 0) this.#showSendForm();
    const send =
      maySend &&
      button(
        "Send a message",
        () => {
          this.#showSendForm();
          this.#side.querySelector("textarea")?.focus();
        },
        { icon: "send", kind: "primary" },
      );
    this.element = [
      toolbar(this.#seek.element, actions(this.#live, send)),
      h(
        "div",
        { class: "split" },
        h("div", { class: "list" }, this.#table.element, h("footer", {}, this.#status, this.#more)),
        this.#side,
      ),
    ];
  }

  /** Starts afresh at what the seek form says. */
  async read() {
    if (this.#page.view.signal.aborted) return;
    this.#reading.abort();
    const { signal } = (this.#reading = new AbortController());
    const { start, only } = this.#seek.read();
    const reader = new Reader(this.#page.route, signal);
    const load = async () =>
      (await this.#page.load()).partitions.filter(({ id }) => only === undefined || id === only);
    this.#live.hidden = start !== undefined;
    this.#live.setAttribute("aria-pressed", String(this.#isLive));
    this.#skipped = 0n;
    this.#damaged = reader.damaged;
    fill(this.#more);

    try {
      const partitions = await load();
      const nextPage = reader.pages(partitions, start);
      const { messages, hasMore } = await nextPage();
      if (signal.aborted) return;
      this.#whenEmpty = () => this.#explainEmpty(partitions.length > 0, start !== undefined);
      this.#show([]);
      this.#show(messages);
      if (hasMore) this.#offerMore(nextPage, start ? "Load newer" : "Load older", signal);
      if (start) return;
      this.#follow(reader, partitions, load, signal).catch((error) => this.#page.view.fail(error));
    } catch (error) {
      if (signal.aborted) return;
      const again = button("Try again", () => this.read());
      this.#whenEmpty = () => empty("alert", "The messages did not load", reasonOf(error), again);
      this.#show([]);
    }
  }

  /**
   * @param {Reader} reader
   * @param {Partition[]} first
   * @param {() => Promise<Partition[]>} load
   * @param {AbortSignal} signal
   */
  #follow(reader, first, load, signal) {
    const positions = new Map(first.map((partition) => [partition.id, endOf(partition)]));
    return repeat(signal, async () => {
      if (!this.#isLive) return TAIL_REST_MS;
      const began = performance.now();
      const partitions = await load();
      const pause = Math.max(TAIL_REST_MS, 4 * (performance.now() - began));
      if (signal.aborted || !this.#isLive) return pause;
      if (historyOf(partitions) !== historyOf(first)) {
        this.read();
        return pause;
      }
      const { messages, skipped } = await reader.news(partitions, positions);
      this.#skipped += skipped;
      if (messages.length > 0) this.#prepend(messages);
      // A waiting poll holds a connection, so several partitions are watched through their topic.
      if (partitions.length !== 1) return 2 * pause;
      if (messages.length > 0) return pause;
      await reader.poll(first[0].id, { value: positions.get(first[0].id), count: 1, wait: "5s" });
      return TAIL_REST_MS / 10;
    });
  }

  /** @param {Message[]} messages */
  #prepend(messages) {
    const all = [...messages, ...this.#messages];
    const kept = Math.max(KEPT_MESSAGES, this.#messages.length);
    // What was dropped would be a gap before any older ones.
    if (all.length > kept) fill(this.#more);
    this.#show(all.slice(0, kept));
  }

  /**
   * @param {ReturnType<Reader["pages"]>} nextPage
   * @param {string} label
   * @param {AbortSignal} signal
   */
  #offerMore(nextPage, label, signal) {
    let isLoading = false;
    fill(
      this.#more,
      button(label, async () => {
        if (isLoading) return;
        isLoading = true;
        try {
          const { messages, hasMore } = await nextPage();
          if (signal.aborted) return;
          this.#show([...this.#messages, ...messages]);
          if (!hasMore) fill(this.#more);
        } catch (error) {
          if (!signal.aborted) patch(this.#status, reasonOf(error));
        }
        isLoading = false;
      }),
    );
  }

  /** @param {Message[]} messages */
  #show(messages) {
    this.#messages = messages;
    this.#table.set(messages);
    patch(
      this.#status,
      `${counted(messages.length, "message")} loaded`,
      this.#skipped > 0n && ` · ${count(this.#skipped)} skipped to keep up`,
      damageNotice(this.#damaged),
    );
  }

  /**
   * @param {boolean} hasPartitions
   * @param {boolean} isSeeking
   */
  #explainEmpty(hasPartitions, isSeeking) {
    const { partitions_count } = this.#page.topic;
    if (!hasPartitions) {
      const text = `The topic has ${counted(partitions_count, "partition")}. They are numbered from 0.`;
      return empty("search", "There is no such partition", text);
    }
    if (this.#damaged.size > 0) {
      const text = "The server’s log names the files. “headrace check” finds all damage.";
      return empty("alert", "These messages are damaged", text);
    }
    return isSeeking
      ? empty(
          "search",
          "Nothing from there on",
          "Try an earlier offset or time, or another partition.",
        )
      : empty(
          "message",
          "No messages yet",
          "Send one from here or from a client, and it appears at once.",
        );
  }

  #toggleLive() {
    this.#isLive = !this.#isLive;
    this.#live.setAttribute("aria-pressed", String(this.#isLive));
  }

  /**
   * @param {string} title
   * @param {Child} content
   */
  #showSide(title, content) {
    const close = iconButton("close", "Close", () => this.#closeSide());
    fill(this.#side, h("header", {}, h("h2", {}, title), close), content);
    this.#side.setAttribute("aria-label", title);
    this.#side.hidden = false;
  }

  #closeSide() {
    this.#side.hidden = true;
    this.#table.select();
    this.#table.focus();
  }

  /** @param {Message} message */
  #showMessage(message) {
    this.#table.select(message);
    this.#showSide(
      "Message",
      messageDetails(message, new Reader(this.#page.route, this.#page.view.signal)),
    );
  }

  #showSendForm() {
    this.#table.select();
    this.#showSide("Send a message", (this.#sendForm ??= sendForm(this.#page)));
  }
}

/** @param {TopicView} page */
export async function messagesTab(page) {
  const browser = new Browser(page);
  await browser.read();
  return browser.element;
}
