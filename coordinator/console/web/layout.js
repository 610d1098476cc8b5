// Places a directed graph on a grid, so that edges run from left to right between the nodes.

/** @typedef {{ column: number, row: number, inputs: Place[], outputs: Place[] }} Place */

/**
 * An edge's path has a place of its own in each column that it crosses, unless it closes a cycle.
 * @param {string[]} nodes
 * @param {[from: string, to: string][]} edges
 * @returns {{ places: Map<string, Place>, paths: Place[][] }}
 */
export function layOut(nodes, edges) {
  /** @type {(column: number) => Place} */
  const newPlace = (column) => ({ column, row: 0, inputs: [], outputs: [] });
  const places = new Map(nodes.map((node) => [node, newPlace(-1)]));
  const paths = edges.map((edge) => edge.flatMap((node) => places.get(node) ?? []));
  paths.forEach(link);
  assignColumns([...places.values()]);

  const all = [...places.values()];
  for (const place of all) [place.inputs, place.outputs] = [[], []];
  for (const path of paths) {
    const [from, to] = path;
    for (let column = to.column - 1; column > from.column; column--) path.splice(1, 0, newPlace(column));
    all.push(...path.slice(1, -1));
    if (from.column < to.column) link(path);
  }
  assignRows(all);
  return { places, paths };
}

/** @param {Place[]} path */
function link(path) {
  for (let i = 1; i < path.length; i++) {
    path[i - 1].outputs.push(path[i]);
    path[i].inputs.push(path[i - 1]);
  }
}

/** @param {Place[]} places */
function assignColumns(places) {
  /** @type {(place: Place) => number} */
  const columnOf = (place) => {
    if (place.column < 0) {
      place.column = 0; // A cycle ends here.
      place.column = Math.max(0, ...place.inputs.map((input) => columnOf(input) + 1));
    }
    return place.column;
  };
  places.forEach(columnOf);
  // A node with no input moves up to its first reader.
  for (const place of places) {
    if (!place.inputs.length && place.outputs.length) place.column = Math.min(...place.outputs.map((output) => output.column)) - 1;
  }
}

/**
 * Puts each place level with its inputs, or as little below as there is room.
 * @param {Place[]} places
 */
function assignRows(places) {
  /** @type {Place[][]} */
  const columns = [];
  // Those that share a reader stay together.
  const rank = (/** @type {Place} */ place) => (place.outputs.length ? places.indexOf(place.outputs[0]) : places.length);
  for (const place of places.toSorted((a, b) => rank(a) - rank(b))) {
    place.row = Infinity;
    if (place.inputs.length || place.outputs.length) (columns[place.column] ??= []).push(place);
  }
  const free = Array.from({ length: Math.max(1, columns.length) }, () => 0);
  columns.forEach((column, i) => {
    for (const place of column) {
      if (place.inputs.length) place.row = place.inputs.reduce((total, input) => total + input.row, 0) / place.inputs.length;
    }
    for (const place of column.sort((a, b) => a.row - b.row || 0)) {
      place.row = Math.max(free[i], place.inputs.length ? place.row : 0);
      free[i] = place.row + 1;
    }
  });
  // Nodes without edges fill rows of their own, below the rest.
  const bottom = Math.max(...free);
  const width = Math.max(5, columns.length);
  places.filter((place) => place.row === Infinity).forEach((place, i) => {
    [place.column, place.row] = [i % width, bottom + Math.floor(i / width)];
  });
}
