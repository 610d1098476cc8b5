// Draws the totals, and the nodes with their tasks.
import { html } from "./dom.js";
import { badge, plural, short, sum, toneOf } from "./parts.js";
import { isMeasured } from "./pipeline.js";

/** @import { Pipeline } from "./pipeline.js" */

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

/** @param {Pipeline} pipeline */
export function drawCluster(pipeline) {
  const { coordinators, workers, queries } = pipeline.overview;
  /** @type {(role: string, member: Member, lines: Element[]) => Element} */
  const item = (role, { address, state, zone }, lines) =>
    html("li", { class: role },
      html("div", { class: "line" }, html("strong", {}, address), html("span", { class: "muted" }, zone ? `${role} in ${zone}` : role), badge(state)),
      html("div", { class: "holdings" }, lines));
  return [
    ...coordinators.map((coordinator) => item("coordinator", coordinator, [])),
    ...workers.map((worker) => item("worker", worker, queries.flatMap((query) => tasksOn(worker, query, pipeline.link(query))))),
  ];
}

/** @type {(worker: Member, query: Query, link: Element) => Element[]} */
function tasksOn({ address }, query, link) {
  const active = query.tasks.filter((task) => task.worker === address);
  const standby = query.tasks.filter((task) => task.standbys?.includes(address));
  const squares = [
    ...active.slice(0, SHOWN_TASKS).map((task) => html("i", { class: toneOf(task.state), title: `Task ${task.name}: ${task.state}, lag ${short(task.lag)}` })),
    ...standby.slice(0, SHOWN_TASKS).map((task) => html("i", { class: "standby", title: `Task ${task.name}: standby` })),
  ];
  const count = standby.length ? `${active.length} + ${standby.length} standby` : plural(active.length, "task");
  if (!squares.length) return [];
  return [html("div", { class: "tasks" }, link, html("span", { class: "squares" }, squares), html("span", { class: "muted" }, count))];
}
