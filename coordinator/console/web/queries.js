// Draws the persistent queries as a list that can be sorted.
import { sparkline } from "./chart.js";
import { html, panel, update } from "./dom.js";
import { compareText, exact, short } from "./parts.js";
import { errorCount, isMeasured } from "./pipeline.js";

/** @import { Child } from "./dom.js" */
/** @import { Pipeline } from "./pipeline.js" */

const WORST_FIRST = ["bad", "busy", "idle", "good"];

/** @type {(query: Query, name: "rate" | "lag") => Child[]} */
const measure = (query, name) => [sparkline(query, name), html("span", { class: "amount" }, isMeasured(query) ? short(query[name]) : "–")];

/**
 * A column of numbers sorts the largest first.
 * @type {Record<string, { numbers?: boolean, rank: (query: Query, pipeline: Pipeline) => number, cell: (query: Query, pipeline: Pipeline) => Child[] }>}
 */
const COLUMNS = {
  Query: { rank: () => 0, cell: (q, pipeline) => [pipeline.link(q)] },
  State: { rank: (q, pipeline) => WORST_FIRST.indexOf(pipeline.tone(q)), cell: (q, pipeline) => [pipeline.badge(q)] },
  "Records/s": { numbers: true, rank: (q) => -q.rate, cell: (q) => measure(q, "rate") },
  Lag: { numbers: true, rank: (q) => -q.lag, cell: (q) => measure(q, "lag") },
  Errors: { numbers: true, rank: (q) => -errorCount(q), cell: (q) => [html("span", { class: errorCount(q) ? "alarm" : "muted" }, exact(errorCount(q)))] },
};

const table = panel("queries");
let sortedBy = "State", reversed = false;
/** The place of each query's id in the list as it was last drawn. @type {Map<string, number>} */
let places = new Map();

/** Sorting by the same column again turns the order round. @param {string} column */
export function sortQueries(column) {
  [sortedBy, reversed, places] = [column, column === sortedBy && !reversed, new Map()];
}

/** @param {Pipeline} pipeline */
export function drawQueries(pipeline) {
  const { rank } = COLUMNS[sortedBy];
  const queries = pipeline.overview.queries.toSorted((a, b) => rank(a, pipeline) - rank(b, pipeline) || compareText(a.id, b.id));
  if (reversed) queries.reverse();
  // Rows stay put under the pointer and the focus, or a press could pause another query than was meant.
  if (table.querySelector("tbody:hover, tbody :focus-visible")) queries.sort((a, b) => (places.get(a.id) ?? places.size) - (places.get(b.id) ?? places.size));
  places = new Map(queries.map(({ id }, i) => [id, i]));

  const columns = Object.entries(COLUMNS);
  const heads = columns.map(([name, { numbers = false }]) =>
    html("th", { class: numbers && "number", "aria-sort": name === sortedBy && (numbers === reversed ? "ascending" : "descending") }, html("button", { "data-sort": name }, name)));
  const rows = queries.map((query) =>
    html("tr", {},
      columns.map(([, { numbers, cell }]) => html("td", { class: numbers && "number" }, cell(query, pipeline))),
      html("td", { class: "number" }, pipeline.pauseButton(query))));
  update(table, [
    html("thead", {}, html("tr", {}, heads, html("td", {}))), html("tbody", {}, rows),
    !rows.length && html("caption", { class: "muted" }, "There are no persistent queries. CREATE STREAM or CREATE TABLE … AS SELECT starts one."),
  ]);
}
