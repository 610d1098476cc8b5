// Drives the console's editor and results, on an empty server. Usage: node scripts.mjs URL
import assert from "node:assert/strict";
import { readFile } from "node:fs/promises";
import {
  button, card, editor, ended, eventually, execute, follow, insert, onScreen, onTopic, paste, rows, run, screenshot, start, status, url, visit,
} from "./browser.mjs";

/** @import { Page } from "playwright-core" */

/** A statement that lasts until it is stopped. */
const WAIT = "ASSERT TOPIC never TIMEOUT 10 MINUTES;";

/** @type {(page: Page) => Promise<string>} */
const typed = async (page) => (await page.locator(".cm-line").allTextContents()).join("\n");

await execute(`CREATE STREAM parcels (id INT KEY, weight_grams INT) ${onTopic("parcels")};
  CREATE SOURCE TABLE labels (id INT PRIMARY KEY, label STRING) WITH (KAFKA_TOPIC = 'parcels', FORMAT = 'JSON');`);

visit("the editor numbers, highlights and completes", async (page) => {
  await paste(page, "SHOW TYPES;\nSELECT 'text',  FROM parcels;");
  assert.deepEqual(await page.locator(".cm-lineNumbers .cm-gutterElement:visible").allTextContents(), ["1", "2"]);
  const colours = () => page.locator(".cm-line:last-child, .cm-line:last-child span").evaluateAll((parts) => new Set(parts.map((part) => getComputedStyle(part).color)).size);
  await eventually(colours, 3);

  for (const _ of " FROM parcels;") await page.keyboard.press("ArrowLeft");
  await page.keyboard.type("wei");
  await page.getByRole("option", { name: "weight_grams" }).waitFor();
  await screenshot(page, "completion");
  await page.getByRole("option", { name: "weight_grams" }).click();
  assert.equal(await typed(page), "SHOW TYPES;\nSELECT 'text', weight_grams FROM parcels;");

  await paste(page, "SELECT * FROM ");
  await page.keyboard.type("parc");
  await page.getByRole("option", { name: "parcels" }).waitFor();
  // The editor ignores keys for a moment after the list has opened.
  await eventually(() => editor(page).press("Tab").then(() => typed(page)), "SELECT * FROM parcels");
});

visit("the text and the history outlast a reload, and a secret does not outlast its tab", async (page) => {
  const secret = "DEFINE password = 'hunter2';";
  for (const sql of ["SHOW TABLES;", secret]) assert.equal(await run(page, sql), "");
  await page.reload();
  assert.equal(await typed(page), secret);
  assert.doesNotMatch(await page.evaluate(() => JSON.stringify(localStorage)), /hunter2/);

  await button(page, "History").click();
  assert.deepEqual(await page.locator("#history code").allTextContents(), [secret, "SHOW TABLES;"]);
  await screenshot(page, "history");
  await page.locator("#history").getByText("SHOW TABLES;").click();
  assert.equal(await typed(page), "SHOW TABLES;");
  await page.keyboard.press("Control+z");
  assert.equal(await typed(page), secret);
});

visit("an error in a selection has the editor's line and column, and Esc works anywhere", async (page) => {
  const selected = "SELECT wieght FROM parcels;";
  await paste(page, `DROP STREAM parcels;\n\n/* 😀 */ ${selected}`);
  for (const _ of selected) await page.keyboard.press("Shift+ArrowLeft");
  await page.keyboard.press("Control+Enter");
  assert.match(await ended(page), /^line 3:16[^]*\^{6}/);
  await button(page, "Go to line 3").click();
  await page.keyboard.type("!");
  assert.match(await typed(page), /SELECT !wieght/);

  for (const moveFocus of [() => page.getByRole("heading", { name: "Results" }).click(), () => editor(page).press("Control+a")]) {
    await follow(page, "SELECT * FROM parcels EMIT CHANGES;");
    await moveFocus();
    await page.keyboard.press("Escape");
    assert.deepEqual([await ended(page), await status(page)], ["", "Stopped."]);
  }
});

visit("a double click runs once, and nothing takes the place of a running script", async (page) => {
  await execute(`CREATE STREAM once (n INT) ${onTopic("once")};`);
  await paste(page, "INSERT INTO once VALUES (1);");
  await button(page, /^Run/).dblclick();
  await ended(page);
  // The second click of a double one can also come after the first's run has ended.
  await page.mouse.down({ clickCount: 2 });
  await page.mouse.up({ clickCount: 2 });

  await start(page, `INSERT INTO once VALUES (2); ${WAIT}`);
  await eventually(() => status(page), "Running statement 2 of 2…");
  await page.keyboard.press("Control+Enter");
  await card(page, "ONCE").click();
  await button(page, "Describe").click();
  await page.getByText("Another run is under way").waitFor();
  await button(page, "Stop").click();
  assert.deepEqual([await ended(page), await status(page)], ["", "Stopped after 1 of 2 statements."]);
  await run(page, "SELECT * FROM once;");
  assert.deepEqual(await rows(page), [["1"], ["2"]]);
});

