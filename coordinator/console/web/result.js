// One table of results, whose values can be opened, copied and downloaded.
import { messageOf } from "./api.js";
import { find, html, onPress, panel, update } from "./dom.js";
import { badge, compareText, notify, plural, shown, sum } from "./parts.js";

const PUSH_ROWS = 200;
const REDRAW_MS = 100;
/** A longer value is cut, and opens on a click. What SHOW, DESCRIBE and EXPLAIN give is meant to be read whole. */
const CELL_CHARACTERS = { pull: 60, push: 60, report: 2000 };
/** Without it, Excel reads UTF-8 as a legacy encoding. */
const BYTE_ORDER_MARK = "\uFEFF";

/** @param {Row} row */
const sizeOf = ({ cells }) => sum(cells, (cell) => cell?.text.length ?? 0);

/** That of a push query keeps only its latest rows, or a table's keys that changed last. */
export class Result {
  element = document.createElement("div");
  /** In the order of their last change. @type {Map<string | number, Row>} */
  #rows = new Map();
  /** As they were last drawn. @type {Row[]} */
  #drawn = [];
  /** @type {Element[]} */
  #notes = [];
  #count = 0;
  #forgotSome = false;
  #open = true;
  #redraw = 0;
  #table;
  #room;

  /**
   * @param {ResultTable} table
   * @param {number} room The text that a push query may keep.
   */
  constructor(table, room) {
    this.#table = table;
    this.#room = room;
    this.element.className = `result ${table.kind}`;
    onPress(this.element, "cell", (place) => this.#openCell(place));
    onPress(this.element, "copy", () => copy(this.#text("\t")));
    onPress(this.element, "download", () => download(BYTE_ORDER_MARK + this.#text(",")));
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
    if (this.#table.kind === "push") this.#forgetOldest();
    this.#redraw ||= setTimeout(() => this.#draw(), REDRAW_MS);
  }

  /** Shows a note above the rows, since below them it would be out of sight. @param {Element} note */
  annotate(note) {
    this.#notes.push(note);
    this.#draw();
  }

  close() {
    this.#open = false;
    this.#draw();
  }

  #forgetOldest() {
    let size = sum([...this.#rows.values()], sizeOf);
    for (const [key, row] of this.#rows) {
      if (this.#rows.size === 1 || (this.#rows.size <= PUSH_ROWS && size <= this.#room)) break;
      this.#rows.delete(key);
      this.#forgotSome = true;
      size -= sizeOf(row);
    }
  }

  #draw() {
    clearTimeout(this.#redraw);
    this.#redraw = 0;
    const { title, columns, kind } = this.#table;
    const rows = (this.#drawn = [...this.#rows.values()]);
    let count = plural(this.#count, "row");
    if (rows[0]?.key) {
      rows.sort((a, b) => compareText(a.key ?? "", b.key ?? ""));
      count = `${plural(this.#count, "change")}, as the latest row of ${this.#forgotSome ? `the ${plural(rows.length, "key")} that changed last` : plural(rows.length, "key")}`;
    } else if (kind === "push") {
      rows.reverse();
      count += this.#forgotSome ? `, of which the latest ${rows.length} are shown, newest first` : ", newest first";
    }
    const heads = columns.map((column) => html("th", { class: alignment(column), title: column.type }, shown(column.name)));
    update(this.element, [
      html("header", {},
        html("h3", {}, title), html("span", { class: "muted" }, count), html("span", {}, kind === "push" && this.#open && badge("live")),
        html("button", { "data-copy": "", title: "Copies these rows, for a spreadsheet" }, "Copy"),
        html("button", { "data-download": "", title: "Saves these rows as CSV" }, "Download")),
      html("div", { class: "notes" }, this.#notes.map((note) => note.cloneNode(true))),
      html("div", { class: "grid", tabindex: 0 }, html("table", {}, html("thead", {}, html("tr", {}, heads)), html("tbody", {}, rows.map((row, i) => this.#line(row, i))))),
    ]);
  }

  /** @type {(row: Row, index: number) => Element} */
  #line({ cells, deleted }, index) {
    const { columns, kind } = this.#table;
    // A delete has values only in the key's columns.
    if (deleted && !cells.some(Boolean)) {
      const hint = columns.some(({ key }) => key) ? "The row with a NULL key was deleted." : "A row was deleted. Select the table's key to see which.";
      return html("tr", {}, html("td", { class: "absent", colspan: cells.length }, hint));
    }
    return html("tr", { class: deleted && "deleted", title: deleted && "Deleted" }, cells.map((cell, i) => {
      if (!cell) return html("td", { class: `${alignment(columns[i])} absent` }, deleted && !columns[i].key ? "deleted" : "NULL");
      const text = shown(cell), start = text.slice(0, CELL_CHARACTERS[kind]), part = kind === "report" ? start : start.split("\n")[0];
      return html("td", { class: alignment(columns[i]) },
        part === text ? text : html("button", { class: "more", "data-cell": `${index} ${i}`, title: "Opens the whole value" }, `${part}…`));
    }));
  }

  /** @param {string} place */
  #openCell(place) {
    const [row, column] = place.split(" ").map(Number);
    const cell = this.#drawn[row].cells[column], { name, type } = this.#table.columns[column];
    if (!cell) return;
    panel("value-name").textContent = shown(name);
    panel("value-type").textContent = `${type}, ${plural([...cell.text].length, "character")}`;
    panel("value-text").textContent = shown(cell);
    panel("value-copy").onclick = () => copy(cell.text);
    find("value", HTMLDialogElement).showModal();
  }

  /** Returns the rows as the shell's CSV has them, a stream's in the order in which they came. @param {string} separator */
  #text(separator) {
    const { columns, changes } = this.#table;
    /** @type {(cells: (Cell | null)[], deleted: string) => string} */
    const line = (cells, deleted) => [...cells.map((cell) => cell?.field ?? cell?.text ?? ""), ...(changes ? [deleted] : [])].join(separator) + "\n";
    const rows = this.#drawn[0]?.key ? this.#drawn : [...this.#rows.values()];
    return line(columns.map(({ name }) => name), "_deleted") + rows.map(({ cells, deleted = false }) => line(cells, String(deleted))).join("");
  }
}

/** @param {Column} column */
const alignment = ({ type }) => (/^(INT|BIGINT|DOUBLE|DECIMAL)/.test(type) ? "number" : "");

/** @param {string} text */
async function copy(text) {
  try {
    await navigator.clipboard.writeText(text);
    notify("Copied.", "good");
  } catch (error) {
    notify(isSecureContext ? `The browser did not copy it: ${messageOf(error)}` : "A browser copies only for HTTPS and localhost.", "error");
  }
}

/** @param {string} text */
function download(text) {
  const href = URL.createObjectURL(new Blob([text], { type: "text/csv" }));
  Object.assign(document.createElement("a"), { href, download: "results.csv" }).click();
  URL.revokeObjectURL(href);
}
