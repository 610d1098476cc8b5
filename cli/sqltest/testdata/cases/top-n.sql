--@test: a top-N is keyed by partition and rank, and a deleted row lets the next one in
CREATE TABLE t (id INT PRIMARY KEY, team STRING, score INT) WITH (KAFKA_TOPIC = 't', FORMAT = 'JSON');
CREATE TABLE o AS SELECT team, ROW_NUMBER() OVER (PARTITION BY team ORDER BY score DESC) AS place, id FROM t QUALIFY place <= 2;
ASSERT TABLE o (team STRING PRIMARY KEY, place BIGINT PRIMARY KEY, id INT);
INSERT INTO t VALUES (1, 'a', 10);
INSERT INTO t VALUES (2, 'a', 30);
INSERT INTO t VALUES (3, 'a', 5);
DELETE FROM t WHERE id = 1;
INSERT INTO t VALUES (2, 'a', 31);
DELETE FROM t WHERE id = 2;
ASSERT VALUES o VALUES ('a', 1, 1);
ASSERT VALUES o VALUES ('a', 1, 2);
ASSERT VALUES o VALUES ('a', 2, 1);
ASSERT VALUES o VALUES ('a', 2, 3);
ASSERT VALUES o VALUES ('a', 1, 3);
ASSERT NULL VALUES o (team, place) KEY ('a', 2);

--@test: a filter outside a subquery gives the keys that QUALIFY does
CREATE TABLE t (id INT PRIMARY KEY, team STRING, score INT) WITH (KAFKA_TOPIC = 't', FORMAT = 'JSON');
CREATE TABLE places AS SELECT * FROM (SELECT team, id, ROW_NUMBER() OVER (PARTITION BY team ORDER BY score DESC) AS n FROM t) WHERE n < 3;
CREATE TABLE best AS WITH r AS (SELECT *, ROW_NUMBER() OVER (PARTITION BY team ORDER BY score DESC) AS n FROM t) SELECT team, id FROM r WHERE r.n = 1;
CREATE TABLE o AS SELECT id, score FROM (SELECT *, ROW_NUMBER() OVER (PARTITION BY team ORDER BY score DESC) AS n FROM t) WHERE 2 >= n;
ASSERT TABLE places (team STRING PRIMARY KEY, n BIGINT PRIMARY KEY, id INT);
ASSERT TABLE best (team STRING PRIMARY KEY, id INT);
ASSERT TABLE o (id INT PRIMARY KEY, score INT);
INSERT INTO t VALUES (1, 'a', 10);
INSERT INTO t VALUES (2, 'a', 20);
INSERT INTO t VALUES (3, 'a', 5);
INSERT INTO t VALUES (2, 'a', 9);
ASSERT VALUES o VALUES (1, 10);
ASSERT VALUES o VALUES (2, 20);
ASSERT VALUES o VALUES (2, 9);

--@test: the last event wins by its time, and on a tie by its offset
CREATE STREAM bids (auction INT KEY, bidder INT, price INT) WITH (KAFKA_TOPIC = 'bids', FORMAT = 'JSON');
CREATE TABLE o AS SELECT bidder, auction, price FROM bids QUALIFY ROW_NUMBER() OVER (PARTITION BY bidder, auction ORDER BY ROWTIME DESC) = 1;
INSERT INTO bids (ROWTIME, auction, bidder, price) VALUES (10, 1, 7, 100);
INSERT INTO bids (ROWTIME, auction, bidder, price) VALUES (9, 1, 7, 200);
INSERT INTO bids (ROWTIME, auction, bidder, price) VALUES (10, 1, 7, 300);
INSERT INTO bids (ROWTIME, auction, bidder, price) VALUES (11, 1, NULL, 400);
ASSERT VALUES o VALUES (7, 1, 100);
ASSERT VALUES o VALUES (7, 1, 300);
ASSERT VALUES sluice_dead_letters (reason) VALUES ('null_key');

