--@test: a window goes on counting under a new filter and a new column
CREATE STREAM sales (shop INT KEY, cents INT) WITH (KAFKA_TOPIC = 'sales', FORMAT = 'JSON');
CREATE TABLE hourly AS SELECT shop, SUM(cents) AS total FROM sales WINDOW TUMBLING (SIZE 1 HOUR) GROUP BY shop;
INSERT INTO sales (ROWTIME, shop, cents) VALUES (1, 1, 10);
CREATE OR REPLACE TABLE hourly AS SELECT shop, SUM(cents) AS total, WINDOWEND AS until FROM sales WINDOW TUMBLING (SIZE 1 HOUR) WHERE cents > 0 GROUP BY shop;
INSERT INTO sales (ROWTIME, shop, cents) VALUES (2, 1, -4);
INSERT INTO sales (ROWTIME, shop, cents) VALUES (3, 1, 5);
ASSERT VALUES hourly (shop, total) VALUES (1, 10);
ASSERT VALUES hourly (shop, total, until) VALUES (1, 10, 3600000);
ASSERT VALUES hourly (shop, total, until) VALUES (1, 15, 3600000);

--@test: a narrower filter also holds for the rows that a join of streams has stored
CREATE STREAM bids (lot INT KEY, bid INT) WITH (KAFKA_TOPIC = 'bids', FORMAT = 'JSON');
CREATE STREAM closes (lot INT KEY, hall STRING) WITH (KAFKA_TOPIC = 'closes', FORMAT = 'JSON');
CREATE STREAM seen AS SELECT b.lot AS lot, bid, hall FROM bids b JOIN closes c WITHIN 1 HOUR ON b.lot = c.lot WHERE bid > 1;
INSERT INTO bids (ROWTIME, lot, bid) VALUES (1, 1, 5);
INSERT INTO bids (ROWTIME, lot, bid) VALUES (2, 1, 50);
CREATE OR REPLACE STREAM seen AS SELECT b.lot AS lot, bid, hall FROM bids b JOIN closes c WITHIN 1 HOUR ON b.lot = c.lot WHERE bid > 10;
INSERT INTO closes (ROWTIME, lot, hall) VALUES (3, 1, 'a');
ASSERT VALUES seen (lot, bid, hall) VALUES (1, 50, 'a');

--@test: an enrichment keeps its table, gains a column of its stream, and can be deployed twice
CREATE STREAM sales (item INT KEY, units INT, till STRING) WITH (KAFKA_TOPIC = 'sales', FORMAT = 'JSON');
CREATE TABLE items (id INT PRIMARY KEY, name STRING, cents INT) WITH (KAFKA_TOPIC = 'items', FORMAT = 'JSON');
CREATE STREAM named AS SELECT item, name, cents FROM sales JOIN items ON item = id;
INSERT INTO items (ROWTIME, id, name, cents) VALUES (1, 1, 'tea', 30);
CREATE OR REPLACE STREAM named AS SELECT item, 'any' AS name, cents, till FROM sales JOIN items ON item = id WHERE units > 0;
CREATE OR REPLACE STREAM named AS SELECT item, 'any' AS name, cents, till FROM sales JOIN items ON item = id WHERE units > 0;
INSERT INTO sales (ROWTIME, item, units, till) VALUES (2, 1, 0, 'a');
INSERT INTO sales (ROWTIME, item, units, till) VALUES (3, 1, 2, 'b');
ASSERT VALUES named (item, name, cents, till) VALUES (1, 'any', 30, 'b');

--@test: CASCADE frees the names of all that was derived, and stops its queries
CREATE STREAM sales (id INT KEY, cents INT) WITH (KAFKA_TOPIC = 'sales', FORMAT = 'JSON');
CREATE STREAM both AS SELECT * FROM sales UNION ALL SELECT * FROM sales;
CREATE TABLE counted AS SELECT id, COUNT(*) AS n FROM (SELECT * FROM both) GROUP BY id;
DROP STREAM sales CASCADE;
CREATE STREAM sales (id INT KEY, cents INT) WITH (KAFKA_TOPIC = 'sales', FORMAT = 'JSON');
CREATE TABLE counted AS SELECT id, COUNT(*) + 10 AS n FROM sales GROUP BY id;
INSERT INTO sales VALUES (1, 5);
ASSERT VALUES counted (id, n) VALUES (1, 11);

