// The small pieces that several panels share.
import { html } from "./dom.js";

const compact = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });

/** @param {number} n */
export const short = (n) => compact.format(Math.round(n));

/** @type {(n: number, noun: string) => string} */
export const plural = (n, noun) => `${n.toLocaleString("en")} ${noun}${n === 1 ? "" : "s"}`;

/** @type {<T>(items: T[], amount: (item: T) => number) => number} */
export const sum = (items, amount) => items.reduce((total, item) => total + amount(item), 0);

/** @type {Record<string, string>} */
const TONES = { running: "good", live: "good", leader: "good", follower: "good", paused: "idle", error: "bad", unresponsive: "bad", unreachable: "bad", revoked: "bad" };

/** @param {string} state */
export const toneOf = (state) => TONES[state] ?? "busy";

/** @param {string} state */
export const badge = (state) => html("span", { class: `badge ${toneOf(state)}` }, state);

/**
 * Sums that miss some tasks would look better than things are.
 * @param {Query} query
 */
export const isMeasured = (query) => query.state !== "starting" && query.state !== "unresponsive";

/**
 * @param {Column[]} columns
 * @param {Pick<Row, "cells" | "deleted">[]} rows
 */
export function grid(columns, rows) {
  const alignments = columns.map(({ type }) => (/^(INT|BIGINT|DOUBLE|DECIMAL)/.test(type) ? "number" : ""));
  const heads = columns.map(({ name, type }, i) => html("th", { class: alignments[i], title: type }, name));
  const lines = rows.map(({ cells, deleted }) =>
    html("tr", deleted ? { class: "deleted", title: "Deleted" } : {},
      cells.map((cell, i) => html("td", { class: cell === null ? `${alignments[i]} null` : alignments[i] }, cell ?? "NULL"))));
  return html("div", { class: "grid", tabindex: 0 }, html("table", {}, html("thead", {}, html("tr", {}, heads)), html("tbody", {}, lines)));
}
