--@test: FILTER picks the rows of each aggregate, and a row that it leaves out raises no error
CREATE STREAM bids (lot INT KEY, bidder INT, price INT) WITH (KAFKA_TOPIC = 'bids', FORMAT = 'JSON');
CREATE TABLE lots WITH (ON_ERROR = 'FAIL') AS SELECT lot, COUNT(*) FILTER (WHERE price > 10) AS high, COUNT(DISTINCT bidder) AS bidders,
    COUNT(DISTINCT bidder) FILTER (WHERE price > 10) AS high_bidders, SUM(100 / price) FILTER (WHERE price <> 0) AS share,
    COLLECT_LIST(bidder) FILTER (WHERE price > 10) AS names, ARRAY_AGG(price) FILTER (WHERE price > 20) AS top
  FROM bids GROUP BY lot;
INSERT INTO bids VALUES (1, 7, 0);
INSERT INTO bids VALUES (1, 8, NULL);
INSERT INTO bids VALUES (1, NULL, 20);
INSERT INTO bids VALUES (1, 7, 50);
ASSERT VALUES lots (high, bidders, high_bidders, share, top) VALUES (0, 1, 0, 0, NULL);
ASSERT VALUES lots (high, bidders, high_bidders, share, top) VALUES (0, 2, 0, 0, NULL);
ASSERT VALUES lots (high, bidders, high_bidders, share, top) VALUES (1, 2, 0, 5, NULL);
ASSERT VALUES lots VALUES (1, 2, 2, 1, 7, ARRAY[NULL, 7], ARRAY[50]);

--@test: DISTINCT works in any aggregate, and 0.0 equals -0.0
CREATE STREAM s (k INT KEY, x DOUBLE) WITH (KAFKA_TOPIC = 's', FORMAT = 'JSON');
CREATE TABLE o AS SELECT k, SUM(DISTINCT x) AS total, AVG(DISTINCT x) AS mean, MAX(DISTINCT x) AS most, TOPK(DISTINCT x, 2) AS top,
    ARRAY_AGG(DISTINCT x ORDER BY x NULLS FIRST) AS each, EARLIEST_BY_OFFSET(DISTINCT x, 2) AS earliest, APPROX_PERCENTILE(DISTINCT x, 0.6) AS p
  FROM s GROUP BY k HAVING COUNT(*) = 6;
INSERT INTO s VALUES (1, 6);
INSERT INTO s VALUES (1, 6);
INSERT INTO s VALUES (1, 0);
INSERT INTO s VALUES (1, CAST('-0.0' AS DOUBLE));
INSERT INTO s VALUES (1, NULL);
INSERT INTO s VALUES (1, 3);
ASSERT VALUES o VALUES (1, 9, 3, 6, ARRAY[6e0, 3e0], ARRAY[NULL, 0e0, 3e0, 6e0], ARRAY[6e0, 0e0], 3);

--@test: sessions that merge keep their distinct and ordered values
CREATE STREAM s (k INT KEY, n INT, word STRING) WITH (KAFKA_TOPIC = 's', FORMAT = 'JSON');
CREATE TABLE o AS SELECT k, SUM(DISTINCT n) AS total, STRING_AGG(word, ' ' ORDER BY ROWTIME) AS words, MAX_BY(word, n) AS best,
    LATEST_BY_OFFSET(word) FILTER (WHERE n = 2) AS last_two
  FROM s WINDOW SESSION (10 MILLISECONDS) GROUP BY k HAVING COUNT(*) = 3;
INSERT INTO s (ROWTIME, k, n, word) VALUES (20, 1, 2, 'three');
INSERT INTO s (ROWTIME, k, n, word) VALUES (0, 1, 2, 'one');
INSERT INTO s (ROWTIME, k, n, word) VALUES (10, 1, 5, 'two');
ASSERT VALUES o (total, words, best, last_two) VALUES (7, 'one two three', 'two', 'one');