--@test: a new WHERE deletes the rows that go, writes those that come, and leaves the rest
CREATE TABLE counts (id INT PRIMARY KEY, n INT) WITH (KAFKA_TOPIC = 'counts', FORMAT = 'JSON');
CREATE TABLE chosen AS SELECT * FROM counts WHERE n < 100;
INSERT INTO counts VALUES (1, 5);
INSERT INTO counts VALUES (2, 50);
INSERT INTO counts VALUES (3, 500);
ASSERT VALUES chosen VALUES (1, 5);
ASSERT VALUES chosen VALUES (2, 50);
CREATE OR REPLACE TABLE chosen AS SELECT * FROM counts WHERE n > 10;
ASSERT VALUES chosen VALUES (3, 500);
ASSERT NULL VALUES chosen (id) KEY (1);
DELETE FROM counts WHERE id = 1;
DELETE FROM counts WHERE id = 3;
ASSERT NULL VALUES chosen (id) KEY (3);

--@test: a new HAVING brings out only the closed windows of EMIT FINAL
CREATE STREAM sales (shop INT KEY, cents INT) WITH (KAFKA_TOPIC = 'sales', FORMAT = 'JSON');
CREATE TABLE big AS SELECT shop, SUM(cents) AS total FROM sales
  WINDOW TUMBLING (SIZE 1 SECOND, RETENTION 1 HOUR, GRACE PERIOD 0 SECONDS) GROUP BY shop HAVING SUM(cents) > 100 EMIT FINAL;
INSERT INTO sales (ROWTIME, shop, cents) VALUES (1, 1, 10);
INSERT INTO sales (ROWTIME, shop, cents) VALUES (1500, 1, 20);
CREATE OR REPLACE TABLE big AS SELECT shop, SUM(cents) AS total FROM sales
  WINDOW TUMBLING (SIZE 1 SECOND, RETENTION 1 HOUR, GRACE PERIOD 0 SECONDS) GROUP BY shop HAVING SUM(cents) > 1 EMIT FINAL;
INSERT INTO sales (ROWTIME, shop, cents) VALUES (1600, 1, 5);
INSERT INTO sales (ROWTIME, shop, cents) VALUES (2500, 1, 0);
ASSERT VALUES big (shop, total) VALUES (1, 10);
ASSERT VALUES big (shop, total) VALUES (1, 25);

--@test: a join of tables cannot get another condition
--@expected.error: the earlier results would stay
CREATE TABLE a (id INT PRIMARY KEY, n INT) WITH (KAFKA_TOPIC = 'a', FORMAT = 'JSON');
CREATE TABLE b (id INT PRIMARY KEY, m INT) WITH (KAFKA_TOPIC = 'b', FORMAT = 'JSON');
CREATE TABLE o AS SELECT a.id AS id, n, m FROM a JOIN b ON a.id = b.id AND n > m;
CREATE OR REPLACE TABLE o AS SELECT a.id AS id, n, m FROM a JOIN b ON a.id = b.id AND n < m;

--@test: joins whose tables share an alias each keep their own columns
CREATE STREAM trips (id INT KEY, car INT, km INT) WITH (KAFKA_TOPIC = 'trips', FORMAT = 'JSON');
CREATE TABLE cars (id INT PRIMARY KEY, name STRING, owner INT) WITH (KAFKA_TOPIC = 'cars', FORMAT = 'JSON');
CREATE TABLE firms (id INT PRIMARY KEY, name STRING, owner INT) WITH (KAFKA_TOPIC = 'firms', FORMAT = 'JSON');
CREATE STREAM billed AS SELECT a.firm AS firm, km, b.name AS name
  FROM (SELECT a.car AS car, km, b.owner AS firm FROM trips a JOIN cars b ON a.car = b.id) a JOIN firms b ON a.firm = b.id;
INSERT INTO firms (ROWTIME, id, name, owner) VALUES (1, 7, 'north', 0);
INSERT INTO cars (ROWTIME, id, name, owner) VALUES (1, 3, 'van', 7);
CREATE OR REPLACE STREAM billed AS SELECT a.firm AS firm, km, b.name AS name, km * 2 AS cents
  FROM (SELECT a.car AS car, km, b.owner AS firm FROM trips a JOIN cars b ON a.car = b.id) a JOIN firms b ON a.firm = b.id;
INSERT INTO trips (ROWTIME, id, car, km) VALUES (2, 1, 3, 10);
ASSERT VALUES billed (firm, km, name, cents) VALUES (7, 10, 'north', 20);
