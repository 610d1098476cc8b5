--@test: a stream starts at the first record of a time, and reads all that follows it
CREATE STREAM clicks (id INT KEY, n INT) WITH (KAFKA_TOPIC = 'clicks', FORMAT = 'JSON');
INSERT INTO clicks (ROWTIME, id, n) VALUES (1000, 1, 1);
INSERT INTO clicks (ROWTIME, id, n) VALUES (2000, 2, 2);
INSERT INTO clicks (ROWTIME, id, n) VALUES (1500, 3, 3);
CREATE STREAM recent WITH (START_TIMESTAMP = '1970-01-01T00:00:02Z') AS SELECT id, n, ROWOFFSET AS position FROM clicks;
INSERT INTO clicks (ROWTIME, id, n) VALUES (3000, 4, 4);
ASSERT VALUES recent (id, position) VALUES (2, 1);
ASSERT VALUES recent (id, position) VALUES (3, 2);
ASSERT VALUES recent (id, position) VALUES (4, 3);

--@test: a time after the last record starts at the end
CREATE STREAM clicks (id INT KEY, n INT) WITH (KAFKA_TOPIC = 'clicks', FORMAT = 'JSON');
INSERT INTO clicks (ROWTIME, id, n) VALUES (1000, 1, 1);
SET 'auto.offset.reset' = '1970-01-02';
CREATE STREAM recent AS SELECT * FROM clicks;
INSERT INTO clicks (ROWTIME, id, n) VALUES (3000, 2, 2);
ASSERT VALUES recent (id) VALUES (2);

--@test: an aggregate counts from its offsets on, and a replacement does not go back to them
CREATE STREAM clicks (id INT KEY, n INT) WITH (KAFKA_TOPIC = 'clicks', FORMAT = 'JSON');
INSERT INTO clicks VALUES (1, 1);
INSERT INTO clicks VALUES (1, 10);
CREATE TABLE totals WITH (START_OFFSETS = '0:1') AS SELECT id, SUM(n) AS n FROM clicks GROUP BY id;
INSERT INTO clicks VALUES (1, 100);
CREATE OR REPLACE TABLE totals WITH (START_OFFSETS = '0:1') AS SELECT id, SUM(n) AS n FROM clicks WHERE n > 0 GROUP BY id;
INSERT INTO clicks VALUES (1, 1000);
ASSERT VALUES totals (id, n) VALUES (1, 10);
ASSERT VALUES totals (id, n) VALUES (1, 110);
ASSERT VALUES totals (id, n) VALUES (1, 1110);

--@test: a joined table is read whole, though it shares the stream's topic
CREATE STREAM edits (id INT KEY, name STRING, boss INT) WITH (KAFKA_TOPIC = 'staff', FORMAT = 'JSON');
CREATE TABLE staff (id INT PRIMARY KEY, name STRING) WITH (KAFKA_TOPIC = 'staff', FORMAT = 'JSON');
INSERT INTO edits (ROWTIME, id, name, boss) VALUES (1000, 1, 'ann', 1);
INSERT INTO edits (ROWTIME, id, name, boss) VALUES (2000, 2, 'bob', 1);
SET 'auto.offset.reset' = 'latest';
CREATE STREAM reports WITH (START_TIMESTAMP = 2000) AS
  SELECT e.boss, e.name AS name, s.name AS boss_name FROM edits e LEFT JOIN staff s ON e.boss = s.id;
ASSERT VALUES reports (name, boss_name) VALUES ('bob', 'ann');

--@test: each topic of an INSERT has its own offsets
CREATE STREAM a (id INT KEY, n INT) WITH (KAFKA_TOPIC = 'a', FORMAT = 'JSON');
CREATE STREAM b (id INT KEY, n INT) WITH (KAFKA_TOPIC = 'b', FORMAT = 'JSON');
CREATE STREAM merged (id INT KEY, n INT) WITH (KAFKA_TOPIC = 'merged', FORMAT = 'JSON');
INSERT INTO a (ROWTIME, id, n) VALUES (1, 1, 1);
INSERT INTO b (ROWTIME, id, n) VALUES (2, 2, 2);
INSERT INTO a (ROWTIME, id, n) VALUES (3, 3, 3);
INSERT INTO merged WITH (START_OFFSETS = 'a:0:1, b:*:earliest') SELECT * FROM a UNION ALL SELECT * FROM b;
ASSERT VALUES merged (id) VALUES (2);
ASSERT VALUES merged (id) VALUES (3);
