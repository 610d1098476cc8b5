CREATE STREAM s (k INT KEY, n INT, word STRING) WITH (KAFKA_TOPIC = 's', FORMAT = 'JSON');
CREATE TABLE o AS SELECT MAX_BY(word, n) AS best, AVG(DISTINCT n) AS mean, STRING_AGG(word, '-') AS words FROM s;
INSERT INTO s (ROWTIME, k, n, word) VALUES (1, 1, 5, 'a');
INSERT INTO s (ROWTIME, k, n, word) VALUES (2, 2, 3, 'b');
-- Saved here.
INSERT INTO s (ROWTIME, k, n, word) VALUES (3, 3, 3, 'c');
ASSERT VALUES o (best, mean, words) VALUES ('a', 4, 'a-b-c');
