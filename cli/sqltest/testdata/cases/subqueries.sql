--@test: an outer query filters on what a subquery computes
CREATE STREAM sales (id INT KEY, units INT, cents INT) WITH (KAFKA_TOPIC = 'sales', FORMAT = 'JSON');
CREATE STREAM large AS SELECT * FROM (SELECT id, units * cents AS total FROM sales) WHERE total > 100;
INSERT INTO sales VALUES (1, 2, 50);
INSERT INTO sales VALUES (2, 3, 50);
ASSERT VALUES large (id, total) VALUES (2, 150);

--@test: an aggregate of an aggregate takes the earlier count back
CREATE STREAM visits (page STRING KEY, guest INT) WITH (KAFKA_TOPIC = 'visits', FORMAT = 'JSON');
CREATE TABLE spread AS WITH each AS (SELECT guest, COUNT(*) AS n FROM visits GROUP BY guest) SELECT n, COUNT(*) AS guests FROM each GROUP BY n;
INSERT INTO visits VALUES ('a', 1);
INSERT INTO visits VALUES ('a', 2);
INSERT INTO visits VALUES ('b', 1);
ASSERT VALUES spread (n, guests) VALUES (1, 1);
ASSERT VALUES spread (n, guests) VALUES (1, 2);
ASSERT VALUES spread (n, guests) VALUES (1, 1);
ASSERT VALUES spread (n, guests) VALUES (2, 1);

--@test: a row that leaves a filtered table leaves the aggregate over it, though its key is not selected
CREATE TABLE staff (id INT PRIMARY KEY, team STRING, active BOOLEAN) WITH (KAFKA_TOPIC = 'staff', FORMAT = 'JSON');
CREATE TABLE teams AS SELECT team, COUNT(*) AS n FROM (SELECT team FROM staff WHERE active) GROUP BY team;
INSERT INTO staff VALUES (1, 'red', TRUE);
INSERT INTO staff VALUES (2, 'red', TRUE);
INSERT INTO staff VALUES (1, 'red', FALSE);
DELETE FROM staff WHERE id = 2;
ASSERT VALUES teams (team, n) VALUES ('red', 1);
ASSERT VALUES teams (team, n) VALUES ('red', 2);
ASSERT VALUES teams (team, n) VALUES ('red', 1);
ASSERT VALUES teams (team, n) VALUES ('red', 0);

--@test: a stream joins its own running total, which already counts the row
CREATE STREAM sales (shop INT KEY, cents INT) WITH (KAFKA_TOPIC = 'sales', FORMAT = 'JSON');
CREATE STREAM running AS SELECT s.shop AS shop, cents, total
  FROM sales s LEFT JOIN (SELECT shop, SUM(cents) AS total FROM sales GROUP BY shop) t ON s.shop = t.shop;
INSERT INTO sales (ROWTIME, shop, cents) VALUES (1, 1, 10);
INSERT INTO sales (ROWTIME, shop, cents) VALUES (2, 1, 5);
ASSERT VALUES running (shop, cents, total) VALUES (1, 10, 10);
ASSERT VALUES running (shop, cents, total) VALUES (1, 5, 15);

--@test: UNION ALL matches columns by position, widens numbers and takes the key of its first branch
CREATE STREAM web (id INT KEY, cents INT) WITH (KAFKA_TOPIC = 'web', FORMAT = 'JSON', PARTITIONS = 1);
CREATE STREAM till (receipt INT, paid BIGINT) WITH (KAFKA_TOPIC = 'till', FORMAT = 'JSON', PARTITIONS = 3);
CREATE STREAM sales AS SELECT id, cents, 'web' AS channel FROM web UNION ALL SELECT receipt, paid, 'till' FROM till;
INSERT INTO till VALUES (7, 5000000000);
INSERT INTO web VALUES (8, 20);
ASSERT STREAM sales (id INT KEY, cents BIGINT, channel STRING) WITH (KAFKA_TOPIC = 'SALES', FORMAT = 'JSON');
ASSERT VALUES sales (id, cents, channel) VALUES (7, 5000000000, 'till');
ASSERT VALUES sales (id, cents, channel) VALUES (8, 20, 'web');

