--@test: a record from the future closes no window, by the key
CREATE STREAM s (k STRING KEY, g STRING, n INT) WITH (KAFKA_TOPIC = 's', FORMAT = 'JSON');
CREATE TABLE t AS SELECT k, SUM(n) AS n FROM s WINDOW TUMBLING (SIZE 1 SECOND, GRACE PERIOD 0 SECONDS) GROUP BY k EMIT FINAL;
INSERT INTO s (ROWTIME, k, g, n) VALUES (100, 'a', 'a', 1);
INSERT INTO s (ROWTIME, k, g, n) VALUES (1700000000000000, 'a', 'a', 2);
INSERT INTO s (ROWTIME, k, g, n) VALUES (200, 'a', 'a', 4);
INSERT INTO s (ROWTIME, k, g, n) VALUES (1000, 'a', 'a', 8);
INSERT INTO s (ROWTIME, k, g, n) VALUES (2000, 'a', 'a', 16);
ASSERT VALUES t (ROWTIME, k, n) VALUES (200, 'a', 5);
ASSERT VALUES t (ROWTIME, k, n) VALUES (1000, 'a', 8);

--@test: a record from the future closes no window, by another column, with merged updates
SET 'cache.max.bytes.buffering' = '1000000';
CREATE STREAM s (k STRING KEY, g STRING, n INT) WITH (KAFKA_TOPIC = 's', FORMAT = 'JSON');
CREATE TABLE t AS SELECT g, SUM(n) AS n FROM s WINDOW TUMBLING (SIZE 1 SECOND, GRACE PERIOD 0 SECONDS) GROUP BY g EMIT FINAL;
INSERT INTO s (ROWTIME, k, g, n) VALUES (100, 'a', 'a', 1);
INSERT INTO s (ROWTIME, k, g, n) VALUES (1700000000000000, 'a', 'a', 2);
INSERT INTO s (ROWTIME, k, g, n) VALUES (200, 'a', 'a', 4);
INSERT INTO s (ROWTIME, k, g, n) VALUES (1000, 'a', 'a', 8);
INSERT INTO s (ROWTIME, k, g, n) VALUES (2000, 'a', 'a', 16);
ASSERT VALUES t (ROWTIME, g, n) VALUES (200, 'a', 5);
ASSERT VALUES t (ROWTIME, g, n) VALUES (1000, 'a', 8);

--@test: a record from the future is counted in its own window
CREATE STREAM s (k STRING KEY, g STRING, n INT) WITH (KAFKA_TOPIC = 's', FORMAT = 'JSON');
CREATE TABLE t AS SELECT k, SUM(n) AS n, WINDOWSTART AS since FROM s WINDOW TUMBLING (SIZE 1 SECOND) GROUP BY k;
INSERT INTO s (ROWTIME, k, g, n) VALUES (100, 'a', 'a', 1);
INSERT INTO s (ROWTIME, k, g, n) VALUES (1700000000000000, 'a', 'a', 2);
INSERT INTO s (ROWTIME, k, g, n) VALUES (200, 'a', 'a', 4);
ASSERT VALUES t (n, since) VALUES (1, 0);
ASSERT VALUES t (n, since) VALUES (2, 1700000000000000);
ASSERT VALUES t (n, since) VALUES (5, 0);

--@test: a record from the future closes no session
CREATE STREAM s (k STRING KEY, g STRING, n INT) WITH (KAFKA_TOPIC = 's', FORMAT = 'JSON');
CREATE TABLE t AS SELECT k, SUM(n) AS n FROM s WINDOW SESSION (1 SECOND, GRACE PERIOD 0 SECONDS) GROUP BY k EMIT FINAL;
INSERT INTO s (ROWTIME, k, g, n) VALUES (100, 'a', 'a', 1);
INSERT INTO s (ROWTIME, k, g, n) VALUES (1700000000000000, 'a', 'a', 2);
INSERT INTO s (ROWTIME, k, g, n) VALUES (200, 'a', 'a', 4);
INSERT INTO s (ROWTIME, k, g, n) VALUES (5000, 'a', 'a', 8);
ASSERT VALUES t (ROWTIME, n) VALUES (200, 5);