--@test: CREATE TABLE keeps the earliest event, whenever it comes
CREATE STREAM s (id INT KEY, v INT) WITH (KAFKA_TOPIC = 's', FORMAT = 'JSON');
CREATE TABLE o AS SELECT * FROM s QUALIFY ROW_NUMBER() OVER (PARTITION BY id ORDER BY ROWTIME) = 1;
INSERT INTO s (ROWTIME, id, v) VALUES (10, 1, 1);
INSERT INTO s (ROWTIME, id, v) VALUES (5, 1, 2);
ASSERT VALUES o VALUES (1, 1);
ASSERT VALUES o VALUES (1, 2);

--@test: a top-N of all rows is keyed by rank, and TTL deletes a partition that has not changed
CREATE STREAM s (id INT KEY, v INT) WITH (KAFKA_TOPIC = 's', FORMAT = 'JSON');
CREATE TABLE o WITH (TTL = '1 SECOND') AS SELECT ROW_NUMBER() OVER (ORDER BY v DESC) AS n, v FROM s QUALIFY n BETWEEN 1 AND 2;
INSERT INTO s (ROWTIME, id, v) VALUES (0, 1, 9);
INSERT INTO s (ROWTIME, id, v) VALUES (500, 2, 8);
INSERT INTO s (ROWTIME, id, v) VALUES (1499, 3, 1);
INSERT INTO s (ROWTIME, id, v) VALUES (1500, 4, 2);
ASSERT VALUES o VALUES (1, 9);
ASSERT VALUES o VALUES (2, 8);
ASSERT NULL VALUES o (n) KEY (1);
ASSERT NULL VALUES o (n) KEY (2);
ASSERT VALUES o VALUES (1, 2);

--@test: the groups with the most rows in each window, with ties
CREATE STREAM bids (auction INT KEY, price INT) WITH (KAFKA_TOPIC = 'bids', FORMAT = 'JSON');
CREATE TABLE o AS SELECT auction, WINDOWSTART AS since, COUNT(*) AS n FROM bids WINDOW TUMBLING (SIZE 10 SECONDS) GROUP BY auction
  QUALIFY RANK() OVER (PARTITION BY WINDOWSTART ORDER BY COUNT(*) DESC) = 1;
INSERT INTO bids (ROWTIME, auction, price) VALUES (1, 1, 0);
INSERT INTO bids (ROWTIME, auction, price) VALUES (2, 2, 0);
INSERT INTO bids (ROWTIME, auction, price) VALUES (10000, 3, 0);
INSERT INTO bids (ROWTIME, auction, price) VALUES (3, 2, 0);
ASSERT VALUES o VALUES (1, 0, 1);
ASSERT VALUES o VALUES (2, 0, 1);
ASSERT VALUES o VALUES (3, 10000, 1);
ASSERT NULL VALUES o (auction) KEY (1);
ASSERT VALUES o VALUES (2, 0, 2);

--@test: closed windows are ranked, and a row that is pushed out takes its peers along
CREATE STREAM bids (auction INT KEY, price INT) WITH (KAFKA_TOPIC = 'bids', FORMAT = 'JSON');
CREATE TABLE o AS SELECT auction, total
  FROM (SELECT auction, SUM(price) AS total FROM bids WINDOW TUMBLING (SIZE 1 SECOND, GRACE PERIOD 0 SECONDS) GROUP BY auction EMIT FINAL)
  QUALIFY RANK() OVER (PARTITION BY WINDOWSTART ORDER BY total DESC) <= 2;
INSERT INTO bids (ROWTIME, auction, price) VALUES (1, 1, 5), (2, 2, 5), (3, 3, 7), (4, 4, 4), (5, 5, 8), (6, 6, 7), (1000, 1, 1);
ASSERT VALUES o VALUES (1, 5);
ASSERT VALUES o VALUES (2, 5);
ASSERT VALUES o VALUES (3, 7);
ASSERT NULL VALUES o (auction) KEY (1);
ASSERT NULL VALUES o (auction) KEY (2);
ASSERT VALUES o VALUES (5, 8);
ASSERT VALUES o VALUES (6, 7);

