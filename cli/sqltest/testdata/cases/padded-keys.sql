--@test: a stream's padded key finds no row of the next table
CREATE STREAM a (id INT KEY, va INT) WITH (KAFKA_TOPIC = 'a', FORMAT = 'JSON');
CREATE TABLE b (id INT PRIMARY KEY, vb INT) WITH (KAFKA_TOPIC = 'b', FORMAT = 'JSON');
CREATE TABLE c (id INT PRIMARY KEY, vc INT) WITH (KAFKA_TOPIC = 'c', FORMAT = 'JSON');
CREATE STREAM o AS SELECT a.id AS id, b.id AS bid, vc FROM a LEFT JOIN b ON a.id = b.id LEFT JOIN c ON b.id = c.id;
INSERT INTO c (ROWTIME, id, vc) VALUES (1, 1, 10);
INSERT INTO c (ROWTIME, id, vc) VALUES (2, 2, 20);
INSERT INTO b (ROWTIME, id, vb) VALUES (3, 2, 0);
INSERT INTO a (ROWTIME, id, va) VALUES (4, 1, 0);
INSERT INTO a (ROWTIME, id, va) VALUES (5, 2, 0);
ASSERT VALUES o (id, bid, vc) VALUES (1, NULL, NULL);
ASSERT VALUES o (id, bid, vc) VALUES (2, 2, 20);

--@test: a table's padded key finds the next table's row only while it has a match
CREATE TABLE a (id INT PRIMARY KEY, va INT) WITH (KAFKA_TOPIC = 'a', FORMAT = 'JSON');
CREATE TABLE b (id INT PRIMARY KEY, vb INT) WITH (KAFKA_TOPIC = 'b', FORMAT = 'JSON');
CREATE TABLE c (id INT PRIMARY KEY, vc INT) WITH (KAFKA_TOPIC = 'c', FORMAT = 'JSON');
CREATE TABLE o AS SELECT a.id AS id, b.id AS bid, vc FROM a LEFT JOIN b ON a.id = b.id LEFT JOIN c ON b.id = c.id;
INSERT INTO c (ROWTIME, id, vc) VALUES (1, 1, 10);
INSERT INTO c (ROWTIME, id, vc) VALUES (2, 2, 20);
INSERT INTO b (ROWTIME, id, vb) VALUES (3, 2, 0);
INSERT INTO a (ROWTIME, id, va) VALUES (4, 1, 0);
INSERT INTO a (ROWTIME, id, va) VALUES (5, 2, 0);
INSERT INTO b (ROWTIME, id, vb) VALUES (6, 1, 0);
DELETE FROM b WHERE id = 1;
ASSERT VALUES o (id, bid, vc) VALUES (1, NULL, NULL);
ASSERT VALUES o (id, bid, vc) VALUES (2, 2, 20);
ASSERT VALUES o (id, bid, vc) VALUES (1, 1, 10);
ASSERT VALUES o (id, bid, vc) VALUES (1, NULL, NULL);

--@test: an inner join on a padded key drops the row
CREATE STREAM a (id INT KEY, va INT) WITH (KAFKA_TOPIC = 'a', FORMAT = 'JSON');
CREATE TABLE b (id INT PRIMARY KEY, vb INT) WITH (KAFKA_TOPIC = 'b', FORMAT = 'JSON');
CREATE TABLE c (id INT PRIMARY KEY, vc INT) WITH (KAFKA_TOPIC = 'c', FORMAT = 'JSON');
CREATE STREAM o AS SELECT a.id AS id, b.id AS bid, vc FROM a LEFT JOIN b ON a.id = b.id JOIN c ON b.id = c.id;
INSERT INTO c (ROWTIME, id, vc) VALUES (1, 1, 10);
INSERT INTO c (ROWTIME, id, vc) VALUES (2, 2, 20);
INSERT INTO b (ROWTIME, id, vb) VALUES (3, 2, 0);
INSERT INTO a (ROWTIME, id, va) VALUES (4, 1, 0);
INSERT INTO a (ROWTIME, id, va) VALUES (5, 2, 0);
ASSERT VALUES o (id, bid, vc) VALUES (2, 2, 20);

--@test: streams do not meet on a padded key
CREATE STREAM a (id INT KEY, va INT) WITH (KAFKA_TOPIC = 'a', FORMAT = 'JSON');
CREATE STREAM b (id INT KEY, vb INT) WITH (KAFKA_TOPIC = 'b', FORMAT = 'JSON');
CREATE STREAM c (id INT KEY, vc INT) WITH (KAFKA_TOPIC = 'c', FORMAT = 'JSON');
CREATE STREAM o AS SELECT a.id AS id, b.id AS bid, vc FROM a LEFT JOIN b WITHIN 1 HOUR ON a.id = b.id LEFT JOIN c WITHIN 1 HOUR ON b.id = c.id;
INSERT INTO c (ROWTIME, id, vc) VALUES (1, 1, 10);
INSERT INTO c (ROWTIME, id, vc) VALUES (2, 2, 20);
INSERT INTO b (ROWTIME, id, vb) VALUES (3, 2, 0);
INSERT INTO a (ROWTIME, id, va) VALUES (4, 1, 0);
INSERT INTO a (ROWTIME, id, va) VALUES (5, 2, 0);
ASSERT VALUES o (id, bid, vc) VALUES (1, NULL, NULL);
ASSERT VALUES o (id, bid, vc) VALUES (2, 2, 20);