--@test: a record from the future neither expires groups nor becomes the time of its own
CREATE STREAM s (k STRING KEY, g STRING, n INT) WITH (KAFKA_TOPIC = 's', FORMAT = 'JSON');
CREATE TABLE t WITH (TTL = '1 SECOND') AS SELECT k, SUM(n) AS n FROM s GROUP BY k;
INSERT INTO s (ROWTIME, k, g, n) VALUES (100, 'a', 'a', 1);
INSERT INTO s (ROWTIME, k, g, n) VALUES (1700000000000000, 'a', 'a', 2);
INSERT INTO s (ROWTIME, k, g, n) VALUES (200, 'a', 'a', 4);
INSERT INTO s (ROWTIME, k, g, n) VALUES (5000, 'a', 'a', 8);
ASSERT VALUES t (ROWTIME, n) VALUES (100, 1);
ASSERT VALUES t (ROWTIME, n) VALUES (100, 3);
ASSERT VALUES t (ROWTIME, n) VALUES (200, 7);
ASSERT NULL VALUES t (k) KEY ('a');
ASSERT VALUES t (n) VALUES (8);

--@test: a record that is a little ahead moves time as far as the clock
CREATE STREAM s (k STRING KEY, g STRING, n INT) WITH (KAFKA_TOPIC = 's', FORMAT = 'JSON');
CREATE TABLE t AS SELECT k, SUM(n) AS n FROM s WINDOW TUMBLING (SIZE 1 SECOND, GRACE PERIOD 0 SECONDS) GROUP BY k EMIT FINAL;
--@clock: 4000000001500
INSERT INTO s (ROWTIME, k, g, n) VALUES (4000000000000, 'a', 'a', 1);
INSERT INTO s (ROWTIME, k, g, n) VALUES (4000000600000, 'a', 'a', 2);
ASSERT VALUES t (n) VALUES (1);
INSERT INTO s (ROWTIME, k, g, n) VALUES (4000000001400, 'a', 'a', 4);
--@clock: 4000000002000
INSERT INTO s (ROWTIME, k, g, n) VALUES (4000000002001, 'a', 'a', 8);
ASSERT VALUES t (n) VALUES (4);

--@test: TIME_AHEAD lets a source and the streams made from it run ahead, but only so far
CREATE STREAM s (k STRING KEY, g STRING, n INT) WITH (KAFKA_TOPIC = 's', FORMAT = 'JSON', TIME_AHEAD = '2 DAYS');
CREATE STREAM copy AS SELECT * FROM s;
CREATE TABLE t AS SELECT k, SUM(n) AS n FROM copy WINDOW TUMBLING (SIZE 1 SECOND, GRACE PERIOD 0 SECONDS) GROUP BY k EMIT FINAL;
--@clock: 4000000000000
INSERT INTO s (ROWTIME, k, g, n) VALUES (4000086400000, 'a', 'a', 1);
INSERT INTO s (ROWTIME, k, g, n) VALUES (1700000000000000, 'a', 'a', 2);
INSERT INTO s (ROWTIME, k, g, n) VALUES (4000086400001, 'a', 'a', 4);
INSERT INTO s (ROWTIME, k, g, n) VALUES (4000086401000, 'a', 'a', 8);
ASSERT VALUES t (n) VALUES (5);