--@test: without GROUP BY a table has one row, from the first record on
CREATE STREAM s (k INT KEY, n INT) WITH (KAFKA_TOPIC = 's', VALUE_FORMAT = 'JSON', PARTITIONS = 3);
CREATE TABLE total AS SELECT COUNT(*) AS n, SUM(n) AS total FROM s;
CREATE TABLE doubled AS SELECT 2 * total AS twice FROM (SELECT SUM(n) AS total FROM s);
ASSERT TABLE total (ROWKEY BIGINT PRIMARY KEY, n BIGINT, total BIGINT) WITH (KAFKA_TOPIC = 'TOTAL');
INSERT INTO s VALUES (1, 5);
INSERT INTO s VALUES (NULL, 6);
ASSERT VALUES total VALUES (0, 1, 5);
ASSERT VALUES total VALUES (0, 2, 11);
ASSERT VALUES doubled VALUES (0, 10);
ASSERT VALUES doubled VALUES (0, 22);

--@test: the total of an emptied table stays
CREATE TABLE t (k INT PRIMARY KEY, n INT) WITH (KAFKA_TOPIC = 't', FORMAT = 'JSON');
CREATE TABLE total AS SELECT COUNT(DISTINCT n) AS n, MAX_BY(k, n) AS best FROM t;
INSERT INTO t VALUES (1, 5);
DELETE FROM t WHERE k = 1;
ASSERT VALUES total (n, best) VALUES (1, 1);
ASSERT VALUES total (n, best) VALUES (0, NULL);

--@test: a window needs no GROUP BY
CREATE STREAM s (k INT KEY, n INT) WITH (KAFKA_TOPIC = 's', FORMAT = 'JSON');
CREATE TABLE o AS SELECT WINDOWSTART AS start, SUM(n) AS total FROM s WINDOW TUMBLING (SIZE 10 MILLISECONDS);
INSERT INTO s (ROWTIME, k, n) VALUES (1, 1, 5);
INSERT INTO s (ROWTIME, k, n) VALUES (12, 2, 6);
INSERT INTO s (ROWTIME, k, n) VALUES (3, 3, 7);
ASSERT VALUES o (start, total) VALUES (0, 5);
ASSERT VALUES o (start, total) VALUES (10, 6);
ASSERT VALUES o (start, total) VALUES (0, 12);

--@test: GROUP BY and HAVING take aliases and positions
CREATE STREAM s (city STRING, cents INT) WITH (KAFKA_TOPIC = 's', FORMAT = 'JSON');
CREATE TABLE named AS SELECT UCASE(city) AS place, SUM(cents) AS cents FROM s GROUP BY place HAVING cents > 5 AND place <> 'X';
CREATE TABLE numbered AS SELECT UCASE(city) AS place, cents > 3 AS large, COUNT(*) AS n FROM s GROUP BY 1, 2;
INSERT INTO s VALUES ('oslo', 4);
INSERT INTO s VALUES ('Oslo', 4);
ASSERT VALUES named VALUES ('OSLO', 8);
ASSERT VALUES numbered VALUES ('OSLO', TRUE, 1);
ASSERT VALUES numbered VALUES ('OSLO', TRUE, 2);

--@test: where ksqlDB takes a number for a constant or a name for a column, so does Sluice
CREATE STREAM s (k INT KEY, n INT) WITH (KAFKA_TOPIC = 's', FORMAT = 'JSON');
CREATE TABLE constant AS SELECT k, 1 AS one, COUNT(*) AS n FROM s GROUP BY k, 1;
CREATE TABLE shadowed AS SELECT n + 1 AS n, COUNT(*) AS c FROM s GROUP BY n + 1 HAVING n + 1 = 6;
INSERT INTO s VALUES (3, 5);
ASSERT VALUES constant VALUES (3, 1, 1);
ASSERT VALUES shadowed VALUES (6, 1);

--@test: SELECT DISTINCT writes each row of a stream once, NULLs included
CREATE STREAM s (k INT KEY, a INT, b STRING) WITH (KAFKA_TOPIC = 's', FORMAT = 'JSON');
CREATE TABLE o AS SELECT DISTINCT a, b FROM s;
INSERT INTO s VALUES (1, 1, 'x');
INSERT INTO s VALUES (2, 1, 'x');
INSERT INTO s VALUES (3, 1, NULL);
INSERT INTO s VALUES (4, 1, NULL);
INSERT INTO s VALUES (5, NULL, NULL);
INSERT INTO s VALUES (6, 2, 'x');
ASSERT VALUES o VALUES (1, 'x', TRUE);
ASSERT VALUES o VALUES (1, NULL, TRUE);
ASSERT VALUES o VALUES (NULL, NULL, TRUE);
ASSERT VALUES o VALUES (2, 'x', TRUE);

