// Runs SQL, one script at a time, and shows its results and how far it got.
import { Run } from "./api.js";
import { find, html, onPress, panel } from "./dom.js";
import { goTo, textToRun } from "./editor.js";
import { remember } from "./history.js";
import { exact, notify, plural } from "./parts.js";
import { Result } from "./result.js";

const results = panel("results");
const runButton = find("run", HTMLButtonElement);
const stopButton = find("stop", HTMLButtonElement);

/** What SET and DEFINE have set. The server keeps no session. @type {Session} */
let session = {};
/** @type {Run | undefined} */
let running;
/** Nothing is left of the run but a push query, so another may take its place. */
let onlyFollowing = false;
let resultBytes = Infinity;

/** @param {number} bytes */
export const limitResults = (bytes) => void (resultBytes = bytes);

/** @type {(status: string, tone: string) => void} */
function showStatus(status, tone) {
  panel("status").textContent = status;
  panel("status").className = tone;
  results.ariaBusy = String(!!running);
  runButton.disabled = !!running && !onlyFollowing;
  stopButton.disabled = !running;
  stopButton.textContent = running?.stopping ? "Stop waiting" : "Stop";
}

/** @type {(kind: string, text: string) => Element} */
const note = (kind, text) => html("pre", { class: kind, role: kind === "error" && "alert" }, text);

/** @param {Session} next */
function keepSession(next) {
  session = next;
  const settings = Object.entries({ ...next.properties, ...next.variables }).map(([name, value]) => `${name} = ${value}`);
  panel("session").textContent = panel("session").title = settings.join(" · ");
}

/** @param {Ending} ending */
function outcomeOf({ done, total, stopped, error, inDoubt }) {
  if (!stopped && !error) return `Ran ${plural(total, "statement")}.`;
  const verb = stopped ? "Stopped" : "Failed";
  if (!total) return `${verb} before anything ran.`;
  if (total === 1) return inDoubt ? `${verb}. The statement may have run.` : `${verb}.`;
  return `${verb} after ${exact(done)} of ${plural(total, "statement")}.${inDoubt ? " The next may have run." : ""}`;
}

/**
 * @param {string} sql
 * @param {boolean} typed Whether it is the editor's text.
 */
async function start(sql, typed) {
  if (running && !onlyFollowing) return notify("Another run is under way. Wait for it, or stop it.", "warning");
  running?.stop();
  if (typed) remember(sql.trim());
  results.replaceChildren(...(typed ? [] : [note("echo", sql)]));
  /** @type {Result | undefined} */
  let result;
  /** The start of the latest statement's output, which is kept in view. @type {Element | undefined} */
  let latest;
  const reveal = () => latest?.scrollIntoView({ block: "start" });
  /** @param {Element} element */
  const append = (element) => {
    results.append(element);
    latest ??= element;
    requestAnimationFrame(reveal);
  };

  const run = new Run(sql, session, (event) => {
    if (running !== run) return;
    if (event.rows) return result?.add(event.rows);
    if (event.next || event.table) result?.close();
    if (event.next) result = latest = undefined;
    if (event.table) append((result = new Result(event.table, resultBytes)).element);
    if (event.session) keepSession(event.session);
    const said = event.message ? note("message", event.message) : event.warning && note("warning", event.warning);
    if (said && result) result.annotate(said);
    else if (said) append(said);
    const { done = 0, total = 0 } = run.progress ?? {};
    onlyFollowing ||= event.table?.kind === "push" && done + 1 === total;
    if (!run.stopping) showStatus(onlyFollowing ? "Following. Esc stops." : `Running statement ${exact(done + 1)} of ${exact(total)}…`, "idle");
  });
  [running, onlyFollowing] = [run, false];
  showStatus("Connecting…", "idle");

  const ending = await run.ended;
  if (running !== run) return;
  running = undefined;
  result?.close();
  if (ending.error) {
    const { error, line, column } = ending;
    results.append((latest = html("div", { class: "failure" },
      note("error", error), typed && !!line && html("button", { class: "link", "data-place": `${line} ${column}` }, `Go to line ${line}`))));
  }
  showStatus(outcomeOf(ending), ending.error ? "error" : ending.stopped ? "warning" : "good");
  reveal();
}

function stop() {
  if (!running) return;
  running.stop();
  showStatus("Stopping after the statement that is under way…", "warning");
}

/** Runs a PAUSE or a RESUME, which leaves the results and any other run alone. @param {string} sql */
async function control(sql) {
  let said = "";
  const { error } = await new Run(sql, {}, ({ message, warning }) => (said = `${said} ${message ?? warning ?? ""}`.trim())).ended;
  notify(error ?? said, error ? "error" : "good");
}

onPress(runButton, "start", () => start(textToRun(), true));
onPress(stopButton, "stop", stop);
onPress(document.body, "run", (sql) => start(sql, false));
onPress(document.body, "control", control);
onPress(results, "place", (place) => {
  const [line, column] = place.split(" ").map(Number);
  goTo(line, column);
});
// Leaving the page would end a script part of the way through.
addEventListener("beforeunload", (event) => running && !onlyFollowing && event.preventDefault());
document.addEventListener("keydown", (event) => {
  // Esc first closes whatever is open.
  if (event.defaultPrevented || document.querySelector("dialog[open], #history:popover-open")) return;
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) {
    event.preventDefault();
    if (!event.repeat) start(textToRun(), true);
  } else if (event.key === "Escape" && !running?.stopping) {
    stop();
  }
});
