// A live line chart of some of the recorded metrics.
import { fill, h, patch, svg } from "./dom.js";
import { time } from "./format.js";
import { GAP_MS, HISTORY_MS, samples } from "./metrics.js";

const SHORTEST_MS = 60_000;
const GRID_LINES = 4;

/**
 * A round top for the axis, which its lines divide into round steps.
 * @param {number} highest
 * @param {number} base 1000, or 1024 for bytes.
 */
function ceiling(highest, base) {
  const least = Math.max(highest / GRID_LINES, 1);
  const unit = base ** Math.floor(Math.log(least) / Math.log(base));
  const steps = [1, 2, 3, 5, 10, 15, 20, 30, 50, 100, 150, 200, 250, 500, base];
  return GRID_LINES * unit * (steps.find((step) => step * unit >= least) ?? base);
}

/**
 * The stretches in which a series has values without a gap.
 * @param {string} key
 */
function runsOf(key) {
  /** @type {{at: number, value: number}[][]} */
  const runs = [];
  let last = -Infinity;
  for (const { at, values } of samples) {
    const value = values[key];
    if (value === undefined) continue;
    if (at - last > GAP_MS) runs.push([]);
    runs[runs.length - 1].push({ at, value });
    last = at;
  }
  return runs;
}

/**
 * @param {object} layout
 * @param {string} layout.title
 * @param {Record<string, string>} layout.series Labels by the keys of a sample's values.
 * @param {(value: number) => string} layout.format
 * @param {string} [layout.idle] Shown while there are no values.
 * @param {number} [layout.base]
 */
export function chart({ title, series, format, idle = "Measuring…", base = 1000 }) {
  const legend = h("div", { class: "legend" });
  const scale = h("div", { class: "scale", "aria-hidden": "true" });
  const times = h("div", { class: "times", "aria-hidden": "true" });
  const note = h("p", { class: "muted" });
  const plot = svg("svg", { viewBox: "0 0 100 100", preserveAspectRatio: "none", role: "img" });
  plot.setAttribute("aria-label", `${title} over the last minutes`);
  /** @type {number | undefined} How far across the plot the pointer is, from 0 to 1. */
  let pointer;

  function draw() {
    const end = samples.at(-1)?.at ?? Date.now();
    const width = Math.min(Math.max(end - (samples[0]?.at ?? end), SHORTEST_MS), HISTORY_MS);
    const lines = Object.keys(series).map(runsOf);
    const values = lines.flat(2).map(({ value }) => value);
    const top = ceiling(Math.max(0, ...values), base);
    const x = (/** @type {number} */ at) => (100 - (100 * (end - at)) / width).toFixed(2);
    const y = (/** @type {number} */ value) => (100 - (100 * value) / top).toFixed(2);
    const levels = Array.from({ length: GRID_LINES + 1 }, (_, i) => top * (1 - i / GRID_LINES));
    const pointedAt = end - width * (1 - (pointer ?? 1));
    const shown = samples.find(({ at }) => at >= pointedAt);

    fill(
      plot,
      svg("path", { class: "grid", d: levels.map((level) => `M0 ${y(level)}H100`).join("") }),
      lines
        .map((runs, i) =>
          svg(
            "g",
            { class: `series-${i}` },
            runs.map((run) => {
              const points = run.map(({ at, value }) => `${x(at)} ${y(value)}`).join("L");
              return [
                svg("path", { class: "area", d: `M${x(run[0].at)} 100L${points}V100Z` }),
                svg("path", { class: "line", d: `M${points}h0` }),
              ];
            }),
          ),
        )
        .reverse(),
      pointer !== undefined &&
        shown &&
        svg("path", { class: "cursor", d: `M${x(shown.at)} 0V100` }),
    );
    patch(
      scale,
      levels.map((level) => h("span", {}, level === 0 ? "0" : values.length > 0 && format(level))),
    );
    patch(
      times,
      [1, 0.5, 0].map((ago) => h("span", {}, time((end - width * ago) * 1000).slice(11))),
    );
    patch(note, values.length === 0 && idle);
    patch(
      legend,
      Object.entries(series).map(([key, label], i) => {
        const value = shown?.values[key];
        return h(
          "span",
          { class: `series-${i}` },
          label,
          " ",
          h("strong", {}, value === undefined ? "–" : format(value)),
        );
      }),
    );
  }

  plot.addEventListener("pointermove", (event) => {
    const box = plot.getBoundingClientRect();
    pointer = Math.min((event.clientX - box.left) / box.width, 1);
    draw();
  });
  plot.addEventListener("pointerleave", () => {
    pointer = undefined;
    draw();
  });
  const element = h(
    "figure",
    { class: "chart card", "aria-label": title },
    h("figcaption", {}, h("h2", {}, title), legend),
    scale,
    h("div", { class: "plot" }, plot, note),
    times,
  );
  return { element, draw };
}
