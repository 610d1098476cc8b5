// Keeps the last minutes of each query's rate and lag, and draws them.
import { html, svg } from "./dom.js";
import { short } from "./parts.js";

const MINUTES = 5, SPAN_MS = MINUTES * 60_000;
/** A longer time without a sample, as during a failover, breaks the line. */
const GAP_MS = 5000;
const WIDTH = 300, HEIGHT = 100;

/** @typedef {"rate" | "lag"} Measure */

/** By the query's id. They outlast the leader that took them. @type {Map<string, Sample[]>} */
let samples = new Map();
let now = 0;
/** The time of the latest sample. */
export let sampledUntil = 0;

/** @param {Overview} overview */
export function keepSamples({ time, queries }) {
  now = time;
  samples = new Map(queries.map(({ id, samples: added }) => [id, [...(samples.get(id) ?? []), ...added].filter((sample) => sample.time > now - SPAN_MS)]));
  for (const query of queries) sampledUntil = Math.max(sampledUntil, query.samples.at(-1)?.time ?? 0);
}

/** @type {(query: Query, measure: Measure) => number} */
const peakOf = ({ id }, measure) => Math.max(0, ...(samples.get(id) ?? []).map((sample) => sample[measure]));

/** The line alone, from zero to its peak. @type {(query: Query, measure: Measure) => Element} */
export function sparkline(query, measure) {
  const own = samples.get(query.id) ?? [], top = Math.max(1, peakOf(query, measure));
  const outline = own.map((sample, i) => {
    const x = (WIDTH * (1 - (now - sample.time) / SPAN_MS)).toFixed(1), y = (HEIGHT * (1 - sample[measure] / top)).toFixed(1);
    return i && sample.time - own[i - 1].time < GAP_MS ? `L${x} ${y}` : `M${x} ${y}h0`;
  });
  return svg("svg", { class: `trend ${measure}`, viewBox: `0 0 ${WIDTH} ${HEIGHT}`, preserveAspectRatio: "none", "aria-hidden": "true" }, svg("path", { d: outline.join("") }));
}

/** @type {(query: Query, measure: Measure, title: string, value: string) => Element} */
export const chart = (query, measure, title, value) =>
  html("figure", { class: "chart" },
    html("figcaption", {}, html("span", { class: "muted" }, title), html("strong", {}, value)),
    html("span", { class: "axis" }, `peak ${short(peakOf(query, measure))}`),
    sparkline(query, measure),
    html("span", { class: "axis" }, html("span", {}, `${MINUTES} min ago`), html("span", {}, "now")));
