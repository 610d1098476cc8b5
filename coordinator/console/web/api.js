// Calls the server. The browser adds the credentials that it asked its user for.

/**
 * @param {string} route
 * @param {RequestInit} options
 */
async function call(route, options) {
  // Unlike a bare path, this also works if the page's URL has a password in it.
  const response = await fetch(`${location.origin}${location.pathname}api/${route}`, options);
  if (response.ok) return response;
  const failure = await response.json().catch(() => ({}));
  throw new Error(failure.message ?? `the server answered with status ${response.status}`);
}

const PATIENCE_MS = 15_000;

/** @param {string} route */
const get = async (route) => (await call(route, { signal: AbortSignal.timeout(PATIENCE_MS) })).json();

/** @type {() => Promise<Overview>} */
export const getOverview = () => get("overview");

/** @type {() => Promise<RecordError[]>} */
export const getErrors = () => get("errors");

/**
 * Yields what statements give, as it comes.
 * @param {string} sql
 * @param {Session} session
 * @param {AbortSignal} signal
 * @returns {AsyncGenerator<RunEvent>}
 */
export async function* run(sql, session, signal) {
  const { body } = await call("run", { method: "POST", body: JSON.stringify({ sql, session }), signal });
  const reader = body?.pipeThrough(new TextDecoderStream()).getReader();
  let partial = "";
  for (let chunk; (chunk = (await reader?.read())?.value) !== undefined; ) {
    const lines = chunk.split("\n");
    lines[0] = partial + lines[0];
    partial = lines.pop() ?? "";
    for (const line of lines) yield JSON.parse(line);
  }
}

/** @param {unknown} error */
export const messageOf = (error) => (error instanceof Error ? error.message : String(error));
