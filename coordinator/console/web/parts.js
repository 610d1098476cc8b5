// The small pieces that several panels share.
import { html, panel } from "./dom.js";

/** @import { Child } from "./dom.js" */

const NOTICE_MS = 6000;

const compact = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });

/** @param {number} n */
export const short = (n) => compact.format(Math.round(n));

/** @param {number} n */
export const exact = (n) => n.toLocaleString("en");

/** @type {(n: number, noun: string, spell?: (n: number) => string) => string} */
export const plural = (n, noun, spell = exact) => `${spell(n)} ${noun}${n === 1 ? "" : "s"}`;

/** @type {<T>(items: T[], amount: (item: T) => number) => number} */
export const sum = (items, amount) => items.reduce((total, item) => total + amount(item), 0);

export const compareText = new Intl.Collator("en", { numeric: true }).compare;

/** @param {string} name */
export const quoteName = (name) => "`" + name.replaceAll("`", "``") + "`";

/** @param {string} text */
export const quoteString = (text) => `'${text.replaceAll("'", "''")}'`;

/** @param {Cell} cell */
export const shown = (cell) => cell.shown ?? cell.text;

/** Cuts a name after each underscore, which is where its lines may break. @param {string} name */
export const wordsOf = (name) => name.split(/(?<=_)/);

/** @param {string} name */
export const breakable = (name) => html("span", {}, wordsOf(name).flatMap((word) => [word, html("wbr", {})]));

/** @type {Record<string, string>} */
const TONES = { running: "good", live: "good", leader: "good", follower: "good", paused: "idle", error: "bad", unresponsive: "bad", unreachable: "bad", revoked: "bad" };

/** @param {string} state */
export const toneOf = (state) => TONES[state] ?? "busy";

/** @type {(text: string, tone?: string) => Element} */
export const badge = (text, tone = toneOf(text)) => html("span", { class: `badge ${tone}` }, text);

/** A button whose SQL gives its results beside the editor. @type {(label: string, sql: string) => Element} */
export const sqlButton = (label, sql) => html("button", { "data-run": sql }, label);

/** @type {(heads: string[], rows: Child[][]) => Element} */
export const plainTable = (heads, rows) =>
  html("table", { class: "plain" },
    html("thead", {}, html("tr", {}, heads.map((head) => html("th", {}, head)))),
    html("tbody", {}, rows.map((row) => html("tr", {}, row.map((cell) => html("td", {}, cell))))));

/** @type {ReturnType<typeof setTimeout> | undefined} */
let noticeTimer;

/**
 * Shows a passing message above all else.
 * @param {string} text
 * @param {string} tone
 */
export function notify(text, tone) {
  const notice = panel("notice");
  notice.textContent = text;
  notice.className = tone;
  notice.hidePopover();
  notice.showPopover();
  clearTimeout(noticeTimer);
  noticeTimer = setTimeout(() => notice.hidePopover(), NOTICE_MS);
}
