--@test: prices, hours, channels and folders of bids
CREATE STREAM bids (auction BIGINT KEY, price BIGINT, channel TEXT, url TEXT, placed TIMESTAMP(3)) WITH (KAFKA_TOPIC = 'bids', FORMAT = 'JSON');
CREATE STREAM o AS SELECT auction, 0.908 * price AS price,
    DATE_FORMAT(placed, 'yyyy-MM-dd') AS day,
    CASE WHEN HOUR(placed) BETWEEN 8 AND 18 THEN 'day' ELSE 'night' END AS shift,
    CASE LOWER(channel) WHEN 'apple' THEN '0' WHEN 'google' THEN '1' ELSE REGEXP_EXTRACT('(&|^)channel_id=([^&]*)', url, 2) END AS channel_id,
    SPLIT_INDEX(url, '/', 3) AS first, SPLIT_PART(url, '/', 5) AS second
  FROM bids WHERE MOD(auction, 123) = 0;
INSERT INTO bids VALUES
  (123, 1000, 'Google', 'https://example.com/a/b/c', '2031-04-05 18:59'),
  (124, 1000, 'Google', 'https://example.com/a/b/c', '2031-04-05 18:59'),
  (246, 1, NULL, 'item?q=1&channel_id=77', '2031-04-06 19:00'),
  (0, NULL, NULL, NULL, NULL);
ASSERT VALUES o (auction, price, day, shift, channel_id, first, second) VALUES (123, 908.000, '2031-04-05', 'day', '1', 'a', 'b');
ASSERT VALUES o (auction, price, day, shift, channel_id, first, second) VALUES (246, 0.908, '2031-04-06', 'night', '77', NULL, '');
ASSERT VALUES o (auction, price, day, shift, channel_id, first, second) VALUES (0, NULL, NULL, 'night', NULL, NULL, NULL);

--@test: ROWTIME stands for a TIMESTAMP, and a column goes before the clock
CREATE STREAM s (k INT KEY, due TIMESTAMP, wait INT, current_date TEXT) WITH (KAFKA_TOPIC = 's', FORMAT = 'JSON');
CREATE STREAM o AS SELECT k, ROWTIME + wait * INTERVAL '1' MINUTE AS retry, ROWTIME::DATE AS day, EXTRACT(HOUR FROM ROWTIME) AS hour,
    due - ROWTIME > INTERVAL '1' HOUR AS early, current_date AS own, CURRENT_TIMESTAMP > ROWTIME AS past
  FROM s WHERE ROWTIME BETWEEN DATE '1970-01-01' AND due;
INSERT INTO s (ROWTIME, k, due, wait, current_date) VALUES (7200000, 1, '1970-01-01 01:00', 1, 'x'), (7200000, 2, '1970-01-02', 5, 'y');
ASSERT VALUES o (k, retry, day, hour, early, own, past) VALUES (2, '1970-01-01 02:05', '1970-01-01', 2, TRUE, 'y', TRUE);

--@test: groups by a time expression follow a table's updates and deletes
CREATE TABLE orders (id INT PRIMARY KEY, placed TIMESTAMP, paid BOOL) WITH (KAFKA_TOPIC = 'orders', FORMAT = 'JSON');
CREATE TABLE o AS SELECT DATE_TRUNC('month', placed + INTERVAL '1' DAY) AS month, SUM(CASE WHEN paid IS NOT TRUE THEN 1 ELSE 0.5 END) AS weight
  FROM orders GROUP BY DATE_TRUNC('month', placed + INTERVAL '1' DAY);
INSERT INTO orders VALUES (1, '2031-01-31', NULL), (2, '2031-02-02', TRUE);
ASSERT VALUES o (month, weight) VALUES ('2031-02-01', 1.0);
ASSERT VALUES o (month, weight) VALUES ('2031-02-01', 1.5);
DELETE FROM orders WHERE id = 1;
ASSERT VALUES o (month, weight) VALUES ('2031-02-01', 0.5);

--@test: a type from CREATE TYPE goes before another database's name
CREATE TYPE text AS ARRAY<STRING>;
CREATE STREAM s (k INT KEY, body text) WITH (KAFKA_TOPIC = 's', FORMAT = 'JSON');
ASSERT STREAM s (k INT KEY, body ARRAY<STRING>) WITH (KAFKA_TOPIC = 's');

--@test: a bad row among several refuses the statement
--@expected.error: KsqlException
--@expected.message: the number of values is 1
CREATE STREAM s (k INT KEY, n INT) WITH (KAFKA_TOPIC = 's', FORMAT = 'JSON');
INSERT INTO s VALUES (1, 2), (3);

--@test: a persistent query needs a source
--@expected.error: KsqlException
--@expected.message: needs a FROM
CREATE STREAM o AS SELECT 1 AS one;
