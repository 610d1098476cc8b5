--@test: both zeros are one group
CREATE STREAM a (id DOUBLE KEY, va INT) WITH (KAFKA_TOPIC = 'a', FORMAT = 'JSON');
CREATE TABLE o AS SELECT id, CAST(id AS STRING) AS text, COUNT(*) AS n FROM a GROUP BY id;
INSERT INTO a (ROWTIME, id, va) VALUES (1, CAST('-0.0' AS DOUBLE), 0);
INSERT INTO a (ROWTIME, id, va) VALUES (2, 0E0, 0);
ASSERT VALUES o (text, n) VALUES ('0.0', 1);
ASSERT VALUES o (text, n) VALUES ('0.0', 2);

--@test: both zeros are one group inside a struct and an array
CREATE STREAM a (id DOUBLE KEY, va INT) WITH (KAFKA_TOPIC = 'a', FORMAT = 'JSON');
CREATE TABLE o AS SELECT STRUCT(x := ARRAY[id]) AS k, COUNT(*) AS n FROM a GROUP BY STRUCT(x := ARRAY[id]);
INSERT INTO a (ROWTIME, id, va) VALUES (1, CAST('-0.0' AS DOUBLE), 0);
INSERT INTO a (ROWTIME, id, va) VALUES (2, 0E0, 0);
ASSERT VALUES o (n) VALUES (1);
ASSERT VALUES o (n) VALUES (2);

--@test: both zeros are one distinct value
CREATE STREAM a (id INT KEY, x DOUBLE) WITH (KAFKA_TOPIC = 'a', FORMAT = 'JSON');
CREATE TABLE o AS SELECT id, COUNT_DISTINCT(x) AS exact, APPROX_COUNT_DISTINCT(x) AS rough, ARRAY_LENGTH(COLLECT_SET(x)) AS collected,
  ARRAY_LENGTH(TOPKDISTINCT(x, 2)) AS top, CAST(ATTR(x) AS STRING) AS shared FROM a GROUP BY id;
INSERT INTO a (ROWTIME, id, x) VALUES (1, 1, CAST('-0.0' AS DOUBLE));
INSERT INTO a (ROWTIME, id, x) VALUES (2, 1, 0E0);
ASSERT VALUES o (exact, rough, collected, top, shared) VALUES (1, 1, 1, 1, '0.0');
ASSERT VALUES o (exact, rough, collected, top, shared) VALUES (1, 1, 1, 1, '0.0');

--@test: both zeros are one row of a table
CREATE TABLE a (id DOUBLE PRIMARY KEY, va INT) WITH (KAFKA_TOPIC = 'a', FORMAT = 'JSON');
CREATE TABLE o AS SELECT 1 AS k, SUM(va) AS total FROM a GROUP BY 1;
INSERT INTO a (ROWTIME, id, va) VALUES (1, CAST('-0.0' AS DOUBLE), 1);
INSERT INTO a (ROWTIME, id, va) VALUES (2, 0E0, 10);
ASSERT VALUES o (total) VALUES (1);
ASSERT VALUES o (total) VALUES (10);

--@test: both zeros meet in joins, and a value keeps its sign
CREATE STREAM a (id DOUBLE KEY, va INT) WITH (KAFKA_TOPIC = 'a', FORMAT = 'JSON');
CREATE STREAM b (id DOUBLE KEY, vb INT) WITH (KAFKA_TOPIC = 'b', FORMAT = 'JSON');
CREATE TABLE c (id DOUBLE PRIMARY KEY, vc INT) WITH (KAFKA_TOPIC = 'c', FORMAT = 'JSON');
CREATE STREAM o AS SELECT a.id AS id, CAST(a.id AS STRING) AS text, vb, vc FROM a JOIN b WITHIN 1 HOUR ON a.id = b.id JOIN c ON a.id = c.id;
INSERT INTO c (ROWTIME, id, vc) VALUES (1, CAST('-0.0' AS DOUBLE), 3);
INSERT INTO b (ROWTIME, id, vb) VALUES (2, 0E0, 2);
INSERT INTO a (ROWTIME, id, va) VALUES (3, CAST('-0.0' AS DOUBLE), 1);
ASSERT VALUES o (text, vb, vc) VALUES ('-0.0', 2, 3);

--@test: a foreign key of -0.0 finds its row
CREATE TABLE a (id INT PRIMARY KEY, va INT) WITH (KAFKA_TOPIC = 'a', FORMAT = 'JSON');
CREATE TABLE b (id DOUBLE PRIMARY KEY, vb INT) WITH (KAFKA_TOPIC = 'b', FORMAT = 'JSON');
CREATE TABLE o AS SELECT a.id AS id, vb FROM a JOIN b ON va * -1E0 = b.id;
INSERT INTO b (ROWTIME, id, vb) VALUES (1, 0E0, 7);
INSERT INTO a (ROWTIME, id, va) VALUES (2, 1, 0);
ASSERT VALUES o (id, vb) VALUES (1, 7);
