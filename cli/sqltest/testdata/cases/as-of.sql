--@test: an event that is out of order gets the row of its time
CREATE STREAM e (id INT KEY, n INT) WITH (KAFKA_TOPIC = 'e', FORMAT = 'JSON');
CREATE TABLE t (id INT PRIMARY KEY, v INT) WITH (KAFKA_TOPIC = 't', FORMAT = 'JSON');
CREATE STREAM o AS SELECT e.id AS id, n, v FROM e LEFT JOIN t ON e.id = t.id;
INSERT INTO t (ROWTIME, id, v) VALUES (100, 1, 1);
INSERT INTO t (ROWTIME, id, v) VALUES (200, 1, 2);
INSERT INTO e (ROWTIME, id, n) VALUES (300, 1, 300);
ASSERT VALUES o (id, n, v) VALUES (1, 300, 2);
INSERT INTO e (ROWTIME, id, n) VALUES (150, 1, 150);
ASSERT VALUES o (id, n, v) VALUES (1, 150, 1);
INSERT INTO e (ROWTIME, id, n) VALUES (100, 1, 100);
ASSERT VALUES o (id, n, v) VALUES (1, 100, 1);
INSERT INTO e (ROWTIME, id, n) VALUES (200, 1, 200);
ASSERT VALUES o (id, n, v) VALUES (1, 200, 2);

--@test: a broadcast table has the same history
CREATE STREAM e (id INT KEY, n INT) WITH (KAFKA_TOPIC = 'e', FORMAT = 'JSON');
CREATE TABLE t (id INT PRIMARY KEY, v INT) WITH (KAFKA_TOPIC = 't', FORMAT = 'JSON', BROADCAST = true);
CREATE STREAM o AS SELECT e.id AS id, n, v FROM e LEFT JOIN t ON e.id = t.id;
INSERT INTO t (ROWTIME, id, v) VALUES (100, 1, 1);
INSERT INTO t (ROWTIME, id, v) VALUES (200, 1, 2);
INSERT INTO e (ROWTIME, id, n) VALUES (300, 1, 300);
ASSERT VALUES o (id, n, v) VALUES (1, 300, 2);
INSERT INTO e (ROWTIME, id, n) VALUES (150, 1, 150);
ASSERT VALUES o (id, n, v) VALUES (1, 150, 1);

--@test: a preloaded table is seen as it is now
CREATE STREAM e (id INT KEY, n INT) WITH (KAFKA_TOPIC = 'e', FORMAT = 'JSON');
CREATE TABLE t (id INT PRIMARY KEY, v INT) WITH (KAFKA_TOPIC = 't', FORMAT = 'JSON', PRELOAD = true);
CREATE STREAM o AS SELECT e.id AS id, n, v FROM e LEFT JOIN t ON e.id = t.id;
INSERT INTO t (ROWTIME, id, v) VALUES (100, 1, 1);
INSERT INTO t (ROWTIME, id, v) VALUES (200, 1, 2);
INSERT INTO e (ROWTIME, id, n) VALUES (300, 1, 300);
ASSERT VALUES o (id, n, v) VALUES (1, 300, 2);
INSERT INTO e (ROWTIME, id, n) VALUES (150, 1, 150);
ASSERT VALUES o (id, n, v) VALUES (1, 150, 2);

--@test: a table with no history is seen as it is now
CREATE STREAM e (id INT KEY, n INT) WITH (KAFKA_TOPIC = 'e', FORMAT = 'JSON');
CREATE TABLE t (id INT PRIMARY KEY, v INT) WITH (KAFKA_TOPIC = 't', FORMAT = 'JSON', HISTORY = '0 SECONDS');
CREATE STREAM o AS SELECT e.id AS id, n, v FROM e LEFT JOIN t ON e.id = t.id;
INSERT INTO t (ROWTIME, id, v) VALUES (100, 1, 1);
INSERT INTO t (ROWTIME, id, v) VALUES (200, 1, 2);
INSERT INTO e (ROWTIME, id, n) VALUES (300, 1, 300);
ASSERT VALUES o (id, n, v) VALUES (1, 300, 2);
INSERT INTO e (ROWTIME, id, n) VALUES (150, 1, 150);
ASSERT VALUES o (id, n, v) VALUES (1, 150, 2);