visit("Stop says exactly how many statements have run", async (page) => {
  await execute(`CREATE STREAM counted (n INT) ${onTopic("counted")};`);
  await start(page, Array.from({ length: 400 }, (_, i) => `INSERT INTO counted VALUES (${i});\n`).join("") + WAIT);
  await page.locator("#results .message").nth(10).waitFor();
  await page.keyboard.press("Escape");
  assert.equal(await ended(page), "");
  const [, done] = (await status(page)).match(/^Stopped after (\d+) of 401 statements\.$/) ?? [];
  assert.equal(String(await page.locator("#results .message").count()), done);
  await run(page, "SELECT COUNT(*) FROM counted;");
  assert.deepEqual(await rows(page), [[done]]);

  assert.match(await run(page, `${"SHOW STREAMS;\n".repeat(12)}SELECT nothing FROM counted;\nSHOW TABLES;`), /^line 13:8/);
  assert.equal(await status(page), "Failed after 12 of 14 statements.");
  await eventually(() => onScreen(page.locator("#results .error")), true);
});

visit("a script whose server falls silent is in doubt about one statement, and one that is too large is refused", async (page) => {
  const error = await page.evaluate(async (file) => {
    /** @type {typeof import("../../../../../coordinator/console/web/api.js")} */
    const { Run } = await import(file);
    return (await new Run(" ".repeat(17 << 20), {}, () => {}).ended).error;
  }, `${url}api.js`);
  assert.match(error ?? "", /too large/);

  await execute(`CREATE STREAM doubts (n INT) ${onTopic("doubts")};`);
  await page.routeWebSocket(/api\/run/, (socket) => {
    let silent = false;
    const server = socket.connectToServer();
    server.onClose(() => silent || socket.close());
    server.onMessage((message) => {
      if (!silent) socket.send(message);
      silent ||= JSON.parse(String(message)).next?.done === 1;
    });
  });
  await page.reload();
  await start(page, [1, 2, 3].map((n) => `INSERT INTO doubts VALUES (${n});`).join(""));
  await eventually(() => status(page), "Running statement 2 of 3…");
  await button(page, "Stop").click();
  await button(page, "Stop waiting").click();
  assert.deepEqual([await ended(page), await status(page)], ["", "Stopped after 1 of 3 statements. The next may have run."]);
  await run(page, "SELECT * FROM doubts WHERE n <> 2;");
  assert.deepEqual(await rows(page), [["1"]]);
});

visit("results are exact and bounded, and settings last", async (page) => {
  assert.equal(await run(page, `DEFINE big = '9007199254740993'; CREATE STREAM exact (n BIGINT, d DECIMAL(20, 2), s STRING) ${onTopic("exact")};`), "");
  assert.equal(await run(page, "INSERT INTO exact VALUES (${big}, 1.50, NULL); SELECT * FROM exact;"), "");
  assert.deepEqual(await rows(page), [["9007199254740993", "1.50", "NULL"]]);

  assert.equal(await run(page, "SET 'auto.offset.reset' = 'earliest'; SELECT EXPLODE(GENERATE_SERIES(1, 5000)) FROM exact EMIT CHANGES LIMIT 5000;"), "");
  assert.deepEqual(await rows(page), Array.from({ length: 200 }, (_, i) => [String(5000 - i)]));
  await page.getByText("The query has reached its LIMIT.").waitFor();
  assert.equal(await run(page, "SELECT EXPLODE(GENERATE_SERIES(1, 1001)) FROM exact;"), "");
  assert.equal((await rows(page)).length, 1000);
  await eventually(() => onScreen(page.locator("#results .warning", { hasText: "the first 1000 rows" })), true);
});

