-- Nothing differs here.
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
