--@test: a window closes once the clock is a timeout past its end, and what comes for it then is late
CREATE STREAM hits (page STRING KEY, n INT) WITH (KAFKA_TOPIC = 'hits', FORMAT = 'JSON');
CREATE TABLE totals WITH (IDLE_TIMEOUT = '5 SECONDS') AS
  SELECT page, SUM(n) AS n, WINDOWEND AS until FROM hits WINDOW TUMBLING (SIZE 1 MINUTE, GRACE PERIOD 1 SECOND) GROUP BY page EMIT FINAL;
INSERT INTO hits (ROWTIME, page, n) VALUES (0, 'a', 1);
--@clock: 50000
INSERT INTO hits (ROWTIME, page, n) VALUES (50000, 'a', 2);
--@clock: 66000
ASSERT VALUES totals (ROWTIME, page, n, until) VALUES (50000, 'a', 3, 60000);
INSERT INTO hits (ROWTIME, page, n) VALUES (59000, 'a', 4);
INSERT INTO hits (ROWTIME, page, n) VALUES (66000, 'a', 8);
--@clock: 125999
INSERT INTO hits (ROWTIME, page, n) VALUES (119000, 'a', 16);
--@clock: 130999
ASSERT VALUES totals (page, n, until) VALUES ('a', 24, 120000);

--@test: old records keep their window open while they keep coming, and a timeout moves time no further than it must
CREATE STREAM hits (id INT KEY, page STRING, n INT) WITH (KAFKA_TOPIC = 'hits', FORMAT = 'JSON');
--@clock: 9000000
CREATE TABLE totals WITH (IDLE_TIMEOUT = '5 SECONDS') AS
  SELECT page, SUM(n) AS n FROM hits WINDOW TUMBLING (SIZE 1 MINUTE, GRACE PERIOD 0 SECONDS) GROUP BY page EMIT FINAL;
INSERT INTO hits (ROWTIME, page, n) VALUES (0, 'a', 1);
--@clock: 9004999
INSERT INTO hits (ROWTIME, page, n) VALUES (1, 'a', 2);
--@clock: 9009998
INSERT INTO hits (ROWTIME, page, n) VALUES (2, 'b', 4);
--@clock: 9012000
--@clock: 9014998
ASSERT VALUES totals (page, n) VALUES ('a', 3);
ASSERT VALUES totals (page, n) VALUES ('b', 4);
INSERT INTO hits (ROWTIME, page, n) VALUES (60000, 'a', 8);
INSERT INTO hits (ROWTIME, page, n) VALUES (120000, 'a', 16);
ASSERT VALUES totals (page, n) VALUES ('a', 8);

--@test: records that WHERE drops do not keep a window open
CREATE STREAM hits (page STRING KEY, n INT) WITH (KAFKA_TOPIC = 'hits', FORMAT = 'JSON');
CREATE TABLE totals WITH (IDLE_TIMEOUT = '5 SECONDS') AS
  SELECT page, SUM(n) AS n FROM hits WINDOW TUMBLING (SIZE 1 SECOND, GRACE PERIOD 0 SECONDS) WHERE n > 0 GROUP BY page EMIT FINAL;
INSERT INTO hits (ROWTIME, page, n) VALUES (0, 'a', 1);
--@clock: 4000
INSERT INTO hits (ROWTIME, page, n) VALUES (4000, 'a', 0);
--@clock: 6000
ASSERT VALUES totals (page, n) VALUES ('a', 1);

--@test: hopping windows time out one by one, with the cache on
SET 'cache.max.bytes.buffering' = '1000000';
CREATE STREAM hits (page STRING KEY, n INT) WITH (KAFKA_TOPIC = 'hits', FORMAT = 'JSON');
CREATE TABLE totals WITH (IDLE_TIMEOUT = '1 SECOND') AS
  SELECT page, SUM(n) AS n, WINDOWEND AS until FROM hits WINDOW HOPPING (SIZE 20 SECONDS, ADVANCE BY 10 SECONDS, GRACE PERIOD 0 SECONDS) GROUP BY page EMIT FINAL;
INSERT INTO hits (ROWTIME, page, n) VALUES (15000, 'a', 1);
--@clock: 21000
ASSERT VALUES totals (n, until) VALUES (1, 20000);
INSERT INTO hits (ROWTIME, page, n) VALUES (16000, 'a', 2);
--@clock: 99000
ASSERT VALUES totals (n, until) VALUES (3, 30000);

--@test: a session times out a gap after its last record
CREATE STREAM hits (guest STRING KEY, n INT) WITH (KAFKA_TOPIC = 'hits', FORMAT = 'JSON');
CREATE TABLE visits WITH (IDLE_TIMEOUT = '1 SECOND') AS
  SELECT guest, SUM(n) AS n FROM hits WINDOW SESSION (10 SECONDS, GRACE PERIOD 0 SECONDS) GROUP BY guest EMIT FINAL;
INSERT INTO hits (ROWTIME, guest, n) VALUES (0, 'a', 1);
INSERT INTO hits (ROWTIME, guest, n) VALUES (1000, 'b', 2);
INSERT INTO hits (ROWTIME, guest, n) VALUES (5000, 'a', 4);
--@clock: 16000
ASSERT VALUES visits (guest, n) VALUES ('b', 2);
INSERT INTO hits (ROWTIME, guest, n) VALUES (15000, 'a', 8);
--@clock: 26001
ASSERT VALUES visits (guest, n) VALUES ('a', 13);

