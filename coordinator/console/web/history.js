// Keeps the editor's text and the scripts that were run, in the browser.
//
// Text that may hold a secret is kept only for this tab. All else is also kept for later ones.
import { html, onPress, panel, update } from "./dom.js";
import { notify } from "./parts.js";

const TEXT_KEY = "sluice.text.1", HISTORY_KEY = "sluice.history.1";
const KEPT_SCRIPTS = 100, KEPT_CHARACTERS = 20_000, PREVIEW_CHARACTERS = 300;

/** @typedef {{ time: number, sql: string }} Entry */

/** Until the server has given its pattern, anything may be a secret. */
let secret = /^/;

/** @param {string} pattern */
export const recogniseSecrets = (pattern) => void (secret = new RegExp(pattern, "i"));

/** @type {(storage: Storage, key: string, value: string) => void} */
function store(storage, key, value) {
  try {
    storage.setItem(key, value);
  } catch {
    storage.removeItem(key);
    notify("The browser has no room for this text, so a reload will lose it.", "warning");
  }
}

export const savedText = () => sessionStorage.getItem(TEXT_KEY) ?? localStorage.getItem(TEXT_KEY) ?? "";

/** @param {string} text */
export function saveText(text) {
  store(sessionStorage, TEXT_KEY, text);
  store(localStorage, TEXT_KEY, secret.test(text) ? "" : text);
}

/** @type {(storage: Storage) => Entry[]} */
const entriesIn = (storage) => JSON.parse(storage.getItem(HISTORY_KEY) ?? "[]");

/** @param {string} sql */
export function remember(sql) {
  if (sql.length > KEPT_CHARACTERS) return;
  const storage = secret.test(sql) ? sessionStorage : localStorage;
  const entries = [{ time: Date.now(), sql }, ...entriesIn(storage).filter((entry) => entry.sql !== sql)];
  store(storage, HISTORY_KEY, JSON.stringify(entries.slice(0, KEPT_SCRIPTS)));
}

/** @param {(sql: string) => void} recall */
export function startHistory(recall) {
  const list = panel("history");
  list.addEventListener("beforetoggle", () => {
    const entries = [...entriesIn(sessionStorage), ...entriesIn(localStorage)].sort((a, b) => b.time - a.time);
    update(list, [
      ...entries.map(({ time, sql }) => html("button", { "data-recall": sql },
        html("code", {}, sql.slice(0, PREVIEW_CHARACTERS)), html("span", { class: "muted" }, new Date(time).toLocaleString()))),
      entries.length ? html("button", { class: "link", "data-forget": "" }, "Clear the history") : html("p", { class: "muted" }, "What you run is listed here."),
    ]);
  });
  onPress(list, "recall", (sql) => {
    list.hidePopover();
    recall(sql);
  });
  onPress(list, "forget", () => {
    list.hidePopover();
    for (const storage of [sessionStorage, localStorage]) storage.removeItem(HISTORY_KEY);
  });
}
