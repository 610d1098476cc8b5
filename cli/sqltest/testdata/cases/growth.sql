--@test: aggregates keep their state when a number widens, along a chain
CREATE STREAM sales (shop INT KEY, cents INT) WITH (KAFKA_TOPIC = 'sales', FORMAT = 'JSON');
CREATE STREAM copied AS SELECT * FROM sales WHERE cents > 0;
CREATE TABLE totals AS SELECT shop, SUM(cents * 2) AS twice, MAX(cents) AS most, AVG(cents) AS mean, COUNT_DISTINCT(cents) AS kinds,
  SUM(CAST(cents AS BIGINT)) AS total, TOPK(cents, 2) AS top FROM copied GROUP BY shop;
INSERT INTO sales VALUES (1, 10);
CREATE OR REPLACE STREAM sales (shop INT KEY, cents BIGINT, till STRING) WITH (KAFKA_TOPIC = 'sales', FORMAT = 'JSON');
INSERT INTO sales VALUES (1, 5000000000, 'a');
ASSERT STREAM copied (shop INT KEY, cents BIGINT) WITH (KAFKA_TOPIC = 'COPIED');
ASSERT VALUES totals (shop, twice, most) VALUES (1, 20, 10);
ASSERT VALUES totals VALUES (1, 10000000020, 5000000000, 2500000005e0, 2, 5000000010, ARRAY[5000000000, 10]);

--@test: stored tables keep their rows when a number widens, and take them out of aggregates again
CREATE TABLE stock (item INT PRIMARY KEY, shelf INT, units INT, price DECIMAL(4, 2)) WITH (KAFKA_TOPIC = 'stock', FORMAT = 'AVRO');
CREATE TABLE held AS SELECT * FROM stock WHERE units > 0;
CREATE TABLE shelves AS SELECT shelf, SUM(units) AS units, SUM(price) AS price, MAX(units) AS most FROM stock GROUP BY shelf;
INSERT INTO stock VALUES (1, 1, 10, 1.50);
INSERT INTO stock VALUES (2, 1, 5, 2.00);
ASSERT VALUES held VALUES (1, 1, 10, 1.50);
ASSERT VALUES held VALUES (2, 1, 5, 2.00);
ASSERT VALUES shelves VALUES (1, 10, 1.50, 10);
ASSERT VALUES shelves VALUES (1, 15, 3.50, 10);
CREATE OR REPLACE TABLE stock (item INT PRIMARY KEY, shelf INT, units BIGINT, price DECIMAL(9, 2)) WITH (KAFKA_TOPIC = 'stock', FORMAT = 'AVRO');
INSERT INTO stock VALUES (1, 2, 5000000000, 1000.25);
ASSERT VALUES held VALUES (1, 2, 5000000000, 1000.25);
ASSERT VALUES shelves VALUES (1, 5, 2.00, 5);
ASSERT VALUES shelves VALUES (2, 5000000000, 1000.25, 5000000000);

--@test: joins keep the rows of both sides when numbers widen inside them
CREATE STREAM bids (lot INT KEY, bids ARRAY<STRUCT<cents INT>>) WITH (KAFKA_TOPIC = 'bids', FORMAT = 'JSON');
CREATE STREAM closes (lot INT KEY, hall STRING) WITH (KAFKA_TOPIC = 'closes', FORMAT = 'JSON');
CREATE TABLE lots (id INT PRIMARY KEY, reserve INT) WITH (KAFKA_TOPIC = 'lots', FORMAT = 'JSON');
CREATE STREAM seen AS SELECT b.lot AS lot, bids[1]->cents AS cents, reserve
  FROM bids b JOIN closes c WITHIN 1 HOUR ON b.lot = c.lot JOIN lots ON b.lot = lots.id;
INSERT INTO lots (ROWTIME, id, reserve) VALUES (1, 1, 3);
INSERT INTO bids (ROWTIME, lot, bids) VALUES (2, 1, ARRAY[STRUCT(cents := 5)]);
CREATE OR REPLACE STREAM bids (lot INT KEY, bids ARRAY<STRUCT<who STRING, cents BIGINT>>) WITH (KAFKA_TOPIC = 'bids', FORMAT = 'JSON');
CREATE OR REPLACE TABLE lots (id INT PRIMARY KEY, reserve BIGINT) WITH (KAFKA_TOPIC = 'lots', FORMAT = 'JSON');
INSERT INTO closes (ROWTIME, lot, hall) VALUES (3, 1, 'a');
INSERT INTO lots (ROWTIME, id, reserve) VALUES (4, 1, 4000000000);
INSERT INTO bids (ROWTIME, lot, bids) VALUES (5, 1, ARRAY[STRUCT(who := 'x', cents := 5000000000)]);
ASSERT VALUES seen (lot, cents, reserve) VALUES (1, 5, 3);
ASSERT VALUES seen (lot, cents, reserve) VALUES (1, 5000000000, 4000000000);

