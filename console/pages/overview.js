// The server at a glance, and a newcomer's way to a first message.
import { chart } from "../chart.js";
import { h, patch } from "../dom.js";
import { compact, count, counted, size, span, time } from "../format.js";
import { metrics } from "../metrics.js";
import { addButton, linkButton, pageHead } from "../parts.js";
import { may } from "../rights.js";
import { get } from "../session.js";
import { createTopic } from "./topic-forms.js";

function charts() {
  return [
    chart({
      title: "Messages",
      series: { messagesIn: "In", messagesOut: "Out" },
      format: (value) => `${compact(value)}/s`,
    }),
    chart({
      title: "Bytes",
      series: { bytesIn: "In", bytesOut: "Out" },
      format: (value) => `${size(value)}/s`,
      base: 1024,
    }),
    chart({
      title: "Send latency",
      series: { sendMedian: "p50", sendTail: "p99" },
      format: span,
      idle: "Nothing has been sent lately",
    }),
    chart({
      title: "Disk sync latency",
      series: { syncMedian: "p50", syncTail: "p99" },
      format: span,
      idle: "Nothing has been synced lately",
    }),
  ];
}

/** @param {Record<string, any>} stats */
function tiles(stats) {
  return [
    ["Messages", count(stats.messages_count), `in ${counted(stats.partitions_count, "partition")}`],
    ["Topics", count(stats.topics_count), `in ${counted(stats.streams_count, "stream")}`],
    ["Stored", size(stats.messages_size_bytes), `${size(stats.free_disk_space)} free on the disk`],
    ["Clients", count(stats.clients_count), counted(stats.open_files_count, "open file")],
    ["Memory", size(stats.memory_usage), `${Math.round(stats.cpu_usage)}% CPU`],
  ].map(([label, figure, note]) =>
    h(
      "div",
      { class: "tile card" },
      h("h2", {}, label),
      h("strong", {}, figure),
      h("small", {}, note),
    ),
  );
}

/** @param {boolean} hasTopic */
function welcome(hasTopic) {
  const steps = [
    ["Create a topic", "It holds messages in order. A stream groups topics."],
    ["Send a message", "From the form here, or with any Iggy, Kafka or HTTP client."],
    ["Watch it arrive", "A topic’s page follows new messages as they come."],
  ];
  const next =
    hasTopic || !may.manageStream()
      ? linkButton("Choose a topic", "#/streams")
      : addButton("Create your first topic", () => createTopic());
  return h(
    "section",
    { class: "welcome card" },
    h("header", {}, h("h2", {}, "Send your first message"), next),
    h(
      "ol",
      {},
      steps.map(([title, text], i) =>
        h("li", { class: hasTopic && i === 0 && "done" }, h("strong", {}, title), text),
      ),
    ),
  );
}

/** @param {import("../view.js").View} view */
export async function overviewPage(view) {
  const about = h("span");
  const start = h("div", { class: "optional" });
  const figures = h("div", { class: "tiles" });
  await view.watch(
    () => get("/stats", view.signal),
    (stats) => {
      patch(about, `${stats.hostname} · running since ${time(stats.start_time)}`);
      patch(start, stats.messages_count === 0 && welcome(stats.topics_count > 0));
      patch(figures, tiles(stats));
    },
  );
  const all = charts();
  const draw = () => all.forEach((each) => each.draw());
  metrics.addEventListener("sample", draw, { signal: view.signal });
  draw();
  view.show(
    "Overview",
    pageHead({ title: "Overview", about }),
    start,
    figures,
    h(
      "div",
      { class: "charts" },
      all.map(({ element }) => element),
    ),
  );
}
