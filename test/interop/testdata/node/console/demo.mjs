// Drives the console of a server that has TLS and users, and runs the demo.
// Usage: node demo.mjs URL READ_TOKEN WRITE_TOKEN USERS_FILE
import assert from "node:assert/strict";
import { readFile, writeFile } from "node:fs/promises";
import { test } from "node:test";
import { browser, button, card, ended, eventually, follow, onScreen, rows, run, screenshot, url, visit } from "./browser.mjs";

const [readToken, writeToken, usersFile] = process.argv.slice(3);
const reader = { httpCredentials: { username: "read", password: readToken } };
const writer = { httpCredentials: { username: "write", password: writeToken } };

const JOIN = "CSAS_ENRICHED_ORDERS_0";

visit("the graph and the workers show the demo's pipeline", async (page) => {
  await card(page, "ENRICHED_ORDERS").filter({ hasText: /running[1-9][\d.K]*\/s · lag \d/ }).click();
  await page.locator("#details").getByText(JOIN, { exact: true }).waitFor();
  const lefts = [];
  for (const name of ["ORDERS", "ENRICHED_ORDERS", "REVENUE"]) lefts.push((await card(page, name).boundingBox())?.x ?? NaN);
  assert.deepEqual(lefts, [...new Set(lefts)].sort((a, b) => a - b));
  assert.equal(await page.locator("#graph .edge").count(), 3);

  await follow(page, "SELECT order_id, name, country, product, amount\nFROM enriched_orders\nWHERE amount > 20\nEMIT CHANGES;");
  await page.locator("#results tbody tr").nth(9).waitFor();
  await screenshot(page, "demo");

  const tasks = await rows(page, "[aria-label=Tasks]");
  assert.ok(tasks.length >= 2);
  await page.getByRole("tab", { name: "Cluster" }).click();
  await eventually(() => page.locator("#cluster .tasks", { hasText: JOIN }).locator("i").count(), tasks.length);
  await button(page, "Explain").click();
  await page.locator("#results").getByRole("heading", { name: `Tasks of ${JOIN}` }).waitFor();
}, reader);

visit("a table's changes update in place, and Stop ends the query on the server", async (page) => {
  await card(page, "REVENUE").click();
  await button(page, "Follow").click();
  await page.getByText(/^\d\d+ changes, as the latest row of 5 keys/).waitFor();
  assert.deepEqual((await rows(page)).map(([country]) => country), ["Brazil", "Canada", "Japan", "Kenya", "Norway"]);
  await button(page, "Stop").click();
  assert.equal(await ended(page), "");
  await eventually(async () => [await run(page, "SHOW QUERIES;"), (await rows(page)).map(([, type]) => type)], ["", ["PERSISTENT", "PERSISTENT"]]);
}, reader);

visit("the page says who is signed in, and a reader cannot write", async (page) => {
  assert.equal(await page.locator("#user").textContent(), "Signed in, role readread");
  await card(page, "REVENUE").click();
  assert.ok(await button(page.locator("#details .actions"), "Pause").isDisabled());
  assert.match(await run(page, "DROP TABLE revenue;"), /needs the role write/);
  assert.match(await run(page, "SHOW TYPES;\nINSERT INTO customers (id) VALUES (9);"), /needs the role write/);
  for (const sql of ["RUN SCRIPT 'setup.sql';", "SPOOL 'results.txt';"]) assert.match(await run(page, sql), /shell|sluice sql/);
}, reader);

test("the browser refuses to parse strings as HTML", async () => {
  const page = await browser.newPage({ ignoreHTTPSErrors: true, ...reader });
  await page.goto(url);
  await assert.rejects(page.evaluate(() => (document.body.innerHTML = "<b>bold</b>")), /TrustedHTML/);
  await page.close();
});

test("a wrong password gets a page that says so", async () => {
  const page = await browser.newPage({ ignoreHTTPSErrors: true, httpCredentials: { username: "read", password: "wrong" } });
  assert.equal((await page.goto(url))?.status(), 401);
  await page.getByRole("heading", { name: "Sign in to Sluice" }).waitFor();
  await screenshot(page, "sign-in");
});

visit("a user who has been removed is told to sign in again", async (page) => {
  assert.equal(await run(page, "CREATE TYPE note AS STRING;"), "");
  await writeFile(usersFile, (await readFile(usersFile, "utf8")).replace(/^write\b.*\n/m, ""));
  await button(page, "Sign in again").waitFor();
  assert.match(await page.locator("#offline").innerText(), /no longer signed in/);
  assert.ok(await onScreen(page.locator("#offline")));
  assert.match(await run(page, "DROP TYPE note;"), /no longer signed in/);
}, writer);
