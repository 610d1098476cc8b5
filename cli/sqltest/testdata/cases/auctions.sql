--@test: auctions of one category with their sellers, and bids with their auctions
CREATE STREAM person (id BIGINT KEY, name STRING, state STRING) WITH (KAFKA_TOPIC = 'person', VALUE_FORMAT = 'JSON');
CREATE STREAM auction (id BIGINT KEY, seller BIGINT, category INT) WITH (KAFKA_TOPIC = 'auction', VALUE_FORMAT = 'JSON');
CREATE STREAM bid (auction BIGINT, price BIGINT) WITH (KAFKA_TOPIC = 'bid', VALUE_FORMAT = 'JSON');
CREATE STREAM local AS SELECT a.seller, p.name, a.id AS auction FROM auction a JOIN person p WITHIN 1 DAY ON a.seller = p.id
  WHERE a.category = 10 AND p.state IN ('OR', 'ID', 'CA');
CREATE STREAM expanded AS SELECT b.auction, b.price, a.seller FROM bid b JOIN auction a WITHIN 1 DAY ON b.auction = a.id AND a.category = 10;
INSERT INTO auction (ROWTIME, id, seller, category) VALUES (1, 100, 1, 10);
INSERT INTO person (ROWTIME, id, name, state) VALUES (2, 1, 'Ada', 'OR');
INSERT INTO bid (ROWTIME, auction, price) VALUES (3, 100, 7);
ASSERT VALUES local VALUES (1, 'Ada', 100);
ASSERT VALUES expanded VALUES (100, 7, 1);

--@test: each auction's winning bid, and their average by category
CREATE STREAM auction (id BIGINT KEY, category INT, opens BIGINT, expires BIGINT) WITH (KAFKA_TOPIC = 'auction', VALUE_FORMAT = 'JSON');
CREATE STREAM bid (auction BIGINT, bidder BIGINT, price BIGINT, placed BIGINT) WITH (KAFKA_TOPIC = 'bid', VALUE_FORMAT = 'JSON', TIMESTAMP = 'placed');
CREATE TABLE average AS SELECT category, AVG(highest) AS price FROM (
  SELECT a.id, a.category, MAX(b.price) AS highest FROM auction a JOIN bid b WITHIN 1 DAY ON a.id = b.auction AND b.placed BETWEEN a.opens AND a.expires
  GROUP BY a.id, a.category) GROUP BY category;
CREATE TABLE winning AS SELECT a.id, b.bidder, b.price FROM auction a JOIN bid b WITHIN 1 DAY ON a.id = b.auction AND b.placed BETWEEN a.opens AND a.expires
  QUALIFY ROW_NUMBER() OVER (PARTITION BY a.id ORDER BY b.price DESC, b.placed) = 1;
INSERT INTO auction (ROWTIME, id, category, opens, expires) VALUES (10, 100, 1, 10, 20);
INSERT INTO auction (ROWTIME, id, category, opens, expires) VALUES (11, 101, 1, 11, 30);
INSERT INTO bid VALUES (100, 1, 10, 15);
INSERT INTO bid VALUES (100, 2, 99, 21);
INSERT INTO bid VALUES (101, 3, 20, 22);
ASSERT VALUES average VALUES (1, 10.0);
ASSERT VALUES average VALUES (1, 15.0);
ASSERT VALUES winning VALUES (100, 1, 10);
ASSERT VALUES winning VALUES (101, 3, 20);

--@test: the auctions with the most bids in each window
CREATE STREAM bid (auction BIGINT, price BIGINT) WITH (KAFKA_TOPIC = 'bid', VALUE_FORMAT = 'JSON');
CREATE TABLE hot AS
  WITH counts AS (SELECT auction, COUNT(*) AS bids FROM bid WINDOW HOPPING (SIZE 10 SECONDS, ADVANCE BY 2 SECONDS) GROUP BY auction)
  SELECT c.auction, c.bids, c.WINDOWSTART AS start
  FROM counts c JOIN (SELECT WINDOWSTART AS start, MAX(bids) AS most FROM counts GROUP BY WINDOWSTART) m ON c.WINDOWSTART = m.start AND c.bids = m.most;
INSERT INTO bid (ROWTIME, auction, price) VALUES (1, 100, 1);
ASSERT VALUES hot VALUES (100, 1, 0);
INSERT INTO bid (ROWTIME, auction, price) VALUES (2, 101, 1);
ASSERT VALUES hot VALUES (101, 1, 0);

--@test: stored windows meet each other and a stream
CREATE STREAM bid (auction BIGINT, price BIGINT) WITH (KAFKA_TOPIC = 'bid', VALUE_FORMAT = 'JSON');
CREATE TABLE highest AS SELECT auction, MAX(price) AS top FROM bid WINDOW TUMBLING (SIZE 10 SECONDS) GROUP BY auction EMIT FINAL;
CREATE TABLE counts AS SELECT auction, COUNT(*) AS bids FROM bid WINDOW TUMBLING (SIZE 10 SECONDS) GROUP BY auction;
CREATE TABLE paired AS SELECT auction, top, bids FROM highest JOIN counts USING (auction);
CREATE STREAM gaps AS SELECT auction, top - price AS gap FROM bid JOIN highest USING (auction);
INSERT INTO bid (ROWTIME, auction, price) VALUES (1, 100, 3);
INSERT INTO bid (ROWTIME, auction, price) VALUES (2, 100, 5);
INSERT INTO bid (ROWTIME, auction, price) VALUES (900000, 100, 1);
ASSERT VALUES paired VALUES (100, 5, 2);
ASSERT VALUES gaps VALUES (100, 2);
ASSERT VALUES gaps VALUES (100, 0);
