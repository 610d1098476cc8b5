--@test: a sum has room beyond its argument's type
CREATE STREAM s (k STRING KEY, n INT, d DECIMAL(5, 2)) WITH (KAFKA_TOPIC = 's', FORMAT = 'JSON');
CREATE TABLE o AS SELECT k, SUM(n) AS n, SUM(d) AS d FROM s GROUP BY k;
INSERT INTO s VALUES ('a', 2147483647, 600);
INSERT INTO s VALUES ('a', 2147483647, 600);
ASSERT VALUES o VALUES ('a', 2147483647, 600.00);
ASSERT VALUES o VALUES ('a', 4294967294, 1200.00);

--@test: a deleted row leaves no rounding error
CREATE TABLE t (id INT PRIMARY KEY, g STRING, x DOUBLE) WITH (KAFKA_TOPIC = 't', FORMAT = 'JSON');
CREATE TABLE o AS SELECT g, SUM(x) AS total, SUM_LIST(ARRAY[x, x]) AS twice, AVG(x) AS mean, VAR_SAMP(x) AS spread,
  CORRELATION(x, -x) AS r FROM t GROUP BY g HAVING COUNT(*) = 2 AND MIN(id) > 1;
INSERT INTO t VALUES (1, 'a', 1e17);
INSERT INTO t VALUES (2, 'a', 1);
INSERT INTO t VALUES (3, 'a', 3);
DELETE FROM t WHERE id = 1;
ASSERT VALUES o VALUES ('a', 4.0, 8.0, 2.0, 2.0, -1.0);

--@test: the mean and the spread of no values are NULL
CREATE STREAM s (k STRING KEY, n INT, x DOUBLE) WITH (KAFKA_TOPIC = 's', FORMAT = 'JSON');
CREATE TABLE o AS SELECT k, SUM(n) AS total, AVG(n) AS mean, AVG(x) AS mid, VAR_SAMP(x) AS v, STDDEV_SAMP(x) AS d FROM s GROUP BY k;
INSERT INTO s VALUES ('a', NULL, NULL);
INSERT INTO s VALUES ('a', 2, 2);
ASSERT VALUES o VALUES ('a', 0, NULL, NULL, NULL, NULL);
ASSERT VALUES o VALUES ('a', 2, 2.0, 2.0, 0.0, 0.0);
