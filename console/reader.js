// Reads partitions forwards, backwards and as they grow. It names an offset or a time in every
// poll and never asks for a commit, so no consumer's offset is touched.
import { reasonOf } from "./http.js";
import { contentOf } from "./kafka.js";
import { mapFew } from "./live.js";
import { get } from "./session.js";

const PAGE = 100;
const CHUNK_BYTES = 2 * 2 ** 20;
/** Of a payload, in base64: 96 KiB. The rest is fetched again if it is wanted. */
const KEPT_CHARACTERS = 128 * 1024;
/** How the server ends its refusal of a poll that begins in damage. */
const DAMAGE = /; offsets (\d+) to (\d+) cannot be read\.$/;

/** @param {Partition} partition */
export function endOf({ current_offset, messages_count }) {
  return current_offset === 0 && messages_count === 0 ? 0n : BigInt(current_offset) + 1n;
}

/**
 * @param {Message} a
 * @param {Message} b
 */
const oldestFirst = (a, b) =>
  a.partition === b.partition
    ? Number(a.offset - b.offset)
    : a.time - b.time || a.partition - b.partition;

/**
 * How many messages to ask a partition for at once: fewer if they are large, or it is one of many.
 * @param {Partition} partition
 * @param {number} among
 */
function chunkOf({ size, messages_count }, among) {
  const fitting = (CHUNK_BYTES * Number(messages_count)) / (parseFloat(size) || 1);
  return Math.ceil(Math.max(1, Math.min(fitting, Math.max(10, (2 * PAGE) / among), PAGE)));
}

export class Reader {
  #route;
  #signal;
  /** @type {Set<string>} The damaged places that it has passed over, in words. */
  damaged = new Set();

  /**
   * @param {string} route The topic's.
   * @param {AbortSignal} signal
   */
  constructor(route, signal) {
    this.#route = route;
    this.#signal = signal;
  }

  /**
   * @param {number} partition
   * @param {Query} query
   * @returns {Promise<{messages: PolledMessage[]}>}
   */
  async #pollPastDamage(partition, query) {
    const route = `${this.#route}/messages`;
    let passed = -1n;
    for (;;) {
      const start = passed < 0n ? {} : { kind: "offset", value: passed + 1n };
      try {
        return await get(route, this.#signal, { partition_id: partition, ...query, ...start });
      } catch (error) {
        const [, first, last] = DAMAGE.exec(reasonOf(error)) ?? [];
        if (last === undefined || BigInt(last) <= passed) throw error;
        passed = BigInt(last);
        const offsets = first === last ? `offset ${last}` : `offsets ${first} to ${last}`;
        this.damaged.add(`${offsets} of partition ${partition}`);
      }
    }
  }

  /**
   * @param {number} partition
   * @param {Query} query
   * @returns {Promise<Message[]>}
   */
  async poll(partition, query, { isWhole = false } = {}) {
    const reply = await this.#pollPastDamage(partition, query);
    return reply.messages.map((message) => {
      const { id, offset, timestamp } = message.header;
      const content = contentOf(message);
      if (!isWhole && content.payload.length > KEPT_CHARACTERS) {
        // A copy, because a slice would keep the whole string alive.
        content.payload = structuredClone(content.payload.slice(0, KEPT_CHARACTERS));
      }
      return { partition, id, offset: BigInt(offset), time: Number(timestamp), ...content };
    });
  }

  /**
   * The messages from `from` up to `end`, which can take several replies.
   * @param {number} partition
   * @param {bigint} from
   * @param {bigint} end
   */
  async #between(partition, from, end) {
    const found = [];
    while (from < end) {
      const polled = await this.poll(partition, { value: from, count: end - from });
      found.push(...polled.filter(({ offset }) => offset < end));
      from = (polled.at(-1)?.offset ?? end) + 1n;
    }
    return found;
  }

  /**
   * Some of the last messages below `end`, or none if there are none.
   * @param {number} partition
   * @param {bigint} end
   * @param {bigint} count
   */
  async #before(partition, end, count) {
    let high = end > count ? end - count : 0n;
    const found = await this.#between(partition, high, end);
    if (found.length > 0 || high === 0n) return found;
    // Retention or compaction left a hole of any size, so its lower edge is found by halving.
    const [first] = await this.poll(partition, { kind: "first", count: 1 });
    if (!first || first.offset >= high) return [];
    let low = first.offset;
    while (high - low > count) {
      const middle = (low + high) / 2n;
      const [next] = await this.poll(partition, { value: middle, count: 1 });
      if (next && next.offset < high) low = next.offset;
      else high = middle;
    }
    return this.#between(partition, low, high);
  }

  /**
   * Gives a function that reads the next page, with the partitions merged by time.
   * @param {Partition[]} partitions
   * @param {Query} [start] Where to read forwards from. Without it, backwards from the end.
   */
  pages(partitions, start) {
    const filled = partitions.filter(({ messages_count }) => messages_count !== 0);
    const sign = start ? 1 : -1;
    let lanes = filled.map((partition) => ({
      id: partition.id,
      count: chunkOf(partition, filled.length),
      end: endOf(partition),
      next: start,
      isDone: false,
      ready: /** @type {Message[]} */ ([]),
    }));

    /** @param {typeof lanes[number]} lane */
    const refill = async (lane) => {
      lane.ready = lane.next
        ? await this.poll(lane.id, { ...lane.next, count: lane.count })
        : (await this.#before(lane.id, lane.end, BigInt(lane.count))).reverse();
      const last = lane.ready.at(-1)?.offset;
      lane.isDone = last === undefined || (start ? last + 1n >= lane.end : last === 0n);
      if (last !== undefined && start) lane.next = { value: last + 1n };
      else if (last !== undefined) lane.end = last;
    };

    /** @type {Message[]} Outlives a failure, so that another try loses nothing. */
    const page = [];
    return async () => {
      let bytes = 0;
      for (;;) {
        await mapFew(
          lanes.filter((lane) => lane.ready.length === 0 && !lane.isDone),
          refill,
        );
        lanes = lanes.filter((lane) => lane.ready.length > 0);
        if (lanes.length === 0 || page.length >= PAGE || bytes > 8 * CHUNK_BYTES) {
          return { messages: page.splice(0), hasMore: lanes.length > 0 };
        }
        const { ready } = lanes.reduce((a, b) =>
          sign * oldestFirst(a.ready[0], b.ready[0]) <= 0 ? a : b,
        );
        bytes += ready[0].size;
        page.push(...ready.splice(0, 1));
      }
    };
  }

  /**
   * What the partitions have gained, newest first. Of a flood it reads only the end.
   * @param {Partition[]} partitions As they are now.
   * @param {Map<number, bigint>} positions The next offset of each, which this advances.
   */
  async news(partitions, positions) {
    const position = (/** @type {number} */ id) => positions.get(id) ?? 0n;
    const grown = partitions.filter((partition) => endOf(partition) > position(partition.id));
    let skipped = 0n;
    const found = await mapFew(grown, (partition) => {
      const end = endOf(partition);
      const excess = end - position(partition.id) - BigInt(chunkOf(partition, grown.length));
      const skip = excess > 0n ? excess : 0n;
      skipped += skip;
      return this.#between(partition.id, position(partition.id) + skip, end);
    });
    for (const partition of grown) positions.set(partition.id, endOf(partition));
    return { messages: found.flat().sort(oldestFirst).reverse(), skipped };
  }
}
