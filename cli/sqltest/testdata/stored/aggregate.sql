CREATE STREAM s (k STRING KEY, n INT) WITH (KAFKA_TOPIC = 's', FORMAT = 'JSON');
CREATE TABLE o AS SELECT k, COUNT(*) AS c, SUM(n) AS total, SUM(n * 1.5) AS exact, AVG(n) AS mean, MIN(n) AS low,
  MAX(n) AS high, COUNT_DISTINCT(n) AS kinds, APPROX_COUNT_DISTINCT(n) AS about, COLLECT_LIST(n) AS every, COLLECT_SET(n) AS once,
  TOPK(n, 2) AS top, EARLIEST_BY_OFFSET(n) AS oldest, LATEST_BY_OFFSET(n, 2) AS newest, VAR_SAMP(n) AS spread,
  HISTOGRAM(CAST(n AS STRING))['9'] AS nines FROM s GROUP BY k;
INSERT INTO s (ROWTIME, k, n) VALUES (1, 'a', 1);
INSERT INTO s (ROWTIME, k, n) VALUES (2, 'a', 9);
-- Saved here.
INSERT INTO s (ROWTIME, k, n) VALUES (3, 'a', 5);
ASSERT VALUES o VALUES ('a', 3, 15, 22.5, 5.0, 1, 9, 3, 3, ARRAY[1, 9, 5], ARRAY[1, 9, 5], ARRAY[9, 5], 1, ARRAY[9, 5], 16.0, 1);