--@test: a foreign-key join and OVER keep their state when a number widens
CREATE TABLE lines (id INT PRIMARY KEY, item INT, units INT) WITH (KAFKA_TOPIC = 'lines', FORMAT = 'JSON');
CREATE TABLE items (id INT PRIMARY KEY, cents INT) WITH (KAFKA_TOPIC = 'items', FORMAT = 'JSON');
CREATE TABLE priced AS SELECT l.id AS id, units, cents FROM lines l JOIN items i ON l.item = i.id;
CREATE STREAM prices (id INT KEY, cents INT) WITH (KAFKA_TOPIC = 'items', FORMAT = 'JSON');
CREATE STREAM moves AS SELECT id, cents - LAG(cents) OVER (PARTITION BY id ORDER BY ROWTIME) AS move FROM prices;
INSERT INTO items (ROWTIME, id, cents) VALUES (1, 7, 30);
INSERT INTO lines (ROWTIME, id, item, units) VALUES (2, 1, 7, 2);
CREATE OR REPLACE TABLE lines (id INT PRIMARY KEY, item INT, units BIGINT) WITH (KAFKA_TOPIC = 'lines', FORMAT = 'JSON');
CREATE OR REPLACE TABLE items (id INT PRIMARY KEY, cents BIGINT) WITH (KAFKA_TOPIC = 'items', FORMAT = 'JSON');
CREATE OR REPLACE STREAM prices (id INT KEY, cents BIGINT) WITH (KAFKA_TOPIC = 'items', FORMAT = 'JSON');
INSERT INTO items (ROWTIME, id, cents) VALUES (3, 7, 5000000030);
ASSERT VALUES priced VALUES (1, 2, 30);
ASSERT VALUES priced VALUES (1, 2, 5000000030);
ASSERT VALUES moves VALUES (7, NULL);
ASSERT VALUES moves VALUES (7, 5000000000);

--@test: queries pass over new members until they are replaced, and those that do not use them can still be replaced
CREATE STREAM visits (id INT KEY, pages MAP<STRING, STRUCT<ms INT>>) WITH (KAFKA_TOPIC = 'visits', FORMAT = 'JSON');
CREATE TABLE people (id INT PRIMARY KEY, home STRUCT<place STRUCT<city STRING>>) WITH (KAFKA_TOPIC = 'people', FORMAT = 'JSON');
CREATE STREAM placed AS SELECT v.id AS id, pages, home->place->city AS city FROM visits v JOIN people p ON v.id = p.id;
CREATE STREAM copied AS SELECT * FROM visits;
INSERT INTO people (ROWTIME, id, home) VALUES (1, 1, STRUCT(place := STRUCT(city := 'Oslo')));
CREATE OR REPLACE TABLE people (id INT PRIMARY KEY, home STRUCT<place STRUCT<zip INT, city STRING>>) WITH (KAFKA_TOPIC = 'people', FORMAT = 'JSON');
CREATE OR REPLACE STREAM placed AS SELECT v.id AS id, pages, UCASE(home->place->city) AS city FROM visits v JOIN people p ON v.id = p.id;
CREATE OR REPLACE STREAM visits (id INT KEY, pages MAP<STRING, STRUCT<ms INT, seen BOOLEAN>>) WITH (KAFKA_TOPIC = 'visits', FORMAT = 'JSON');
INSERT INTO visits (ROWTIME, id, pages) VALUES (2, 1, MAP('a' := STRUCT(ms := 5, seen := true)));
ASSERT VALUES placed VALUES (1, MAP('a' := STRUCT(ms := 5)), 'OSLO');
ASSERT VALUES copied VALUES (1, MAP('a' := STRUCT(ms := 5)));
CREATE OR REPLACE STREAM copied AS SELECT * FROM visits;
INSERT INTO visits (ROWTIME, id, pages) VALUES (3, 2, MAP('b' := STRUCT(ms := 6, seen := false)));
ASSERT VALUES copied VALUES (2, MAP('b' := STRUCT(ms := 6, seen := false)));

