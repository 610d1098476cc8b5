// Draws what is wrong with each query: its failures, its records' errors, its rebuild and its joins' misses.
import { html } from "./dom.js";
import { badge, compareText, exact, plural, quoteString, sqlButton } from "./parts.js";

/** @import { Child } from "./dom.js" */
/** @import { Pipeline } from "./pipeline.js" */

const SHOWN_RECORDS = 100;
const LETTERS = "SELECT FROM_BYTES(record_value, 'utf8') AS value_text, message, source_topic, source_partition, source_offset, " +
  "record_key, record_value FROM sluice_dead_letters";
const LOG_ENTRIES = "SELECT COALESCE(message->deserializationError->errorMessage, message->recordProcessingError->errorMessage, " +
  "message->productionError->errorMessage) AS message, source->topic, source->partition, source->offset FROM ksql_processing_log";

/** @param {Query} query */
export const isFailing = ({ failures, errors, rebuild }) => failures.length > 0 || errors.length > 0 || !!rebuild?.failing;

/** @type {(kind: Element, ...content: Child[]) => Element} */
const finding = (kind, ...content) => html("li", { class: "finding" }, kind, html("div", {}, content));

/** @param {Query} query */
export function findings({ id, failures, warnings, errors, rebuild }) {
  return [
    ...failures.map((failure) => finding(badge("failing", "bad"), failure)),
    ...(rebuild ? [rebuildFinding(rebuild)] : []),
    ...errors.map((error) => errorFinding(id, error)),
    ...warnings.map((warning) => finding(badge("warning"), warning)),
  ];
}

/** @param {Rebuild} rebuild */
const rebuildFinding = ({ text, read, left, failing }) =>
  finding(badge("rebuild", failing ? "bad" : "busy"), html("p", {}, text), read + left > 0 && html("progress", { value: read, max: read + left }));

/** @type {(id: string, error: ErrorCount) => Element} */
function errorFinding(id, { reason, count, dropped, latest }) {
  /** @type {(column: string) => string} */
  const newest = (column) => `WHERE ${column} = ${quoteString(id)} AND reason = ${quoteString(reason)} ORDER BY ROWTIME DESC LIMIT ${SHOWN_RECORDS};`;
  return finding(badge(reason, "bad"),
    html("p", { class: "line" },
      html("strong", {}, dropped ? `${plural(count, "record")} left out` : plural(count, "value error")),
      dropped && sqlButton("Dead letters", `${LETTERS} ${newest("query_id")}`), sqlButton("Log", `${LOG_ENTRIES} ${newest("query")}`)),
    latest && latest.message !== reason && html("p", {}, latest.message),
    latest && html("p", { class: "muted" }, `Last logged at ${new Date(latest.time).toLocaleString()}, from ${latest.place}`));
}

/**
 * The order does not follow the counts, so that nothing moves while it is being read.
 * @param {Pipeline} pipeline
 */
export function drawErrors(pipeline) {
  const { problems = [], queries } = pipeline.overview;
  /** @type {(query: Query) => number} */
  const rank = (query) => (query.failures.length ? 0 : isFailing(query) ? 1 : 2);
  /** @type {(head: Child[], items: Element[]) => Element[]} */
  const group = (head, items) => (items.length ? [html("li", {}, html("div", { class: "line" }, head), html("ul", {}, items))] : []);
  const groups = [
    ...group([html("strong", {}, "The leader")], problems.map((problem) => finding(badge("retrying", "bad"), problem))),
    ...queries.toSorted((a, b) => rank(a) - rank(b) || compareText(a.id, b.id)).flatMap((query) => {
      const misses = query.joinMisses ? [finding(badge("join misses"), `${exact(query.joinMisses)} of its lookups found no row. Select the query for their keys.`)] : [];
      return group([pipeline.link(query), pipeline.badge(query)], [...findings(query), ...misses]);
    }),
  ];
  return groups.length ? groups : [html("li", { class: "muted" }, "None. Failing queries, dropped records, rebuilds and missed join keys show here.")];
}
