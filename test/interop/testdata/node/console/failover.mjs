// Watches a cluster of three coordinators and two workers lose one node after another.
// Usage: node failover.mjs URL ADDRESS FAULTS_URL TOPIC, where ADDRESS is that of the coordinator at URL.
import assert from "node:assert/strict";
import { card, ended, eventually, follow, onScreen, onTopic, rows, run, screenshot, start, status, visit } from "./browser.mjs";

const [serving, faults, topic] = process.argv.slice(3);

/** @param {string} address */
const stopNode = async (address) => assert.ok((await fetch(`${faults}/stop/${address}`, { method: "POST" })).ok);

visit("the console follows a failover, and says what it cannot know", async (page) => {
  /** @type {(role: string, state: string) => Promise<string[]>} */
  const nodes = (role, state) => page.locator(`#cluster .${role}`, { has: page.locator(".badge", { hasText: state }) }).locator("strong").allTextContents();
  /** Statements may fail while the cluster changes. @type {(sql: string, wanted: string[][]) => Promise<void>} */
  const awaitRows = (sql, wanted) => eventually(async () => [await run(page, sql), await rows(page)], ["", wanted]);

  assert.equal(await run(page, `CREATE STREAM clicks (id STRING KEY, n INT) ${onTopic(topic)};
    CREATE TABLE totals WITH (KAFKA_TOPIC = '${topic}-totals') AS SELECT id, SUM(n) AS n FROM clicks GROUP BY id;
    INSERT INTO clicks VALUES ('a', 1);`), "");
  await awaitRows("SELECT * FROM totals;", [["a", "1"]]);
  await page.getByRole("tab", { name: "Cluster" }).click();
  await eventually(async () => (await nodes("coordinator", "follower")).length, 2);

  // A push query through another coordinator outlives the leader.
  await follow(page, "SELECT * FROM clicks EMIT CHANGES;");
  const others = (await page.locator("#cluster .coordinator strong").allTextContents()).filter((address) => address !== serving);
  const [leader] = await nodes("coordinator", "leader");
  const [first, second] = others[0] === leader ? others : others.toReversed();
  await stopNode(first);
  await eventually(async () => [await nodes("coordinator", "unreachable"), (await nodes("coordinator", "leader")).length], [[first], 1]);
  const other = await page.context().newPage();
  await other.goto(page.url());
  assert.equal(await run(other, "INSERT INTO clicks VALUES ('a', 2);"), "");
  await other.close();
  await eventually(() => rows(page), [["a", "2"]]);

  const holder = await page.locator("#cluster .worker", { has: page.locator("i.good") }).locator("strong").first().innerText();
  await stopNode(holder);
  await eventually(async () => (await nodes("worker", "live")).map((address) => address === holder), [false]);
  await awaitRows("SELECT * FROM totals;", [["a", "3"]]);
  await screenshot(page, "failover");
  await page.getByRole("tab", { name: "Pipeline" }).click();
  await card(page, "TOTALS").getByText("running").waitFor();

  await start(page, "SHOW TYPES; ASSERT TOPIC never TIMEOUT 10 MINUTES; SHOW TYPES;");
  await eventually(() => status(page), "Running statement 2 of 3…");
  await stopNode(second);
  await page.locator("#offline", { hasText: /The cluster (does not|cannot) answer.*This page shows the state at/ }).waitFor();
  assert.ok(await onScreen(page.locator("#offline")));
  await screenshot(page, "no-quorum");

  await stopNode(serving);
  assert.notEqual(await ended(page), "");
  assert.match(await status(page), /^Failed after 1 of 3 statements/);
  await page.locator("#offline", { hasText: /cannot be reached/ }).waitFor();
  assert.match(await run(page, "SHOW TYPES;"), /cannot be reached/);
  assert.equal(await status(page), "Failed before anything ran.");
});