--@test: an enrichment passes on a new member of its stream, and keeps its table
CREATE STREAM visits (id INT KEY, page STRUCT<ms INT>) WITH (KAFKA_TOPIC = 'visits', FORMAT = 'JSON');
CREATE TABLE people (id INT PRIMARY KEY, city STRING) WITH (KAFKA_TOPIC = 'people', FORMAT = 'JSON');
CREATE STREAM placed AS SELECT v.id AS id, page, city FROM visits v JOIN people p ON v.id = p.id;
INSERT INTO people (ROWTIME, id, city) VALUES (1, 1, 'Oslo');
CREATE OR REPLACE STREAM visits (id INT KEY, page STRUCT<ms INT, seen BOOLEAN>) WITH (KAFKA_TOPIC = 'visits', FORMAT = 'JSON');
CREATE OR REPLACE STREAM placed AS SELECT v.id AS id, page, city FROM visits v JOIN people p ON v.id = p.id;
INSERT INTO visits (ROWTIME, id, page) VALUES (2, 1, STRUCT(ms := 5, seen := true));
ASSERT VALUES placed VALUES (1, STRUCT(ms := 5, seen := true), 'Oslo');

--@test: a query that cannot widen leaves out what does not fit, and cuts nothing off
CREATE STREAM sales (id INT KEY, shop INT, price DECIMAL(4, 2)) WITH (KAFKA_TOPIC = 'sales', KEY_FORMAT = 'JSON', VALUE_FORMAT = 'PROTOBUF_NOSR');
CREATE TABLE shops AS SELECT shop, SUM(price) AS total FROM sales GROUP BY shop;
CREATE STREAM prices AS SELECT id, price FROM sales;
INSERT INTO sales VALUES (1, 1, 1.50);
CREATE OR REPLACE STREAM sales (id INT KEY, shop BIGINT, price DECIMAL(6, 3)) WITH (KAFKA_TOPIC = 'sales', KEY_FORMAT = 'JSON', VALUE_FORMAT = 'PROTOBUF_NOSR');
INSERT INTO sales VALUES (2, 4294967297, 1.000);
INSERT INTO sales VALUES (3, 1, 1.005);
INSERT INTO sales VALUES (4, 1, 2.250);
ASSERT VALUES shops VALUES (1, 1.50);
ASSERT VALUES shops VALUES (1, 3.75);
ASSERT VALUES prices VALUES (1, 1.500);
ASSERT VALUES prices VALUES (2, 1.000);
ASSERT VALUES prices VALUES (3, 1.005);

--@test: a filter that a join of streams has kept from an earlier definition widens too
CREATE STREAM bids (lot INT KEY, bid INT) WITH (KAFKA_TOPIC = 'bids', FORMAT = 'JSON');
CREATE STREAM closes (lot INT KEY, hall STRING) WITH (KAFKA_TOPIC = 'closes', FORMAT = 'JSON');
CREATE STREAM seen AS SELECT b.lot AS lot, bid, hall FROM bids b JOIN closes c WITHIN 1 HOUR ON b.lot = c.lot WHERE bid > 1;
INSERT INTO bids (ROWTIME, lot, bid) VALUES (1, 1, 5);
CREATE OR REPLACE STREAM seen AS SELECT b.lot AS lot, bid, hall FROM bids b JOIN closes c WITHIN 1 HOUR ON b.lot = c.lot WHERE bid > 10;
CREATE OR REPLACE STREAM bids (lot INT KEY, bid BIGINT) WITH (KAFKA_TOPIC = 'bids', FORMAT = 'JSON');
INSERT INTO bids (ROWTIME, lot, bid) VALUES (2, 1, 5000000000);
INSERT INTO closes (ROWTIME, lot, hall) VALUES (3, 1, 'a');
ASSERT VALUES seen (lot, bid, hall) VALUES (1, 5000000000, 'a');

--@test: an INSERT INTO widens once its source and its target both have, in either order
CREATE STREAM east (id INT KEY, cents INT) WITH (KAFKA_TOPIC = 'east', FORMAT = 'JSON');
CREATE STREAM west (id INT KEY, cents INT) WITH (KAFKA_TOPIC = 'west', FORMAT = 'JSON');
CREATE STREAM sales (id INT KEY, cents INT) WITH (KAFKA_TOPIC = 'sales', FORMAT = 'AVRO');
INSERT INTO sales SELECT * FROM east;
INSERT INTO sales SELECT * FROM west;
CREATE OR REPLACE STREAM east (id INT KEY, cents BIGINT) WITH (KAFKA_TOPIC = 'east', FORMAT = 'JSON');
CREATE OR REPLACE STREAM sales (id INT KEY, cents BIGINT, till STRING) WITH (KAFKA_TOPIC = 'sales', FORMAT = 'AVRO');
CREATE OR REPLACE STREAM west (id INT KEY, cents BIGINT) WITH (KAFKA_TOPIC = 'west', FORMAT = 'JSON');
INSERT INTO east VALUES (1, 5000000000);
INSERT INTO west VALUES (2, 6000000000);
ASSERT VALUES sales (id, cents) VALUES (1, 5000000000);
ASSERT VALUES sales (id, cents) VALUES (2, 6000000000);
