// Draws all about the selected stream, table or query.
import { chart } from "./chart.js";
import { html } from "./dom.js";
import { findings } from "./errors.js";
import { breakable, exact, plainTable, plural, quoteName, short, shown, sqlButton } from "./parts.js";
import { errorCount, isMeasured, kindOf } from "./pipeline.js";

/** @import { Child } from "./dom.js" */
/** @import { Pipeline, Step } from "./pipeline.js" */

const SHOWN_TASKS = 500;

/** @type {(title: string, ...content: (Child | Child[])[]) => Element} */
const part = (title, ...content) => html("section", { "aria-label": title }, html("h3", {}, title), ...content);

/**
 * @param {Pipeline} pipeline
 * @param {Step} step
 * @param {MissedKey[] | string} missed The keys, or why there are none to show.
 */
export function drawDetails(pipeline, step, missed) {
  const { source, query } = step, name = quoteName(step.name), wrong = query ? findings(query) : [];
  return [
    html("header", {},
      html("h2", {}, breakable(step.name)), html("button", { class: "quiet", "data-select": "", "aria-label": "Close" }, "✕")),
    html("p", { class: "muted" }, source ? `A ${kindOf(step)} in ${source.format} on the topic ${source.topic}` : `A query that inserts into ${query?.sink}`),
    html("div", { class: "actions" },
      source && [sqlButton("Follow", `SELECT * FROM ${name} EMIT CHANGES;`), sqlButton("Describe", `DESCRIBE ${name} EXTENDED;`)],
      query && [sqlButton("Explain", `EXPLAIN ${quoteName(query.id)};`), pipeline.pauseButton(query)]),
    query && part("Query",
      html("p", { class: "line" }, breakable(query.id), pipeline.badge(query)),
      html("div", { class: "charts" },
        chart(query, "rate", "Records/s", isMeasured(query) ? short(query.rate) : "–"), chart(query, "lag", "Lag", isMeasured(query) ? exact(query.lag) : "–"))),
    wrong.length > 0 && part("Needs attention", html("ul", {}, wrong)),
    query && query.joinMisses > 0 && missedKeys(query, missed),
    source && part("Columns", plainTable(["Name", "Type"], source.columns.map(({ name, type, key }) => [shown(name), key ? `${type} KEY` : type]))),
    neighbours(pipeline, "Comes from", step.inputs),
    neighbours(pipeline, "Goes to", step.outputs),
    part("SQL", html("pre", {}, query?.statement ?? source?.statement)),
    query && tasks(query),
  ];
}

/** @type {(query: Query, missed: MissedKey[] | string) => Element} */
const missedKeys = ({ joinMisses }, missed) =>
  part("Missed join keys",
    html("p", { class: "muted" }, `${plural(joinMisses, "lookup")} found no row. `, typeof missed === "string" ? missed : "The latest keys:"),
    typeof missed !== "string" && plainTable(["Key", "Table", "There now"], missed.map(({ key, tables, present }) => [key, breakable(tables), present ? "yes" : "no"])));

/** @type {(pipeline: Pipeline, title: string, steps: Step[]) => Element | false} */
const neighbours = (pipeline, title, steps) =>
  steps.length > 0 && part(title, html("ul", {}, steps.map(({ key, name, query }) =>
    html("li", { class: "neighbour" },
      html("button", { class: "link", "data-select": key }, breakable(name)),
      query && html("p", { class: "line" },
        pipeline.badge(query),
        html("span", { class: "muted" }, isMeasured(query) && `lag ${short(query.lag)} · ${plural(errorCount(query), "error")}`),
        pipeline.pauseButton(query))))));

/** @param {Query} query */
function tasks(query) {
  // Rows keep their order while they all fit.
  const listed = query.tasks.length > SHOWN_TASKS ? query.tasks.toSorted((a, b) => b.lag - a.lag).slice(0, SHOWN_TASKS) : query.tasks;
  return part("Tasks", plainTable(["Task", "State", "Worker", "Rate", "Lag", "Bytes"], listed.map((task) =>
    [task.name, task.state, html("span", { title: task.standbys && `Standbys: ${task.standbys.join(", ")}` }, task.worker), short(task.rate), short(task.lag), short(task.stateBytes)])));
}
