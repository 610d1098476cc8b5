// Builds a pipeline of 40 streams and tables and 30 queries on an empty server, and explores it. Usage: node pipeline.mjs URL
import assert from "node:assert/strict";
import { button, card, ended, eventually, execute, insert, onScreen, onTopic, rows, run, screenshot, url, visit } from "./browser.mjs";

/** @import { Page } from "playwright-core" */

const REGIONS = ["EU_WEST", "EU_NORTH", "US_EAST", "US_WEST"];
const RAW = "CHECKOUT_ORDER_EVENTS_RAW", VALID = "CHECKOUT_ORDER_EVENTS_VALID", ENRICHED = "CHECKOUT_ORDER_EVENTS_ENRICHED";

const regional = REGIONS.map((region) => `
  CREATE STREAM ${RAW}_${region} (id INT KEY, customer STRING, product STRING, units INT, price STRING) ${onTopic(`orders.${region.toLowerCase()}`)};
  CREATE STREAM ${VALID}_${region} AS SELECT id, customer, product, units, CAST(price AS DOUBLE) AS price FROM ${RAW}_${region};
  CREATE STREAM ${ENRICHED}_${region} AS SELECT o.customer AS customer, tier, product, units, price
    FROM ${VALID}_${region} o LEFT JOIN customers c ON o.customer = c.id;
  CREATE TABLE revenue_by_product_${region} AS SELECT product, SUM(units * price) AS revenue FROM ${ENRICHED}_${region} GROUP BY product;
  CREATE STREAM large_orders_${region} AS SELECT * FROM ${ENRICHED}_${region} WHERE units > 3;
  INSERT INTO all_orders SELECT * FROM ${VALID}_${region};`);
await execute(`
  CREATE TABLE customers (id STRING PRIMARY KEY, tier STRING) ${onTopic("customers")};
  INSERT INTO customers VALUES ('ada', 'gold');
  CREATE STREAM all_orders (id INT KEY, customer STRING, product STRING, units INT, price DOUBLE) ${onTopic("orders.all")};
  CREATE STREAM page_views (id INT KEY, path STRING, millis INT) ${onTopic("views")};
  CREATE STREAM payments (id INT KEY, method STRING, cents INT) ${onTopic("payments")};
  ${["warehouses", "carriers", "refunds", "coupons", "suppliers", "currencies"].map((name) => `CREATE TABLE ${name} (id INT PRIMARY KEY, name STRING) ${onTopic(name)};`).join("")}
  ${regional.join("")}
  CREATE TABLE units_by_product AS SELECT product, SUM(units) AS units FROM all_orders GROUP BY product;
  CREATE TABLE best_sellers AS SELECT * FROM units_by_product WHERE units > 100;
  CREATE STREAM slow_page_views AS SELECT * FROM page_views WHERE millis > 500;
  CREATE STREAM checkout_page_views AS SELECT * FROM page_views WHERE path LIKE '/checkout%';
  CREATE TABLE slow_page_views_by_path AS SELECT path, COUNT(*) AS n FROM slow_page_views GROUP BY path;
  CREATE TABLE page_views_by_path AS SELECT path, COUNT(*) AS n FROM page_views GROUP BY path;
  CREATE TABLE payments_by_method AS SELECT method, SUM(cents) AS cents FROM payments GROUP BY method;
  CREATE STREAM card_payments AS SELECT * FROM payments WHERE method = 'card';
  CREATE STREAM large_card_payments AS SELECT * FROM card_payments WHERE cents > 10000;
  CREATE STREAM payment_shares WITH (ON_ERROR = 'fail') AS SELECT id, 10000 / cents AS share FROM payments;`);

/** @type {(region: string, n: number, changes?: object) => Promise<void>} */
const order = (region, n, changes) =>
  insert(`${RAW}_${region}`, Array.from({ length: n }, (_, id) => ({ id, customer: "ada", product: `item ${id % 7}`, units: id % 5, price: "9.50", ...changes })));

/** @type {(page: Page, text: string) => Promise<void>} */
async function find(page, text) {
  await page.getByRole("combobox", { name: "Find" }).fill(text);
  await page.keyboard.press("Enter");
}

/** @type {(page: Page) => Promise<string[]>} */
const cardNames = async (page) => (await page.locator(".card strong").allTextContents()).sort();

