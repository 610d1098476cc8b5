--@test: views read views, and run inside the query that reads them
CREATE STREAM sales (id INT KEY, shop STRING, cents INT) WITH (KAFKA_TOPIC = 'sales', FORMAT = 'JSON');
CREATE VIEW paid AS SELECT * FROM sales WHERE cents > 0;
CREATE VIEW totals AS SELECT shop, SUM(cents) AS cents FROM paid GROUP BY shop EMIT CHANGES;
CREATE TABLE large AS SELECT * FROM totals WHERE cents > 10;
CREATE STREAM shares AS SELECT p.shop AS shop, 100 * p.cents / totals.cents AS share FROM paid p JOIN totals ON p.shop = totals.shop;
INSERT INTO sales (ROWTIME, id, shop, cents) VALUES (1, 1, 'a', 10);
INSERT INTO sales (ROWTIME, id, shop, cents) VALUES (2, 2, 'a', -5);
INSERT INTO sales (ROWTIME, id, shop, cents) VALUES (3, 3, 'a', 30);
ASSERT VALUES large VALUES ('a', 40);
ASSERT VALUES shares VALUES ('a', 100);
ASSERT VALUES shares VALUES ('a', 75);

--@test: a WITH entry hides a view from the statement, and no source from a view
CREATE STREAM s (k INT KEY, n INT) WITH (KAFKA_TOPIC = 's', FORMAT = 'JSON');
CREATE VIEW v AS SELECT k, n + 1 AS n FROM s;
CREATE STREAM o AS WITH s AS (SELECT k, n * 10 AS n FROM v), v AS (SELECT k, n + 3 AS n FROM s) SELECT * FROM v;
INSERT INTO s VALUES (1, 1);
ASSERT VALUES o VALUES (1, 23);

--@test: a query takes a replaced view when it is replaced itself
CREATE STREAM s (k INT KEY, n INT) WITH (KAFKA_TOPIC = 's', FORMAT = 'JSON');
CREATE VIEW v AS SELECT k, n FROM s;
CREATE STREAM o AS SELECT * FROM v;
CREATE OR REPLACE VIEW v AS SELECT k, -n AS n FROM s;
INSERT INTO s VALUES (1, 1);
ASSERT VALUES o VALUES (1, 1);
CREATE OR REPLACE STREAM o AS SELECT * FROM v;
INSERT INTO s VALUES (1, 2);
ASSERT VALUES o VALUES (1, -2);

--@test: CHANGES tells inserts, updates and deletes apart, and gives the old row
CREATE TABLE stock (item STRING PRIMARY KEY, units INT) WITH (KAFKA_TOPIC = 'stock', FORMAT = 'JSON');
CREATE STREAM everything AS SELECT * FROM CHANGES(stock);
CREATE STREAM moves AS SELECT item, ROWTIME AS moved, PREVIOUS AS was, units - PREVIOUS->units AS delta FROM CHANGES(stock);
ASSERT STREAM everything (item STRING KEY, units INT, change_type STRING) WITH (KAFKA_TOPIC = 'EVERYTHING');
DELETE FROM stock WHERE item = 'nut';
INSERT INTO stock (ROWTIME, item, units) VALUES (5, 'nut', 10);
INSERT INTO stock (ROWTIME, item, units) VALUES (3, 'nut', 7);
DELETE FROM stock WHERE item = 'nut';
INSERT INTO stock (item, units) VALUES ('nut', NULL);
ASSERT VALUES everything VALUES ('nut', 10, 'INSERT');
ASSERT VALUES everything VALUES ('nut', 7, 'UPDATE');
ASSERT VALUES everything VALUES ('nut', 7, 'DELETE');
ASSERT VALUES everything VALUES ('nut', NULL, 'INSERT');
ASSERT VALUES moves VALUES ('nut', 5, NULL, NULL);
ASSERT VALUES moves VALUES ('nut', 3, STRUCT(units := 10), -3);

