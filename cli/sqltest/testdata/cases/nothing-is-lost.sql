--@test: by default a record that is left out is a dead letter
CREATE STREAM raw (k STRING KEY, text STRING) WITH (KAFKA_TOPIC = 'sales', FORMAT = 'KAFKA');
CREATE STREAM sales (k STRING KEY, n INT, ts BIGINT) WITH (KAFKA_TOPIC = 'sales', VALUE_FORMAT = 'JSON', TIMESTAMP = 'ts');
CREATE TABLE counts AS SELECT n, COUNT(*) AS c FROM sales WINDOW TUMBLING (SIZE 1 SECOND, GRACE PERIOD 0 SECONDS) GROUP BY n;
INSERT INTO raw (ROWTIME, k, text) VALUES (1, 'a', '{"n": 1, "ts": 5000}');
INSERT INTO raw (ROWTIME, k, text) VALUES (2, 'b', '{"n": ');
INSERT INTO raw (ROWTIME, k, text) VALUES (3, 'c', '{"n": 1}');
INSERT INTO raw (ROWTIME, k, text) VALUES (4, 'd', '{"ts": 5000}');
INSERT INTO raw (ROWTIME, k, text) VALUES (5000, 'e', NULL);
INSERT INTO raw (ROWTIME, k, text) VALUES (6, 'f', '{"n": 1, "ts": 10}');
ASSERT VALUES sluice_dead_letters (query_id, reason, source_topic, source_partition, source_offset, record_time, content, record_key, record_value)
  VALUES ('CTAS_COUNTS_0', 'undecodable', 'sales', 0, 1, 2, 'record', TO_BYTES('b', 'utf8'), TO_BYTES('{"n": ', 'utf8'));
ASSERT VALUES sluice_dead_letters (reason, source_offset) VALUES ('bad_timestamp', 2);
ASSERT VALUES sluice_dead_letters (reason, source_offset) VALUES ('null_key', 3);
ASSERT VALUES sluice_dead_letters (reason, source_offset) VALUES ('null_value', 4);
ASSERT VALUES sluice_dead_letters (reason, source_offset) VALUES ('late', 5);

--@test: a failed expression, a missed window and ON_ERROR = 'skip' make no letter
CREATE STREAM sales (k STRING KEY, n INT) WITH (KAFKA_TOPIC = 'sales', VALUE_FORMAT = 'JSON');
CREATE STREAM shares AS SELECT k, 10 / n AS share FROM sales;
CREATE TABLE kept AS SELECT k, COUNT(*) AS c FROM sales WINDOW HOPPING (SIZE 2 SECONDS, ADVANCE BY 1 SECOND, GRACE PERIOD 0 SECONDS) GROUP BY k;
CREATE TABLE skipped WITH (ON_ERROR = 'skip') AS SELECT k, COUNT(*) AS c FROM sales WINDOW TUMBLING (SIZE 1 SECOND, GRACE PERIOD 0 SECONDS) GROUP BY k;
INSERT INTO sales (ROWTIME, k, n) VALUES (5000, 'a', 0);
INSERT INTO sales (ROWTIME, k, n) VALUES (4500, 'a', 1);
INSERT INTO sales (ROWTIME, k, n) VALUES (1000, 'a', 1);
INSERT INTO sales (ROWTIME, k, n) VALUES (2000, 'a', 1);
ASSERT VALUES shares (share) VALUES (NULL);
ASSERT VALUES sluice_dead_letters (query_id, reason, record_time) VALUES ('CTAS_KEPT_1', 'late', 1000);
ASSERT VALUES sluice_dead_letters (query_id, reason, record_time) VALUES ('CTAS_KEPT_1', 'late', 2000);

--@test: ON_ERROR = 'dead_letter' needs no topic
CREATE STREAM sales (k STRING KEY, n INT) WITH (KAFKA_TOPIC = 'sales', VALUE_FORMAT = 'JSON');
CREATE STREAM shares WITH (ON_ERROR = 'dead_letter') AS SELECT k, 10 / n AS share FROM sales;
INSERT INTO sales VALUES ('a', 0);
INSERT INTO sales VALUES ('b', 5);
ASSERT VALUES shares (k) VALUES ('b');
ASSERT VALUES sluice_dead_letters (reason, record_key) VALUES ('expression', TO_BYTES('a', 'utf8'));

--@test: queries that leave out dead letters, or what was made of them, do not loop
CREATE STREAM sales (k STRING KEY, n INT) WITH (KAFKA_TOPIC = 'sales', VALUE_FORMAT = 'JSON');
CREATE TABLE counts AS SELECT n, COUNT(*) AS c FROM sales GROUP BY n;
CREATE STREAM copied AS SELECT query_id, NULLIF(reason, reason) AS nothing FROM sluice_dead_letters;
CREATE TABLE direct AS SELECT NULLIF(reason, reason) AS nothing, COUNT(*) AS c FROM sluice_dead_letters GROUP BY NULLIF(reason, reason);
CREATE TABLE indirect AS SELECT nothing, COUNT(*) AS c FROM copied GROUP BY nothing;
INSERT INTO sales VALUES ('a', NULL);
INSERT INTO sales VALUES ('b', NULL);
ASSERT VALUES sluice_dead_letters (query_id, source_offset) VALUES ('CTAS_COUNTS_0', 0);
ASSERT VALUES sluice_dead_letters (query_id, source_offset) VALUES ('CTAS_COUNTS_0', 1);

--@test: a letter that is too large for the query's topic has its content in the cluster's
CREATE STREAM sizes (k STRING KEY, n INT) WITH (KAFKA_TOPIC = 'sizes', VALUE_FORMAT = 'JSON');
CREATE TABLE texts WITH (DEAD_LETTER_TOPIC = 'dead') AS SELECT k, LPAD('', MAX(n), 'x') AS a, LPAD('', MAX(n), 'y') AS b FROM sizes GROUP BY k;
CREATE STREAM dead (text STRING) WITH (KAFKA_TOPIC = 'dead', FORMAT = 'KAFKA');
INSERT INTO sizes VALUES ('a', 600000);
ASSERT VALUES sluice_dead_letters (reason, content) VALUES ('unwritable', 'row');
