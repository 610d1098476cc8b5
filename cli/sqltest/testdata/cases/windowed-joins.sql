--@test: two windowed results meet window by window
CREATE STREAM persons (id INT KEY, name STRING) WITH (KAFKA_TOPIC = 'persons', VALUE_FORMAT = 'JSON');
CREATE STREAM auctions (id INT KEY, seller BIGINT) WITH (KAFKA_TOPIC = 'auctions', VALUE_FORMAT = 'JSON');
CREATE TABLE o AS SELECT p.id, p.name, p.WINDOWSTART AS start, opened
  FROM (SELECT id, name FROM persons WINDOW TUMBLING (SIZE 10 SECONDS) GROUP BY id, name) p
  JOIN (SELECT seller, COUNT(*) AS opened FROM auctions WINDOW TUMBLING (SIZE 10 SECONDS) GROUP BY seller) a ON p.id = a.seller;
INSERT INTO persons (ROWTIME, id, name) VALUES (1000, 1, 'Ada');
INSERT INTO auctions (ROWTIME, id, seller) VALUES (11000, 100, 1);
INSERT INTO auctions (ROWTIME, id, seller) VALUES (9000, 101, 1);
INSERT INTO persons (ROWTIME, id, name) VALUES (12000, 1, 'Ada');
INSERT INTO auctions (ROWTIME, id, seller) VALUES (13000, 102, 1);
ASSERT VALUES o (id, name, start, opened) VALUES (1, 'Ada', 0, 1);
ASSERT VALUES o (id, name, start, opened) VALUES (1, 'Ada', 10000, 1);
ASSERT VALUES o (id, name, start, opened) VALUES (1, 'Ada', 10000, 2);

--@test: a FULL join of windows gives each padded row its window
CREATE STREAM a (k INT KEY, n INT) WITH (KAFKA_TOPIC = 'a', FORMAT = 'JSON');
CREATE STREAM b (k INT KEY, n INT) WITH (KAFKA_TOPIC = 'b', FORMAT = 'JSON');
CREATE TABLE o AS SELECT x.k, y.k, x.total, y.total
  FROM (SELECT k, WINDOWSTART AS ws, SUM(n) AS total FROM a WINDOW TUMBLING (SIZE 1 SECOND) GROUP BY k) x
  FULL JOIN (SELECT k, WINDOWSTART AS ws, SUM(n) AS total FROM b WINDOW TUMBLING (SIZE 1 SECOND) GROUP BY k) y ON x.k = y.k AND x.ws = y.ws;
INSERT INTO a (ROWTIME, k, n) VALUES (100, 1, 5);
INSERT INTO b (ROWTIME, k, n) VALUES (1100, 1, 6);
INSERT INTO b (ROWTIME, k, n) VALUES (200, 1, 7);
ASSERT VALUES o (x_k, y_k, x_total, y_total) VALUES (1, NULL, 5, NULL);
ASSERT VALUES o (x_k, y_k, x_total, y_total) VALUES (NULL, 1, NULL, 6);
ASSERT NULL VALUES o (x_k, y_k) KEY (1, NULL);
ASSERT VALUES o (x_k, y_k, x_total, y_total) VALUES (1, 1, 5, 7);

--@test: a window is compared with the one before it
CREATE STREAM a (k INT KEY, n INT) WITH (KAFKA_TOPIC = 'a', FORMAT = 'JSON');
CREATE STREAM b (k INT KEY, n INT) WITH (KAFKA_TOPIC = 'b', FORMAT = 'JSON');
CREATE TABLE o AS SELECT x.k, x.total - y.total AS growth
  FROM (SELECT k, SUM(n) AS total FROM a WINDOW TUMBLING (SIZE 1 SECOND) GROUP BY k) x
  JOIN (SELECT k, SUM(n) AS total FROM b WINDOW TUMBLING (SIZE 1 SECOND) GROUP BY k) y ON x.k = y.k AND x.WINDOWSTART = y.WINDOWEND;
INSERT INTO b (ROWTIME, k, n) VALUES (100, 1, 5);
INSERT INTO a (ROWTIME, k, n) VALUES (200, 1, 100);
INSERT INTO a (ROWTIME, k, n) VALUES (1100, 1, 8);
ASSERT VALUES o (x_k, growth) VALUES (1, 3);

