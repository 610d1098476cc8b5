// What the console's browser tests share. Their first argument is its URL, and SCREENSHOTS names a folder for pictures.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { after, test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { isDeepStrictEqual } from "node:util";
import { chromium } from "playwright-core";

/** @import { BrowserContextOptions, Locator, Page } from "playwright-core" */

const PATIENCE_MS = 60_000;
export const url = process.argv[2];
export const { origin } = new URL(url);

export const browser = await chromium.launch({
  executablePath: execFileSync("sh", ["-c", "command -v chromium"], { encoding: "utf8" }).trim(),
  // The browser can reach no other host.
  args: ["--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"],
});
after(() => browser.close());

/**
 * A test with a page, which must throw nothing, keep to its policy and call only its server.
 * @param {string} name
 * @param {(page: Page) => Promise<void>} steps
 * @param {BrowserContextOptions} [options]
 */
export function visit(name, steps, options) {
  test(name, async () => {
    const context = await browser.newContext({ ignoreHTTPSErrors: true, viewport: { width: 1400, height: 850 }, locale: "en-GB", ...options });
    context.setDefaultTimeout(PATIENCE_MS);
    /** @type {string[]} */
    const faults = [];
    context.on("weberror", (error) => faults.push(error.error().message));
    context.on("console", (message) => /Content Security Policy|Trusted/.test(message.text()) && faults.push(message.text()));
    context.on("request", (request) => new URL(request.url()).origin === origin || faults.push(request.url()));
    const page = await context.newPage();
    try {
      await page.goto(url.slice(0, -1));
      await page.locator("#totals dd").first().waitFor();
      await steps(page);
      assert.deepEqual(faults, []);
    } catch (error) {
      await screenshot(page, `failed ${name}`);
      throw new Error(`the page says "${await page.locator("#status").textContent()}", with the faults [${faults}]`, { cause: error });
    } finally {
      await context.close();
    }
  });
}

/** @type {(read: () => Promise<unknown>, wanted: unknown) => Promise<void>} */
export async function eventually(read, wanted) {
  for (const deadline = Date.now() + PATIENCE_MS; Date.now() < deadline; await sleep(50)) {
    if (isDeepStrictEqual(await read(), wanted)) return;
  }
  assert.deepEqual(await read(), wanted);
}

/** Runs statements as another client would, on a server without users. @param {string} ksql */
export async function execute(ksql) {
  const body = JSON.stringify({ ksql, streamsProperties: { "auto.offset.reset": "earliest" } });
  const response = await fetch(`${origin}/ksql`, { method: "POST", body });
  assert.ok(response.ok, await response.text());
}

/** @type {(target: string, rows: object[]) => Promise<void>} */
export async function insert(target, rows) {
  const response = await fetch(`${origin}/inserts-stream`, { method: "POST", body: [{ target }, ...rows].map((line) => `${JSON.stringify(line)}\n`).join("") });
  const reply = await response.text();
  assert.equal(reply.match(/"ok"/g)?.length, rows.length, reply);
}

/** @type {(topic: string) => string} */
export const onTopic = (topic) => `WITH (KAFKA_TOPIC = '${topic}', FORMAT = 'JSON', PARTITIONS = 1)`;

/** @type {(page: Page) => Locator} */
export const editor = (page) => page.getByRole("textbox", { name: "SQL" });

/** @type {(within: Page | Locator, name: string | RegExp) => Locator} */
export const button = (within, name) => within.getByRole("button", { name, exact: true });

/** @type {(page: Page, name: string) => Locator} */
export const card = (page, name) => page.locator("#graph").getByTitle(name, { exact: true });

/** Replaces the editor's text. @type {(page: Page, sql: string) => Promise<void>} */
export async function paste(page, sql) {
  await editor(page).press("Control+a");
  await editor(page).evaluate((element, text) => {
    const clipboardData = new DataTransfer();
    clipboardData.setData("text/plain", text);
    element.dispatchEvent(new ClipboardEvent("paste", { clipboardData, bubbles: true, cancelable: true }));
  }, sql);
}

/** @type {(page: Page, sql: string) => Promise<void>} */
export async function start(page, sql) {
  await paste(page, sql);
  await page.keyboard.press("Control+Enter");
}

/** Returns once a push query is reading. @type {(page: Page, sql: string) => Promise<void>} */
export async function follow(page, sql) {
  await start(page, sql);
  await page.locator("#results .badge", { hasText: "live" }).waitFor();
}

/** Waits for the run to end, and returns its error, if any. @type {(page: Page) => Promise<string>} */
export async function ended(page) {
  await page.locator("#results[aria-busy=false]").waitFor();
  return (await page.locator("#results .error").allTextContents()).join("");
}

/** @type {(page: Page, sql: string) => Promise<string>} */
export async function run(page, sql) {
  await start(page, sql);
  return ended(page);
}

/** @type {(page: Page) => Promise<string>} */
export const status = (page) => page.locator("#status").innerText();

/** @type {(page: Page, within?: string) => Promise<string[][]>} */
export const rows = (page, within = "#results") =>
  page.locator(`${within} tbody tr`).evaluateAll((lines) => lines.map((line) => [...line.children].map((cell) => cell.textContent)));

/** Whether the start of an element is what the user sees at its place. @type {(locator: Locator) => Promise<boolean>} */
export const onScreen = (locator) =>
  locator.evaluate((element) => {
    const { left, top } = element.getBoundingClientRect();
    return element.contains(document.elementFromPoint(left + 6, top + 6));
  });

/** @type {(page: Page, name: string) => Promise<void>} */
export async function screenshot(page, name) {
  if (process.env.SCREENSHOTS) await page.screenshot({ path: `${process.env.SCREENSHOTS}/${name}.png` });
}
