// The cluster's streams, tables and queries as a graph, and how each query is doing.
import { html } from "./dom.js";
import { badge, breakable, quoteName, sum, toneOf } from "./parts.js";

/**
 * A stream or table together with the query that was created with it, or an INSERT INTO query alone.
 * @typedef {{ key: string, name: string, source?: Source, query?: Query, inputs: Step[], outputs: Step[] }} Step
 */

/** How long an error colours its query. */
const RECENT_MS = 5 * 60_000;
/** Sound data has these too. */
const ORDINARY_REASONS = ["late", "missed_window", "null_key", "null_value"];

export class Pipeline {
  /** By key. @type {Map<string, Step>} */
  steps = new Map();
  /** @type {Map<string, Step>} */
  #byQuery = new Map();

  /**
   * @param {Overview} overview
   * @param {boolean} mayWrite Whether the user may pause and resume.
   */
  constructor(overview, mayWrite) {
    this.overview = overview;
    this.mayWrite = mayWrite;
    /** @type {(key: string, name: string, source?: Source) => Step} */
    const add = (key, name, source) => {
      const step = { key, name, source, inputs: [], outputs: [] };
      this.steps.set(key, step);
      return step;
    };
    for (const source of overview.sources) this.#byQuery.set(source.query, add(`source:${source.name}`, source.name, source));
    for (const query of overview.queries) {
      const step = this.#byQuery.get(query.id) ?? add(`query:${query.id}`, query.id);
      step.query = query;
      this.#byQuery.set(query.id, step);
      for (const name of query.sources) connect(this.steps.get(`source:${name}`), step);
      connect(step, this.steps.get(`source:${query.sink}`));
    }
  }

  /** A button that selects a query. @param {Query} query */
  link = ({ id }) => html("button", { class: "link", "data-select": this.#byQuery.get(id)?.key }, breakable(id));

  /** A query that runs is not well if its records are failing. @param {Query} query */
  tone({ state, errors, rebuild }) {
    if (state !== "running") return toneOf(state);
    const recent = errors.filter(({ latest }) => latest && latest.time > this.overview.time - RECENT_MS);
    if (rebuild?.failing || recent.some(({ reason }) => !ORDINARY_REASONS.includes(reason))) return "bad";
    return rebuild || recent.length ? "busy" : "good";
  }

  /** @param {Query} query */
  badge = (query) => badge(query.rebuild && query.state === "running" ? "rebuilding" : query.state, this.tone(query));

  /** @param {Query} query */
  pauseButton({ id, state }) {
    const verb = state === "paused" ? "Resume" : "Pause";
    const title = !this.mayWrite && "This needs the role write";
    return html("button", { "data-control": `${verb.toUpperCase()} ${quoteName(id)};`, disabled: !this.mayWrite, title }, verb);
  }
}

/** @type {(from: Step | undefined, to: Step | undefined) => void} */
function connect(from, to) {
  if (!from || !to || from === to || from.outputs.includes(to)) return;
  from.outputs.push(to);
  to.inputs.push(from);
}

/**
 * Returns a step and all that can be reached from it.
 * @param {Step} start
 * @param {(step: Step) => Step[]} next
 */
export function reach(start, next) {
  const found = new Set([start]);
  for (const step of found) for (const other of next(step)) found.add(other);
  return found;
}

/** A step's own pipeline: all that feeds it and all that it feeds. @param {Step} step */
export const lineage = (step) => new Set([...reach(step, ({ inputs }) => inputs), ...reach(step, ({ outputs }) => outputs)]);

/** @param {Step} step */
export const kindOf = ({ source }) => (source ? (source.table ? "table" : "stream") : "insert");

/** Sums that miss some tasks would look better than things are. @param {Query} query */
export const isMeasured = (query) => query.state !== "starting" && query.state !== "unresponsive";

/** @param {Query} query */
export const errorCount = (query) => sum(query.errors, ({ count }) => count);
