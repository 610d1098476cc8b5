// Runs the editor's SQL and shows its results as they come.
import { messageOf, run } from "./api.js";
import { find, html, update } from "./dom.js";
import { grid, plural } from "./parts.js";

const PUSH_ROWS = 200;
const REDRAW_MS = 100;

const editor = find("sql", HTMLTextAreaElement);
const results = find("results", HTMLElement);
const stopButton = find("stop", HTMLButtonElement);

/** What SET and DEFINE have set. The server keeps no session. @type {Session} */
let session = {};
/** @type {AbortController | undefined} */
let running;

/** One result. That of a push query keeps only its latest rows, or a table's keys that changed last. */
class Result {
  element = html("div", { class: "result" });
  /** In the order of their last change. @type {Map<string | number, Row>} */
  #rows = new Map();
  #count = 0;
  #open = true;
  #redraw = 0;
  #table;

  /** @param {ResultTable} table */
  constructor(table) {
    this.#table = table;
    this.#draw();
  }

  /** @param {Row[]} rows */
  add(rows) {
    for (const row of rows) {
      const key = row.key ?? this.#count;
      this.#count++;
      this.#rows.delete(key);
      this.#rows.set(key, row);
    }
    for (const oldest of this.#rows.keys()) {
      if (!this.#table.push || this.#rows.size <= PUSH_ROWS) break;
      this.#rows.delete(oldest);
    }
    this.#redraw ||= setTimeout(() => this.#draw(), REDRAW_MS);
  }

  close() {
    this.#open = false;
    this.#draw();
  }

  #draw() {
    clearTimeout(this.#redraw);
    this.#redraw = 0;
    const { title, columns, push } = this.#table;
    const rows = [...this.#rows.values()];
    let count = plural(this.#count, "row");
    if (rows[0]?.key) {
      rows.sort((a, b) => (a.key ?? "").localeCompare(b.key ?? "", "en", { numeric: true }));
      count = `${plural(this.#count, "change")}, as the latest row of ${rows.length < PUSH_ROWS ? plural(rows.length, "key") : `the ${PUSH_ROWS} keys that changed last`}`;
    } else if (push) {
      rows.reverse();
      count += rows.length < this.#count ? `, of which the latest ${rows.length} are shown, newest first` : ", newest first";
    }
    const live = push && this.#open && html("span", { class: "badge good" }, "live");
    update(this.element, [html("header", {}, title && html("h3", {}, title), html("span", { class: "muted" }, count), live), grid(columns, rows)]);
  }
}

/** @type {(kind: string, text: string) => void} */
const say = (kind, text) => results.append(html("pre", { class: kind, role: kind === "error" ? "alert" : "status" }, text));

/** @param {Session} next */
function keepSession(next) {
  session = next;
  const settings = Object.entries({ ...next.properties, ...next.variables }).map(([name, value]) => `${name} = ${value}`);
  find("session", HTMLElement).textContent = settings.join(" · ");
}

/**
 * Stops the last run, and starts another.
 * @param {string} sql
 */
async function runSQL(sql) {
  running?.abort();
  const { signal } = (running = new AbortController());
  results.replaceChildren();
  results.ariaBusy = "true";
  stopButton.disabled = false;
  /** @type {Result | undefined} */
  let result;
  try {
    for await (const event of run(sql, session, signal)) {
      if (signal.aborted) break;
      if (event.rows) {
        result?.add(event.rows);
        continue;
      }
      result?.close();
      result = event.table && new Result(event.table);
      if (result) results.append(result.element);
      if (event.session) keepSession(event.session);
      if (event.message) say("message", event.message);
      if (event.warning) say("warning", event.warning);
      if (event.error) say("error", event.error);
    }
  } catch (error) {
    if (!signal.aborted) say("error", messageOf(error));
  }
  result?.close();
  if (running.signal === signal) {
    results.ariaBusy = "false";
    stopButton.disabled = true;
  }
}

/**
 * Runs SQL that is not the editor's, and leaves the editor's text alone.
 * @param {string} sql
 */
export function runAside(sql) {
  runSQL(sql);
  say("echo", sql);
  results.scrollIntoView({ block: "nearest" });
}

function runEditor() {
  const sql = editor.value.slice(editor.selectionStart, editor.selectionEnd) || editor.value;
  runSQL(sql.trim() ? sql : editor.placeholder);
}

find("run", HTMLButtonElement).addEventListener("click", runEditor);
stopButton.addEventListener("click", () => running?.abort());
editor.addEventListener("keydown", (event) => {
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) runEditor();
  if (event.key === "Escape") running?.abort();
});
