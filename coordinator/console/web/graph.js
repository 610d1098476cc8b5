// Draws the pipeline, which can be zoomed and dragged.
import { html, onPress, panel, svg, update } from "./dom.js";
import { CARD_WIDTH, layOut } from "./layout.js";
import { plural, short, wordsOf } from "./parts.js";
import { errorCount, isMeasured, kindOf, lineage } from "./pipeline.js";

/** @import { Layout } from "./layout.js" */
/** @import { Pipeline, Step } from "./pipeline.js" */

/** These follow the cards' font and padding in style.css. */
const LINE_CHARACTERS = 26, LINE_HEIGHT = 16, FACTS_HEIGHT = 22, PADDING = 14;
const MARGIN = 24;
const SMALLEST_ZOOM = 0.1, READABLE_ZOOM = 0.75, LARGEST_ZOOM = 2, ZOOM_STEP = 1.25;

const frame = panel("graph");
const canvas = frame.appendChild(svg("svg", {}));

/** @type {Layout} */
let layout = layOut(new Set(), () => 0);
/** What the layout was computed from. */
let shape = "";
let zoom = 1;
/** The key of the step that was last brought into view. */
let revealed = "";

/** A card shows its whole name, since names often differ only at their ends. @param {string} name */
function linesOf(name) {
  const lines = [""];
  for (const word of wordsOf(name).flatMap((word) => word.match(new RegExp(`.{1,${LINE_CHARACTERS}}`, "gsu")) ?? [])) {
    if (lines[lines.length - 1].length + word.length > LINE_CHARACTERS) lines.push("");
    lines[lines.length - 1] += word;
  }
  return lines;
}

/** @param {Step} step */
const heightOf = ({ name }) => linesOf(name).length * LINE_HEIGHT + FACTS_HEIGHT + PADDING;

/**
 * @param {Pipeline} pipeline
 * @param {Step | undefined} selected
 * @param {boolean} alone Whether to leave out, and not just to dim, what is not in the selected step's pipeline.
 */
export function drawGraph(pipeline, selected, alone) {
  const all = new Set(pipeline.steps.values());
  const related = selected ? lineage(selected) : all;
  const steps = alone ? related : all;
  const nextShape = JSON.stringify([...steps].map(({ key, outputs }) => [key, outputs.map((output) => output.key)]));
  if (nextShape !== shape) [shape, layout, revealed] = [nextShape, layOut(steps, heightOf), ""];

  const edges = layout.routes.map(({ from, to, outline }) => {
    const [a, b] = [pipeline.steps.get(from), pipeline.steps.get(to)];
    const flowing = ((a?.source ? b : a)?.query?.rate ?? 0) >= 0.5, dim = !a || !b || !related.has(a) || !related.has(b);
    return svg("path", { class: `edge${flowing ? " flowing" : ""}${dim ? " dim" : ""}`, d: outline }, svg("title", {}, `${a?.name} to ${b?.name}`));
  });
  const cards = [...steps].map((step) =>
    svg("foreignObject", { ...layout.boxes.get(step.key), width: CARD_WIDTH, class: !related.has(step) && "dim" }, card(pipeline, step, step === selected)));
  update(canvas, [
    svg("marker", { id: "arrow", viewBox: "0 0 8 8", refX: 8, refY: 4, markerWidth: 4.5, markerHeight: 4.5, orient: "auto" }, svg("path", { d: "M0 0L8 4L0 8z" })),
    svg("g", {}, edges), svg("g", {}, cards),
  ]);
  resize();
  if (selected && selected.key !== revealed) frame.querySelector("[aria-pressed=true]")?.scrollIntoView({ block: "nearest", inline: "nearest" });
  revealed = selected?.key ?? "";
}

/** @type {(pipeline: Pipeline, step: Step, selected: boolean) => Element} */
function card(pipeline, step, selected) {
  const { key, name, source, query } = step, errors = query ? errorCount(query) : 0;
  const facts = query
    ? [pipeline.badge(query), html("span", {}, isMeasured(query) && `${short(query.rate)}/s · lag ${short(query.lag)}`)]
    : [html("span", {}, source?.topic)];
  return html("button", { class: `card ${query ? pipeline.tone(query) : "source"}`, "data-select": key, "aria-pressed": String(selected), title: name },
    html("strong", {}, linesOf(name).map((line) => html("span", {}, line))),
    html("span", { class: "facts" }, facts),
    html("span", { class: "tags" }, html("span", { class: kindOf(step) }, kindOf(step)), errors > 0 && html("span", { class: "error" }, plural(errors, "error", short))));
}

function resize() {
  const width = layout.width + 2 * MARGIN, height = layout.height + 2 * MARGIN;
  canvas.setAttribute("viewBox", `${-MARGIN} ${-MARGIN} ${width} ${height}`);
  canvas.setAttribute("width", String(width * zoom));
  canvas.setAttribute("height", String(height * zoom));
  panel("zoom").textContent = `${Math.round(zoom * 100)}%`;
}

/** Keeps a point of the frame where it is: by default its middle. @param {number} wanted */
function zoomTo(wanted, x = frame.clientWidth / 2, y = frame.clientHeight / 2) {
  const before = zoom, { scrollLeft, scrollTop } = frame;
  zoom = Math.min(LARGEST_ZOOM, Math.max(SMALLEST_ZOOM, wanted));
  resize();
  frame.scrollTo(((scrollLeft + x) * zoom) / before - x, ((scrollTop + y) * zoom) / before - y);
}

const fittingZoom = () => Math.min(1, frame.clientWidth / (layout.width + 2 * MARGIN), frame.clientHeight / (layout.height + 2 * MARGIN));

/** Shows as much of the graph as can still be read, around the selected step. */
export function resetView() {
  zoomTo(Math.max(READABLE_ZOOM, fittingZoom()));
  frame.scrollTo(0, 0);
  frame.querySelector("[aria-pressed=true]")?.scrollIntoView({ block: "center", inline: "center" });
}

onPress(document.body, "fit", () => zoomTo(fittingZoom()));
panel("zoom-in").addEventListener("click", () => zoomTo(zoom * ZOOM_STEP));
panel("zoom-out").addEventListener("click", () => zoomTo(zoom / ZOOM_STEP));

// A pinch also comes as a wheel with Ctrl.
frame.addEventListener("wheel", (event) => {
  if (!event.ctrlKey && !event.metaKey) return;
  event.preventDefault();
  const { left, top } = frame.getBoundingClientRect();
  zoomTo(zoom * ZOOM_STEP ** (-event.deltaY / 100), event.clientX - left, event.clientY - top);
}, { passive: false });

frame.addEventListener("pointerdown", ({ target, pointerId }) => {
  if (target instanceof SVGElement) canvas.setPointerCapture(pointerId);
});
frame.addEventListener("pointermove", ({ pointerId, movementX, movementY }) => {
  if (canvas.hasPointerCapture(pointerId)) frame.scrollBy(-movementX, -movementY);
});