--@test: a distinct row of a table goes with the last row that has it
CREATE TABLE t (k INT PRIMARY KEY, team STRING, n INT) WITH (KAFKA_TOPIC = 't', FORMAT = 'JSON');
CREATE TABLE teams AS SELECT DISTINCT team FROM t;
CREATE TABLE sizes AS SELECT COUNT(*) AS n FROM (SELECT DISTINCT team FROM t);
INSERT INTO t VALUES (1, 'red', 1);
INSERT INTO t VALUES (1, 'red', 2);
INSERT INTO t VALUES (2, 'red', 1);
INSERT INTO t VALUES (1, 'blue', 1);
DELETE FROM t WHERE k = 2;
ASSERT VALUES teams (team) VALUES ('red');
ASSERT VALUES teams (team) VALUES ('blue');
ASSERT NULL VALUES teams (team) KEY ('red');
ASSERT VALUES sizes (n) VALUES (1);
ASSERT VALUES sizes (n) VALUES (2);
ASSERT VALUES sizes (n) VALUES (1);

--@test: a duplicate renews the TTL of a distinct row
CREATE STREAM s (a INT) WITH (KAFKA_TOPIC = 's', FORMAT = 'JSON');
CREATE TABLE o WITH (TTL = '10 SECONDS') AS SELECT DISTINCT a FROM s;
INSERT INTO s (ROWTIME, a) VALUES (0, 1);
INSERT INTO s (ROWTIME, a) VALUES (8000, 1);
INSERT INTO s (ROWTIME, a) VALUES (15000, 2);
INSERT INTO s (ROWTIME, a) VALUES (19000, 2);
ASSERT VALUES o (a) VALUES (1);
ASSERT VALUES o (a) VALUES (2);
ASSERT NULL VALUES o (a) KEY (1);

--@test: MAX_BY over ROWTIME gives the table's row that changed last
CREATE TABLE t (k INT PRIMARY KEY, g INT, v STRING) WITH (KAFKA_TOPIC = 't', FORMAT = 'JSON');
CREATE TABLE o AS SELECT g, MAX_BY(v, ROWTIME) AS newest FROM t GROUP BY g;
INSERT INTO t (ROWTIME, k, g, v) VALUES (1, 1, 1, 'a');
INSERT INTO t (ROWTIME, k, g, v) VALUES (2, 2, 1, 'b');
DELETE FROM t WHERE k = 2;
ASSERT VALUES o (newest) VALUES ('a');
ASSERT VALUES o (newest) VALUES ('b');
ASSERT VALUES o (newest) VALUES ('a');

--@test: a replacement cannot change a FILTER, whose earlier rows are in the state
--@expected.error: its state holds
CREATE STREAM s (k INT KEY, n INT) WITH (KAFKA_TOPIC = 's', FORMAT = 'JSON');
CREATE TABLE o AS SELECT k, SUM(n) FILTER (WHERE n > 1) AS total FROM s GROUP BY k;
CREATE OR REPLACE TABLE o AS SELECT k, SUM(DISTINCT n) FILTER (WHERE n > 1) AS total FROM s GROUP BY k;

--@test: a stream of SELECT DISTINCT has each row's first occurrence, and its key if that is selected
CREATE STREAM s (k INT KEY, a INT) WITH (KAFKA_TOPIC = 's', FORMAT = 'JSON');
CREATE STREAM keyed AS SELECT DISTINCT k, a FROM s;
CREATE STREAM bare AS SELECT DISTINCT a FROM s;
ASSERT STREAM keyed (k INT KEY, a INT) WITH (KAFKA_TOPIC = 'KEYED');
INSERT INTO s (ROWTIME, k, a) VALUES (1, 1, 5);
INSERT INTO s (ROWTIME, k, a) VALUES (2, 1, 5);
INSERT INTO s (ROWTIME, k, a) VALUES (3, 2, 5);
INSERT INTO s (ROWTIME, k, a) VALUES (4, NULL, NULL);
ASSERT VALUES keyed (ROWTIME, k, a) VALUES (1, 1, 5);
ASSERT VALUES keyed (ROWTIME, k, a) VALUES (3, 2, 5);
ASSERT VALUES keyed (ROWTIME, k, a) VALUES (4, NULL, NULL);
ASSERT VALUES bare (a) VALUES (5);
ASSERT VALUES bare (a) VALUES (NULL);
