// Samples /metrics during the whole session, so that the charts have a past when they are opened.
import { repeat } from "./live.js";
import { may } from "./rights.js";
import { get } from "./session.js";

const SAMPLE_MS = 1000;
export const HISTORY_MS = 300_000;
/** Samples further apart are not joined: the tab was hidden, or the server away. */
export const GAP_MS = 10_000;

/**
 * @typedef {{name: string, labels: string, value: number}} Series
 * @typedef {{at: number, values: Record<string, number | undefined>}} Sample
 */

/** @type {Sample[]} Rates a second, and latencies in microseconds. */
export const samples = [];
/** Has the event "sample". */
export const metrics = new EventTarget();

/** @type {AbortSignal | undefined} */
let recording;

/** @param {string} text */
function parse(text) {
  const lines = text.matchAll(/^headrace_(\w+)(?:\{(.*)\})? (\S+)$/gm);
  return new Map(
    [...lines].map(([, name, labels = "", value]) => [
      name + labels,
      { name, labels, value: Number(value) },
    ]),
  );
}

/**
 * As Prometheus's histogram_quantile(), over all the series that are given.
 * @param {Series[]} buckets
 * @param {number} fraction
 */
function quantile(buckets, fraction) {
  /** @type {Map<number, number>} */
  const counts = new Map();
  for (const { labels, value } of buckets) {
    const bound = Number(/\ble="([^"]+)"/.exec(labels)?.[1].replace("+Inf", "Infinity"));
    counts.set(bound, (counts.get(bound) ?? 0) + value);
  }
  const rank = (counts.get(Infinity) ?? 0) * fraction;
  if (rank === 0) return undefined;
  let [low, below] = [0, 0];
  for (const [high, within] of [...counts].sort(([a], [b]) => a - b)) {
    if (within >= rank && high < Infinity) {
      return 1e6 * (low + ((high - low) * (rank - below)) / (within - below));
    }
    if (high < Infinity) [low, below] = [high, within];
  }
  return 1e6 * low;
}

/**
 * @param {Series[]} growth
 * @param {number} seconds
 */
function summarize(growth, seconds) {
  const named = (/** @type {string} */ name) => growth.filter((each) => each.name === name);
  const rate = (/** @type {string} */ name) =>
    named(name).reduce((sum, { value }) => sum + value, 0) / seconds;
  const sends = named("request_duration_seconds_bucket").filter(({ labels }) =>
    labels.includes('kind="send"'),
  );
  const syncs = named("sync_duration_seconds_bucket");
  return {
    messagesIn: rate("messages_in_total"),
    messagesOut: rate("messages_out_total"),
    bytesIn: rate("bytes_in_total"),
    bytesOut: rate("bytes_out_total"),
    sendMedian: quantile(sends, 0.5),
    sendTail: quantile(sends, 0.99),
    syncMedian: quantile(syncs, 0.5),
    syncTail: quantile(syncs, 0.99),
  };
}

/**
 * Does nothing if it is already recording, or the user may not.
 * @param {AbortSignal} signal
 */
export function recordMetrics(signal) {
  if (recording === signal || !may.readServer()) return;
  recording = signal;
  samples.length = 0;
  /** @type {{at: number, series: Map<string, Series>} | undefined} */
  let last;
  repeat(signal, async () => {
    const series = parse(await get("/metrics", signal, { scope: "server" }));
    const at = Date.now();
    if (last && at > last.at && at - last.at < GAP_MS) {
      const before = last.series;
      const growth = [...series].map(([key, now]) => ({
        ...now,
        value: Math.max(0, now.value - (before.get(key)?.value ?? 0)),
      }));
      samples.push({ at, values: summarize(growth, (at - last.at) / 1000) });
      while (samples[0].at < at - HISTORY_MS) samples.shift();
      metrics.dispatchEvent(new Event("sample"));
    }
    last = { at, series };
    return SAMPLE_MS;
  }).catch(() => (recording = undefined)); // The right was taken away. The next page tries again.
}
