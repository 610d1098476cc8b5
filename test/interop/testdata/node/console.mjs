// Drives the web console of a server that runs the demo.
// Usage: node console.mjs URL READ_TOKEN WRITE_TOKEN. SCREENSHOTS names a folder for pictures.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { after, test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { isDeepStrictEqual } from "node:util";
import { chromium } from "playwright-core";

/** @import { Page } from "playwright-core" */

const PATIENCE_MS = 60_000;
const [url, readToken, writeToken] = process.argv.slice(2);

const browser = await chromium.launch({
  executablePath: execFileSync("sh", ["-c", "command -v chromium"], { encoding: "utf8" }).trim(),
  // The browser can reach no other host.
  args: ["--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"],
});
after(() => browser.close());

/**
 * A test with a page, which must throw nothing, keep to its policy and call only its server.
 * @param {string} name
 * @param {"read" | "write"} username
 * @param {(page: Page) => Promise<void>} steps
 */
function visit(name, username, steps) {
  test(name, async () => {
    const page = await browser.newPage({
      httpCredentials: { username, password: username === "read" ? readToken : writeToken },
      ignoreHTTPSErrors: true, viewport: { width: 1400, height: 800 }, locale: "en-GB", reducedMotion: "reduce",
    });
    page.setDefaultTimeout(PATIENCE_MS);
    /** @type {string[]} */
    const faults = [];
    page.on("pageerror", (error) => faults.push(error.message));
    page.on("console", (message) => /Content Security Policy|Trusted/.test(message.text()) && faults.push(message.text()));
    page.on("request", (request) => request.url().startsWith(url.slice(0, -1)) || faults.push(request.url()));
    try {
      await page.goto(url.slice(0, -1));
      await steps(page);
      assert.deepEqual(faults, []);
    } finally {
      await page.close();
    }
  });
}

/** @type {(read: () => Promise<unknown>, wanted: unknown) => Promise<void>} */
async function eventually(read, wanted) {
  for (const deadline = Date.now() + PATIENCE_MS; Date.now() < deadline; await sleep(50)) {
    if (isDeepStrictEqual(await read(), wanted)) return;
  }
  assert.deepEqual(await read(), wanted);
}

/** @type {(page: Page, sql: string) => Promise<void>} */
async function start(page, sql) {
  await page.getByLabel("SQL").fill(sql);
  await page.getByLabel("SQL").press("Control+Enter");
}

/** Returns the error, if any. @type {(page: Page, sql: string) => Promise<string>} */
async function run(page, sql) {
  await start(page, sql);
  await page.locator("#results[aria-busy=false]").waitFor();
  return (await page.locator("#results .error").allTextContents()).join("");
}

/** @type {(page: Page, within?: string) => Promise<string[][]>} */
const rows = (page, within = "#results") =>
  page.locator(`${within} tbody tr`).evaluateAll((lines) => lines.map((line) => [...line.children].map((cell) => cell.textContent)));

/** @type {(page: Page, name: string) => import("playwright-core").Locator} */
const card = (page, name) => page.locator("#graph").getByTitle(name, { exact: true });

/** @type {(page: Page, name: string) => Promise<void>} */
async function screenshot(page, name) {
  if (process.env.SCREENSHOTS) await page.screenshot({ path: `${process.env.SCREENSHOTS}/${name}.png`, fullPage: true });
}

const JOIN = "CSAS_ENRICHED_ORDERS_0";

visit("the graph and the workers show the demo's pipeline", "read", async (page) => {
  await card(page, JOIN).filter({ hasText: /running[1-9][\d.K]*\/s · lag \d/ }).waitFor();
  const lefts = [];
  for (const name of ["ORDERS", JOIN, "ENRICHED_ORDERS", "CTAS_REVENUE_1", "REVENUE"]) lefts.push((await card(page, name).boundingBox())?.x ?? NaN);
  assert.deepEqual(lefts, [...new Set(lefts)].sort((a, b) => a - b));
  assert.equal(await page.locator("#graph .edge").count(), 5);

  await start(page, "SELECT order_id, name, country, product, amount\nFROM enriched_orders WHERE amount > 20 EMIT CHANGES;");
  await page.locator("#results tbody tr").nth(11).waitFor();
  await screenshot(page, "console");

  await card(page, JOIN).click();
  const tasks = await rows(page, "#details");
  assert.ok(tasks.length >= 2);
  assert.equal(await page.locator("#cluster .tasks", { hasText: JOIN }).locator("i").count(), tasks.length);
  await page.getByRole("button", { name: "Explain" }).click();
  await page.locator("#results").getByRole("heading", { name: `Tasks of ${JOIN}` }).waitFor();
  await page.emulateMedia({ colorScheme: "dark" });
  await screenshot(page, "details");
});

visit("a table's changes update in place, and Stop ends the query on the server", "read", async (page) => {
  await card(page, "REVENUE").click();
  await page.getByRole("button", { name: "Follow" }).click();
  await page.getByText(/^\d\d+ changes, as the latest row of 5 keys/).waitFor();
  assert.deepEqual((await rows(page)).map(([country]) => country), ["Brazil", "Canada", "Japan", "Kenya", "Norway"]);
  await page.getByRole("button", { name: "Stop" }).click();
  await page.locator("#results[aria-busy=false]").waitFor();
  await eventually(async () => [await run(page, "SHOW QUERIES;"), (await rows(page)).map(([, type]) => type)], ["", ["PERSISTENT", "PERSISTENT"]]);
});

