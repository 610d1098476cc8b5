--@test: a group that is quiet for its TTL is deleted, and starts afresh
CREATE STREAM visits (guest STRING KEY, page STRING) WITH (KAFKA_TOPIC = 'visits', FORMAT = 'JSON');
CREATE TABLE active WITH (TTL = '10 SECONDS') AS SELECT guest, COUNT(*) AS n FROM visits GROUP BY guest;
INSERT INTO visits (ROWTIME, guest, page) VALUES (0, 'a', 'x');
INSERT INTO visits (ROWTIME, guest, page) VALUES (1000, 'b', 'x');
INSERT INTO visits (ROWTIME, guest, page) VALUES (9999, 'a', 'x');
INSERT INTO visits (ROWTIME, guest, page) VALUES (11000, 'b', 'x');
ASSERT VALUES active (guest, n) VALUES ('a', 1);
ASSERT VALUES active (guest, n) VALUES ('b', 1);
ASSERT VALUES active (guest, n) VALUES ('a', 2);
ASSERT NULL VALUES active (guest) KEY ('b');
ASSERT VALUES active (guest, n) VALUES ('b', 1);

--@test: only rows that passed WHERE get a tombstone when they expire
CREATE TABLE carts (id INT PRIMARY KEY, items INT) WITH (KAFKA_TOPIC = 'carts', FORMAT = 'JSON');
CREATE TABLE filled WITH (TTL = '1 SECOND') AS SELECT * FROM carts WHERE items > 0;
INSERT INTO carts (ROWTIME, id, items) VALUES (0, 1, 0);
INSERT INTO carts (ROWTIME, id, items) VALUES (1, 2, 3);
INSERT INTO carts (ROWTIME, id, items) VALUES (5000, 3, 1);
ASSERT VALUES filled (id, items) VALUES (2, 3);
ASSERT NULL VALUES filled (id) KEY (2);
ASSERT VALUES filled (id, items) VALUES (3, 1);

--@test: the rows of a declared table leave the aggregates over it
CREATE TABLE beats (host STRING PRIMARY KEY, zone STRING) WITH (KAFKA_TOPIC = 'beats', FORMAT = 'JSON', TTL = '1 SECOND');
CREATE TABLE alive AS SELECT zone, COUNT(*) AS hosts FROM beats GROUP BY zone;
INSERT INTO beats (ROWTIME, host, zone) VALUES (0, 'a', 'east');
INSERT INTO beats (ROWTIME, host, zone) VALUES (1000, 'b', 'west');
ASSERT VALUES alive (zone, hosts) VALUES ('east', 1);
ASSERT VALUES alive (zone, hosts) VALUES ('east', 0);
ASSERT VALUES alive (zone, hosts) VALUES ('west', 1);

--@test: a stream misses a row past its TTL, though the table has been quiet
CREATE TABLE rates (coin STRING PRIMARY KEY, rate INT) WITH (KAFKA_TOPIC = 'rates', FORMAT = 'JSON', TTL = '1 SECOND');
CREATE STREAM trades (id INT KEY, coin STRING) WITH (KAFKA_TOPIC = 'trades', FORMAT = 'JSON');
CREATE STREAM priced AS SELECT t.coin AS coin, id, rate FROM trades t LEFT JOIN rates r ON t.coin = r.coin;
INSERT INTO rates (ROWTIME, coin, rate) VALUES (100, 'x', 7);
INSERT INTO trades (ROWTIME, id, coin) VALUES (1099, 1, 'x');
INSERT INTO trades (ROWTIME, id, coin) VALUES (1100, 2, 'x');
ASSERT VALUES priced (id, rate) VALUES (1, 7);
ASSERT VALUES priced (id, rate) VALUES (2, NULL);

--@test: MIN and MAX over a table fall back to the next value when DELETE or an update takes theirs
CREATE TABLE offers (id INT PRIMARY KEY, item STRING, price DECIMAL(30, 2), seller STRING) WITH (KAFKA_TOPIC = 'offers', FORMAT = 'JSON');
CREATE TABLE best AS SELECT item, MIN(price) AS low, MAX(seller) AS last FROM offers GROUP BY item;
INSERT INTO offers VALUES (1, 'tea', 5.00, 'mill');
INSERT INTO offers VALUES (2, 'tea', 3.50, 'wharf');
INSERT INTO offers VALUES (3, 'tea', 3.50, NULL);
DELETE FROM offers WHERE id = 2;
INSERT INTO offers VALUES (3, 'tea', 9.00, 'barn');
DELETE FROM offers WHERE id IN (1, 3);
ASSERT VALUES best (item, low, last) VALUES ('tea', 5.00, 'mill');
ASSERT VALUES best (item, low, last) VALUES ('tea', 3.50, 'wharf');
ASSERT VALUES best (item, low, last) VALUES ('tea', 3.50, 'wharf');
ASSERT VALUES best (item, low, last) VALUES ('tea', 3.50, 'mill');
ASSERT VALUES best (item, low, last) VALUES ('tea', 5.00, 'mill');
ASSERT VALUES best (item, low, last) VALUES ('tea', 9.00, 'barn');
ASSERT VALUES best (item, low, last) VALUES ('tea', NULL, NULL);

--@test: a row that cannot be written takes the one before it out of the topic
CREATE TABLE visits (id INT PRIMARY KEY, seen BIGINT) WITH (KAFKA_TOPIC = 'visits', FORMAT = 'JSON');
CREATE TABLE stamped WITH (TIMESTAMP = 'seen') AS SELECT * FROM visits;
INSERT INTO visits VALUES (1, 5);
ASSERT VALUES stamped VALUES (1, 5);
INSERT INTO visits VALUES (1, NULL);
ASSERT NULL VALUES stamped (id) KEY (1);
INSERT INTO visits VALUES (1, -1);
INSERT INTO visits VALUES (1, 7);
ASSERT VALUES stamped VALUES (1, 7);
