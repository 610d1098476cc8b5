CREATE TABLE t (k STRING PRIMARY KEY, n INT) WITH (KAFKA_TOPIC = 't', FORMAT = 'JSON');
CREATE TABLE o AS SELECT n % 2 AS odd, SUM(n) AS total, MIN(n) AS low FROM t GROUP BY n % 2;
INSERT INTO t (ROWTIME, k, n) VALUES (1, 'a', 1);
INSERT INTO t (ROWTIME, k, n) VALUES (2, 'b', 3);
INSERT INTO t (ROWTIME, k, n) VALUES (3, 'c', 5);
-- Saved here.
DELETE FROM t WHERE k = 'a';
ASSERT VALUES o (odd, total, low) VALUES (1, 8, 3);