--@test: a row enters and leaves the changes of a filtered table
CREATE STREAM readings (sensor INT KEY, heat INT) WITH (KAFKA_TOPIC = 'readings', FORMAT = 'JSON');
CREATE VIEW hot AS SELECT sensor, LATEST_BY_OFFSET(heat) AS heat FROM readings GROUP BY sensor HAVING heat > 50;
CREATE STREAM alerts AS SELECT sensor, heat, change_type FROM CHANGES(hot) WHERE change_type <> 'UPDATE';
INSERT INTO readings VALUES (1, 20);
INSERT INTO readings VALUES (1, 60);
INSERT INTO readings VALUES (1, 70);
INSERT INTO readings VALUES (1, 30);
INSERT INTO readings VALUES (1, 10);
INSERT INTO readings VALUES (1, 90);
ASSERT VALUES alerts VALUES (1, 60, 'INSERT');
ASSERT VALUES alerts VALUES (1, 70, 'DELETE');
ASSERT VALUES alerts VALUES (1, 90, 'INSERT');

--@test: changes are a stream like any other, in windows and in joins
CREATE TABLE staff (id INT PRIMARY KEY, team INT) WITH (KAFKA_TOPIC = 'staff', FORMAT = 'JSON');
CREATE TABLE teams (id INT PRIMARY KEY, name STRING) WITH (KAFKA_TOPIC = 'teams', FORMAT = 'JSON');
CREATE TABLE churn AS SELECT change_type, COUNT(*) AS n FROM CHANGES(SELECT id, team FROM staff) WINDOW TUMBLING (SIZE 1 SECOND) GROUP BY change_type;
CREATE STREAM leavers AS SELECT t.id AS team, c.id AS person, name FROM CHANGES(staff) c JOIN teams t ON c.PREVIOUS->team = t.id;
INSERT INTO teams (ROWTIME, id, name) VALUES (1, 7, 'red');
INSERT INTO staff (ROWTIME, id, team) VALUES (2, 1, 7);
INSERT INTO staff (ROWTIME, id, team) VALUES (3, 2, 7);
INSERT INTO staff (ROWTIME, id, team) VALUES (4, 1, 8);
ASSERT VALUES churn VALUES ('INSERT', 1);
ASSERT VALUES churn VALUES ('INSERT', 2);
ASSERT VALUES churn VALUES ('UPDATE', 1);
ASSERT VALUES leavers VALUES (7, 1, 'red');

--@test: a row that expires is a delete among the changes
CREATE TABLE seen (id INT PRIMARY KEY, n INT) WITH (KAFKA_TOPIC = 'seen', FORMAT = 'JSON', TTL = '10 SECONDS');
CREATE STREAM gone AS SELECT id, n FROM CHANGES(seen) WHERE change_type = 'DELETE';
INSERT INTO seen (ROWTIME, id, n) VALUES (0, 1, 5);
INSERT INTO seen (ROWTIME, id, n) VALUES (20000, 2, 6);
ASSERT VALUES gone VALUES (1, 5);

--@test: a stored windowed table is filtered, and rolled up by its bounds
CREATE STREAM clicks (page STRING KEY, n INT) WITH (KAFKA_TOPIC = 'clicks', FORMAT = 'JSON');
CREATE TABLE by_second AS SELECT page, SUM(n) AS n FROM clicks WINDOW TUMBLING (SIZE 1 SECOND) GROUP BY page;
CREATE TABLE busy AS SELECT page, WINDOWEND AS ends, n FROM by_second WHERE n > 5;
CREATE TABLE by_minute AS SELECT page, WINDOWSTART / 60000 AS minute, SUM(n) AS n, MAX(n) AS peak FROM by_second GROUP BY page, minute;
INSERT INTO clicks (ROWTIME, page, n) VALUES (100, 'a', 6);
INSERT INTO clicks (ROWTIME, page, n) VALUES (1100, 'a', 2);
INSERT INTO clicks (ROWTIME, page, n) VALUES (60000, 'a', 1);
INSERT INTO clicks (ROWTIME, page, n) VALUES (200, 'a', -5);
ASSERT VALUES busy VALUES ('a', 1000, 6);
ASSERT NULL VALUES busy (page) KEY ('a');
ASSERT VALUES by_minute VALUES ('a', 0, 6, 6);
ASSERT VALUES by_minute VALUES ('a', 0, 8, 6);
ASSERT VALUES by_minute VALUES ('a', 1, 1, 1);
ASSERT VALUES by_minute VALUES ('a', 0, 3, 2);