--@test: a better row with the same columns changes nothing, but is the one to beat
CREATE STREAM s (id INT KEY, v INT, name STRING) WITH (KAFKA_TOPIC = 's', FORMAT = 'JSON');
CREATE TABLE o AS SELECT id, name, RANK() OVER w AS place FROM s WINDOW w AS (PARTITION BY id ORDER BY v DESC) QUALIFY ROW_NUMBER() OVER w = 1;
INSERT INTO s (ROWTIME, id, v, name) VALUES (1, 1, 5, 'a'), (2, 1, 9, 'a'), (3, 1, 7, 'b'), (4, 1, 9, 'c'), (5, 1, 10, 'd');
ASSERT VALUES o (ROWTIME, id, name, place) VALUES (1, 1, 'a', 1);
ASSERT VALUES o (ROWTIME, id, name, place) VALUES (5, 1, 'd', 1);

--@test: a top-N of each hopping window, by an alias of its start
CREATE STREAM bids (auction INT KEY, price INT) WITH (KAFKA_TOPIC = 'bids', FORMAT = 'JSON');
CREATE TABLE o AS SELECT ROW_NUMBER() OVER (PARTITION BY since ORDER BY total DESC) AS place, auction, since
  FROM (SELECT auction, WINDOWSTART AS since, SUM(price) AS total FROM bids WINDOW HOPPING (SIZE 4 SECONDS, ADVANCE BY 2 SECONDS) GROUP BY auction)
  QUALIFY place <= 1;
INSERT INTO bids (ROWTIME, auction, price) VALUES (1, 1, 5);
INSERT INTO bids (ROWTIME, auction, price) VALUES (2000, 2, 3);
INSERT INTO bids (ROWTIME, auction, price) VALUES (1999, 2, 3);
ASSERT VALUES o VALUES (1, 1, 0);
ASSERT VALUES o VALUES (1, 2, 2000);
ASSERT VALUES o VALUES (1, 2, 0);

--@test: each window is compared with the one before
CREATE STREAM s (id INT KEY, v INT) WITH (KAFKA_TOPIC = 's', FORMAT = 'JSON');
CREATE TABLE o AS SELECT id, SUM(v) - LAG(SUM(v)) OVER (PARTITION BY id ORDER BY WINDOWSTART) AS growth FROM s WINDOW TUMBLING (SIZE 1 SECOND) GROUP BY id;
INSERT INTO s (ROWTIME, id, v) VALUES (1000, 1, 5);
INSERT INTO s (ROWTIME, id, v) VALUES (0, 1, 2);
ASSERT VALUES o VALUES (1, NULL);
ASSERT VALUES o VALUES (1, NULL);
ASSERT VALUES o VALUES (1, 3);

--@test: a stream's tied rows are told apart by ROW_NUMBER
CREATE STREAM bids (auction INT KEY, price INT) WITH (KAFKA_TOPIC = 'bids', FORMAT = 'JSON');
CREATE TABLE o AS SELECT ROWTIME / 10000 AS period, ROW_NUMBER() OVER w AS n, auction FROM bids
  WINDOW w AS (PARTITION BY ROWTIME / 10000 ORDER BY price DESC) QUALIFY RANK() OVER w = 1;
INSERT INTO bids (ROWTIME, auction, price) VALUES (1, 1, 5);
INSERT INTO bids (ROWTIME, auction, price) VALUES (2, 2, 5);
INSERT INTO bids (ROWTIME, auction, price) VALUES (3, 3, 6);
ASSERT VALUES o VALUES (0, 1, 1);
ASSERT VALUES o VALUES (0, 2, 2);
ASSERT VALUES o VALUES (0, 1, 3);
ASSERT NULL VALUES o (period, n) KEY (0, 2);

--@test: without ROW_NUMBER they have no key
--@expected.error: a table needs a key
CREATE STREAM bids (auction INT KEY, price INT) WITH (KAFKA_TOPIC = 'bids', FORMAT = 'JSON');
CREATE TABLE o AS SELECT * FROM bids QUALIFY RANK() OVER (PARTITION BY auction ORDER BY price DESC) = 1;

