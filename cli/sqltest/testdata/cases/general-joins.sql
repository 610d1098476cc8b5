--@test: tables on columns that are no key, with a padded row
CREATE TABLE a (id INT PRIMARY KEY, city STRING) WITH (KAFKA_TOPIC = 'a', VALUE_FORMAT = 'JSON');
CREATE TABLE b (id INT PRIMARY KEY, city STRING, n INT) WITH (KAFKA_TOPIC = 'b', VALUE_FORMAT = 'JSON');
CREATE TABLE o AS SELECT a.id, b.id, n FROM a LEFT JOIN b ON a.city = b.city;
ASSERT TABLE o (a_id INT PRIMARY KEY, b_id INT PRIMARY KEY, n INT) WITH (KAFKA_TOPIC = 'O', KEY_FORMAT = 'JSON');
INSERT INTO a (ROWTIME, id, city) VALUES (1, 1, 'Oslo');
INSERT INTO b (ROWTIME, id, city, n) VALUES (2, 7, 'Oslo', 70);
INSERT INTO b (ROWTIME, id, city, n) VALUES (3, 8, 'Oslo', 80);
INSERT INTO b (ROWTIME, id, city, n) VALUES (4, 7, 'Oslo', 71);
INSERT INTO b (ROWTIME, id, city, n) VALUES (5, 7, NULL, 71);
DELETE FROM b WHERE id = 8;
ASSERT VALUES o (a_id, b_id, n) VALUES (1, NULL, NULL);
ASSERT NULL VALUES o (a_id, b_id) KEY (1, NULL);
ASSERT VALUES o (ROWTIME, a_id, b_id, n) VALUES (2, 1, 7, 70);
ASSERT VALUES o (a_id, b_id, n) VALUES (1, 8, 80);
ASSERT VALUES o (a_id, b_id, n) VALUES (1, 7, 71);
ASSERT NULL VALUES o (a_id, b_id) KEY (1, 7);
ASSERT NULL VALUES o (a_id, b_id) KEY (1, 8);
ASSERT VALUES o (a_id, b_id, n) VALUES (1, NULL, NULL);

--@test: a part of the key that both tables have is selected once
CREATE TABLE a (shop STRING PRIMARY KEY, item INT PRIMARY KEY, n INT) WITH (KAFKA_TOPIC = 'a', FORMAT = 'JSON');
CREATE TABLE b (shop STRING PRIMARY KEY, clerk INT PRIMARY KEY, m INT) WITH (KAFKA_TOPIC = 'b', FORMAT = 'JSON');
CREATE TABLE o AS SELECT * FROM a JOIN b USING (shop);
ASSERT TABLE o (shop STRING PRIMARY KEY, a_item INT PRIMARY KEY, b_clerk INT PRIMARY KEY, a_n INT, b_m INT) WITH (KAFKA_TOPIC = 'O');
INSERT INTO a VALUES ('east', 1, 10);
INSERT INTO b VALUES ('east', 2, 20);
DELETE FROM a WHERE shop = 'east' AND item = 1;
ASSERT VALUES o VALUES ('east', 1, 2, 10, 20);
ASSERT NULL VALUES o KEY ('east', 1, 2);

--@test: a FULL join with a condition pads both rows of a key
CREATE TABLE a (id INT PRIMARY KEY, n INT) WITH (KAFKA_TOPIC = 'a', FORMAT = 'JSON');
CREATE TABLE b (id INT PRIMARY KEY, m INT) WITH (KAFKA_TOPIC = 'b', FORMAT = 'JSON');
CREATE TABLE o AS SELECT a.id, b.id, n, m FROM a FULL JOIN b ON a.id = b.id AND n < m;
INSERT INTO a (ROWTIME, id, n) VALUES (1, 1, 5);
INSERT INTO b (ROWTIME, id, m) VALUES (2, 1, 4);
INSERT INTO b (ROWTIME, id, m) VALUES (3, 1, 6);
ASSERT VALUES o VALUES (1, NULL, 5, NULL);
ASSERT VALUES o VALUES (NULL, 1, NULL, 4);
ASSERT NULL VALUES o KEY (NULL, 1);
ASSERT NULL VALUES o KEY (1, NULL);
ASSERT VALUES o VALUES (1, 1, 5, 6);