--@test: sessions that merge leave an aggregate over their table
CREATE STREAM clicks (guest STRING KEY, n INT) WITH (KAFKA_TOPIC = 'clicks', FORMAT = 'JSON');
CREATE TABLE visits AS SELECT guest, COUNT(*) AS n FROM clicks WINDOW SESSION (10 MILLISECONDS) GROUP BY guest;
CREATE TABLE guests AS SELECT guest, COUNT(*) AS visits, MAX(WINDOWEND - WINDOWSTART) AS longest FROM visits GROUP BY guest HAVING SUM(n) = 3;
INSERT INTO clicks (ROWTIME, guest, n) VALUES (0, 'a', 1);
INSERT INTO clicks (ROWTIME, guest, n) VALUES (20, 'a', 1);
INSERT INTO clicks (ROWTIME, guest, n) VALUES (10, 'a', 1);
ASSERT VALUES guests VALUES ('a', 1, 20);

--@test: a roll-up keeps the total of the windows that it has forgotten, and does not count one of them twice
CREATE STREAM clicks (page STRING KEY, n INT) WITH (KAFKA_TOPIC = 'clicks', FORMAT = 'JSON');
CREATE TABLE by_second AS SELECT page, SUM(n) AS n FROM clicks WINDOW TUMBLING (SIZE 1 SECOND, GRACE PERIOD 30 DAYS) GROUP BY page;
CREATE TABLE foreign (page STRING PRIMARY KEY, n BIGINT) WITH (KAFKA_TOPIC = 'BY_SECOND', FORMAT = 'JSON', WINDOW_TYPE = 'TUMBLING', WINDOW_SIZE = '1 SECOND');
CREATE TABLE knows AS SELECT page, SUM(n) AS n FROM by_second GROUP BY page;
CREATE TABLE forgets AS SELECT page, SUM(n) AS n FROM foreign GROUP BY page;
INSERT INTO clicks (ROWTIME, page, n) VALUES (0, 'a', 1);
INSERT INTO clicks (ROWTIME, page, n) VALUES (700000000, 'a', 10);
INSERT INTO clicks (ROWTIME, page, n) VALUES (1, 'a', 100);
INSERT INTO clicks (ROWTIME, page, n) VALUES (700000001, 'a', 1000);
ASSERT VALUES knows VALUES ('a', 1);
ASSERT VALUES knows VALUES ('a', 11);
ASSERT VALUES knows VALUES ('a', 111);
ASSERT VALUES knows VALUES ('a', 1111);
ASSERT VALUES forgets VALUES ('a', 1);
ASSERT VALUES forgets VALUES ('a', 11);
ASSERT VALUES forgets VALUES ('a', 1011);

--@test: changes are ordered by their ROWTIME in OVER
CREATE TABLE t (id INT PRIMARY KEY, v INT) WITH (KAFKA_TOPIC = 't', FORMAT = 'JSON');
CREATE STREAM o AS SELECT id, SUM(v) OVER (PARTITION BY id ORDER BY ROWTIME) AS total FROM CHANGES(t);
INSERT INTO t (ROWTIME, id, v) VALUES (1, 1, 5), (2, 1, 7);
ASSERT VALUES o VALUES (1, 5);
ASSERT VALUES o VALUES (1, 12);

--@test: a change to a forgotten window is a dead letter, in a join and in a ranking too
CREATE STREAM s (k INT KEY, n INT) WITH (KAFKA_TOPIC = 's', FORMAT = 'JSON');
CREATE TABLE w AS SELECT k, SUM(n) AS n FROM s WINDOW TUMBLING (SIZE 1 SECOND, GRACE PERIOD 30 DAYS) GROUP BY k;
CREATE TABLE foreign (k INT PRIMARY KEY, n BIGINT) WITH (KAFKA_TOPIC = 'W', FORMAT = 'JSON', WINDOW_TYPE = 'TUMBLING', WINDOW_SIZE = '1 SECOND');
CREATE TABLE o AS SELECT a.k, a.n + b.n AS n, RANK() OVER (PARTITION BY a.WINDOWSTART ORDER BY a.n) AS place FROM foreign a JOIN foreign b ON a.k = b.k;
INSERT INTO s (ROWTIME, k, n) VALUES (0, 1, 1), (700000000, 1, 10), (1, 2, 100), (700001000, 1, 20);
ASSERT VALUES o VALUES (1, 2, 1);
ASSERT VALUES o VALUES (1, 20, 1);
ASSERT VALUES o VALUES (1, 40, 1);
ASSERT VALUES sluice_dead_letters (reason) VALUES ('late');
