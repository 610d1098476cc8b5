// Draws the streams, tables and queries, and the details of the one that is selected.
import { html, svg } from "./dom.js";
import { layOut } from "./layout.js";
import { badge, grid, isMeasured, short, toneOf } from "./parts.js";

/** @import { Place } from "./layout.js" */

const WIDTH = 228, HEIGHT = 60, COLUMN = WIDTH + 44, ROW = HEIGHT + 14;
const SHOWN_TASKS = 500;

/** @param {string} name */
const sourceKey = (name) => `source:${name}`;

/** @param {string} id */
export const queryKey = (id) => `query:${id}`;

/** @param {Source} source */
const kindOf = (source) => (source.table ? "table" : "stream");

/**
 * @param {Overview} overview
 * @param {string} selected
 */
export function drawGraph({ sources, queries }, selected) {
  /** @type {(key: string, kind: string, name: string, ...facts: (Node | string)[]) => [string, Element]} */
  const card = (key, kind, name, ...facts) => [key,
    html("button", { class: `card ${kind}`, "data-select": key, "aria-pressed": String(key === selected), title: name },
      html("strong", {}, name), html("span", { class: "facts" }, facts))];
  const cards = new Map([
    ...sources.map((s) => card(sourceKey(s.name), kindOf(s), s.name, html("span", { class: "kind" }, kindOf(s)), html("span", {}, s.topic))),
    ...queries.map((q) => card(queryKey(q.id), `query ${toneOf(q.state)}`, q.id, badge(q.state),
      html("span", {}, isMeasured(q) && `${short(q.rate)}/s · lag ${short(q.lag)}`))),
  ]);
  const edges = queries
    .flatMap((query) => [
      ...query.sources.map((name) => ({ query, from: sourceKey(name), to: queryKey(query.id) })),
      { query, from: queryKey(query.id), to: sourceKey(query.sink) },
    ])
    .filter(({ from, to }) => cards.has(from) && cards.has(to));
  const { places, paths } = layOut([...cards.keys()], edges.map(({ from, to }) => [from, to]));

  const all = [...places.values(), ...paths.flat()];
  const width = Math.max(0, ...all.map((place) => place.column)) * COLUMN + WIDTH;
  const height = Math.max(0, ...all.map((place) => place.row)) * ROW + HEIGHT;
  return svg("svg", { width, height },
    svg("marker", { id: "arrow", viewBox: "0 0 8 8", refX: 8, refY: 4, markerWidth: 5, markerHeight: 5, orient: "auto" },
      svg("path", { d: "M0 0L8 4L0 8z" })),
    svg("g", {}, paths.map((path, i) => svg("path", { class: edges[i].query.rate >= 0.5 ? "edge flowing" : "edge", d: outline(path) }))),
    svg("g", {}, [...places].map(([key, { column, row }]) =>
      svg("foreignObject", { x: column * COLUMN, y: row * ROW, width: WIDTH, height: HEIGHT }, cards.get(key)))));
}

/** @param {Place[]} path */
function outline(path) {
  const points = path.map(({ column, row }) => ({ x: column * COLUMN, y: row * ROW + HEIGHT / 2 }));
  const bend = (COLUMN - WIDTH) / 2;
  const curves = points.slice(1).map(({ x, y }, i) => {
    const from = points[i];
    return `${i ? "L" : "M"}${from.x + WIDTH} ${from.y}C${from.x + WIDTH + bend} ${from.y} ${x - bend} ${y} ${x} ${y}`;
  });
  return curves.join("");
}

/**
 * @param {Overview} overview
 * @param {string} selected
 * @returns {Element[]}
 */
export function drawDetails({ sources, queries }, selected) {
  const source = sources.find(({ name }) => sourceKey(name) === selected);
  const query = queries.find(({ id }) => queryKey(id) === selected);
  return source ? sourceDetails(source) : query ? queryDetails(query) : [];
}

/** @param {string} name */
const quoted = (name) => "`" + name.replaceAll("`", "``") + "`";

/** @type {(label: string, sql: string) => Element} */
const action = (label, sql) => html("button", { "data-run": sql }, label);

/** @param {Source} source */
function sourceDetails(source) {
  const name = quoted(source.name);
  return [html("div", {},
    html("header", {},
      html("h3", {}, source.name), html("span", { class: "muted" }, `A ${kindOf(source)} in ${source.format} on the topic ${source.topic}`),
      action("Describe", `DESCRIBE ${name} EXTENDED;`), action("Follow", `SELECT * FROM ${name} EMIT CHANGES;`)),
    html("pre", {}, source.statement))];
}

const TASK_COLUMNS = [
  ...["Task", "State", "Worker", "Standbys"].map((name) => ({ name, type: "STRING" })),
  ...["Records/s", "Lag", "State bytes"].map((name) => ({ name, type: "BIGINT" })),
];

/** @param {Query} query */
function queryDetails(query) {
  const drops = Object.entries(query.drops ?? {}).map(([reason, n]) => `${short(n)} ${reason}`).join(", ");
  const tasks = query.tasks.toSorted((a, b) => b.lag - a.lag).slice(0, SHOWN_TASKS);
  // Rows keep their order while they all fit.
  const rows = (tasks.length < query.tasks.length ? tasks : query.tasks).map((task) => ({
    cells: [task.name, task.state, task.worker, task.standbys?.join(", ") ?? "", short(task.rate), short(task.lag), short(task.stateBytes)],
  }));
  return [
    html("div", {},
      html("header", {},
        html("h3", {}, query.id), html("span", { class: "muted" }, drops && `Dropped: ${drops}`),
        action("Explain", `EXPLAIN ${quoted(query.id)};`)),
      html("pre", {}, query.statement)),
    grid(TASK_COLUMNS, rows),
  ];
}
