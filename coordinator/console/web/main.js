// Polls the server while the page is in view, and redraws the panels. The URL's fragment holds what is shown.
import { getAbout, getMissedKeys, getOverview, messageOf, SignedOut } from "./api.js";
import { keepSamples, sampledUntil } from "./chart.js";
import { drawCluster, drawTotals } from "./cluster.js";
import { drawDetails } from "./details.js";
import { find, html, onPress, panel, update } from "./dom.js";
import { highlight } from "./editor.js";
import { drawErrors, isFailing } from "./errors.js";
import { drawGraph, resetView } from "./graph.js";
import { recogniseSecrets } from "./history.js";
import { Pipeline } from "./pipeline.js";
import { drawQueries, sortQueries } from "./queries.js";
import { limitResults } from "./runner.js";
import { startSearch } from "./search.js";

const POLL_MS = 1000;
const VIEWS = ["pipeline", "queries", "errors", "cluster"];

/** @type {About | undefined} */
let about;
/** @type {Pipeline | undefined} */
let pipeline;
/** The keys that one query has missed, or why they cannot be read. @type {{ query: string, keys: MissedKey[] | string } | undefined} */
let missed;
/** The part of the graph that was last fitted to its frame: the key of a step, or "" for all. @type {string | undefined} */
let framed;

const aloneBox = find("alone", HTMLInputElement);

function place() {
  const fragment = new URLSearchParams(location.hash.slice(1));
  const view = VIEWS.find((name) => name === fragment.get("view")) ?? VIEWS[0];
  return { view, selected: pipeline?.steps.get(fragment.get("selected") ?? ""), alone: fragment.get("alone") === "true" };
}

/** @param {{ view?: string, selected?: string, alone?: string }} changes */
function go(changes) {
  const fragment = { ...Object.fromEntries(new URLSearchParams(location.hash.slice(1))), ...changes };
  location.hash = String(new URLSearchParams(Object.entries(fragment).filter(([, value]) => value)));
}

function draw() {
  if (!pipeline) return;
  const { overview } = pipeline, { view, selected, alone } = place();
  update(panel("totals"), drawTotals(overview));
  const failing = overview.queries.filter(isFailing).length + (overview.problems?.length ?? 0);
  panel("failing").textContent = failing ? String(failing) : "";
  for (const name of VIEWS) {
    panel(`${name}-tab`).ariaSelected = String(name === view);
    panel(`${name}-view`).hidden = name !== view;
  }
  panel("details").hidden = !selected;
  const keys = missed && missed.query === selected?.query?.id ? missed.keys : "Looking for their keys…";
  update(panel("details"), selected ? drawDetails(pipeline, selected, keys) : []);

  panel("graph-tools").hidden = view !== "pipeline";
  aloneBox.checked = alone && !!selected;
  aloneBox.disabled = !selected;
  if (view === "queries") drawQueries(pipeline);
  if (view === "errors") update(panel("errors"), drawErrors(pipeline));
  if (view === "cluster") update(panel("cluster"), drawCluster(pipeline));
  if (view === "pipeline") {
    drawGraph(pipeline, selected, alone);
    const part = (alone && selected?.key) || "";
    if (part !== framed) resetView();
    framed = part;
  }
}

/** @param {About} about */
function introduce({ version, serviceId, user, role, keywords, secretPattern, resultBytes }) {
  panel("service").textContent = `${version} · service ${serviceId}`;
  update(panel("user"), [html("dt", {}, user ? `Signed in, role ${role}` : "This server has no users"), html("dd", {}, user || "Full access")]);
  highlight(keywords);
  recogniseSecrets(secretPattern);
  limitResults(resultBytes);
}

async function refresh() {
  if (!about) introduce((about = await getAbout()));
  const overview = await getOverview(sampledUntil);
  keepSamples(overview);
  pipeline = new Pipeline(overview, about.role !== "read");
  draw();
}

async function refreshMissedKeys() {
  const query = place().selected?.query;
  if (query?.joinMisses) missed = { query: query.id, keys: await getMissedKeys(query.id).catch(messageOf) };
}

let signedOut = false;

/** @param {unknown} failure Undefined after a success. */
function showConnection(failure) {
  // The browser would ask for a password at each further call.
  signedOut = failure instanceof SignedOut;
  const since = pipeline && !signedOut ? ` This page shows the state at ${new Date(pipeline.overview.time).toLocaleTimeString()}, and keeps trying.` : "";
  panel("offline").hidden = !failure;
  panel("offline-reason").textContent = failure ? messageOf(failure) + since : "";
  panel("sign-in").hidden = !signedOut;
}

/** @param {() => Promise<void>} fetchNews */
async function poll(fetchNews) {
  while (!signedOut) {
    if (!document.hidden) await fetchNews();
    await new Promise((resolve) => setTimeout(resolve, POLL_MS));
  }
}

poll(() => refresh().then(() => showConnection(undefined), showConnection));
poll(refreshMissedKeys);

addEventListener("hashchange", draw);
startSearch(() => pipeline, (selected) => go({ view: "pipeline", selected, alone: "true" }));
aloneBox.addEventListener("change", () => go({ alone: aloneBox.checked ? "true" : "" }));
onPress(document.body, "view", (view) => go({ view }));
onPress(document.body, "select", (selected) => go(selected ? { selected } : { selected, alone: "" }));
onPress(document.body, "reload", () => location.reload());
panel("queries").addEventListener("click", ({ target }) => {
  const column = target instanceof HTMLElement && target.dataset.sort;
  if (!column) return;
  sortQueries(column);
  draw();
});

const divider = panel("divider");
/** @param {number} height */
const resizeViews = (height) => panel("main").style.setProperty("--views", `${height}px`);
divider.addEventListener("pointerdown", ({ pointerId }) => divider.setPointerCapture(pointerId));
divider.addEventListener("pointermove", ({ pointerId, clientY }) => {
  if (divider.hasPointerCapture(pointerId)) resizeViews(clientY - panel("views").getBoundingClientRect().top);
});
divider.addEventListener("keydown", ({ key }) => resizeViews(panel("views").offsetHeight + ({ ArrowUp: -40, ArrowDown: 40 }[key] ?? 0)));