--@test: an event older than all versions gets the first
CREATE STREAM e (id INT KEY, n INT) WITH (KAFKA_TOPIC = 'e', FORMAT = 'JSON');
CREATE TABLE t (id INT PRIMARY KEY, v INT) WITH (KAFKA_TOPIC = 't', FORMAT = 'JSON');
CREATE STREAM o AS SELECT e.id AS id, n, v FROM e LEFT JOIN t ON e.id = t.id;
INSERT INTO t (ROWTIME, id, v) VALUES (100, 1, 1);
INSERT INTO t (ROWTIME, id, v) VALUES (200, 1, 2);
INSERT INTO e (ROWTIME, id, n) VALUES (300, 1, 300);
ASSERT VALUES o (id, n, v) VALUES (1, 300, 2);
INSERT INTO e (ROWTIME, id, n) VALUES (50, 1, 50);
ASSERT VALUES o (id, n, v) VALUES (1, 50, 1);

--@test: a version goes once the period has passed its end
CREATE STREAM e (id INT KEY, n INT) WITH (KAFKA_TOPIC = 'e', FORMAT = 'JSON');
CREATE TABLE t (id INT PRIMARY KEY, v INT) WITH (KAFKA_TOPIC = 't', FORMAT = 'JSON', HISTORY = '1 SECOND');
CREATE STREAM o AS SELECT e.id AS id, n, v FROM e LEFT JOIN t ON e.id = t.id;
INSERT INTO t (ROWTIME, id, v) VALUES (100, 1, 1);
INSERT INTO t (ROWTIME, id, v) VALUES (200, 1, 2);
INSERT INTO e (ROWTIME, id, n) VALUES (300, 1, 300);
ASSERT VALUES o (id, n, v) VALUES (1, 300, 2);
INSERT INTO e (ROWTIME, id, n) VALUES (1199, 1, 1199);
ASSERT VALUES o (id, n, v) VALUES (1, 1199, 2);
INSERT INTO e (ROWTIME, id, n) VALUES (150, 1, 150);
ASSERT VALUES o (id, n, v) VALUES (1, 150, 1);
INSERT INTO e (ROWTIME, id, n) VALUES (1200, 1, 1200);
ASSERT VALUES o (id, n, v) VALUES (1, 1200, 2);
INSERT INTO e (ROWTIME, id, n) VALUES (150, 1, 150);
ASSERT VALUES o (id, n, v) VALUES (1, 150, 2);

--@test: the last row to arrive is current, though its time goes back
CREATE STREAM e (id INT KEY, n INT) WITH (KAFKA_TOPIC = 'e', FORMAT = 'JSON');
CREATE TABLE t (id INT PRIMARY KEY, v INT) WITH (KAFKA_TOPIC = 't', FORMAT = 'JSON');
CREATE STREAM o AS SELECT e.id AS id, n, v FROM e LEFT JOIN t ON e.id = t.id;
INSERT INTO t (ROWTIME, id, v) VALUES (100, 1, 1);
INSERT INTO t (ROWTIME, id, v) VALUES (200, 1, 2);
INSERT INTO t (ROWTIME, id, v) VALUES (150, 1, 3);
INSERT INTO e (ROWTIME, id, n) VALUES (300, 1, 300);
ASSERT VALUES o (id, n, v) VALUES (1, 300, 3);
INSERT INTO e (ROWTIME, id, n) VALUES (170, 1, 170);
ASSERT VALUES o (id, n, v) VALUES (1, 170, 3);
INSERT INTO e (ROWTIME, id, n) VALUES (120, 1, 120);
ASSERT VALUES o (id, n, v) VALUES (1, 120, 1);