--@test: a record from the future makes a join neither pad nor forget
CREATE STREAM a (k STRING KEY, g STRING, n INT) WITH (KAFKA_TOPIC = 'a', FORMAT = 'JSON');
CREATE STREAM b (k STRING KEY, g STRING, n INT) WITH (KAFKA_TOPIC = 'b', FORMAT = 'JSON');
CREATE STREAM j AS SELECT a.k, a.n AS x, b.n AS y FROM a LEFT JOIN b WITHIN 10 SECONDS GRACE PERIOD 0 SECONDS ON a.k = b.k;
INSERT INTO a (ROWTIME, k, g, n) VALUES (100, 'a', 'a', 1);
INSERT INTO a (ROWTIME, k, g, n) VALUES (1700000000000000, 'z', 'z', 2);
INSERT INTO b (ROWTIME, k, g, n) VALUES (1700000000000001, 'z', 'z', 3);
INSERT INTO b (ROWTIME, k, g, n) VALUES (200, 'a', 'a', 4);
ASSERT VALUES j (x, y) VALUES (2, 3);
ASSERT VALUES j (x, y) VALUES (1, 4);

--@test: a padded row is on time for a window in its task
CREATE STREAM a (k STRING KEY, g STRING, n INT) WITH (KAFKA_TOPIC = 'a', FORMAT = 'JSON');
CREATE STREAM b (k STRING KEY, g STRING, n INT) WITH (KAFKA_TOPIC = 'b', FORMAT = 'JSON');
CREATE TABLE t AS SELECT a.k AS k, SUM(a.n) AS n FROM a LEFT JOIN b WITHIN 10 SECONDS GRACE PERIOD 0 SECONDS ON a.k = b.k
  WINDOW TUMBLING (SIZE 1 SECOND, GRACE PERIOD 0 SECONDS) GROUP BY a.k EMIT FINAL;
INSERT INTO a (ROWTIME, k, g, n) VALUES (100, 'p', 'p', 1);
INSERT INTO a (ROWTIME, k, g, n) VALUES (5000, 'q', 'q', 2);
INSERT INTO b (ROWTIME, k, g, n) VALUES (5000, 'q', 'q', 0);
INSERT INTO a (ROWTIME, k, g, n) VALUES (30000, 'r', 'r', 4);
INSERT INTO b (ROWTIME, k, g, n) VALUES (30000, 'r', 'r', 0);
ASSERT VALUES t (ROWTIME, k, n) VALUES (100, 'p', 1);
ASSERT VALUES t (ROWTIME, k, n) VALUES (5000, 'q', 2);

--@test: a padded row is on time for a window behind a shuffle
CREATE STREAM a (k STRING KEY, g STRING, n INT) WITH (KAFKA_TOPIC = 'a', FORMAT = 'JSON');
CREATE STREAM b (k STRING KEY, g STRING, n INT) WITH (KAFKA_TOPIC = 'b', FORMAT = 'JSON');
CREATE TABLE t AS SELECT a.g AS k, SUM(a.n) AS n FROM a LEFT JOIN b WITHIN 10 SECONDS GRACE PERIOD 0 SECONDS ON a.k = b.k
  WINDOW TUMBLING (SIZE 1 SECOND, GRACE PERIOD 0 SECONDS) GROUP BY a.g EMIT FINAL;
INSERT INTO a (ROWTIME, k, g, n) VALUES (100, 'p', 'p', 1);
INSERT INTO a (ROWTIME, k, g, n) VALUES (5000, 'q', 'q', 2);
INSERT INTO b (ROWTIME, k, g, n) VALUES (5000, 'q', 'q', 0);
INSERT INTO a (ROWTIME, k, g, n) VALUES (30000, 'r', 'r', 4);
INSERT INTO b (ROWTIME, k, g, n) VALUES (30000, 'r', 'r', 0);
ASSERT VALUES t (ROWTIME, k, n) VALUES (100, 'p', 1);
ASSERT VALUES t (ROWTIME, k, n) VALUES (5000, 'q', 2);