--@test: a key format that has no NULL is refused for padded keys
--@expected.error: PROTOBUF would write a zero
CREATE TABLE a (id INT PRIMARY KEY, n INT) WITH (KAFKA_TOPIC = 'a', FORMAT = 'JSON');
CREATE TABLE o WITH (KEY_FORMAT = 'PROTOBUF') AS SELECT x.id, y.id, x.n FROM a x LEFT JOIN a y ON x.n = y.n;

--@test: USING after a FULL join names the key
CREATE TABLE a (id INT PRIMARY KEY, x INT) WITH (KAFKA_TOPIC = 'a', FORMAT = 'JSON');
CREATE TABLE b (id INT PRIMARY KEY, y INT) WITH (KAFKA_TOPIC = 'b', FORMAT = 'JSON');
CREATE TABLE c (id INT PRIMARY KEY, z INT) WITH (KAFKA_TOPIC = 'c', FORMAT = 'JSON');
CREATE TABLE o AS SELECT * FROM a FULL JOIN b USING (id) FULL JOIN c USING (id);
ASSERT TABLE o (id INT PRIMARY KEY, a_x INT, b_y INT, c_z INT) WITH (KAFKA_TOPIC = 'O');
INSERT INTO b (ROWTIME, id, y) VALUES (1, 1, 20);
INSERT INTO c (ROWTIME, id, z) VALUES (2, 1, 30);
ASSERT VALUES o VALUES (1, NULL, 20, NULL);
ASSERT VALUES o VALUES (1, NULL, 20, 30);

--@test: INT meets BIGINT in every kind of join
CREATE TABLE small (id INT PRIMARY KEY, ref BIGINT) WITH (KAFKA_TOPIC = 'small', VALUE_FORMAT = 'JSON');
CREATE TABLE large (id BIGINT PRIMARY KEY, ref INT) WITH (KAFKA_TOPIC = 'large', VALUE_FORMAT = 'JSON');
CREATE STREAM s (id BIGINT KEY, n INT) WITH (KAFKA_TOPIC = 's', VALUE_FORMAT = 'JSON');
CREATE STREAM r (id INT KEY, m INT) WITH (KAFKA_TOPIC = 'r', VALUE_FORMAT = 'JSON');
CREATE TABLE keyed AS SELECT small.id AS id, large.ref AS ref FROM small JOIN large ON small.id = large.id;
CREATE TABLE referred AS SELECT large.id AS id, small.ref AS ref FROM large JOIN small ON large.id + 0 = small.id;
CREATE STREAM looked AS SELECT s.id AS id, n, ref FROM s LEFT JOIN small ON s.id = small.id;
CREATE STREAM narrow AS SELECT n, ref FROM s JOIN large ON s.n = large.id;
CREATE STREAM paired AS SELECT id, n, m FROM s JOIN r WITHIN 1 HOUR USING (id);
INSERT INTO small (ROWTIME, id, ref) VALUES (1, 1, 10);
INSERT INTO large (ROWTIME, id, ref) VALUES (2, 1, 20);
INSERT INTO s (ROWTIME, id, n) VALUES (3, 1, 1);
INSERT INTO s (ROWTIME, id, n) VALUES (4, 4294967297, 2);
INSERT INTO r (ROWTIME, id, m) VALUES (5, 1, 3);
DELETE FROM small WHERE id = 1;
ASSERT VALUES keyed VALUES (1, 20);
ASSERT NULL VALUES keyed KEY (1);
ASSERT VALUES referred VALUES (1, 10);
ASSERT NULL VALUES referred KEY (1);
ASSERT VALUES looked VALUES (1, 1, 10);
ASSERT VALUES looked VALUES (4294967297, 2, NULL);
ASSERT VALUES narrow VALUES (1, 20);
ASSERT VALUES paired VALUES (1, 1, 3);