--@test: a moving average over the winning bids of a join
CREATE STREAM auctions (id INT KEY, seller INT) WITH (KAFKA_TOPIC = 'auctions', FORMAT = 'JSON');
CREATE STREAM bids (auction INT KEY, price INT) WITH (KAFKA_TOPIC = 'bids', FORMAT = 'JSON');
CREATE TABLE o AS SELECT id, AVG(price) OVER (PARTITION BY seller ORDER BY id ROWS 1 PRECEDING) AS mean
  FROM (SELECT a.id, seller, price FROM auctions a JOIN bids b WITHIN 1 HOUR ON a.id = b.auction
        QUALIFY ROW_NUMBER() OVER (PARTITION BY a.id ORDER BY price DESC, b.ROWTIME) = 1);
INSERT INTO auctions (ROWTIME, id, seller) VALUES (1, 1, 7);
INSERT INTO auctions (ROWTIME, id, seller) VALUES (2, 2, 7);
INSERT INTO bids (ROWTIME, auction, price) VALUES (3, 2, 10);
INSERT INTO bids (ROWTIME, auction, price) VALUES (4, 2, 5);
INSERT INTO bids (ROWTIME, auction, price) VALUES (5, 2, 20);
ASSERT VALUES o VALUES (2, 10.0);
ASSERT VALUES o VALUES (2, 20.0);

--@test: the rows of a top-N are grouped
CREATE TABLE t (id INT PRIMARY KEY, team STRING, score INT) WITH (KAFKA_TOPIC = 't', FORMAT = 'JSON');
CREATE TABLE o AS SELECT team, SUM(score) AS total
  FROM (SELECT *, ROW_NUMBER() OVER (PARTITION BY team ORDER BY score DESC) AS n FROM t) WHERE n <= 2 GROUP BY team;
INSERT INTO t VALUES (1, 'a', 10);
INSERT INTO t VALUES (2, 'a', 20);
INSERT INTO t VALUES (3, 'a', 5);
DELETE FROM t WHERE id = 2;
ASSERT VALUES o VALUES ('a', 10);
ASSERT VALUES o VALUES ('a', 30);
ASSERT VALUES o VALUES ('a', 15);

--@test: a group's share of the total, and its rank in another order
CREATE TABLE t (id INT PRIMARY KEY, team STRING, score INT) WITH (KAFKA_TOPIC = 't', FORMAT = 'JSON');
CREATE TABLE o AS SELECT team, 100 * SUM(score) / SUM(SUM(score)) OVER () AS share, DENSE_RANK() OVER (ORDER BY team DESC) AS n FROM t GROUP BY team;
INSERT INTO t VALUES (1, 'a', 10);
ASSERT VALUES o VALUES ('a', 100, 1);
DELETE FROM t WHERE id = 1;
ASSERT NULL VALUES o (team) KEY ('a');

--@test: a stream is joined with a top-1
CREATE STREAM prices (item INT KEY, cents INT) WITH (KAFKA_TOPIC = 'prices', FORMAT = 'JSON');
CREATE STREAM orders (item INT KEY, n INT) WITH (KAFKA_TOPIC = 'orders', FORMAT = 'JSON');
CREATE STREAM o AS SELECT orders.item, n * cents AS total FROM orders
  JOIN (SELECT *, ROW_NUMBER() OVER (PARTITION BY item ORDER BY cents) AS place FROM prices) p ON orders.item = p.item WHERE place = 1;
INSERT INTO prices (ROWTIME, item, cents) VALUES (1, 1, 5);
INSERT INTO prices (ROWTIME, item, cents) VALUES (2, 1, 9);
INSERT INTO orders (ROWTIME, item, n) VALUES (3, 1, 2);
ASSERT VALUES o VALUES (1, 10);