--@test: a padded row is on time for the next join
CREATE STREAM a (k STRING KEY, g STRING, n INT) WITH (KAFKA_TOPIC = 'a', FORMAT = 'JSON');
CREATE STREAM b (k STRING KEY, g STRING, n INT) WITH (KAFKA_TOPIC = 'b', FORMAT = 'JSON');
CREATE STREAM c (k STRING KEY, g STRING, n INT) WITH (KAFKA_TOPIC = 'c', FORMAT = 'JSON');
CREATE STREAM j AS SELECT a.k, a.n AS x, c.n AS y FROM a LEFT JOIN b WITHIN 10 SECONDS GRACE PERIOD 0 SECONDS ON a.k = b.k
  JOIN c WITHIN 1 SECOND GRACE PERIOD 0 SECONDS ON a.k = c.k;
INSERT INTO a (ROWTIME, k, g, n) VALUES (100, 'p', 'p', 1);
INSERT INTO c (ROWTIME, k, g, n) VALUES (200, 'p', 'p', 2);
INSERT INTO a (ROWTIME, k, g, n) VALUES (5000, 'q', 'q', 0);
INSERT INTO b (ROWTIME, k, g, n) VALUES (5000, 'q', 'q', 0);
INSERT INTO c (ROWTIME, k, g, n) VALUES (8000, 'z', 'z', 0);
INSERT INTO a (ROWTIME, k, g, n) VALUES (30000, 'r', 'r', 0);
ASSERT VALUES j (x, y) VALUES (1, 2);

--@test: a daily window has a grace period by default
CREATE STREAM s (k STRING KEY, g STRING, n INT) WITH (KAFKA_TOPIC = 's', FORMAT = 'JSON');
CREATE TABLE t AS SELECT k, SUM(n) AS n FROM s WINDOW TUMBLING (SIZE 1 DAY) GROUP BY k;
INSERT INTO s (ROWTIME, k, g, n) VALUES (1, 'a', 'a', 1);
INSERT INTO s (ROWTIME, k, g, n) VALUES (129599999, 'a', 'a', 2);
INSERT INTO s (ROWTIME, k, g, n) VALUES (2, 'a', 'a', 4);
ASSERT VALUES t (n) VALUES (1);
ASSERT VALUES t (n) VALUES (2);
ASSERT VALUES t (n) VALUES (5);

--@test: EMIT FINAL over 10 seconds has a grace period of 1000 ms by default
CREATE STREAM s (k STRING KEY, g STRING, n INT) WITH (KAFKA_TOPIC = 's', FORMAT = 'JSON');
CREATE TABLE t AS SELECT k, SUM(n) AS n FROM s WINDOW TUMBLING (SIZE 10 SECONDS) GROUP BY k EMIT FINAL;
INSERT INTO s (ROWTIME, k, g, n) VALUES (1, 'a', 'a', 1);
INSERT INTO s (ROWTIME, k, g, n) VALUES (10999, 'a', 'a', 2);
INSERT INTO s (ROWTIME, k, g, n) VALUES (2, 'a', 'a', 4);
INSERT INTO s (ROWTIME, k, g, n) VALUES (11000, 'a', 'a', 8);
ASSERT VALUES t (n) VALUES (5);

--@test: EMIT FINAL over 1 hour has a grace period of 10000 ms by default
CREATE STREAM s (k STRING KEY, g STRING, n INT) WITH (KAFKA_TOPIC = 's', FORMAT = 'JSON');
CREATE TABLE t AS SELECT k, SUM(n) AS n FROM s WINDOW TUMBLING (SIZE 1 HOUR) GROUP BY k EMIT FINAL;
INSERT INTO s (ROWTIME, k, g, n) VALUES (1, 'a', 'a', 1);
INSERT INTO s (ROWTIME, k, g, n) VALUES (3609999, 'a', 'a', 2);
INSERT INTO s (ROWTIME, k, g, n) VALUES (2, 'a', 'a', 4);
INSERT INTO s (ROWTIME, k, g, n) VALUES (3610000, 'a', 'a', 8);
ASSERT VALUES t (n) VALUES (5);
