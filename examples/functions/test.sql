--@test: luhn checks a number
RUN SCRIPT 'functions.sql';
CREATE STREAM cards (id INT KEY, number STRING) WITH (KAFKA_TOPIC = 'cards', FORMAT = 'JSON');
CREATE STREAM checked AS SELECT id, luhn(number) AS valid FROM cards;
INSERT INTO cards VALUES (1, '79927398713'), (2, '79927398710'), (3, 'none');
ASSERT VALUES checked VALUES (1, TRUE);
ASSERT VALUES checked VALUES (2, FALSE);
ASSERT VALUES checked VALUES (3, NULL);

--@test: hashtags gives a row for each
RUN SCRIPT 'functions.sql';
CREATE STREAM posts (id INT KEY, text STRING) WITH (KAFKA_TOPIC = 'posts', FORMAT = 'JSON');
CREATE STREAM tags AS SELECT id, hashtags(text) AS tag FROM posts;
INSERT INTO posts VALUES (1, 'nothing here'), (2, '#kafka meets #wasm');
ASSERT VALUES tags VALUES (2, 'kafka');
ASSERT VALUES tags VALUES (2, 'wasm');

--@test: weighted_avg follows a table
RUN SCRIPT 'functions.sql';
CREATE TABLE lots (id INT PRIMARY KEY, item STRING, price DOUBLE, amount INT) WITH (KAFKA_TOPIC = 'lots', FORMAT = 'JSON');
CREATE TABLE prices AS SELECT item, weighted_avg(price, amount) AS price FROM lots GROUP BY item;
INSERT INTO lots VALUES (1, 'tea', 2, 3), (2, 'tea', 6, 1);
DELETE FROM lots WHERE id = 1;
ASSERT VALUES prices VALUES ('tea', 2.0);
ASSERT VALUES prices VALUES ('tea', 3.0);
ASSERT VALUES prices VALUES ('tea', 6.0);