--@test: a replacement may compute more from what a top-N stores
CREATE STREAM s (id INT KEY, v INT) WITH (KAFKA_TOPIC = 's', FORMAT = 'JSON');
CREATE TABLE o AS SELECT id, v FROM s QUALIFY ROW_NUMBER() OVER (PARTITION BY id ORDER BY v) = 1;
INSERT INTO s VALUES (1, 5);
CREATE OR REPLACE TABLE o AS SELECT id, v, v * 2 AS w FROM s QUALIFY ROW_NUMBER() OVER (PARTITION BY id ORDER BY v) = 1;
INSERT INTO s VALUES (1, 6);
INSERT INTO s VALUES (1, 4);
ASSERT VALUES o (v) VALUES (5);
ASSERT VALUES o VALUES (1, 5, 10);
ASSERT VALUES o VALUES (1, 4, 8);

--@test: a replacement cannot change the order
--@expected.error: another OVER clause
CREATE STREAM s (id INT KEY, v INT) WITH (KAFKA_TOPIC = 's', FORMAT = 'JSON');
CREATE TABLE o AS SELECT id, v FROM s QUALIFY ROW_NUMBER() OVER (PARTITION BY id ORDER BY v) = 1;
CREATE OR REPLACE TABLE o AS SELECT id, v FROM s QUALIFY ROW_NUMBER() OVER (PARTITION BY id ORDER BY v DESC) = 1;

--@test: the windows of a stored table are ranked, also when an old one changes
CREATE STREAM bids (auction INT KEY, price INT) WITH (KAFKA_TOPIC = 'bids', FORMAT = 'JSON');
CREATE TABLE totals AS SELECT auction, SUM(price) AS total FROM bids WINDOW TUMBLING (SIZE 1 SECOND) GROUP BY auction;
CREATE TABLE o AS SELECT ROW_NUMBER() OVER (PARTITION BY WINDOWEND ORDER BY total DESC) AS place, auction FROM totals QUALIFY place = 1;
INSERT INTO bids (ROWTIME, auction, price) VALUES (1, 1, 5);
INSERT INTO bids (ROWTIME, auction, price) VALUES (600000, 2, 3);
INSERT INTO bids (ROWTIME, auction, price) VALUES (2, 3, 4);
INSERT INTO bids (ROWTIME, auction, price) VALUES (3, 3, 4);
ASSERT VALUES o VALUES (1, 1);
ASSERT VALUES o VALUES (1, 2);
ASSERT VALUES o VALUES (1, 3);

--@test: a filter outside a view is a top-N too
CREATE STREAM s (id INT KEY, v INT) WITH (KAFKA_TOPIC = 's', FORMAT = 'JSON');
CREATE VIEW ranked AS SELECT id, v, ROW_NUMBER() OVER (PARTITION BY id ORDER BY v DESC) AS n FROM s;
CREATE TABLE o AS SELECT id, v FROM ranked WHERE n = 1;
ASSERT TABLE o (id INT PRIMARY KEY, v INT);
INSERT INTO s VALUES (1, 5);
INSERT INTO s VALUES (1, 6);
ASSERT VALUES o VALUES (1, 5);
ASSERT VALUES o VALUES (1, 6);

--@test: sessions are ranked as they merge
CREATE STREAM s (id INT KEY, v INT) WITH (KAFKA_TOPIC = 's', FORMAT = 'JSON');
CREATE TABLE o AS SELECT id, COUNT(*) AS n, WINDOWSTART AS since FROM s WINDOW SESSION (10 MILLISECONDS) GROUP BY id
  QUALIFY ROW_NUMBER() OVER (PARTITION BY id ORDER BY n DESC) = 1;
ASSERT TABLE o (id INT PRIMARY KEY, n BIGINT, since BIGINT);
INSERT INTO s (ROWTIME, id, v) VALUES (0, 1, 0);
INSERT INTO s (ROWTIME, id, v) VALUES (20, 1, 0);
INSERT INTO s (ROWTIME, id, v) VALUES (10, 1, 0);
ASSERT VALUES o VALUES (1, 1, 0);