visit("a long value opens whole, and copies and downloads stay text in a spreadsheet", async (page) => {
  const long = `${"wide ".repeat(20_000)}end`;
  await execute(`CREATE STREAM texts (n INT, \`=name\` STRING) ${onTopic("texts")};`);
  await insert("texts", [long, "=1+1", "@SUM(A1)", 'é,\t"x"', "a\u202eb", "", null].map((text, i) => ({ n: -i, "`=name`": text })));
  await run(page, "SELECT * FROM texts;");
  assert.ok(await page.locator("#results .grid").evaluate((grid) => grid.scrollWidth <= grid.clientWidth));
  assert.equal((await rows(page))[4][1], "a\\u202eb");
  const clipboard = () => page.evaluate(() => navigator.clipboard.readText());

  await button(page, /^wide wide/).click();
  assert.equal(await page.locator("#value-text").textContent(), long);
  await screenshot(page, "value");
  await button(page.getByRole("dialog"), "Copy").click();
  await eventually(clipboard, long);
  await button(page, "Close").click();

  const fields = [["N", "'=name"], ["0", long], ["-1", "'=1+1"], ["-2", "'@SUM(A1)"], ["-3", '"é,\t""x"""'], ["-4", "'a\\u202eb"], ["-5", '""'], ["-6", ""]];
  /** @type {(separator: string) => string} */
  const joined = (separator) => fields.map((line) => `${line.join(separator)}\n`).join("");
  await button(page.locator("#results"), "Copy").click();
  await eventually(clipboard, joined("\t"));
  const [download] = await Promise.all([page.waitForEvent("download"), button(page, "Download").click()]);
  assert.equal(await readFile(await download.path(), "utf8"), `\uFEFF${joined(",")}`);
}, { permissions: ["clipboard-read", "clipboard-write"] });

visit("a push query shows deletes, and says why it has ended", async (page) => {
  await execute(`CREATE TABLE stock (id INT PRIMARY KEY, units INT) ${onTopic("stock")};`);
  /** @type {[columns: string, inserted: string[][], deleted: string[][]][]} */
  const cases = [
    ["id, units", [["1", "5"]], [["1", "deleted"]]],
    ["units", [["5"]], [["A row was deleted. Select the table's key to see which."], ["5"]]],
  ];
  await run(page, "SET 'auto.offset.reset' = 'latest';");
  for (const [columns, inserted, deleted] of cases) {
    await follow(page, `SELECT ${columns} FROM stock EMIT CHANGES;`);
    await execute("INSERT INTO stock VALUES (1, 5);");
    await eventually(() => rows(page), inserted);
    await execute("DELETE FROM stock WHERE id = 1;");
    await eventually(() => rows(page), deleted);
  }
  await execute("TERMINATE ALL;");
  assert.match(await ended(page), /ended, because it was terminated/);

  await follow(page, "SELECT * FROM stock EMIT CHANGES;");
  await execute("DROP TABLE stock;");
  assert.match(await ended(page), /ended, because STOCK was dropped/);
  assert.equal(await page.locator("#results .badge").count(), 0);
});

visit("a source table has one card, with its query", async (page) => {
  await card(page, "LABELS").getByText("running").waitFor();
  assert.equal(await page.locator(".card", { hasText: "LABELS" }).count(), 1);
});

visit("names, values and errors stay text", async (page) => {
  const markup = `<img src=x onerror=alert(1)>"</pre>`;
  const name = `${markup}\`; DROP STREAM parcels; --`;
  const quoted = `\`${name.replace("`", "``")}\``;
  await execute(`CREATE STREAM notes (${quoted} STRING) ${onTopic("notes")};
    CREATE STREAM numbers AS SELECT CAST(${quoted} AS INT) AS n FROM notes;
    INSERT INTO notes VALUES ('${markup}');`);
  assert.equal(await run(page, "SELECT * FROM notes;"), "");
  assert.deepEqual(await rows(page), [[markup]]);
  assert.equal(await page.locator("#results th").textContent(), name);
  await card(page, "NUMBERS").click();
  await page.locator("#details .finding", { hasText: "<img src=x" }).waitFor();
  await page.locator("#details pre", { hasText: markup }).waitFor();
  assert.ok((await run(page, `SELECT '${markup}' + 1 FROM nowhere;`)).includes(markup));
  assert.equal(await page.locator("main img").count(), 0);
});

// This server speaks HTTP/1.1 to a browser, which then opens six connections at most.
visit("seven tabs follow a query each", async (first) => {
  await execute(`CREATE STREAM news (headline STRING) ${onTopic("news")};`);
  const tabs = [first];
  while (tabs.length < 7) tabs.push(await first.context().newPage());
  for (const tab of tabs) {
    await tab.goto(url);
    await follow(tab, "SELECT * FROM news EMIT CHANGES;");
  }
  await execute("INSERT INTO news VALUES ('all tabs');");
  for (const tab of tabs) await eventually(() => rows(tab), [["all tabs"]]);
});
