// Polls the server while the page is in view, and redraws the panels.
import { getErrors, getOverview, messageOf } from "./api.js";
import { drawCluster, drawErrors, drawTotals } from "./cluster.js";
import { find, update } from "./dom.js";
import { runAside } from "./editor.js";
import { drawDetails, drawGraph } from "./graph.js";

const POLL_MS = 1000;

/** @type {Overview | undefined} */
let overview;
/** @type {RecordError[]} */
let dropped = [];
let logFailure = "";
let selected = "";

/** @param {string} id */
const panel = (id) => find(id, HTMLElement);

function draw() {
  if (!overview) return;
  panel("service").textContent = `${overview.version} · service ${overview.serviceId}`;
  update(panel("totals"), drawTotals(overview));
  update(panel("graph"), [drawGraph(overview, selected)]);
  update(panel("details"), drawDetails(overview, selected));
  update(panel("cluster"), drawCluster(overview));
  update(panel("errors"), drawErrors(overview, dropped, logFailure));
}

/**
 * @param {() => Promise<unknown>} fetchNews
 * @param {(failure: string) => void} report Gets an empty string after a success.
 */
async function poll(fetchNews, report) {
  for (;;) {
    if (!document.hidden) {
      report(await fetchNews().then(() => "", messageOf));
      draw();
    }
    await new Promise((resolve) => setTimeout(resolve, POLL_MS));
  }
}

poll(async () => (overview = await getOverview()), (failure) => {
  panel("offline").hidden = !failure;
  panel("offline").textContent = `The cluster's state cannot be read, so this page is out of date: ${failure}`;
});
poll(async () => (dropped = await getErrors()), (failure) => (logFailure = failure));

document.addEventListener("click", ({ target }) => {
  const { select, run } = (target instanceof Element && target.closest("button")?.dataset) || {};
  if (select) {
    selected = select === selected ? "" : select;
    draw();
  }
  if (run) runAside(run);
});
