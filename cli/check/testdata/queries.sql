-- No expression differs here.
CREATE STREAM plain AS SELECT id, UCASE(shop) AS shop FROM sales WHERE price * 2 > 10 AND shop LIKE 'a%' AND gift;
CREATE STREAM text AS SELECT id, shop + '!' AS loud, price / 3 AS third, COALESCE(units * 2, 0) AS twice FROM sales;
CREATE TABLE spread AS SELECT shop, STDDEV_SAMP(units) AS s, COUNT_DISTINCT(id) AS n, SUM(price) AS total, AVG(units) AS mean
  FROM sales WINDOW TUMBLING (SIZE 1 HOUR) GROUP BY shop EMIT FINAL;
SELECT shop, LATEST_BY_OFFSET(id, 3) FROM sales WINDOW SESSION (1 MINUTE) WHERE gift OR units > 1 GROUP BY shop EMIT CHANGES;
CREATE STREAM typo AS SELECT id, unts FROM sales;
CREATE STREAM after_typo AS SELECT * FROM typo;
CREATE STREAM after_inferred AS SELECT * FROM inferred;
INSERT INTO after_inferred VALUES (1);
SELEC 1;
CREATE OR REPLACE STREAM plain AS SELECT id, units AS shop FROM sales;
INSERT INTO declared VALUES (1, 'fine');
RUN SCRIPT 'more.sql';
CREATE TABLE shops AS SELECT shop, COUNT(*) AS n FROM latest WHERE NOT (id > 5) GROUP BY shop;
CREATE TABLE open_shops AS SELECT shop, COUNT(*) AS n FROM latest GROUP BY shop HAVING COUNT(*) > 0;
CREATE TABLE by_half WITH (START_OFFSETS = '*:latest') AS SELECT units / 2E0 AS half, COUNT(*) AS n FROM sales GROUP BY units / 2E0;
SELECT s.id FROM sales s LEFT JOIN latest a ON s.id = a.id LEFT JOIN latest b ON a.id = b.id EMIT CHANGES;
SELECT b.id FROM sales a RIGHT JOIN sales b WITHIN (1 SECOND, 1 HOUR) ON a.id = b.id EMIT CHANGES;
CREATE STREAM loud AS SELECT * FROM plain;
CREATE STREAM louder AS SELECT * FROM loud;