--@test: an event meets every row of its time
CREATE STREAM s (id INT KEY, city STRING) WITH (KAFKA_TOPIC = 's', FORMAT = 'JSON');
CREATE TABLE t (id INT PRIMARY KEY, city STRING, n INT) WITH (KAFKA_TOPIC = 't', FORMAT = 'JSON');
CREATE STREAM o AS SELECT s.city, s.id, t.id, n FROM s LEFT JOIN t ON s.city = t.city AND n > 0;
INSERT INTO t (ROWTIME, id, city, n) VALUES (10, 1, 'Oslo', 1);
INSERT INTO t (ROWTIME, id, city, n) VALUES (10, 2, 'Oslo', 2);
INSERT INTO t (ROWTIME, id, city, n) VALUES (10, 3, 'Oslo', 0);
INSERT INTO t (ROWTIME, id, city, n) VALUES (20, 1, 'Rome', 1);
INSERT INTO t (ROWTIME, id, city, n) VALUES (30, 2, 'Oslo', 3);
INSERT INTO s (ROWTIME, id, city) VALUES (40, 100, 'Oslo');
INSERT INTO s (ROWTIME, id, city) VALUES (15, 101, 'Oslo');
INSERT INTO s (ROWTIME, id, city) VALUES (15, 102, 'Rome');
INSERT INTO s (ROWTIME, id, city) VALUES (20, 103, 'Rome');
INSERT INTO s (ROWTIME, id, city) VALUES (50, 104, NULL);
ASSERT VALUES o (ROWTIME, s_id, t_id, n) VALUES (40, 100, 2, 3);
ASSERT VALUES o (ROWTIME, s_id, t_id, n) VALUES (15, 101, 1, 1);
ASSERT VALUES o (s_id, t_id, n) VALUES (101, 2, 2);
ASSERT VALUES o (s_id, t_id, n) VALUES (102, NULL, NULL);
ASSERT VALUES o (s_id, t_id, n) VALUES (103, 1, 1);
ASSERT VALUES o (s_id, t_id, n) VALUES (104, NULL, NULL);

--@test: an event does not meet a row that has expired
CREATE STREAM s (id INT KEY, city STRING) WITH (KAFKA_TOPIC = 's', FORMAT = 'JSON');
CREATE TABLE t (id INT PRIMARY KEY, city STRING) WITH (KAFKA_TOPIC = 't', FORMAT = 'JSON', TTL = '1 SECOND');
CREATE STREAM o AS SELECT s.city, s.id, t.id FROM s LEFT JOIN t USING (city);
INSERT INTO t (ROWTIME, id, city) VALUES (0, 1, 'Oslo');
INSERT INTO t (ROWTIME, id, city) VALUES (500, 1, 'Oslo');
INSERT INTO s (ROWTIME, id, city) VALUES (1400, 100, 'Oslo');
INSERT INTO s (ROWTIME, id, city) VALUES (1500, 101, 'Oslo');
ASSERT VALUES o (s_id, t_id) VALUES (100, 1);
ASSERT VALUES o (s_id, t_id) VALUES (101, NULL);