--@test: an outer join pads the rows that nothing has matched, once
CREATE STREAM orders (id INT KEY, item STRING) WITH (KAFKA_TOPIC = 'orders', FORMAT = 'JSON');
CREATE STREAM payments (id INT KEY, cents INT) WITH (KAFKA_TOPIC = 'payments', FORMAT = 'JSON');
CREATE STREAM settled (id INT KEY, cents INT) WITH (KAFKA_TOPIC = 'settled', FORMAT = 'JSON');
INSERT INTO settled WITH (IDLE_TIMEOUT = '1 SECOND')
  SELECT o.id AS id, cents FROM orders o LEFT JOIN payments p WITHIN 10 SECONDS GRACE PERIOD 0 SECONDS ON o.id = p.id;
INSERT INTO orders (ROWTIME, id, item) VALUES (0, 1, 'x');
INSERT INTO orders (ROWTIME, id, item) VALUES (5000, 2, 'x');
--@clock: 12000
ASSERT VALUES settled (id, cents) VALUES (1, NULL);
INSERT INTO payments (ROWTIME, id, cents) VALUES (6000, 2, 50);
ASSERT VALUES settled (id, cents) VALUES (2, 50);
INSERT INTO orders (ROWTIME, id, item) VALUES (7000, 3, 'x');
--@clock: 30000
ASSERT VALUES settled (id, cents) VALUES (3, NULL);
INSERT INTO orders (ROWTIME, id, item) VALUES (6500, 4, 'x');
ASSERT VALUES settled (id, cents) VALUES (4, NULL);

--@test: a window waits for the rows that a join before it still holds, in its task or past a shuffle
CREATE STREAM orders (id INT KEY, item STRING) WITH (KAFKA_TOPIC = 'orders', FORMAT = 'JSON');
CREATE STREAM payments (id INT KEY, cents INT) WITH (KAFKA_TOPIC = 'payments', FORMAT = 'JSON');
CREATE TABLE by_item WITH (IDLE_TIMEOUT = '1 SECOND') AS SELECT item, COUNT(*) AS n
  FROM orders o LEFT JOIN payments p WITHIN 10 SECONDS GRACE PERIOD 0 SECONDS ON o.id = p.id
  WINDOW TUMBLING (SIZE 1 SECOND, GRACE PERIOD 0 SECONDS) GROUP BY item EMIT FINAL;
CREATE TABLE by_id WITH (IDLE_TIMEOUT = '1 SECOND') AS SELECT o.id AS id, COUNT(*) AS n
  FROM orders o LEFT JOIN payments p WITHIN 10 SECONDS GRACE PERIOD 0 SECONDS ON o.id = p.id AND item = 'x' AND o.ROWTIME <= p.ROWTIME
  WINDOW TUMBLING (SIZE 1 SECOND, GRACE PERIOD 0 SECONDS) GROUP BY o.id EMIT FINAL;
INSERT INTO orders (ROWTIME, id, item) VALUES (0, 1, 'x');
INSERT INTO payments (ROWTIME, id, cents) VALUES (1, 1, 50);
INSERT INTO orders (ROWTIME, id, item) VALUES (2, 2, 'x');
--@clock: 5000
--@clock: 12000
--@clock: 13000
ASSERT VALUES by_item (item, n) VALUES ('x', 2);
ASSERT VALUES by_id (id, n) VALUES (1, 1);
ASSERT VALUES by_id (id, n) VALUES (2, 1);

--@test: a result that fails as it times out is a dead letter
CREATE STREAM hits (page STRING KEY, n INT) WITH (KAFKA_TOPIC = 'hits', FORMAT = 'JSON');
CREATE TABLE shares WITH (IDLE_TIMEOUT = '1 SECOND', DEAD_LETTER_TOPIC = 'dead') AS
  SELECT page, 10 / SUM(n) AS share FROM hits WINDOW TUMBLING (SIZE 1 SECOND, GRACE PERIOD 0 SECONDS) GROUP BY page EMIT FINAL;
CREATE STREAM dead (page STRING, source BYTES HEADER('sluice.error.offset')) WITH (KAFKA_TOPIC = 'dead', VALUE_FORMAT = 'JSON');
CREATE STREAM seen AS SELECT page, source IS NULL AS unplaced FROM dead;
INSERT INTO hits (ROWTIME, page, n) VALUES (0, 'a', 0);
INSERT INTO hits (ROWTIME, page, n) VALUES (0, 'b', 5);
--@clock: 2000
ASSERT VALUES seen VALUES ('a', true);
ASSERT VALUES shares (page, share) VALUES ('a', NULL);
ASSERT VALUES shares (page, share) VALUES ('b', 2);

--@test: CREATE OR REPLACE adds a timeout to the windows that are open
CREATE STREAM hits (page STRING KEY, n INT) WITH (KAFKA_TOPIC = 'hits', FORMAT = 'JSON');
CREATE TABLE totals AS SELECT page, SUM(n) AS n FROM hits WINDOW TUMBLING (SIZE 1 SECOND, GRACE PERIOD 0 SECONDS) GROUP BY page EMIT FINAL;
INSERT INTO hits (ROWTIME, page, n) VALUES (0, 'a', 1);
--@clock: 50000
INSERT INTO hits (ROWTIME, page, n) VALUES (1, 'a', 2);
CREATE OR REPLACE TABLE totals WITH (IDLE_TIMEOUT = '1 SECOND') AS
  SELECT page, SUM(n) AS n FROM hits WINDOW TUMBLING (SIZE 1 SECOND, GRACE PERIOD 0 SECONDS) GROUP BY page EMIT FINAL;
--@clock: 51000
ASSERT VALUES totals (page, n) VALUES ('a', 3);