--@test: a top-N reads another, and a DOUBLE's zeros are one partition
CREATE STREAM s (id INT KEY, d DOUBLE, v INT) WITH (KAFKA_TOPIC = 's', FORMAT = 'JSON');
CREATE TABLE o AS SELECT d, id FROM (SELECT * FROM s QUALIFY ROW_NUMBER() OVER (PARTITION BY id ORDER BY ROWTIME DESC) = 1)
  QUALIFY ROW_NUMBER() OVER (PARTITION BY d ORDER BY v DESC NULLS FIRST) = 1;
INSERT INTO s (ROWTIME, id, d, v) VALUES (1, 1, 0.0, 5);
INSERT INTO s (ROWTIME, id, d, v) VALUES (2, 2, CAST('-0.0' AS DOUBLE), NULL);
INSERT INTO s (ROWTIME, id, d, v) VALUES (3, 2, 0.0, 1);
ASSERT VALUES o VALUES (0.0, 1);
ASSERT VALUES o VALUES (0.0, 2);
ASSERT VALUES o VALUES (0.0, 1);

--@test: a stream's top-N gets its number as ROWKEY if that is not selected, and a key format that can hold it
CREATE STREAM s (id INT KEY, g STRING, v INT) WITH (KAFKA_TOPIC = 's', KEY_FORMAT = 'KAFKA', VALUE_FORMAT = 'JSON');
CREATE TABLE o AS SELECT * FROM s QUALIFY ROW_NUMBER() OVER (PARTITION BY g ORDER BY v DESC) <= 2;
INSERT INTO s VALUES (1, 'a', 30), (2, 'a', 10), (3, 'a', 20);
ASSERT TABLE o (g STRING PRIMARY KEY, ROWKEY BIGINT PRIMARY KEY, id INT, v INT) WITH (KEY_FORMAT = 'JSON');
ASSERT VALUES o VALUES ('a', 1, 1, 30);
ASSERT VALUES o VALUES ('a', 2, 2, 10);
ASSERT VALUES o VALUES ('a', 2, 3, 20);

--@test: ORDER BY with LIMIT and OFFSET is a top-N, also of groups by position
CREATE STREAM s (id INT KEY, g STRING, v INT) WITH (KAFKA_TOPIC = 's', FORMAT = 'JSON');
CREATE TABLE second AS SELECT g, SUM(v) AS total FROM s GROUP BY 1 ORDER BY total DESC LIMIT 1 OFFSET 1;
CREATE VIEW two AS SELECT id, v FROM s ORDER BY 2 DESC LIMIT 2;
CREATE TABLE best AS SELECT * FROM two;
INSERT INTO s VALUES (1, 'a', 30), (2, 'b', 10), (3, 'b', 5);
ASSERT VALUES second VALUES ('b', 10);
ASSERT VALUES second VALUES ('b', 15);
ASSERT VALUES best (ROWKEY, id) VALUES (1, 1);
ASSERT VALUES best (ROWKEY, id) VALUES (2, 2);

--@test: a NULL group counts in OVER, though its own row cannot be written
CREATE STREAM s (g STRING, v INT) WITH (KAFKA_TOPIC = 's', FORMAT = 'JSON');
CREATE TABLE o AS SELECT g, RANK() OVER (ORDER BY SUM(v) DESC) AS place FROM s GROUP BY g;
INSERT INTO s VALUES (NULL, 30), ('a', 10);
ASSERT VALUES o VALUES ('a', 2);
ASSERT VALUES sluice_dead_letters (reason) VALUES ('null_key');

--@test: OVER keeps the padded rows of a join, which have NULL in their key
CREATE TABLE a (id INT PRIMARY KEY, k INT) WITH (KAFKA_TOPIC = 'a', FORMAT = 'JSON');
CREATE TABLE b (line INT PRIMARY KEY, k INT) WITH (KAFKA_TOPIC = 'b', FORMAT = 'JSON');
CREATE TABLE o AS SELECT id, line, RANK() OVER (PARTITION BY a.k ORDER BY id) AS place FROM a LEFT JOIN b ON a.k = b.k;
INSERT INTO a VALUES (1, 7), (2, 7);
ASSERT VALUES o VALUES (1, NULL, 1);
ASSERT VALUES o VALUES (2, NULL, 2);