--@test: IN of a stream is NULL where a NULL might have matched
CREATE STREAM s (id INT KEY, x INT) WITH (KAFKA_TOPIC = 's', FORMAT = 'JSON');
CREATE TABLE t (id INT PRIMARY KEY, y BIGINT) WITH (KAFKA_TOPIC = 't', FORMAT = 'JSON');
CREATE STREAM o AS SELECT id, x IN (SELECT y FROM t) AS found, NOT EXISTS (SELECT 1 FROM t WHERE y = x) AS absent FROM s;
INSERT INTO s (ROWTIME, id, x) VALUES (1, 1, NULL);
INSERT INTO t (ROWTIME, id, y) VALUES (2, 1, 5);
INSERT INTO s (ROWTIME, id, x) VALUES (3, 2, NULL);
INSERT INTO s (ROWTIME, id, x) VALUES (4, 3, 6);
INSERT INTO t (ROWTIME, id, y) VALUES (5, 2, NULL);
INSERT INTO s (ROWTIME, id, x) VALUES (6, 4, 6);
INSERT INTO s (ROWTIME, id, x) VALUES (7, 5, 5);
ASSERT VALUES o VALUES (1, false, true);
ASSERT VALUES o VALUES (2, NULL, true);
ASSERT VALUES o VALUES (3, false, true);
ASSERT VALUES o VALUES (4, NULL, true);
ASSERT VALUES o VALUES (5, true, false);

--@test: a table's row leaves once a stream has had a match for it
CREATE TABLE users (id INT PRIMARY KEY, name STRING) WITH (KAFKA_TOPIC = 'users', FORMAT = 'JSON');
CREATE STREAM orders (buyer INT) WITH (KAFKA_TOPIC = 'orders', FORMAT = 'JSON');
CREATE TABLE o AS SELECT * FROM users u WHERE NOT EXISTS (SELECT * FROM orders WHERE buyer = u.id);
INSERT INTO users (ROWTIME, id, name) VALUES (1, 1, 'Ada');
INSERT INTO orders (ROWTIME, buyer) VALUES (2, 1);
INSERT INTO orders (ROWTIME, buyer) VALUES (3, 1);
INSERT INTO users (ROWTIME, id, name) VALUES (4, 2, 'Bo');
ASSERT VALUES o VALUES (1, 'Ada');
ASSERT NULL VALUES o KEY (1);
ASSERT VALUES o VALUES (2, 'Bo');

--@test: a stream is not tested against a stream
--@expected.error: the match might come later
CREATE STREAM s (id INT KEY, x INT) WITH (KAFKA_TOPIC = 's', FORMAT = 'JSON');
CREATE STREAM o AS SELECT * FROM s WHERE x IN (SELECT id FROM s);

--@test: every row meets the one row of a total
CREATE TABLE a (id INT PRIMARY KEY, n INT) WITH (KAFKA_TOPIC = 'a', FORMAT = 'JSON');
CREATE TABLE b (id INT PRIMARY KEY, m INT) WITH (KAFKA_TOPIC = 'b', FORMAT = 'JSON');
CREATE TABLE o AS SELECT id, n, most FROM a JOIN (SELECT MAX(m) AS most FROM b) t ON n > most;
INSERT INTO a (ROWTIME, id, n) VALUES (1, 1, 5);
INSERT INTO b (ROWTIME, id, m) VALUES (2, 1, 4);
INSERT INTO b (ROWTIME, id, m) VALUES (3, 2, 6);
ASSERT VALUES o VALUES (1, 5, 4);
ASSERT NULL VALUES o KEY (1);

--@test: UNION ALL of tables is keyed by a label that tells them apart
CREATE TABLE a (id INT PRIMARY KEY, n INT) WITH (KAFKA_TOPIC = 'a', VALUE_FORMAT = 'JSON');
CREATE TABLE b (id BIGINT PRIMARY KEY, n INT) WITH (KAFKA_TOPIC = 'b', VALUE_FORMAT = 'JSON');
CREATE TABLE o AS SELECT 'a' AS origin, id, n FROM a UNION ALL SELECT 'b', id, n FROM b;
ASSERT TABLE o (id BIGINT PRIMARY KEY, origin STRING PRIMARY KEY, n INT) WITH (KAFKA_TOPIC = 'O', KEY_FORMAT = 'JSON');
INSERT INTO a (ROWTIME, id, n) VALUES (1, 1, 10);
INSERT INTO b (ROWTIME, id, n) VALUES (2, 1, 20);
DELETE FROM a WHERE id = 1;
ASSERT VALUES o VALUES (1, 'a', 10);
ASSERT VALUES o VALUES (1, 'b', 20);
ASSERT NULL VALUES o KEY (1, 'a');