visit("a reader cannot write, and mistakes are pointed at", "read", async (page) => {
  assert.match(await run(page, "DROP TABLE revenue;"), /needs the role write/);
  assert.match(await run(page, "SHOW TYPES;\nINSERT INTO customers (id) VALUES (9);"), /needs the role write/);
  assert.match(await run(page, "SHOW TYPES;\nSELECT contry FROM revenue;"), /line 2:8[^]*\^{6}/);
  for (const sql of ["RUN SCRIPT 'setup.sql';", "SPOOL 'results.txt';"]) assert.match(await run(page, sql), /shell|sluice sql/);
});

visit("results are exact and bounded, and settings last", "write", async (page) => {
  assert.equal(await run(page, `DEFINE big = '9007199254740993';
    CREATE STREAM exact (n BIGINT, d DECIMAL(20, 2), s STRING) WITH (KAFKA_TOPIC = 'exact', FORMAT = 'JSON', PARTITIONS = 1);`), "");
  assert.equal(await run(page, "INSERT INTO exact VALUES (${big}, 1.50, NULL); SELECT * FROM exact;"), "");
  assert.deepEqual(await rows(page), [["9007199254740993", "1.50", "NULL"]]);

  assert.equal(await run(page, "SET 'auto.offset.reset' = 'earliest'; SELECT EXPLODE(GENERATE_SERIES(1, 5000)) FROM exact EMIT CHANGES LIMIT 5000;"), "");
  assert.deepEqual(await rows(page), Array.from({ length: 200 }, (_, i) => [String(5000 - i)]));
  assert.equal(await run(page, "CREATE STREAM many AS SELECT EXPLODE(GENERATE_SERIES(1, 1001)) AS n FROM exact; SELECT * FROM many EMIT CHANGES LIMIT 1001;"), "");
  assert.equal(await run(page, "SELECT * FROM many;"), "");
  assert.equal((await rows(page)).length, 1000);
  assert.match(await page.locator("#results .warning").innerText(), /the first 1000 rows/);
});

visit("names, values and errors stay text", "write", async (page) => {
  const markup = `<img src=x onerror=alert(1)>"</pre>`;
  const name = `${markup}\`; DROP TABLE revenue; --`;
  const quoted = `\`${name.replace("`", "``")}\``;
  assert.equal(await run(page, `CREATE STREAM notes (${quoted} STRING) WITH (KAFKA_TOPIC = 'notes', FORMAT = 'JSON', PARTITIONS = 1);
    CREATE STREAM numbers AS SELECT CAST(${quoted} AS INT) AS n FROM notes;
    INSERT INTO notes VALUES ('${markup}');
    INSERT INTO notes VALUES ('${markup}');
    SELECT * FROM notes;`), "");
  assert.deepEqual(await rows(page), [[markup], [markup]]);
  assert.equal(await page.locator("#results th").textContent(), name);
  await page.locator("#errors li", { hasText: /expression × 2.*notes, partition 0, offset 1/ }).filter({ hasText: "<img src=x" }).waitFor();
  await card(page, "NOTES").click();
  await page.locator("#details pre", { hasText: markup }).waitFor();
  assert.ok((await run(page, `SELECT '${markup}' + 1 FROM nowhere;`)).includes(markup));
  assert.equal(await page.locator("main img").count(), 0);
  await screenshot(page, "errors");
});

visit("the page says when the server is out of reach, and recovers", "read", async (page) => {
  await card(page, JOIN).waitFor();
  await page.route("**/api/*", (route) => route.abort());
  await page.locator("#offline").waitFor();
  await page.unrouteAll();
  await page.locator("#offline").waitFor({ state: "hidden" });
});

test("the browser asks for credentials, and then refuses to parse strings as HTML", async () => {
  const stranger = await browser.newPage({ ignoreHTTPSErrors: true });
  assert.equal((await stranger.request.get(url)).status(), 401);
  const page = await browser.newPage({ ignoreHTTPSErrors: true, httpCredentials: { username: "read", password: readToken } });
  await page.goto(url);
  await assert.rejects(page.evaluate(() => (document.body.innerHTML = "<b>bold</b>")), /TrustedHTML/);
});

visit("no two nodes of any graph overlap, and only a cycle's edges run backwards", "read", async (page) => {
  const faults = await page.evaluate(async (file) => {
    /** @type {typeof import("../../../../coordinator/console/web/layout.js")} */
    const { layOut } = await import(file);
    let seed = 1;
    const random = (/** @type {number} */ n) => (seed = (seed * 48271) % 2147483647) % n;
    return Array.from({ length: 300 }, (_, round) => {
      const nodes = Array.from({ length: 2 + random(20) }, (_, i) => String(i));
      const cyclic = round % 2 === 1;
      /** @type {[string, string][]} */
      const edges = Array.from({ length: random(25) }, () => [nodes[random(nodes.length)], nodes[random(nodes.length)]]);
      const kept = edges.filter(([from, to]) => (cyclic ? from !== to : from < to));
      const { places, paths } = layOut(nodes, kept);
      const all = [...new Set([...places.values(), ...paths.flat()])];
      const placed = all.every((a) => a.column >= 0 && Number.isFinite(a.row) && all.every((b) => a === b || a.column !== b.column || Math.abs(a.row - b.row) > 0.99));
      const forwards = paths.every((path) => path.every((place, i) => place.column === path[0].column + i));
      return placed && (cyclic || forwards) ? [] : [JSON.stringify(kept)];
    }).flat();
  }, `${url}layout.js`);
  assert.deepEqual(faults, []);
});
