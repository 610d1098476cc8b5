// Calls the server, and puts its failures in words. The browser adds the credentials that it asked its user for.

const PATIENCE_MS = 10_000;

/** The server does not accept the browser's credentials. */
export class SignedOut extends Error {
  constructor() {
    super("You are no longer signed in: the server does not accept your name and password.");
  }
}

/** Unlike a bare path, this also works if the page's URL has a password in it. @param {string} route */
const urlOf = (route) => `${location.origin}${location.pathname}api/${route}`;

/**
 * @param {string} route
 * @param {RequestInit} [options]
 */
async function call(route, options) {
  const response = await fetch(urlOf(route), { ...options, signal: AbortSignal.timeout(PATIENCE_MS) }).catch((error) => {
    throw new Error(error.name === "TimeoutError"
      ? "The cluster does not answer. It may be electing a leader, or have lost most of its coordinators."
      : `The coordinator at ${location.host} cannot be reached. If it is down, any other coordinator serves the same console.`);
  });
  if (response.ok) return response.json();
  if (response.status === 401) throw new SignedOut();
  const failure = await response.json().catch(() => ({}));
  throw new Error(`The cluster cannot answer now: ${failure.message ?? `the reply has the status ${response.status}`}.`);
}

/** @type {() => Promise<About>} */
export const getAbout = () => call("about");

/** @type {(samplesAfter: number) => Promise<Overview>} */
export const getOverview = (samplesAfter) => call(`overview?after=${samplesAfter}`);

/** @type {(query: string) => Promise<MissedKey[]>} */
export const getMissedKeys = (query) => call(`missed-keys?${new URLSearchParams({ query })}`);

/** @type {(before: string, after: string) => Promise<Completions>} */
export const getCompletions = (before, after) => call("complete", { method: "POST", body: JSON.stringify({ before, after }) });

/** @param {unknown} error */
export const messageOf = (error) => (error instanceof Error ? error.message : String(error));

/** One run of statements, over the WebSocket that run.go describes. */
export class Run {
  /** Undefined until the first statement starts. @type {Progress | undefined} */
  progress;
  stopping = false;
  /** It never rejects. @type {Promise<Ending>} */
  ended;
  #socket = new WebSocket(urlOf("run").replace(/^http/, "ws"));
  /** @type {(ending: Ending | Promise<Ending>) => void} */
  #end = () => {};

  /**
   * @param {string} sql
   * @param {Session} session
   * @param {(event: RunEvent) => void} show Gets each event but the last.
   */
  constructor(sql, session, show) {
    this.ended = new Promise((resolve) => (this.#end = resolve));
    const socket = this.#socket, request = JSON.stringify({ sql, session });
    socket.onopen = () => socket.send(request);
    socket.onclose = () => this.#end(this.#lost(request));
    socket.onmessage = ({ data }) => {
      /** @type {RunEvent} */
      const event = JSON.parse(data);
      if (event.end) return this.#finish(event.end);
      this.progress = event.next ?? this.progress;
      show(event);
      if ((event.next || event.rows) && !this.stopping) socket.send("more");
    };
  }

  /** Ends a query at once, and a script after the statement that is under way. A second call no longer waits for that. */
  stop() {
    if (!this.progress) return this.#finish({ done: 0, total: 0, stopped: true });
    if (this.stopping) return this.#finish({ ...this.progress, stopped: true, inDoubt: true });
    this.stopping = true;
    this.#socket.send("stop");
  }

  /** @param {Ending} ending */
  #finish(ending) {
    this.#socket.onclose = null;
    this.#socket.close();
    this.#end(ending);
  }

  /**
   * @param {string} request
   * @returns {Promise<Ending>}
   */
  async #lost(request) {
    if (this.progress) return { ...this.progress, inDoubt: true, error: `The connection to the coordinator at ${location.host} was lost.` };
    // A browser does not tell why a WebSocket failed, but an ordinary call is likely to fail alike.
    const error = await getAbout().then(({ requestBytes }) => (new Blob([request]).size > requestBytes
      ? "The script is too large for the console. Run it with sluice sql."
      : "The server answers, but no WebSocket could be opened to it. A proxy in between must pass those on."), messageOf);
    return { done: 0, total: 0, error };
  }
}