--@test: UNION ALL of tables whose keys are not selected
CREATE TABLE a (id INT PRIMARY KEY, n INT) WITH (KAFKA_TOPIC = 'a', FORMAT = 'JSON');
CREATE TABLE b (name STRING PRIMARY KEY, n INT) WITH (KAFKA_TOPIC = 'b', FORMAT = 'JSON');
CREATE TABLE o AS SELECT n FROM a UNION ALL SELECT n FROM b;
CREATE TABLE total AS SELECT SUM(n) AS n FROM (SELECT n FROM a UNION ALL SELECT n FROM b);
INSERT INTO a (ROWTIME, id, n) VALUES (1, 1, 10);
INSERT INTO b (ROWTIME, name, n) VALUES (2, 'x', 10);
DELETE FROM a WHERE id = 1;
ASSERT VALUES o (rowkey, rowkey_1, rowkey_2, n) VALUES (1, NULL, 1, 10);
ASSERT VALUES o (rowkey, rowkey_1, rowkey_2, n) VALUES (NULL, 'x', 2, 10);
ASSERT NULL VALUES o KEY (1, NULL, 1);
ASSERT VALUES total (n) VALUES (10);
ASSERT VALUES total (n) VALUES (20);
ASSERT VALUES total (n) VALUES (10);

--@test: a general join keeps its rows when it is replaced
CREATE TABLE a (id INT PRIMARY KEY, city STRING, n INT) WITH (KAFKA_TOPIC = 'a', FORMAT = 'JSON');
CREATE TABLE b (id INT PRIMARY KEY, city STRING, m INT) WITH (KAFKA_TOPIC = 'b', FORMAT = 'JSON');
CREATE TABLE o AS SELECT a.id, b.id, n, m FROM a JOIN b USING (city);
INSERT INTO a (ROWTIME, id, city, n) VALUES (1, 1, 'Oslo', 10);
INSERT INTO b (ROWTIME, id, city, m) VALUES (2, 1, 'Oslo', 1);
ASSERT VALUES o VALUES (1, 1, 10, 1);
CREATE OR REPLACE TABLE o AS SELECT a.id, b.id, n, m, n + m AS total FROM a JOIN b USING (city);
ASSERT VALUES o VALUES (1, 1, 10, 1, 11);
INSERT INTO b (ROWTIME, id, city, m) VALUES (3, 2, 'Oslo', 2);
DELETE FROM b WHERE id = 1;
ASSERT VALUES o VALUES (1, 2, 10, 2, 12);
ASSERT NULL VALUES o KEY (1, 1);

--@test: an event misses a row that had another join key at its time, and has the first one again
CREATE STREAM s (id INT KEY, k INT) WITH (KAFKA_TOPIC = 's', FORMAT = 'JSON');
CREATE TABLE t (id INT PRIMARY KEY, k INT) WITH (KAFKA_TOPIC = 't', FORMAT = 'JSON');
CREATE STREAM o AS SELECT s.k, s.id AS event, t.id AS found FROM s LEFT JOIN t ON s.k = t.k;
INSERT INTO t (ROWTIME, id, k) VALUES (10, 1, 7), (20, 1, 0), (30, 1, 7), (40, 1, 1), (50, 1, 7), (60, 1, 2), (70, 1, 7), (80, 1, 3), (90, 1, 7);
INSERT INTO s (ROWTIME, id, k) VALUES (25, 1, 7), (45, 2, 7), (65, 3, 7), (85, 4, 7), (95, 5, 7);
ASSERT VALUES o VALUES (7, 1, NULL);
ASSERT VALUES o VALUES (7, 2, NULL);
ASSERT VALUES o VALUES (7, 3, NULL);
ASSERT VALUES o VALUES (7, 4, NULL);
ASSERT VALUES o VALUES (7, 5, 1);