--@test: a row is found before its delete, and a gap gives the row that came back
CREATE STREAM e (id INT KEY, n INT) WITH (KAFKA_TOPIC = 'e', FORMAT = 'JSON');
CREATE TABLE t (id INT PRIMARY KEY, v INT) WITH (KAFKA_TOPIC = 't', FORMAT = 'JSON');
CREATE STREAM o AS SELECT e.id AS id, n, v FROM e LEFT JOIN (SELECT id, v FROM t WHERE v > 0) live ON e.id = live.id;
INSERT INTO t (ROWTIME, id, v) VALUES (100, 1, 1);
INSERT INTO t (ROWTIME, id, v) VALUES (200, 1, -1);
INSERT INTO e (ROWTIME, id, n) VALUES (300, 1, 300);
ASSERT VALUES o (id, n, v) VALUES (1, 300, NULL);
INSERT INTO e (ROWTIME, id, n) VALUES (150, 1, 150);
ASSERT VALUES o (id, n, v) VALUES (1, 150, 1);
INSERT INTO e (ROWTIME, id, n) VALUES (250, 1, 250);
ASSERT VALUES o (id, n, v) VALUES (1, 250, NULL);
INSERT INTO e (ROWTIME, id, n) VALUES (50, 1, 50);
ASSERT VALUES o (id, n, v) VALUES (1, 50, NULL);
INSERT INTO t (ROWTIME, id, v) VALUES (400, 1, 4);
INSERT INTO t (ROWTIME, id, v) VALUES (500, 1, 5);
INSERT INTO e (ROWTIME, id, n) VALUES (600, 1, 600);
ASSERT VALUES o (id, n, v) VALUES (1, 600, 5);
INSERT INTO e (ROWTIME, id, n) VALUES (250, 1, 250);
ASSERT VALUES o (id, n, v) VALUES (1, 250, 4);

--@test: a row that TTL has deleted is found by the events of its life
CREATE STREAM e (id INT KEY, n INT) WITH (KAFKA_TOPIC = 'e', FORMAT = 'JSON');
CREATE TABLE t (id INT PRIMARY KEY, v INT) WITH (KAFKA_TOPIC = 't', FORMAT = 'JSON', TTL = '1 SECOND');
CREATE STREAM o AS SELECT e.id AS id, n, v FROM e LEFT JOIN t ON e.id = t.id;
INSERT INTO t (ROWTIME, id, v) VALUES (100, 1, 1);
INSERT INTO t (ROWTIME, id, v) VALUES (1500, 2, 2);
INSERT INTO e (ROWTIME, id, n) VALUES (1600, 1, 1600);
ASSERT VALUES o (id, n, v) VALUES (1, 1600, NULL);
INSERT INTO e (ROWTIME, id, n) VALUES (900, 1, 900);
ASSERT VALUES o (id, n, v) VALUES (1, 900, 1);
INSERT INTO e (ROWTIME, id, n) VALUES (1100, 1, 1100);
ASSERT VALUES o (id, n, v) VALUES (1, 1100, NULL);

--@test: a further condition tests the row of the event's time
CREATE STREAM e (id INT KEY, n INT) WITH (KAFKA_TOPIC = 'e', FORMAT = 'JSON');
CREATE TABLE t (id INT PRIMARY KEY, v INT) WITH (KAFKA_TOPIC = 't', FORMAT = 'JSON');
CREATE STREAM o AS SELECT e.id AS id, n, v FROM e LEFT JOIN t ON e.id = t.id AND v < 2;
INSERT INTO t (ROWTIME, id, v) VALUES (100, 1, 1);
INSERT INTO t (ROWTIME, id, v) VALUES (200, 1, 2);
INSERT INTO e (ROWTIME, id, n) VALUES (300, 1, 300);
ASSERT VALUES o (id, n, v) VALUES (1, 300, NULL);
INSERT INTO e (ROWTIME, id, n) VALUES (150, 1, 150);
ASSERT VALUES o (id, n, v) VALUES (1, 150, 1);