--@test: RIGHT JOIN pads the left key
CREATE TABLE a (id INT PRIMARY KEY, va INT) WITH (KAFKA_TOPIC = 'a', FORMAT = 'JSON');
CREATE TABLE b (id INT PRIMARY KEY, vb INT) WITH (KAFKA_TOPIC = 'b', FORMAT = 'JSON');
CREATE TABLE c (id INT PRIMARY KEY, vc INT) WITH (KAFKA_TOPIC = 'c', FORMAT = 'JSON');
CREATE TABLE o AS SELECT a.id AS id, vc FROM b RIGHT JOIN a ON a.id = b.id LEFT JOIN c ON b.id = c.id;
INSERT INTO c (ROWTIME, id, vc) VALUES (1, 1, 10);
INSERT INTO c (ROWTIME, id, vc) VALUES (2, 2, 20);
INSERT INTO b (ROWTIME, id, vb) VALUES (3, 2, 0);
INSERT INTO a (ROWTIME, id, va) VALUES (4, 1, 0);
INSERT INTO a (ROWTIME, id, va) VALUES (5, 2, 0);
ASSERT VALUES o (id, vc) VALUES (1, NULL);
ASSERT VALUES o (id, vc) VALUES (2, 20);

--@test: FULL JOIN pads both keys
CREATE STREAM a (id INT KEY, va INT) WITH (KAFKA_TOPIC = 'a', FORMAT = 'JSON');
CREATE STREAM b (id INT KEY, vb INT) WITH (KAFKA_TOPIC = 'b', FORMAT = 'JSON');
CREATE TABLE c (id INT PRIMARY KEY, vc INT) WITH (KAFKA_TOPIC = 'c', FORMAT = 'JSON');
CREATE STREAM o AS SELECT c.id AS id, a.id AS aid, vc FROM a FULL JOIN b WITHIN 1 HOUR ON a.id = b.id LEFT JOIN c ON b.id = c.id;
INSERT INTO c (ROWTIME, id, vc) VALUES (1, 1, 10);
INSERT INTO c (ROWTIME, id, vc) VALUES (2, 2, 20);
INSERT INTO b (ROWTIME, id, vb) VALUES (3, 2, 0);
INSERT INTO a (ROWTIME, id, va) VALUES (4, 1, 0);
INSERT INTO a (ROWTIME, id, va) VALUES (5, 2, 0);
ASSERT VALUES o (aid, vc) VALUES (NULL, 20);
ASSERT VALUES o (aid, vc) VALUES (1, NULL);
ASSERT VALUES o (aid, vc) VALUES (2, 20);

--@test: a subquery's padded key is NULL outside
CREATE STREAM a (id INT KEY, va INT) WITH (KAFKA_TOPIC = 'a', FORMAT = 'JSON');
CREATE TABLE b (id INT PRIMARY KEY, vb INT) WITH (KAFKA_TOPIC = 'b', FORMAT = 'JSON');
CREATE TABLE c (id INT PRIMARY KEY, vc INT) WITH (KAFKA_TOPIC = 'c', FORMAT = 'JSON');
CREATE STREAM o AS SELECT bid, va FROM (SELECT b.id AS bid, va FROM a LEFT JOIN b ON a.id = b.id) WHERE bid IS NULL;
INSERT INTO c (ROWTIME, id, vc) VALUES (1, 1, 10);
INSERT INTO c (ROWTIME, id, vc) VALUES (2, 2, 20);
INSERT INTO b (ROWTIME, id, vb) VALUES (3, 2, 0);
INSERT INTO a (ROWTIME, id, va) VALUES (4, 1, 0);
INSERT INTO a (ROWTIME, id, va) VALUES (5, 2, 0);
ASSERT VALUES o (bid, va) VALUES (1, 0);

--@test: a joined subquery's padded key matches nothing
CREATE STREAM a (id INT KEY, va INT) WITH (KAFKA_TOPIC = 'a', FORMAT = 'JSON');
CREATE TABLE b (id INT PRIMARY KEY, vb INT) WITH (KAFKA_TOPIC = 'b', FORMAT = 'JSON');
CREATE TABLE c (id INT PRIMARY KEY, vc INT) WITH (KAFKA_TOPIC = 'c', FORMAT = 'JSON');
CREATE STREAM o AS SELECT c.id AS id, vc FROM (SELECT b.id AS bid, va FROM a LEFT JOIN b ON a.id = b.id) s LEFT JOIN c ON s.bid = c.id;
INSERT INTO c (ROWTIME, id, vc) VALUES (1, 1, 10);
INSERT INTO c (ROWTIME, id, vc) VALUES (2, 2, 20);
INSERT INTO b (ROWTIME, id, vb) VALUES (3, 2, 0);
INSERT INTO a (ROWTIME, id, va) VALUES (4, 1, 0);
INSERT INTO a (ROWTIME, id, va) VALUES (5, 2, 0);
ASSERT VALUES o (id, vc) VALUES (1, NULL);
ASSERT VALUES o (id, vc) VALUES (2, 20);

