--@test: a record that cannot be decoded keeps its bytes, and says where it was
CREATE STREAM raw (k STRING KEY, text STRING) WITH (KAFKA_TOPIC = 'sales', FORMAT = 'KAFKA');
CREATE STREAM sales (k STRING KEY, n INT) WITH (KAFKA_TOPIC = 'sales', VALUE_FORMAT = 'JSON');
CREATE STREAM copied WITH (DEAD_LETTER_TOPIC = 'dead') AS SELECT * FROM sales;
CREATE STREAM dead (k STRING KEY, text STRING, headers ARRAY<STRUCT<key STRING, value BYTES>> HEADERS) WITH (KAFKA_TOPIC = 'dead', FORMAT = 'KAFKA');
CREATE STREAM seen WITH (VALUE_FORMAT = 'JSON') AS
  SELECT k, text, ARRAY_JOIN(TRANSFORM(FILTER(headers, h => h->key <> 'sluice.error.message'), h => h->key + '=' + FROM_BYTES(h->value, 'utf8')), ' ') AS labels FROM dead;
INSERT INTO raw (ROWTIME, k, text) VALUES (10, 'a', '{"n": 1}');
INSERT INTO raw (ROWTIME, k, text) VALUES (20, 'b', '{"n": ');
INSERT INTO raw (ROWTIME, k, text) VALUES (30, 'c', '{"n": 3}');
ASSERT VALUES copied (k) VALUES ('a');
ASSERT VALUES copied (k) VALUES ('c');
ASSERT VALUES seen (k, text, labels) VALUES ('b', '{"n": ',
  'sluice.error.query=CSAS_COPIED_0 sluice.error.reason=undecodable sluice.error.topic=sales sluice.error.partition=0 sluice.error.offset=1 sluice.error.timestamp=20 sluice.error.content=record');

--@test: an event on which expressions fail is one letter, and no result
CREATE STREAM sales (k STRING KEY, n INT) WITH (KAFKA_TOPIC = 'sales', VALUE_FORMAT = 'JSON');
CREATE STREAM shares WITH (DEAD_LETTER_TOPIC = 'dead') AS SELECT k, 10 / n AS a, 20 / n AS b FROM sales WHERE 10 / (n - 1) > 0 OR n < 2;
CREATE STREAM dead (k STRING KEY, n INT) WITH (KAFKA_TOPIC = 'dead', VALUE_FORMAT = 'JSON');
INSERT INTO sales VALUES ('item', 0);
INSERT INTO sales VALUES ('where', 1);
INSERT INTO sales VALUES ('good', 2);
ASSERT VALUES shares (k, a, b) VALUES ('good', 5, 10);
ASSERT VALUES dead (k, n) VALUES ('item', 0);
ASSERT VALUES dead (k, n) VALUES ('where', 1);

--@test: a guarded expression is no error
CREATE STREAM sales (k STRING KEY, n INT) WITH (KAFKA_TOPIC = 'sales', VALUE_FORMAT = 'JSON');
CREATE STREAM shares WITH (ON_ERROR = 'fail') AS SELECT k, 10 / n AS a FROM sales WHERE n <> 0 AND 10 / n > 1;
CREATE STREAM cases WITH (ON_ERROR = 'fail') AS SELECT k, CASE WHEN n = 0 THEN -1 ELSE 10 / n END AS a FROM sales;
INSERT INTO sales VALUES ('zero', 0);
INSERT INTO sales VALUES ('two', 2);
ASSERT VALUES shares (k, a) VALUES ('two', 5);
ASSERT VALUES cases (k, a) VALUES ('zero', -1);

--@test: an event that fails is not aggregated
CREATE STREAM sales (k STRING KEY, n INT) WITH (KAFKA_TOPIC = 'sales', VALUE_FORMAT = 'JSON');
CREATE TABLE totals WITH (DEAD_LETTER_TOPIC = 'dead') AS SELECT k, COUNT(*) AS events, SUM(10 / n) AS total FROM sales GROUP BY k;
CREATE STREAM dead (k STRING KEY, n INT) WITH (KAFKA_TOPIC = 'dead', VALUE_FORMAT = 'JSON');
INSERT INTO sales VALUES ('a', 0);
INSERT INTO sales VALUES ('a', 5);
ASSERT VALUES totals (k, events, total) VALUES ('a', 1, 2);
ASSERT VALUES dead (k, n) VALUES ('a', 0);

--@test: after a shuffle the letter holds the row
CREATE STREAM sales (id INT KEY, shop STRING, n INT) WITH (KAFKA_TOPIC = 'sales', FORMAT = 'JSON');
CREATE TABLE shops (shop STRING PRIMARY KEY, staff INT) WITH (KAFKA_TOPIC = 'shops', FORMAT = 'JSON');
CREATE STREAM shares WITH (DEAD_LETTER_TOPIC = 'dead') AS SELECT s.shop AS shop, n / staff AS share FROM sales s JOIN shops h ON s.shop = h.shop;
CREATE STREAM dead (text STRING) WITH (KAFKA_TOPIC = 'dead', FORMAT = 'KAFKA');
INSERT INTO shops (ROWTIME, shop, staff) VALUES (0, 'east', 0);
INSERT INTO shops (ROWTIME, shop, staff) VALUES (0, 'west', 2);
INSERT INTO sales VALUES (1, 'east', 6);
INSERT INTO sales VALUES (2, 'west', 6);
ASSERT VALUES shares (shop, share) VALUES ('west', 3);
ASSERT VALUES dead (text) VALUES ('{"S_SHOP":"east","S_N":6,"H_STAFF":0}');