--@test: a WITH entry is read twice, and the union of both is aggregated
CREATE STREAM moves (id INT KEY, payer STRING, payee STRING, cents INT) WITH (KAFKA_TOPIC = 'moves', FORMAT = 'JSON');
CREATE TABLE balances AS
  WITH real AS (SELECT * FROM moves WHERE cents > 0),
       legs AS (SELECT payer AS account, -cents AS delta FROM real UNION ALL SELECT payee, cents FROM real)
  SELECT account, SUM(delta) AS balance FROM legs GROUP BY account;
INSERT INTO moves VALUES (1, 'a', 'b', 0);
INSERT INTO moves VALUES (2, 'a', 'b', 30);
ASSERT VALUES balances (account, balance) VALUES ('a', -30);
ASSERT VALUES balances (account, balance) VALUES ('b', 30);

--@test: the final rows of windows are aggregated by their start
CREATE STREAM visits (page STRING KEY, guest INT) WITH (KAFKA_TOPIC = 'visits', FORMAT = 'JSON');
CREATE TABLE pages AS SELECT since, COUNT(*) AS pages, SUM(n) AS visits
  FROM (SELECT page, WINDOWSTART AS since, COUNT(*) AS n FROM visits WINDOW TUMBLING (SIZE 1 SECOND, GRACE PERIOD 0 SECONDS) GROUP BY page EMIT FINAL) GROUP BY since;
INSERT INTO visits (ROWTIME, page, guest) VALUES (1000, 'a', 1);
INSERT INTO visits (ROWTIME, page, guest) VALUES (1001, 'a', 2);
INSERT INTO visits (ROWTIME, page, guest) VALUES (1002, 'b', 2);
INSERT INTO visits (ROWTIME, page, guest) VALUES (2000, 'b', 2);
ASSERT VALUES pages (since, pages, visits) VALUES (1000, 1, 2);
ASSERT VALUES pages (since, pages, visits) VALUES (1000, 2, 3);

--@test: a subquery explodes an array for the aggregate around it
CREATE STREAM posts (id INT KEY, tags ARRAY<STRING>) WITH (KAFKA_TOPIC = 'posts', FORMAT = 'JSON');
CREATE TABLE used AS SELECT tag, COUNT(*) AS n FROM (SELECT EXPLODE(tags) AS tag FROM posts) GROUP BY tag;
INSERT INTO posts VALUES (1, ARRAY['x', 'y', 'x']);
ASSERT VALUES used (tag, n) VALUES ('x', 1);
ASSERT VALUES used (tag, n) VALUES ('y', 1);
ASSERT VALUES used (tag, n) VALUES ('x', 2);

--@test: the busiest page of each window follows the windows' updates
CREATE STREAM visits (page STRING KEY, guest INT) WITH (KAFKA_TOPIC = 'visits', FORMAT = 'JSON');
CREATE TABLE peaks AS SELECT WINDOWSTART AS since, MAX(n) AS most, COUNT(*) AS pages
  FROM (SELECT page, COUNT(*) AS n FROM visits WINDOW TUMBLING (SIZE 1 SECOND) GROUP BY page) GROUP BY WINDOWSTART;
INSERT INTO visits (ROWTIME, page, guest) VALUES (1000, 'a', 1);
INSERT INTO visits (ROWTIME, page, guest) VALUES (1001, 'a', 2);
INSERT INTO visits (ROWTIME, page, guest) VALUES (1002, 'b', 2);
INSERT INTO visits (ROWTIME, page, guest) VALUES (2000, 'a', 2);
ASSERT VALUES peaks (since, most, pages) VALUES (1000, 1, 1);
ASSERT VALUES peaks (since, most, pages) VALUES (1000, 2, 1);
ASSERT VALUES peaks (since, most, pages) VALUES (1000, 2, 2);
ASSERT VALUES peaks (since, most, pages) VALUES (2000, 1, 1);

