// What the console uses of other projects. scripts/console-libraries bundles it as web/libraries.js.
export { acceptCompletion, autocompletion, moveCompletionSelection, type CompletionSource } from "@codemirror/autocomplete";
export { defaultKeymap, history, historyKeymap, isolateHistory } from "@codemirror/commands";
export { SQLDialect } from "@codemirror/lang-sql";
export { bracketMatching, HighlightStyle, syntaxHighlighting, syntaxTree } from "@codemirror/language";
export { Compartment } from "@codemirror/state";
export { drawSelection, EditorView, keymap, lineNumbers, placeholder } from "@codemirror/view";
export { Graph, layout } from "@dagrejs/dagre";
export { tags } from "@lezer/highlight";