visit("the graph shows whole names and separate edges, and zooms", async (page) => {
  for (const region of REGIONS) await order(region, 200);
  // The two built-in streams are there too, and each INSERT INTO has a card.
  await eventually(async () => new Set(await cardNames(page)).size, 40 + 2 + 4);
  await page.locator("#totals").getByText("30 of 30").waitFor();
  assert.deepEqual(await page.locator(".card strong span").evaluateAll((lines) => lines.filter((line) => line.scrollWidth > line.clientWidth).length), 0);
  const ends = await page.locator(".edge").evaluateAll((/** @type {SVGPathElement[]} */ edges) =>
    edges.flatMap((edge) => [0, edge.getTotalLength()].map((along) => edge.getPointAtLength(along)).map(({ x, y }) => `${Math.round(x)} ${Math.round(y)}`)));
  assert.deepEqual([ends.length, new Set(ends).size], [2 * 38, 2 * 38]);
  await screenshot(page, "pipeline");

  const width = async () => (await card(page, "CUSTOMERS").boundingBox())?.width ?? NaN;
  const before = await width();
  await button(page, "Zoom in").click();
  assert.ok((await width()) > before);
  await button(page, "Fit").click();
  assert.ok(await page.locator("#graph").evaluate((graph) => graph.scrollHeight <= graph.clientHeight + 1 && graph.scrollWidth <= graph.clientWidth + 1));

  await page.setViewportSize({ width: 1600, height: 1400 });
  await page.getByRole("separator").hover();
  await page.mouse.down();
  await page.mouse.move(800, 1300);
  await page.mouse.up();
  await button(page, "Fit").click();
  assert.ok((await width()) > 0.9 * before);
  await screenshot(page, "pipeline-whole");
});

visit("a search leads to one pipeline, with its columns, lag and charts, and to Pause and Resume", async (page) => {
  await page.getByRole("combobox", { name: "Find" }).fill("enriched eu");
  assert.equal(await page.getByRole("option").count(), 2);
  await screenshot(page, "search");
  await find(page, "enriched eu_north");
  const lineage = [`${ENRICHED}_EU_NORTH`, `${RAW}_EU_NORTH`, `${VALID}_EU_NORTH`, "CUSTOMERS", "LARGE_ORDERS_EU_NORTH", "REVENUE_BY_PRODUCT_EU_NORTH"];
  await eventually(() => cardNames(page), lineage);
  await page.reload();
  await eventually(() => cardNames(page), lineage);
  assert.deepEqual((await rows(page, "[aria-label=Columns]")).slice(0, 2), [["CUSTOMER", "STRING KEY"], ["TIER", "STRING"]]);

  await card(page, `${VALID}_EU_NORTH`).click();
  await page.getByRole("heading", { name: `${VALID}_EU_NORTH` }).waitFor();
  const actions = page.locator("#details .actions"), lag = page.locator(".chart", { hasText: "Lag" });
  await button(actions, "Pause").click();
  await button(actions, "Resume").waitFor();
  await order("EU_NORTH", 777);
  await lag.getByText("peak 777").waitFor();
  await screenshot(page, "one-pipeline");

  await page.getByRole("tab", { name: "Queries" }).click();
  await button(page, "Lag").click();
  const list = () => rows(page, "#queries");
  await eventually(async () => (await list())[0].slice(0, 4), [`CSAS_${VALID}_EU_NORTH_5`, "paused", "0", "777"]);
  await screenshot(page, "queries");
  await button(page, "Query").click();
  const ids = (await list()).map(([id]) => id);
  assert.deepEqual([ids.length, ids], [30, ids.toSorted(new Intl.Collator("en", { numeric: true }).compare)]);
  await button(page, "Query").click();
  assert.deepEqual((await list()).map(([id]) => id), ids.toReversed());
  await button(page.locator("#queries"), "Resume").click();
  await lag.locator("strong").getByText("0", { exact: true }).waitFor();

  // The server has kept the past for a page that is opened later.
  await page.reload();
  await lag.getByText(/peak [7-9]\d\d/).waitFor();
});