--@test: a table's row goes on with NULL, or its key would keep an old value
CREATE TABLE shops (shop STRING PRIMARY KEY, staff INT) WITH (KAFKA_TOPIC = 'shops', FORMAT = 'JSON');
CREATE TABLE shares WITH (DEAD_LETTER_TOPIC = 'dead') AS SELECT shop, 10 / staff AS share FROM shops;
CREATE STREAM dead (staff INT) WITH (KAFKA_TOPIC = 'dead', VALUE_FORMAT = 'JSON');
INSERT INTO shops VALUES ('east', 2);
INSERT INTO shops VALUES ('east', 0);
INSERT INTO shops VALUES ('east', 5);
ASSERT VALUES shares (shop, share) VALUES ('east', 5);
ASSERT VALUES shares (shop, share) VALUES ('east', NULL);
ASSERT VALUES shares (shop, share) VALUES ('east', 2);
ASSERT VALUES dead (staff) VALUES (0);

--@test: a sum that overflows names its group
CREATE STREAM sales (k STRING KEY, n BIGINT) WITH (KAFKA_TOPIC = 'sales', VALUE_FORMAT = 'JSON');
CREATE TABLE totals WITH (DEAD_LETTER_TOPIC = 'dead') AS SELECT k, SUM(n) AS total FROM sales GROUP BY k;
CREATE STREAM dead (text STRING) WITH (KAFKA_TOPIC = 'dead', FORMAT = 'KAFKA');
INSERT INTO sales VALUES ('a', 9223372036854775807);
INSERT INTO sales VALUES ('a', 1);
ASSERT VALUES totals (total) VALUES (9223372036854775807);
ASSERT VALUES totals (total) VALUES (NULL);
ASSERT VALUES dead (text) VALUES ('{"K":"a","SUM(N)":null}');

--@test: only the elements that fail are missing from an exploded record
CREATE STREAM lists (k STRING KEY, ns ARRAY<INT>) WITH (KAFKA_TOPIC = 'lists', VALUE_FORMAT = 'JSON');
CREATE STREAM shares WITH (DEAD_LETTER_TOPIC = 'dead') AS SELECT k, 10 / EXPLODE(ns) AS share FROM lists;
CREATE STREAM dead (k STRING KEY, ns ARRAY<INT>) WITH (KAFKA_TOPIC = 'dead', VALUE_FORMAT = 'JSON');
INSERT INTO lists VALUES ('a', ARRAY[0, 2, 0]);
INSERT INTO lists VALUES ('b', ARRAY[0, 5]);
ASSERT VALUES shares (k, share) VALUES ('a', 5);
ASSERT VALUES shares (k, share) VALUES ('b', 2);
ASSERT VALUES dead (k, ns) VALUES ('a', ARRAY[0, 2, 0]);
ASSERT VALUES dead (k) VALUES ('b');

--@test: bad times and rows that are too large are dead letters
CREATE STREAM notes (k STRING KEY, ts BIGINT, due BIGINT, width INT) WITH (KAFKA_TOPIC = 'notes', VALUE_FORMAT = 'JSON', TIMESTAMP = 'ts');
CREATE STREAM padded WITH (TIMESTAMP = 'due', DEAD_LETTER_TOPIC = 'dead') AS SELECT k, due, LPAD('', width, 'x') AS a, LPAD('', width, 'y') AS b FROM notes;
CREATE STREAM dead (k STRING KEY, width INT, why BYTES HEADER('sluice.error.reason')) WITH (KAFKA_TOPIC = 'dead', VALUE_FORMAT = 'JSON');
CREATE STREAM seen AS SELECT k, FROM_BYTES(why, 'utf8') AS why FROM dead;
INSERT INTO notes VALUES ('read', NULL, 1, 1);
INSERT INTO notes VALUES ('written', 1, -1, 1);
INSERT INTO notes VALUES ('large', 1, 1, 600000);
INSERT INTO notes VALUES ('good', 1, 1, 1);
ASSERT VALUES padded (k) VALUES ('good');
ASSERT VALUES seen VALUES ('read', 'bad_timestamp');
ASSERT VALUES seen VALUES ('written', 'bad_timestamp');
ASSERT VALUES seen VALUES ('large', 'unwritable');

--@test: skip overrides the session
SET 'ksql.fail.on.deserialization.error' = 'true';
CREATE STREAM raw (text STRING) WITH (KAFKA_TOPIC = 'sales', FORMAT = 'KAFKA');
CREATE STREAM sales (n INT) WITH (KAFKA_TOPIC = 'sales', VALUE_FORMAT = 'JSON');
CREATE STREAM shares WITH (ON_ERROR = 'skip') AS SELECT n, 10 / n AS share FROM sales;
INSERT INTO raw VALUES ('{');
INSERT INTO raw VALUES ('{"n": 0}');
ASSERT VALUES shares (n, share) VALUES (0, NULL);
