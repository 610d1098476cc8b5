--@test: a stream finds a table's row by a key of two columns, named in any order
CREATE STREAM sales (id INT KEY, shop STRING, item INT) WITH (KAFKA_TOPIC = 'sales', FORMAT = 'JSON');
CREATE TABLE prices (shop STRING PRIMARY KEY, item INT PRIMARY KEY, cents INT) WITH (KAFKA_TOPIC = 'prices', FORMAT = 'JSON');
CREATE STREAM priced AS SELECT s.shop AS shop, s.item AS item, id, cents FROM sales s LEFT JOIN prices p ON p.item = s.item AND s.shop = p.shop;
INSERT INTO prices (ROWTIME, shop, item, cents) VALUES (1, 'east', 1, 10);
INSERT INTO prices (ROWTIME, shop, item, cents) VALUES (2, 'west', 1, 20);
INSERT INTO sales (ROWTIME, id, shop, item) VALUES (3, 100, 'west', 1);
INSERT INTO sales (ROWTIME, id, shop, item) VALUES (4, 101, 'west', 2);
INSERT INTO sales (ROWTIME, id, shop, item) VALUES (5, 102, 'east', NULL);
ASSERT VALUES priced (shop, item, id, cents) VALUES ('west', 1, 100, 20);
ASSERT VALUES priced (shop, item, id, cents) VALUES ('west', 2, 101, NULL);
ASSERT VALUES priced (shop, item, id, cents) VALUES ('east', NULL, 102, NULL);

--@test: a further condition pads a left join where WHERE would drop the row
CREATE STREAM sales (item INT KEY, units INT) WITH (KAFKA_TOPIC = 'sales', FORMAT = 'JSON');
CREATE TABLE offers (item INT PRIMARY KEY, least INT, percent INT) WITH (KAFKA_TOPIC = 'offers', FORMAT = 'JSON');
CREATE STREAM every AS SELECT s.item AS item, units, percent FROM sales s LEFT JOIN offers o ON s.item = o.item AND units >= least;
CREATE STREAM offered AS SELECT s.item AS item, units, percent FROM sales s JOIN offers o ON units >= least AND s.item = o.item;
INSERT INTO offers (ROWTIME, item, least, percent) VALUES (1, 1, 10, 5);
INSERT INTO sales (ROWTIME, item, units) VALUES (2, 1, 9);
INSERT INTO sales (ROWTIME, item, units) VALUES (3, 1, 10);
ASSERT VALUES every (item, units, percent) VALUES (1, 9, NULL);
ASSERT VALUES every (item, units, percent) VALUES (1, 10, 5);
ASSERT VALUES offered (item, units, percent) VALUES (1, 10, 5);

--@test: a full join of streams on two columns has two generated keys, and pads the pairs that fail its condition
CREATE STREAM bids (lot INT, hall STRING, bid INT) WITH (KAFKA_TOPIC = 'bids', FORMAT = 'JSON');
CREATE STREAM asks (lot INT, hall STRING, ask INT) WITH (KAFKA_TOPIC = 'asks', FORMAT = 'JSON');
CREATE STREAM deals AS SELECT ROWKEY AS lot, ROWKEY_1 AS hall, bid, ask
  FROM bids b FULL JOIN asks a WITHIN 1 SECOND GRACE PERIOD 0 SECONDS ON b.lot = a.lot AND b.hall = a.hall AND bid >= ask;
INSERT INTO bids (ROWTIME, lot, hall, bid) VALUES (1, 1, 'a', 5);
INSERT INTO bids (ROWTIME, lot, hall, bid) VALUES (2, 1, 'a', 9);
INSERT INTO asks (ROWTIME, lot, hall, ask) VALUES (3, 1, 'b', 1);
INSERT INTO asks (ROWTIME, lot, hall, ask) VALUES (4, 1, 'a', 7);
INSERT INTO asks (ROWTIME, lot, hall, ask) VALUES (9000, 2, 'a', 7);
ASSERT VALUES deals (lot, hall, bid, ask) VALUES (1, 'a', 9, 7);
ASSERT VALUES deals (lot, hall, bid, ask) VALUES (1, 'a', 5, NULL);
ASSERT VALUES deals (lot, hall, bid, ask) VALUES (1, 'b', NULL, 1);

--@test: tables whose keys list the same columns in another order join key to key
CREATE TABLE stock (shop STRING PRIMARY KEY, item INT PRIMARY KEY, units INT) WITH (KAFKA_TOPIC = 'stock', FORMAT = 'JSON');
CREATE TABLE floors (item INT PRIMARY KEY, shop STRING PRIMARY KEY, least INT) WITH (KAFKA_TOPIC = 'floors', FORMAT = 'JSON');
CREATE TABLE short AS SELECT s.shop AS shop, s.item AS item, least - units AS missing
  FROM stock s JOIN floors f ON s.item = f.item AND s.shop = f.shop AND units < least;