--@test: a table is tested against the rows of a windowed table
CREATE STREAM s (k INT KEY, n INT) WITH (KAFKA_TOPIC = 's', FORMAT = 'JSON');
CREATE TABLE t (id INT PRIMARY KEY, n BIGINT) WITH (KAFKA_TOPIC = 't', FORMAT = 'JSON');
CREATE TABLE w AS SELECT k, SUM(n) AS total FROM s WINDOW TUMBLING (SIZE 1 SECOND) GROUP BY k;
CREATE TABLE o AS SELECT * FROM t WHERE EXISTS (SELECT 1 FROM w WHERE w.total = t.n LIMIT 1);
INSERT INTO t (ROWTIME, id, n) VALUES (1, 1, 5);
INSERT INTO s (ROWTIME, k, n) VALUES (100, 7, 5), (200, 7, 1);
ASSERT VALUES o VALUES (1, 5);
ASSERT NULL VALUES o (id) KEY (1);

--@test: a FULL join USING an INT and a BIGINT has the wider type, and a star keeps the key that USING hides
CREATE TABLE a (id INT PRIMARY KEY, x STRING) WITH (KAFKA_TOPIC = 'a', FORMAT = 'JSON');
CREATE TABLE b (line INT PRIMARY KEY, id BIGINT) WITH (KAFKA_TOPIC = 'b', FORMAT = 'JSON');
CREATE TABLE o AS SELECT * FROM a FULL JOIN b USING (id);
INSERT INTO b VALUES (10, 5000000000);
INSERT INTO a VALUES (1, 'one');
ASSERT TABLE o (ROWKEY INT PRIMARY KEY, b_line INT PRIMARY KEY, id BIGINT, a_x STRING);
ASSERT VALUES o VALUES (NULL, 10, 5000000000, NULL);
ASSERT VALUES o VALUES (1, NULL, 1, 'one');

--@test: sources after a comma meet by the equalities of WHERE, and CROSS JOIN meets a total
CREATE TABLE a (id INT PRIMARY KEY, k INT) WITH (KAFKA_TOPIC = 'a', FORMAT = 'JSON');
CREATE TABLE b (line INT PRIMARY KEY, n INT) WITH (KAFKA_TOPIC = 'b', FORMAT = 'JSON');
CREATE TABLE pairs AS SELECT id, line, n FROM a, b WHERE n > 0 AND k = n;
CREATE TABLE shares AS SELECT line, 100 * n / total AS share FROM b CROSS JOIN (SELECT SUM(n) AS total FROM b) t WHERE total = 10;
CREATE TABLE aliased AS SELECT cross.id, n FROM a cross JOIN b ON cross.id = b.line;
INSERT INTO a VALUES (1, 10);
INSERT INTO b VALUES (1, 10);
ASSERT VALUES pairs VALUES (1, 1, 10);
ASSERT VALUES shares VALUES (1, 100);
ASSERT VALUES aliased VALUES (1, 10);

--@test: a NULL in a UNION takes the type of the other branch, and its key gets a format for several columns
CREATE TABLE a (id INT PRIMARY KEY, x STRING) WITH (KAFKA_TOPIC = 'a', KEY_FORMAT = 'KAFKA', VALUE_FORMAT = 'JSON');
CREATE TABLE b (id INT PRIMARY KEY, n INT) WITH (KAFKA_TOPIC = 'b', KEY_FORMAT = 'KAFKA', VALUE_FORMAT = 'JSON');
CREATE TABLE o AS SELECT x, NULL AS n FROM a UNION SELECT NULL, n FROM b;
INSERT INTO a VALUES (1, 'one');
INSERT INTO b VALUES (1, 2);
ASSERT TABLE o (x STRING PRIMARY KEY, n INT PRIMARY KEY, present BOOLEAN) WITH (KEY_FORMAT = 'JSON');
ASSERT VALUES o (x, n) VALUES ('one', NULL);
ASSERT VALUES o (x, n) VALUES (NULL, 2);
