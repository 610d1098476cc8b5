// The SQL editor, which is CodeMirror.
import { getCompletions } from "./api.js";
import { panel } from "./dom.js";
import { savedText, saveText, startHistory } from "./history.js";
import {
  acceptCompletion, autocompletion, bracketMatching, Compartment, defaultKeymap, drawSelection, EditorView, HighlightStyle,
  history, historyKeymap, isolateHistory, keymap, lineNumbers, moveCompletionSelection, placeholder, SQLDialect, syntaxHighlighting, syntaxTree, tags,
} from "./libraries.js";

const EXAMPLE = "SHOW STREAMS;";
/** The page acts on these wherever the focus is. */
const PAGE_KEYS = ["Mod-Enter", "Escape"];

const colours = HighlightStyle.define([
  { tag: [tags.keyword, tags.bool, tags.null], color: "var(--table)" },
  { tag: tags.string, color: "var(--good)" },
  { tag: tags.special(tags.string), color: "var(--accent)" },
  { tag: tags.number, color: "var(--busy)" },
  { tag: tags.comment, color: "var(--muted)", fontStyle: "italic" },
]);

const theme = EditorView.theme({
  "&": { height: "100%" },
  "&.cm-focused": { outline: "none" },
  ".cm-scroller, .cm-tooltip.cm-tooltip-autocomplete > ul": { font: "var(--mono)" },
  ".cm-content": { padding: "8px 0" },
  ".cm-cursor": { borderColor: "var(--text)" },
  ".cm-gutters": { border: "none", backgroundColor: "var(--sunk)", color: "var(--muted)", paddingLeft: "6px" },
  ".cm-selectionBackground, &.cm-focused > .cm-scroller > .cm-selectionLayer .cm-selectionBackground": { background: "var(--selected)" },
  ".cm-tooltip": { border: "1px solid var(--line)", backgroundColor: "var(--panel)" },
  ".cm-tooltip.cm-tooltip-autocomplete > ul > li[aria-selected]": { background: "var(--selected)", color: "inherit" },
});

/** @param {string[]} keywords */
const dialect = (keywords) => SQLDialect.define({ keywords: keywords.join(" ").toLowerCase(), types: "", identifierQuotes: '`"' }).language;
const language = new Compartment();

/** The server chooses the words, as it does for the shell. @type {import("./libraries.js").CompletionSource} */
async function complete(context) {
  const { state, pos, explicit } = context;
  const inText = /String|Comment/.test(syntaxTree(state).resolveInner(pos, -1).name);
  if (inText || (!explicit && !context.matchBefore(/[a-z_`]\w*\.?$/i))) return null;
  const found = await getCompletions(state.sliceDoc(0, pos), state.sliceDoc(pos)).catch(() => undefined);
  if (!found?.words) return null;
  const typed = found.prefix.toLowerCase();
  /** @type {(text: string) => boolean} */
  const validFor = (text) => /^`?\w*$/.test(text) && text.toLowerCase().startsWith(typed);
  return { from: pos - found.prefix.length, options: found.words.map((label) => ({ label })), validFor };
}

/** Takes the chosen word, or else the first. @param {EditorView} editor */
const takeCompletion = (editor) => acceptCompletion(editor) || (moveCompletionSelection(true)(editor) && acceptCompletion(editor));

// In a shadow root the library adopts its styles. Elsewhere it would add a style element, which the page's policy forbids.
const root = panel("sql").attachShadow({ mode: "open" });
const view = new EditorView({
  root, parent: root, doc: savedText(),
  extensions: [
    lineNumbers(), history(), drawSelection(), bracketMatching(), placeholder(EXAMPLE), EditorView.lineWrapping, theme,
    language.of(dialect([])), syntaxHighlighting(colours),
    // Nothing is chosen at first, so that Enter after a whole word still starts a line.
    autocompletion({ override: [complete], icons: false, selectOnOpen: false }),
    keymap.of([{ key: "Tab", run: takeCompletion }, ...historyKeymap, ...defaultKeymap.filter(({ key = "" }) => !PAGE_KEYS.includes(key))]),
    EditorView.contentAttributes.of({ "aria-label": "SQL" }),
    EditorView.updateListener.of(({ docChanged, state }) => docChanged && saveText(state.doc.toString())),
  ],
});

/** @param {string[]} keywords */
export const highlight = (keywords) => view.dispatch({ effects: language.reconfigure(dialect(keywords)) });

/** Returns the selection, or else all the text. Blanks stand for what precedes it, so that an error has the editor's line and column. */
export function textToRun() {
  const { doc, selection: { main: { from, to } } } = view.state;
  if (from === to) return doc.toString().trim() ? doc.toString() : EXAMPLE;
  const line = doc.lineAt(from);
  return "\n".repeat(line.number - 1) + " ".repeat([...doc.sliceString(line.from, from)].length) + doc.sliceString(from, to);
}

/** Both count from 1, and the column counts whole characters. @type {(line: number, column: number) => void} */
export function goTo(line, column) {
  const { from, text } = view.state.doc.line(Math.min(line, view.state.doc.lines));
  view.dispatch({ selection: { anchor: from + [...text].slice(0, column - 1).join("").length }, scrollIntoView: true });
  view.focus();
}

// Undo brings back the text that a recalled script replaces.
startHistory((sql) => {
  view.dispatch({ changes: { from: 0, to: view.state.doc.length, insert: sql }, annotations: isolateHistory.of("full") });
  view.focus();
});