--@test: sessions that merge leave the aggregate over them
CREATE STREAM visits (guest INT KEY, page STRING) WITH (KAFKA_TOPIC = 'visits', FORMAT = 'JSON');
CREATE TABLE stays AS SELECT guest, COUNT(*) AS stays, SUM(n) AS pages
  FROM (SELECT guest, COUNT(*) AS n FROM visits WINDOW SESSION (1 SECOND) GROUP BY guest) GROUP BY guest HAVING SUM(n) = 3;
INSERT INTO visits (ROWTIME, guest, page) VALUES (1000, 1, 'a');
INSERT INTO visits (ROWTIME, guest, page) VALUES (3000, 1, 'b');
INSERT INTO visits (ROWTIME, guest, page) VALUES (2000, 1, 'c');
ASSERT VALUES stays (guest, stays, pages) VALUES (1, 1, 3);

--@test: a backlog finds the rows of a foreign-key join as of its times
CREATE TABLE cities (id INT PRIMARY KEY, name STRING) WITH (KAFKA_TOPIC = 'cities', FORMAT = 'JSON');
CREATE TABLE people (id INT PRIMARY KEY, city INT, age INT) WITH (KAFKA_TOPIC = 'people', FORMAT = 'JSON');
CREATE STREAM calls (id INT KEY, n INT) WITH (KAFKA_TOPIC = 'calls', FORMAT = 'JSON');
INSERT INTO cities (ROWTIME, id, name) VALUES (10, 1, 'Oslo');
INSERT INTO cities (ROWTIME, id, name) VALUES (11, 2, 'Rome');
INSERT INTO people (ROWTIME, id, city, age) VALUES (20, 7, 1, 30);
INSERT INTO calls (ROWTIME, id, n) VALUES (25, 7, 1);
INSERT INTO cities (ROWTIME, id, name) VALUES (30, 1, 'Bergen');
INSERT INTO calls (ROWTIME, id, n) VALUES (35, 7, 2);
INSERT INTO people (ROWTIME, id, city, age) VALUES (40, 7, 2, 31);
INSERT INTO cities (ROWTIME, id, name) VALUES (42, 1, 'Bodo');
INSERT INTO calls (ROWTIME, id, n) VALUES (45, 7, 3);
INSERT INTO people (ROWTIME, id, city, age) VALUES (50, 7, 3, 32);
INSERT INTO calls (ROWTIME, id, n) VALUES (55, 7, 4);
CREATE STREAM placed WITH (START_TIMESTAMP = '1970-01-01T00:00:00Z') AS SELECT c.id, c.n, p.name, p.age FROM calls c
  LEFT JOIN (SELECT people.id AS id, age, name FROM people JOIN cities ON people.city = cities.id) p ON c.id = p.id;
ASSERT VALUES placed (n, name, age) VALUES (1, 'Oslo', 30);
ASSERT VALUES placed (n, name, age) VALUES (2, 'Bergen', 30);
ASSERT VALUES placed (n, name, age) VALUES (3, 'Rome', 31);
ASSERT VALUES placed (n, name, age) VALUES (4, NULL, NULL);
CREATE OR REPLACE STREAM placed WITH (START_TIMESTAMP = '1970-01-01T00:00:00Z') AS SELECT c.id, c.n, p.name, p.age FROM calls c
  LEFT JOIN (SELECT people.id AS id, age, name FROM people JOIN cities ON people.city = cities.id) p ON c.id = p.id WHERE c.n > 5;
INSERT INTO cities (ROWTIME, id, name) VALUES (60, 3, 'Bern');
INSERT INTO calls (ROWTIME, id, n) VALUES (65, 7, 5);
INSERT INTO calls (ROWTIME, id, n) VALUES (66, 7, 6);
ASSERT VALUES placed (n, name, age) VALUES (6, 'Bern', 32);