--@test: a padded key is no group, and WHERE finds it NULL
CREATE STREAM a (id INT KEY, va INT) WITH (KAFKA_TOPIC = 'a', FORMAT = 'JSON');
CREATE TABLE b (id INT PRIMARY KEY, vb INT) WITH (KAFKA_TOPIC = 'b', FORMAT = 'JSON');
CREATE TABLE c (id INT PRIMARY KEY, vc INT) WITH (KAFKA_TOPIC = 'c', FORMAT = 'JSON');
CREATE TABLE o AS SELECT b.id AS id, COUNT(*) AS n FROM a LEFT JOIN b ON a.id = b.id GROUP BY b.id;
CREATE STREAM alone AS SELECT a.id AS id, va FROM a LEFT JOIN b ON a.id = b.id WHERE b.id IS NULL;
INSERT INTO c (ROWTIME, id, vc) VALUES (1, 1, 10);
INSERT INTO c (ROWTIME, id, vc) VALUES (2, 2, 20);
INSERT INTO b (ROWTIME, id, vb) VALUES (3, 2, 0);
INSERT INTO a (ROWTIME, id, va) VALUES (4, 1, 0);
INSERT INTO a (ROWTIME, id, va) VALUES (5, 2, 0);
ASSERT VALUES o (id, n) VALUES (2, 1);
ASSERT VALUES alone (id) VALUES (1);

--@test: a branch of UNION ALL in a subquery gives its padded key as NULL
CREATE STREAM a (id INT KEY, va INT) WITH (KAFKA_TOPIC = 'a', FORMAT = 'JSON');
CREATE TABLE b (id INT PRIMARY KEY, vb INT) WITH (KAFKA_TOPIC = 'b', FORMAT = 'JSON');
CREATE TABLE c (id INT PRIMARY KEY, vc INT) WITH (KAFKA_TOPIC = 'c', FORMAT = 'JSON');
CREATE STREAM o AS SELECT id, AS_VALUE(id) AS copy FROM (SELECT b.id AS id FROM a LEFT JOIN b ON a.id = b.id UNION ALL SELECT id FROM a WHERE id > 5);
INSERT INTO c (ROWTIME, id, vc) VALUES (1, 1, 10);
INSERT INTO c (ROWTIME, id, vc) VALUES (2, 2, 20);
INSERT INTO b (ROWTIME, id, vb) VALUES (3, 2, 0);
INSERT INTO a (ROWTIME, id, va) VALUES (4, 1, 0);
INSERT INTO a (ROWTIME, id, va) VALUES (5, 2, 0);
ASSERT VALUES o (copy) VALUES (NULL);
ASSERT VALUES o (copy) VALUES (2);

--@test: a FULL join of tables on a padded key is refused
--@expected.error: io.confluent.ksql.util.KsqlException
CREATE TABLE a (id INT PRIMARY KEY, va INT) WITH (KAFKA_TOPIC = 'a', FORMAT = 'JSON');
CREATE TABLE b (id INT PRIMARY KEY, vb INT) WITH (KAFKA_TOPIC = 'b', FORMAT = 'JSON');
CREATE TABLE c (id INT PRIMARY KEY, vc INT) WITH (KAFKA_TOPIC = 'c', FORMAT = 'JSON');
CREATE TABLE o AS SELECT ROWKEY, vc FROM a LEFT JOIN b ON a.id = b.id FULL JOIN c ON b.id = c.id;

--@test: WITHIN has the same bounds in a RIGHT JOIN
CREATE STREAM a (id INT KEY, va INT) WITH (KAFKA_TOPIC = 'a', FORMAT = 'JSON');
CREATE STREAM b (id INT KEY, vb INT) WITH (KAFKA_TOPIC = 'b', FORMAT = 'JSON');
CREATE STREAM o AS SELECT b.id AS id, va, vb FROM a RIGHT JOIN b WITHIN (0 SECONDS, 10 SECONDS) ON a.id = b.id;
INSERT INTO a (ROWTIME, id, va) VALUES (5000, 1, 1);
INSERT INTO b (ROWTIME, id, vb) VALUES (9000, 1, 2);
INSERT INTO b (ROWTIME, id, vb) VALUES (1000, 1, 3);
ASSERT VALUES o (va, vb) VALUES (1, 2);
ASSERT VALUES o (va, vb) VALUES (NULL, 3);
