// The change log, newest first, as it happens.
import { h } from "../dom.js";
import { sentence, time } from "../format.js";
import { field, openDialog, select } from "../forms.js";
import { queryString } from "../http.js";
import { repeat } from "../live.js";
import { actions, badge, empty, muted, pageHead, toolbar } from "../parts.js";
import { prettyJson } from "../payload.js";
import { may, me, MissingRight } from "../rights.js";
import { get } from "../session.js";
import { Table } from "../table.js";
import { navigate } from "../view.js";

const KEPT_RECORDS = 5000;
const REST_MS = 200;
const SUBJECTS = {
  "": "Everything",
  "streams,topics,partitions": "Streams and topics",
  "consumer_groups,consumer_group_members": "Consumer groups",
  "users,personal_access_tokens": "Users and tokens",
  sessions: "Sessions",
};
const PERIODS = { hour: "The past hour", day: "The past day", all: "All that is kept" };
/** @type {Record<string, number | undefined>} */
const PERIOD_MS = { hour: 3_600_000, day: 86_400_000 };

/** @typedef {{record: Change, subject: string, details: string, actor: string}} Row */

/**
 * Records give ids, and names only of what they change. This remembers those, as the
 * log is read from old to new.
 */
class Names {
  /** @type {Map<string, string>} */
  #names = new Map();

  /** @param {{id: number, created_at: number, username: string}} user */
  meet({ id, created_at, username }) {
    this.#names.set(`user ${id} ${created_at}`, username);
    this.#names.set(`actor ${id}`, username);
  }

  /**
   * The name of the record's stream, topic, group or user, if it has one.
   * @param {Change} record
   * @param {string} noun
   * @param {unknown[]} identity
   * @param {string} [group] Whose records give that name.
   */
  #name(record, noun, identity, group) {
    const id = record[`${noun}_id`];
    if (id === undefined) return undefined;
    const key = [noun, id, ...identity].join(" ");
    if (record.group === group && record.name) this.#names.set(key, record.name);
    return this.#names.get(key) ?? `${noun} ${id}`;
  }

  /**
   * @param {Change} r
   * @returns {Row}
   */
  describe(r) {
    if (r.username)
      this.meet({ id: r.user_id, created_at: r.user_created_at, username: r.username });
    const subject = [
      this.#name(r, "user", [r.user_created_at]),
      r.group === "personal_access_tokens" && r.name,
      this.#name(r, "stream", [r.stream_created_op], "streams"),
      this.#name(r, "topic", [r.topic_created_op], "topics"),
      this.#name(r, "group", [r.topic_created_op], "consumer_groups"),
    ];
    const details = ["partitions_count", "partition_id", "member_id", "session", "status", "reason"]
      .filter((key) => key in r)
      .map((key) => `${key.replace(/_(id|count)$/, "")}: ${r[key]}`);
    const actor = this.#names.get(`actor ${r.actor_user_id}`) ?? `user ${r.actor_user_id}`;
    return {
      record: r,
      subject: subject.filter(Boolean).join(" / "),
      details: details.join(", "),
      actor: typeof r.actor_user_id === "number" ? actor : "the server",
    };
  }
}

/** @param {string} kind */
function kindBadge(kind) {
  const text = sentence(kind.replace("personal_access_", "").replace("consumer_group_", "group_"));
  if (kind.endsWith("_created")) return badge(text, "good");
  if (kind.endsWith("_deleted")) return badge(text, "bad");
  return badge(text, /_(updated|changed)$/.test(kind) ? "warn" : "plain");
}

/** @returns {Table<Row>} */
function changeTable() {
  return new Table({
    label: "Changes",
    growsAtTop: true,
    key: ({ record }) => `${record.op}/${record.ordinal}`,
    text: (row) => `${sentence(row.record.kind)} ${row.subject} ${row.details} ${row.actor}`,
    open: ({ record }) =>
      openDialog(
        sentence(record.kind),
        h("pre", { class: "payload", tabindex: 0 }, prettyJson(JSON.stringify(record))),
        { isWide: true },
      ),
    empty: () =>
      empty("changes", "No changes in this period", "New ones appear here as they happen."),
    columns: [
      { title: "Time", width: 11.5, cell: ({ record }) => muted(time(record.timestamp)) },
      { title: "Change", width: 16, cell: ({ record }) => kindBadge(record.kind) },
      { title: "Subject", cell: ({ subject }) => h("strong", { title: subject }, subject) },
      { title: "Details", width: 14, cell: ({ details }) => muted(details) },
      { title: "By", width: 8, cell: ({ actor }) => actor },
    ],
  });
}

/** @param {import("../view.js").View} view */
export async function changesPage(view) {
  if (!may.manageServer()) throw new MissingRight("manage_servers");
  const groups = select(SUBJECTS, view.query.get("groups") ?? "");
  const period = select(PERIODS, view.query.get("period") ?? "day");
  const table = changeTable();
  const names = new Names();
  for (const user of may.readUsers() ? await get("/users", view.signal) : [me]) names.meet(user);

  const back = PERIOD_MS[period.value];
  const scope = {
    groups: groups.value || undefined,
    since: back && (Date.now() - back) * 1000,
    limit: 1000,
  };
  /** @type {Row[]} */
  let rows = [];
  /** @type {string | undefined} */
  let after;
  const step = async () => {
    const start = after ? { after, wait: "10s" } : { from: "earliest" };
    const page = await get("/metadata/changes", view.signal, { ...scope, ...start });
    // With any other status the cursor is of no use, and the log is read again.
    const isOk = page.status === "ok";
    /** @type {Change[]} */
    const records = page.records;
    after = isOk ? page.next : undefined;
    rows = isOk ? [...records.map((each) => names.describe(each)).reverse(), ...rows] : [];
    rows = rows.slice(0, KEPT_RECORDS);
    table.set(rows);
    return page.has_more ? 0 : REST_MS;
  };
  repeat(view.signal, step, await step()).catch((error) => view.fail(error));

  const onchange = () =>
    navigate(
      `#/changes${queryString({ groups: groups.value || undefined, period: period.value })}`,
    );
  view.show(
    "Change log",
    pageHead({
      title: "Change log",
      about: "What happens to streams, topics, groups, users and sessions, live",
    }),
    toolbar(
      table.filter,
      table.tally,
      actions(h("div", { class: "seek", onchange }, field("Show", groups), field("From", period))),
    ),
    table.element,
  );
}
