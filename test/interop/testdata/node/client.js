// Usage: node client.js PORT
const assert = require("node:assert/strict");
const { setTimeout: sleep } = require("node:timers/promises");
const KsqldbClient = require("ksqldb-client");

async function ok(call) {
  const reply = await call;
  assert.equal(reply.status, 200, JSON.stringify(reply));
  assert.equal(reply.error, undefined);
  return reply.data;
}

async function until(holds) {
  while (!(await holds())) await sleep(20);
}

async function main() {
  const client = new KsqldbClient({ host: "http://127.0.0.1", port: Number(process.argv[2]) });
  await client.connect();

  await ok(client.executeStatement(
    "CREATE STREAM rides (city STRING KEY, fare DOUBLE) WITH (KAFKA_TOPIC = 'rides', VALUE_FORMAT = 'JSON', PARTITIONS = 1);"));
  await ok(client.executeStatement("CREATE TABLE takings AS SELECT city, SUM(fare) AS total FROM rides GROUP BY city;"));
  assert.deepEqual((await client.listTables()).map((table) => table.name), ["TAKINGS"]);
  assert.deepEqual((await client.listQueries()).map((query) => query.id), ["CTAS_TAKINGS_0"]);
  assert.deepEqual((await client.describeSource("rides")).fields.map((field) => field.name), ["CITY", "FARE"]);

  // A push query gets rows that are inserted after it starts, and ends when it is closed.
  const rides = [{ CITY: "Porto", FARE: 7.5 }, { CITY: "Graz", FARE: 3 }, { CITY: "Porto", FARE: 2 }];
  const pushed = [];
  let queryId;
  const push = client.streamQuery("SELECT * FROM rides EMIT CHANGES;", (data) => {
    queryId = data.metadata.queryId;
    pushed.push(...(data.rows ?? []));
  });
  await until(() => queryId);
  for (const ride of rides) await ok(client.insertInto("rides", ride));
  await until(() => pushed.length >= rides.length);
  assert.equal((await client.terminatePushQuery(queryId)).status, 200);
  await ok(push);
  assert.deepEqual(pushed, rides);

  // The client parses each chunk as one row, so the rows of a backlog must come apart too.
  const replayed = [];
  await ok(client.streamQuery("SELECT * FROM rides EMIT CHANGES LIMIT 3;", (data) => replayed.push(...(data.rows ?? [])),
    { properties: { "auto.offset.reset": "earliest" } }));
  assert.deepEqual(replayed, rides);

  const pull = async () => (await ok(client.query("SELECT * FROM takings WHERE city = 'Porto';"))).rows;
  await until(async () => (await pull())[0]?.TOTAL === 9.5);
  assert.deepEqual(await pull(), [{ CITY: "Porto", TOTAL: 9.5 }]);

  assert.equal((await client.query("SELECT * FROM nowhere;")).error.error_code, 40001);
  assert.equal((await client.insertInto("rides", { CITY: "Graz", FARE: "free" })).error.status, "error");
  await ok(client.executeStatement("DROP TABLE takings;"));
  await ok(client.executeStatement("DROP TABLE IF EXISTS takings;"));
  await client.disconnect();
  console.log("done");
}

main().catch((error) => {
  console.error(error);
  process.exit(1);
});
