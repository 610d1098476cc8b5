-- Long values move the state of the first calls to sets and maps. That of the last ones stays in the group.
CREATE TABLE t (k INT PRIMARY KEY, g INT, v INT) WITH (KAFKA_TOPIC = 't', FORMAT = 'JSON');
CREATE TABLE o AS SELECT g, COUNT(DISTINCT wide) AS different, SUBSTRING(TOPK(wide, 2)[2], 1, 2) AS second, MAX_BY(k, wide) AS best,
    LEN(STRING_AGG(wide, '' ORDER BY k)) AS length,
    SUM(DISTINCT CAST(RPAD(CAST(v AS STRING), 600, '0') AS DECIMAL(600, 0))) = CAST(RPAD('1', 599, '0') AS DECIMAL(600, 0)) * SUM(DISTINCT v) AS agrees,
    SUM(DISTINCT v) AS total, MIN_BY(k, v) AS least, APPROX_PERCENTILE(v, 0.5) AS median, COUNT(*) FILTER (WHERE v > 20) AS high
  FROM (SELECT k, g, v, RPAD(CAST(v AS STRING), 300, 'x') AS wide FROM t) GROUP BY g;
INSERT INTO t (ROWTIME, k, g, v) VALUES (1, 1, 1, 11);
INSERT INTO t (ROWTIME, k, g, v) VALUES (1, 2, 1, 12);
INSERT INTO t (ROWTIME, k, g, v) VALUES (1, 3, 1, 13);
INSERT INTO t (ROWTIME, k, g, v) VALUES (1, 4, 1, 14);
INSERT INTO t (ROWTIME, k, g, v) VALUES (1, 5, 1, 15);
INSERT INTO t (ROWTIME, k, g, v) VALUES (1, 6, 1, 16);
INSERT INTO t (ROWTIME, k, g, v) VALUES (1, 7, 1, 17);
INSERT INTO t (ROWTIME, k, g, v) VALUES (1, 8, 1, 18);
INSERT INTO t (ROWTIME, k, g, v) VALUES (1, 9, 1, 19);
INSERT INTO t (ROWTIME, k, g, v) VALUES (1, 10, 1, 20);
INSERT INTO t (ROWTIME, k, g, v) VALUES (1, 11, 1, 21);
INSERT INTO t (ROWTIME, k, g, v) VALUES (1, 12, 1, 22);
INSERT INTO t (ROWTIME, k, g, v) VALUES (1, 13, 1, 23);
INSERT INTO t (ROWTIME, k, g, v) VALUES (1, 14, 1, 24);
INSERT INTO t (ROWTIME, k, g, v) VALUES (1, 15, 1, 25);
INSERT INTO t (ROWTIME, k, g, v) VALUES (1, 16, 1, 26);
INSERT INTO t (ROWTIME, k, g, v) VALUES (1, 17, 1, 27);
INSERT INTO t (ROWTIME, k, g, v) VALUES (1, 18, 1, 28);
INSERT INTO t (ROWTIME, k, g, v) VALUES (1, 19, 1, 29);
INSERT INTO t (ROWTIME, k, g, v) VALUES (1, 20, 1, 10);
INSERT INTO t (ROWTIME, k, g, v) VALUES (1, 21, 1, 11);
INSERT INTO t (ROWTIME, k, g, v) VALUES (1, 22, 1, 12);
INSERT INTO t (ROWTIME, k, g, v) VALUES (1, 23, 1, 13);
INSERT INTO t (ROWTIME, k, g, v) VALUES (1, 24, 1, 14);
-- Saved here.
DELETE FROM t WHERE k = 19;
ASSERT VALUES o VALUES (1, 19, '27', 18, 6900, TRUE, 361, 20, 17, 8);
DELETE FROM t WHERE k = 1;
ASSERT VALUES o VALUES (1, 19, '27', 18, 6600, TRUE, 361, 20, 17, 8);
DELETE FROM t WHERE k = 20;
ASSERT VALUES o VALUES (1, 18, '27', 18, 6300, TRUE, 351, 21, 18, 8);
