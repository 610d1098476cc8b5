// Places the steps of a pipeline in columns, from left to right, and routes the edges between them.
import { Graph, layout } from "./libraries.js";
import { reach } from "./pipeline.js";

/** @import { Step } from "./pipeline.js" */

/** @typedef {{ x: number, y: number, height: number }} Box The top left corner of a card, or with no height a passing edge. */
/** @typedef {{ from: string, to: string, outline: string }} Route */
/** @typedef {{ boxes: Map<string, Box>, routes: Route[], width: number, height: number }} Layout */

export const CARD_WIDTH = 216;
const COLUMN_GAP = 76, ROW_GAP = 18, EDGE_GAP = 10, GROUP_GAP = 36;
const COLUMN = CARD_WIDTH + COLUMN_GAP;
const FEWEST_COLUMNS = 3;

/**
 * Each group of connected steps has a band of its own, the largest first. Steps without edges fill rows below.
 * @param {Set<Step>} steps
 * @param {(step: Step) => number} heightOf
 * @returns {Layout}
 */
export function layOut(steps, heightOf) {
  /** @type {Layout} */
  const drawing = { boxes: new Map(), routes: [], width: 0, height: 0 };
  const groups = groupsOf(steps).sort((a, b) => b.size - a.size);
  let top = 0;
  for (const group of groups.filter(({ size }) => size > 1)) top = placeGroup(drawing, group, heightOf, top) + GROUP_GAP;

  const lone = groups.flatMap((group) => (group.size === 1 ? [...group] : []));
  const columns = Math.max(FEWEST_COLUMNS, Math.ceil(drawing.width / COLUMN));
  while (lone.length) {
    lone.splice(0, columns).forEach((step, i) => place(drawing, step, { x: i * COLUMN, y: top, height: heightOf(step) }));
    top = drawing.height + ROW_GAP;
  }
  return drawing;
}

/** @param {Set<Step>} steps */
function groupsOf(steps) {
  const left = new Set(steps), groups = [];
  for (const first of left) {
    const group = reach(first, ({ inputs, outputs }) => [...inputs, ...outputs].filter((step) => steps.has(step)));
    for (const step of group) left.delete(step);
    groups.push(group);
  }
  return groups;
}

/** @type {(drawing: Layout, step: Step, box: Box) => void} */
function place(drawing, { key }, box) {
  drawing.boxes.set(key, box);
  drawing.width = Math.max(drawing.width, box.x + CARD_WIDTH);
  drawing.height = Math.max(drawing.height, box.y + box.height);
}

/**
 * Returns the bottom of the group's band.
 * @param {Layout} drawing
 * @param {Set<Step>} group
 * @param {(step: Step) => number} heightOf
 * @param {number} top
 */
function placeGroup(drawing, group, heightOf, top) {
  const graph = new Graph().setGraph({ rankdir: "LR", ranksep: COLUMN_GAP, nodesep: ROW_GAP, edgesep: EDGE_GAP });
  const edges = [...group].flatMap((from) => from.outputs.filter((to) => group.has(to)).map((to) => ({ from: from.key, to: to.key })));
  for (const step of group) graph.setNode(step.key, { width: CARD_WIDTH, height: heightOf(step) });
  for (const { from, to } of edges) graph.setEdge(from, to, {});
  layout(graph);

  /** @type {(middle: { x: number, y: number }, height: number) => Box} */
  const boxAt = ({ x, y }, height) => ({ x: x - CARD_WIDTH / 2, y: top + y - height / 2, height });
  for (const step of group) place(drawing, step, boxAt(graph.node(step.key), heightOf(step)));
  const paths = edges.map(({ from, to }) => {
    // The library gives an edge a point in each gap and in each column, in turn.
    /** @type {{ x: number, y: number }[]} */
    const points = graph.edge(from, to).points;
    const passing = points.slice(1, -1).filter((_, i) => i % 2 === 1).map((point) => boxAt(point, 0));
    return [drawing.boxes.get(from) ?? [], passing, drawing.boxes.get(to) ?? []].flat();
  });
  const outlines = outlinesOf(paths);
  edges.forEach((edge, i) => drawing.routes.push({ ...edge, outline: outlines[i] }));
  return (drawing.height = Math.max(drawing.height, ...paths.flat().map(({ y }) => y + EDGE_GAP)));
}

/**
 * Spreads the edges on each side of a card along it, in the order of where they go, so that no two merge.
 * @param {Box[][]} paths
 */
function outlinesOf(paths) {
  /** @type {Map<Box, { path: Box[], toward: Box }[]>} */
  const ends = new Map(paths.flat().map((box) => [box, []]));
  for (const path of paths) {
    ends.get(path[0])?.push({ path, toward: path[1] });
    ends.get(path[path.length - 1])?.push({ path, toward: path[path.length - 2] });
  }
  /** @type {(path: Box[], box: Box, toward: Box) => { x: number, y: number }} */
  const port = (path, box, toward) => {
    const right = toward.x > box.x;
    const side = (ends.get(box) ?? []).filter((end) => end.toward.x > box.x === right).sort((a, b) => a.toward.y - b.toward.y);
    const share = (side.findIndex((end) => end.path === path) + 1) / (side.length + 1);
    return { x: box.x + (right ? CARD_WIDTH : 0), y: box.y + box.height * share };
  };
  return paths.map((path) => path.slice(1).map((box, i) => {
    const a = port(path, path[i], box), b = port(path, box, path[i]);
    // It turns early and then runs straight, because steep curves would all bunch in the middle of the gap.
    const turn = Math.sign(b.x - a.x) * EDGE_GAP;
    return `${i ? "L" : "M"}${a.x} ${a.y}C${a.x + turn} ${a.y} ${b.x - 2 * turn} ${b.y} ${b.x - turn} ${b.y}H${b.x}`;
  }).join(""));
}
