CREATE STREAM sales (id INT KEY, shop BIGINT, item STRING, units INT, ts BIGINT)
  WITH (KAFKA_TOPIC='#sales', PARTITIONS=3, FORMAT='JSON', TIMESTAMP='ts');
CREATE TABLE shops (id INT PRIMARY KEY, town STRING, boss INT) WITH (KAFKA_TOPIC='#shops', PARTITIONS=2, FORMAT='JSON');
CREATE TABLE stored_shops WITH (KAFKA_TOPIC='#stored_shops') AS SELECT * FROM shops;
CREATE TABLE sold WITH (KAFKA_TOPIC='#sold') AS SELECT shop, SUM(units) AS units FROM sales GROUP BY shop;

INSERT INTO shops VALUES (1, 'Bern', NULL);
INSERT INTO shops VALUES (5, 'Gone', 1);
INSERT INTO shops VALUES (2, 'Oslo', 1);
INSERT INTO shops VALUES (3, NULL, 1);
INSERT INTO shops VALUES (4, 'Oslo', 2);
DELETE FROM shops WHERE id = 5;
INSERT INTO shops VALUES (1, 'Riga', NULL);

INSERT INTO sales VALUES (1, 1, 'tea', 2, 1700000000000);
INSERT INTO sales VALUES (2, 1, 'rye', 3, 1000);
INSERT INTO sales VALUES (3, 2, 'tea', 5, 2500);
INSERT INTO sales VALUES (4, 3, NULL, 7, 1500);
INSERT INTO sales VALUES (5, NULL, 'tea', 11, 1900);
INSERT INTO sales VALUES (6, 5000000000, 'rye', 13, 9000);

CREATE VIEW teas AS SELECT shop, units FROM sales WHERE item = 'tea';
CREATE VIEW best_shops AS SELECT * FROM sold ORDER BY units DESC LIMIT 2;