--@test: a grouped subquery has a history too
CREATE STREAM e (id INT KEY, n INT) WITH (KAFKA_TOPIC = 'e', FORMAT = 'JSON');
CREATE TABLE t (id INT PRIMARY KEY, v INT) WITH (KAFKA_TOPIC = 't', FORMAT = 'JSON');
CREATE STREAM o AS SELECT e.id AS id, n, v FROM e LEFT JOIN (SELECT id, SUM(v) AS v FROM t GROUP BY id) g ON e.id = g.id;
INSERT INTO t (ROWTIME, id, v) VALUES (100, 1, 1);
INSERT INTO t (ROWTIME, id, v) VALUES (200, 1, 2);
INSERT INTO e (ROWTIME, id, n) VALUES (300, 1, 300);
ASSERT VALUES o (id, n, v) VALUES (1, 300, 2);
INSERT INTO e (ROWTIME, id, n) VALUES (150, 1, 150);
ASSERT VALUES o (id, n, v) VALUES (1, 150, 1);

--@test: an event from the future gets the current row, and leaves the history alone
CREATE STREAM e (id INT KEY, n INT) WITH (KAFKA_TOPIC = 'e', FORMAT = 'JSON');
CREATE TABLE t (id INT PRIMARY KEY, v INT) WITH (KAFKA_TOPIC = 't', FORMAT = 'JSON', TTL = '1 HOUR');
CREATE STREAM o AS SELECT e.id AS id, n, v FROM e LEFT JOIN t ON e.id = t.id;
INSERT INTO t (ROWTIME, id, v) VALUES (100, 1, 1);
INSERT INTO t (ROWTIME, id, v) VALUES (200, 1, 2);
INSERT INTO e (ROWTIME, id, n) VALUES (300, 1, 300);
ASSERT VALUES o (n, v) VALUES (300, 2);
INSERT INTO e (ROWTIME, id, n) VALUES (1700000000000000, 1, 0);
ASSERT VALUES o (n, v) VALUES (0, 2);
INSERT INTO e (ROWTIME, id, n) VALUES (150, 1, 150);
ASSERT VALUES o (n, v) VALUES (150, 1);

--@test: a row from the future counts from the rows before it, until the next
CREATE STREAM e (id INT KEY, n INT) WITH (KAFKA_TOPIC = 'e', FORMAT = 'JSON');
CREATE TABLE t (id INT PRIMARY KEY, v INT) WITH (KAFKA_TOPIC = 't', FORMAT = 'JSON');
CREATE STREAM o AS SELECT e.id AS id, n, v FROM e LEFT JOIN t ON e.id = t.id;
INSERT INTO t (ROWTIME, id, v) VALUES (100, 1, 1);
INSERT INTO t (ROWTIME, id, v) VALUES (200, 2, 0);
INSERT INTO t (ROWTIME, id, v) VALUES (1700000000000000, 1, 2);
INSERT INTO e (ROWTIME, id, n) VALUES (300, 1, 300);
ASSERT VALUES o (n, v) VALUES (300, 2);
INSERT INTO t (ROWTIME, id, v) VALUES (400, 1, 3);
INSERT INTO e (ROWTIME, id, n) VALUES (500, 1, 500);
ASSERT VALUES o (n, v) VALUES (500, 3);
INSERT INTO e (ROWTIME, id, n) VALUES (350, 1, 350);
ASSERT VALUES o (n, v) VALUES (350, 2);
INSERT INTO e (ROWTIME, id, n) VALUES (150, 1, 150);
ASSERT VALUES o (n, v) VALUES (150, 1);