--@test: a table's change reaches the windows that are still kept
CREATE STREAM bids (auction INT KEY, price INT) WITH (KAFKA_TOPIC = 'bids', FORMAT = 'JSON');
CREATE TABLE items (id INT PRIMARY KEY, name STRING) WITH (KAFKA_TOPIC = 'items', FORMAT = 'JSON');
CREATE TABLE o AS SELECT auction, WINDOWSTART AS start, n, name
  FROM (SELECT auction, COUNT(*) AS n FROM bids WINDOW TUMBLING (SIZE 1 SECOND, RETENTION 5 SECONDS, GRACE PERIOD 1 SECOND) GROUP BY auction) c
  JOIN items ON auction = id;
INSERT INTO items (ROWTIME, id, name) VALUES (0, 1, 'lamp');
INSERT INTO bids (ROWTIME, auction, price) VALUES (100, 1, 1);
INSERT INTO bids (ROWTIME, auction, price) VALUES (9000, 1, 1);
INSERT INTO items (ROWTIME, id, name) VALUES (9500, 1, 'desk');
INSERT INTO bids (ROWTIME, auction, price) VALUES (9600, 1, 1);
ASSERT VALUES o (start, n, name) VALUES (0, 1, 'lamp');
ASSERT VALUES o (start, n, name) VALUES (9000, 1, 'lamp');
ASSERT VALUES o (start, n, name) VALUES (9000, 1, 'desk');
ASSERT VALUES o (start, n, name) VALUES (9000, 2, 'desk');

--@test: each window's final maximum finds its bids
CREATE STREAM bids (bidder INT, price INT) WITH (KAFKA_TOPIC = 'bids', FORMAT = 'JSON');
CREATE STREAM o AS SELECT b.price, bidder, m.WINDOWSTART AS start
  FROM bids b JOIN (SELECT MAX(price) AS highest FROM bids WINDOW TUMBLING (SIZE 10 SECONDS, GRACE PERIOD 1 SECOND) EMIT FINAL) m ON b.price = m.highest;
INSERT INTO bids (ROWTIME, bidder, price) VALUES (0, 1, 9);
INSERT INTO bids (ROWTIME, bidder, price) VALUES (2000, 2, 5);
INSERT INTO bids (ROWTIME, bidder, price) VALUES (10000, 3, 9);
INSERT INTO bids (ROWTIME, bidder, price) VALUES (9999, 4, 9);
INSERT INTO bids (ROWTIME, bidder, price) VALUES (12000, 5, 12);
INSERT INTO bids (ROWTIME, bidder, price) VALUES (500000, 6, 1);
ASSERT VALUES o (ROWTIME, price, bidder, start) VALUES (0, 9, 1, 0);
ASSERT VALUES o (ROWTIME, price, bidder, start) VALUES (9999, 9, 4, 0);
ASSERT VALUES o (ROWTIME, price, bidder, start) VALUES (12000, 12, 5, 10000);

--@test: events wait for a window's result however far their own stream goes
CREATE STREAM s (id INT KEY, n INT) WITH (KAFKA_TOPIC = 's', FORMAT = 'JSON');
CREATE STREAM r (n INT) WITH (KAFKA_TOPIC = 'r', FORMAT = 'JSON');
CREATE STREAM o AS SELECT id, total
  FROM s LEFT JOIN (SELECT WINDOWSTART AS ws, WINDOWEND AS we, SUM(n) AS total FROM r WINDOW TUMBLING (SIZE 1 SECOND, GRACE PERIOD 0 SECONDS) EMIT FINAL) w
  ON s.ROWTIME >= ws AND s.ROWTIME < we;
INSERT INTO r (ROWTIME, n) VALUES (100, 5);
INSERT INTO s (ROWTIME, id, n) VALUES (200, 1, 0);
INSERT INTO s (ROWTIME, id, n) VALUES (1000, 2, 0);
INSERT INTO s (ROWTIME, id, n) VALUES (90000, 3, 0);
INSERT INTO r (ROWTIME, n) VALUES (90000, 1);
ASSERT VALUES o VALUES (1, 5);
ASSERT VALUES o VALUES (2, NULL);

--@test: a stream does not join windows that go on changing
--@expected.error: it needs EMIT FINAL
CREATE STREAM s (k INT KEY, n INT) WITH (KAFKA_TOPIC = 's', FORMAT = 'JSON');
CREATE STREAM o AS SELECT s.k, c FROM s JOIN (SELECT k, COUNT(*) AS c FROM s WINDOW TUMBLING (SIZE 1 SECOND) GROUP BY k) w ON s.k = w.k;