visit("errors stay by query with true counts, beside rebuilds and missed keys", async (page) => {
  await order("US_EAST", 3, { product: null });
  await order("EU_WEST", 2, { customer: "ada " });
  // This is more than the processing log takes.
  await order("US_WEST", 2500, { price: "n/a" });
  await insert("payments", [{ id: 1, method: "cash", cents: 0 }]);
  await execute(`CREATE OR REPLACE TABLE payments_by_method WITH (ON_CHANGE = 'rebuild', ON_ERROR = 'fail')
    AS SELECT method, SUM(100 / cents) AS cents FROM payments GROUP BY method;`);
  await run(page, `SELECT CAST(price AS INT) FROM ${RAW}_US_WEST;`);

  for (const name of [`${VALID}_US_WEST`, "PAYMENT_SHARES", "PAYMENTS_BY_METHOD"]) await card(page, name).and(page.locator(".bad")).waitFor();
  await card(page, `${VALID}_US_WEST`).getByText("2.5K errors").waitFor();
  await card(page, "PAYMENTS_BY_METHOD").getByText("rebuilding").waitFor();
  await card(page, `${VALID}_US_EAST`).and(page.locator(".good")).waitFor();
  await screenshot(page, "pipeline-failing");

  await page.getByRole("tab", { name: "Errors" }).click();
  /** @type {(query: string, text: RegExp) => import("playwright-core").Locator} */
  const entry = (query, text) => page.locator("#errors > li", { hasText: query }).filter({ hasText: text });
  await entry("PAYMENT_SHARES", /failing.*division by zero/i).waitFor();
  await entry("PAYMENTS_BY_METHOD", /rebuilding.*it is failing/).waitFor();
  await button(entry(`${VALID}_US_WEST`, /2,500 value errors.*n\/a.*orders\.us_west, partition 0/), "Log").click();
  assert.equal(await ended(page), "");
  assert.deepEqual((await rows(page))[0].slice(0, 3), ['"n/a" is not a valid DOUBLE', "orders.us_west", "0"]);
  await button(entry("REVENUE_BY_PRODUCT_US_EAST", /null_key3 records left out/), "Dead letters").click();
  assert.equal(await ended(page), "");
  assert.deepEqual((await rows(page)).map((letter) => letter[2]), Array(3).fill(`${ENRICHED}_US_EAST`));

  await button(entry(`${ENRICHED}_EU_WEST`, /2 of its lookups/), /^CSAS_/).click();
  await eventually(() => rows(page, "[aria-label='Missed join keys']"), [['"ada "', "CUSTOMERS", "no"]]);
  await screenshot(page, "errors");

  await page.emulateMedia({ colorScheme: "dark" });
  await find(page, "valid us_west");
  await page.locator("#details").getByText("2,500 value errors").waitFor();
  await screenshot(page, "dark");
  await page.getByRole("tab", { name: "Cluster" }).click();
  await screenshot(page, "cluster");
});

visit("in a small window, results and the loss of the server are on screen", async (page) => {
  await find(page, "customers");
  await button(page, "Describe").click();
  await ended(page);
  await eventually(() => onScreen(page.locator("#results .result > header").first()), true);
  await page.route("**/api/*", (route) => route.abort());
  await page.getByText(/The coordinator at .* cannot be reached/).waitFor();
  assert.ok(await onScreen(page.locator("#offline")));
  await screenshot(page, "small");
  await page.unrouteAll();
  await page.locator("#offline").waitFor({ state: "hidden" });
}, { viewport: { width: 900, height: 640 } });

visit("in any graph no cards overlap, and no edge crosses one", async (page) => {
  const faults = await page.evaluate(async (file) => {
    /** @type {typeof import("../../../../../coordinator/console/web/layout.js")} */
    const { CARD_WIDTH, layOut } = await import(file);
    let seed = 1;
    const random = (/** @type {number} */ n) => (seed = (seed * 48271) % 2147483647) % n;
    return Array.from({ length: 60 }, () => {
      /** @type {import("../../../../../coordinator/console/web/pipeline.js").Step[]} */
      const steps = Array.from({ length: 2 + random(14) }, (_, i) => ({ key: String(i), name: "", inputs: [], outputs: [] }));
      for (let n = random(20); n > 0; n--) {
        const from = steps[random(steps.length)], to = steps[random(steps.length)];
        if (from !== to && !from.outputs.includes(to)) from.outputs.push(to), to.inputs.push(from);
      }
      const { boxes, routes } = layOut(new Set(steps), ({ key }) => 52 + 16 * (Number(key) % 3));
      const cards = [...boxes.values()];
      const overlap = cards.some((a) => cards.some((b) => a !== b && Math.abs(a.x - b.x) < CARD_WIDTH && a.y <= b.y && b.y < a.y + a.height));
      const crossing = routes.some(({ outline }) => {
        const path = document.createElementNS("http://www.w3.org/2000/svg", "path");
        path.setAttribute("d", outline);
        const points = Array.from({ length: 15 }, (_, i) => path.getPointAtLength((path.getTotalLength() * (i + 1)) / 16));
        return points.some(({ x, y }) => cards.some((box) => x > box.x + 1 && x < box.x + CARD_WIDTH - 1 && y > box.y && y < box.y + box.height));
      });
      return overlap || crossing || cards.length !== steps.length ? [JSON.stringify(routes.map(({ from, to }) => [from, to]))] : [];
    }).flat();
  }, `${url}layout.js`);
  assert.deepEqual(faults, []);
});
