--@test: a subquery keeps its NULL group
CREATE STREAM a (id INT KEY, va INT) WITH (KAFKA_TOPIC = 'a', FORMAT = 'JSON');
CREATE TABLE o AS SELECT COALESCE(va, -1) AS k, SUM(n) AS n FROM (SELECT va, COUNT(*) AS n FROM a GROUP BY va) GROUP BY COALESCE(va, -1);
INSERT INTO a (ROWTIME, id, va) VALUES (1, 1, NULL);
INSERT INTO a (ROWTIME, id, va) VALUES (2, 1, NULL);
ASSERT VALUES o (k, n) VALUES (-1, 1);
ASSERT VALUES o (k, n) VALUES (-1, 2);

--@test: a result table has no NULL key, though its subquery gives the key
CREATE STREAM a (id INT KEY, va INT) WITH (KAFKA_TOPIC = 'a', FORMAT = 'JSON');
CREATE TABLE o AS SELECT * FROM (SELECT va, COUNT(*) AS n FROM a GROUP BY va);
INSERT INTO a (ROWTIME, id, va) VALUES (1, 1, NULL);
INSERT INTO a (ROWTIME, id, va) VALUES (2, 1, 5);
ASSERT VALUES o (va, n) VALUES (5, 1);

--@test: an outer join pads a subquery's NULL group
CREATE STREAM a (id INT KEY, va INT) WITH (KAFKA_TOPIC = 'a', FORMAT = 'JSON');
CREATE TABLE b (id INT PRIMARY KEY, vb INT) WITH (KAFKA_TOPIC = 'b', FORMAT = 'JSON');
CREATE TABLE o AS SELECT COALESCE(vb, -1) AS k, SUM(n) AS n FROM (SELECT va, COUNT(*) AS n FROM a GROUP BY va) g LEFT JOIN b ON g.va = b.id GROUP BY COALESCE(vb, -1);
INSERT INTO a (ROWTIME, id, va) VALUES (1, 1, NULL);
ASSERT VALUES o (k, n) VALUES (-1, 1);

--@test: a subquery's emptied group goes
CREATE TABLE a (id INT PRIMARY KEY, va INT) WITH (KAFKA_TOPIC = 'a', FORMAT = 'JSON');
CREATE TABLE o AS SELECT 1 AS k, COUNT(*) AS n FROM (SELECT va, SUM(id) AS total FROM a GROUP BY va) GROUP BY 1;
INSERT INTO a (ROWTIME, id, va) VALUES (1, 1, 5);
DELETE FROM a WHERE id = 1;
ASSERT VALUES o (n) VALUES (1);
ASSERT VALUES o (n) VALUES (0);

--@test: a subquery's emptied group is deleted from the result
CREATE TABLE a (id INT PRIMARY KEY, va INT) WITH (KAFKA_TOPIC = 'a', FORMAT = 'JSON');
CREATE TABLE o AS SELECT * FROM (SELECT va, COUNT(*) AS n FROM a GROUP BY va);
INSERT INTO a (ROWTIME, id, va) VALUES (1, 1, 5);
DELETE FROM a WHERE id = 1;
ASSERT VALUES o (va, n) VALUES (5, 1);
ASSERT NULL VALUES o (va) KEY (5);

--@test: a subquery's NULL group takes part in a foreign-key join
CREATE STREAM a (id INT KEY, va INT) WITH (KAFKA_TOPIC = 'a', FORMAT = 'JSON');
CREATE TABLE b (id BIGINT PRIMARY KEY, vb INT) WITH (KAFKA_TOPIC = 'b', FORMAT = 'JSON');
CREATE TABLE o AS SELECT vb, SUM(n) AS n FROM (SELECT va, COUNT(*) AS n FROM a GROUP BY va) g JOIN b ON g.n = b.id GROUP BY vb;
INSERT INTO b (ROWTIME, id, vb) VALUES (1, 1, 7);
INSERT INTO a (ROWTIME, id, va) VALUES (2, 1, NULL);
ASSERT VALUES o (vb, n) VALUES (7, 1);

--@test: a windowed subquery keeps its NULL group
CREATE STREAM a (id INT KEY, va INT) WITH (KAFKA_TOPIC = 'a', FORMAT = 'JSON');
CREATE TABLE o AS SELECT 1 AS k, SUM(n) AS n
  FROM (SELECT id, va, COUNT(*) AS n FROM a WINDOW HOPPING (SIZE 2 SECONDS, ADVANCE BY 1 SECOND) GROUP BY id, va) GROUP BY 1;
INSERT INTO a (ROWTIME, id, va) VALUES (5000, 1, NULL);
ASSERT VALUES o (n) VALUES (1);
ASSERT VALUES o (n) VALUES (2);
