// Draws the totals, the nodes with their tasks, and the errors.
import { html } from "./dom.js";
import { queryKey } from "./graph.js";
import { badge, isMeasured, plural, short, sum, toneOf } from "./parts.js";

/** The most squares in one worker's line for a query. */
const SHOWN_TASKS = 64;

/** @param {Overview} overview */
export function drawTotals({ queries, workers }) {
  /** @type {(amount: (query: Query) => number) => string} */
  const total = (amount) => (queries.every(isMeasured) ? short(sum(queries, amount)) : "–");
  return Object.entries({
    "Queries running": `${queries.filter(({ state }) => state === "running").length} of ${queries.length}`,
    "Records/s": total((query) => query.rate),
    Lag: total((query) => query.lag),
    Workers: String(workers.filter(({ state }) => state === "live").length),
  }).map(([name, value]) => html("div", {}, html("dt", {}, name), html("dd", {}, value)));
}

/** @param {string} id */
const queryLink = (id) => html("button", { class: "link", "data-select": queryKey(id), title: id }, id);

/** @param {Overview} overview */
export function drawCluster({ coordinators, workers, queries }) {
  /** @type {(role: string, member: Member, ...lines: Element[]) => Element} */
  const item = (role, { address, state, zone }, ...lines) =>
    html("li", {},
      html("div", { class: "line" }, html("strong", {}, address), html("span", { class: "muted" }, zone ? `${role} in ${zone}` : role), badge(state)),
      lines);
  return [
    ...coordinators.map((coordinator) => item("coordinator", coordinator)),
    ...workers.map((worker) => item("worker", worker, ...queries.flatMap((query) => tasksOn(worker, query)))),
  ];
}

/**
 * @param {Member} worker
 * @param {Query} query
 */
function tasksOn({ address }, query) {
  const active = query.tasks.filter((task) => task.worker === address);
  const standby = query.tasks.filter((task) => task.standbys?.includes(address));
  const squares = [
    ...active.slice(0, SHOWN_TASKS).map((task) => html("i", { class: toneOf(task.state), title: `Task ${task.name}: ${task.state}, lag ${short(task.lag)}` })),
    ...standby.slice(0, SHOWN_TASKS).map((task) => html("i", { class: "standby", title: `Task ${task.name}: standby` })),
  ];
  const count = standby.length ? `${active.length} + ${standby.length} standby` : plural(active.length, "task");
  if (!squares.length) return [];
  return [html("div", { class: "line tasks" }, queryLink(query.id), html("span", { class: "squares" }, squares), html("span", { class: "muted" }, count))];
}

/**
 * What is failing now comes first, and then the records that queries have dropped.
 * @param {Overview} overview
 * @param {RecordError[]} dropped
 * @param {string} unread Why the processing log cannot be read, if it cannot.
 */
export function drawErrors({ problems = [], queries }, dropped, unread) {
  /** @type {(from: Element, kind: string, tone: string, message: string, note?: string) => Element} */
  const item = (from, kind, tone, message, note) =>
    html("li", {},
      html("div", { class: "line" }, from, html("span", { class: `badge ${tone}` }, kind)),
      html("p", {}, message), note && html("p", { class: "muted" }, note));
  const items = [
    ...problems.map((problem) => item(html("strong", {}, "The leader"), "retrying", "bad", problem)),
    ...queries.flatMap(({ id, errors = [] }) => errors.map((error) => item(queryLink(id), "error", "bad", error))),
    ...(unread ? [item(html("strong", {}, "The processing log"), "unread", "bad", unread)] : []),
    ...repeats(dropped).map(({ latest: { query, reason, message, time, place }, count }) =>
      item(queries.some(({ id }) => id === query) ? queryLink(query) : html("span", {}, query),
        count > 1 ? `${reason} × ${count}` : reason, "busy", message, `${new Date(time).toLocaleString()} · ${place}`)),
  ];
  return items.length ? items : [html("li", { class: "muted" }, "None. Failing queries and dropped records show here.")];
}

/**
 * Counts each error that a query repeats.
 * @param {RecordError[]} errors The newest first.
 */
function repeats(errors) {
  /** @type {Map<string, { latest: RecordError, count: number }>} */
  const groups = new Map();
  for (const error of errors) {
    const key = JSON.stringify([error.query, error.reason, error.message]);
    const { latest, count } = groups.get(key) ?? { latest: error, count: 0 };
    groups.set(key, { latest, count: count + 1 });
  }
  return [...groups.values()];
}