INSERT INTO floors (ROWTIME, shop, item, least) VALUES (1, 'east', 1, 10);
INSERT INTO stock (ROWTIME, shop, item, units) VALUES (2, 'east', 1, 4);
INSERT INTO stock (ROWTIME, shop, item, units) VALUES (3, 'east', 1, 12);
ASSERT VALUES short (shop, item, missing) VALUES ('east', 1, 6);
ASSERT NULL VALUES short (shop, item) KEY ('east', 1);

--@test: a stream joins itself
CREATE STREAM swipes (card INT KEY, city STRING) WITH (KAFKA_TOPIC = 'swipes', FORMAT = 'JSON');
CREATE STREAM jumps AS SELECT a.card AS card, a.city AS origin, b.city AS destination
  FROM swipes a JOIN swipes b WITHIN (0 SECONDS, 1 MINUTE) ON a.card = b.card AND a.city <> b.city;
INSERT INTO swipes (ROWTIME, card, city) VALUES (1000, 1, 'Oslo');
INSERT INTO swipes (ROWTIME, card, city) VALUES (2000, 1, 'Lima');
INSERT INTO swipes (ROWTIME, card, city) VALUES (61500, 1, 'Pune');
ASSERT VALUES jumps (card, origin, destination) VALUES (1, 'Oslo', 'Lima');
ASSERT VALUES jumps (card, origin, destination) VALUES (1, 'Lima', 'Pune');

--@test: a stream looks one table up twice
CREATE STREAM moves (id INT KEY, payer INT, payee INT) WITH (KAFKA_TOPIC = 'moves', FORMAT = 'JSON');
CREATE TABLE accounts (id INT PRIMARY KEY, name STRING) WITH (KAFKA_TOPIC = 'accounts', FORMAT = 'JSON');
CREATE STREAM named AS SELECT m.id AS id, a.name AS sender, b.name AS receiver
  FROM moves m JOIN accounts a ON payer = a.id JOIN accounts b ON payee = b.id PARTITION BY m.id;
INSERT INTO accounts (ROWTIME, id, name) VALUES (1, 1, 'rent');
INSERT INTO accounts (ROWTIME, id, name) VALUES (2, 2, 'food');
INSERT INTO moves (ROWTIME, id, payer, payee) VALUES (3, 100, 2, 1);
ASSERT VALUES named (id, sender, receiver) VALUES (100, 'food', 'rent');

--@test: foreign-key joins chain, and a change at the far end reaches the result
CREATE TABLE shops (id INT PRIMARY KEY, town INT) WITH (KAFKA_TOPIC = 'shops', FORMAT = 'JSON');
CREATE TABLE towns (id INT PRIMARY KEY, land INT) WITH (KAFKA_TOPIC = 'towns', FORMAT = 'JSON');
CREATE TABLE lands (id INT PRIMARY KEY, tax INT) WITH (KAFKA_TOPIC = 'lands', FORMAT = 'JSON');
CREATE TABLE taxed AS SELECT s.id AS id, tax FROM shops s JOIN towns t ON town = t.id JOIN lands l ON land = l.id;
INSERT INTO lands (ROWTIME, id, tax) VALUES (1, 1, 20);
INSERT INTO lands (ROWTIME, id, tax) VALUES (2, 2, 7);
INSERT INTO towns (ROWTIME, id, land) VALUES (3, 10, 1);
INSERT INTO shops (ROWTIME, id, town) VALUES (4, 100, 10);
INSERT INTO lands (ROWTIME, id, tax) VALUES (5, 1, 21);
INSERT INTO towns (ROWTIME, id, land) VALUES (6, 10, 2);
DELETE FROM towns WHERE id = 10;
ASSERT VALUES taxed (id, tax) VALUES (100, 20);
ASSERT VALUES taxed (id, tax) VALUES (100, 21);
ASSERT VALUES taxed (id, tax) VALUES (100, 7);
ASSERT NULL VALUES taxed (id) KEY (100);

--@test: a left foreign-key join on two columns pads the rows that fail its condition
CREATE TABLE lines (id INT PRIMARY KEY, shop STRING, item INT, units INT) WITH (KAFKA_TOPIC = 'lines', FORMAT = 'JSON');
CREATE TABLE stock (shop STRING PRIMARY KEY, item INT PRIMARY KEY, held INT) WITH (KAFKA_TOPIC = 'stock', FORMAT = 'JSON');
CREATE TABLE covered AS SELECT id, held FROM lines l LEFT JOIN stock s ON l.shop = s.shop AND l.item = s.item AND units <= held;
INSERT INTO stock (ROWTIME, shop, item, held) VALUES (1, 'east', 1, 3);
INSERT INTO lines (ROWTIME, id, shop, item, units) VALUES (2, 100, 'east', 1, 5);
INSERT INTO stock (ROWTIME, shop, item, held) VALUES (3, 'east', 1, 8);
DELETE FROM lines WHERE id = 100;
ASSERT VALUES covered (id, held) VALUES (100, NULL);
ASSERT VALUES covered (id, held) VALUES (100, 8);
ASSERT NULL VALUES covered (id) KEY (100);
