--@test: a function's arguments and result take the declared types
CREATE FUNCTION net(gross DECIMAL(9, 2), rate DOUBLE) RETURNS DOUBLE RETURN gross / (1 + rate);
CREATE FUNCTION cents(x DOUBLE) RETURNS DECIMAL(9, 2) RETURN x;
CREATE FUNCTION half(x DOUBLE) RETURNS DOUBLE RETURN x / 2;
CREATE STREAM s (k INT KEY, gross DECIMAL(6, 2), n INT) WITH (KAFKA_TOPIC = 's', FORMAT = 'JSON');
CREATE STREAM o AS SELECT k, net(gross, 0.25) AS net, cents(net(gross, 2)) AS third, half(n) AS half FROM s;
INSERT INTO s VALUES (1, 100.00, 3);
INSERT INTO s VALUES (2, NULL, NULL);
ASSERT VALUES o VALUES (1, 80.0, 33.33, 1.5);
ASSERT VALUES o VALUES (2, NULL, NULL, NULL);

--@test: a function is called in WHERE, GROUP BY, HAVING, around and inside aggregates, and in INSERT
CREATE FUNCTION bucket(n BIGINT) RETURNS BIGINT RETURN n / 10;
CREATE STREAM s (k INT KEY, n BIGINT) WITH (KAFKA_TOPIC = 's', FORMAT = 'JSON');
CREATE TABLE o AS SELECT bucket(n) AS b, bucket(SUM(n)) AS outside, SUM(bucket(n)) AS inside FROM s
  WHERE bucket(n) > 0 GROUP BY bucket(n) HAVING bucket(SUM(n)) > 1;
INSERT INTO s VALUES (1, 5);
INSERT INTO s VALUES (1, 15);
INSERT INTO s VALUES (1, bucket(170));
ASSERT VALUES o VALUES (1, 3, 2);

--@test: a lambda in the body does not capture the caller's
CREATE FUNCTION shifted(xs ARRAY<INT>, step INT) RETURNS ARRAY<INT> RETURN TRANSFORM(xs, x => x + step);
CREATE STREAM s (k INT KEY, xs ARRAY<INT>) WITH (KAFKA_TOPIC = 's', FORMAT = 'JSON');
CREATE STREAM o AS SELECT k, TRANSFORM(xs, x => shifted(xs, x)) AS sums, shifted(xs, shifted(xs, 1)[1]) AS twice FROM s;
INSERT INTO s VALUES (1, ARRAY[1, 10]);
ASSERT VALUES o VALUES (1, ARRAY[ARRAY[2, 11], ARRAY[11, 20]], ARRAY[3, 12]);

--@test: an argument has one value however often the body reads it
CREATE FUNCTION same(x STRING) RETURNS BOOLEAN RETURN x = x;
CREATE STREAM s (k INT KEY, n INT) WITH (KAFKA_TOPIC = 's', FORMAT = 'JSON');
CREATE STREAM o AS SELECT k, same(UUID()) AS same FROM s;
INSERT INTO s VALUES (1, 1);
ASSERT VALUES o VALUES (1, TRUE);

--@test: SETOF gives a row for each element
CREATE FUNCTION words(line STRING) RETURNS SETOF STRING RETURN SPLIT(line, ' ');
CREATE STREAM s (k INT KEY, line STRING) WITH (KAFKA_TOPIC = 's', FORMAT = 'JSON');
CREATE STREAM o AS SELECT k, words(line) AS word FROM s;
INSERT INTO s VALUES (1, 'a b');
ASSERT VALUES o VALUES (1, 'a');
ASSERT VALUES o VALUES (1, 'b');

--@test: a query keeps its definition until it is replaced itself
CREATE FUNCTION f(n INT) RETURNS INT RETURN n + 1;
CREATE STREAM s (k INT KEY, n INT) WITH (KAFKA_TOPIC = 's', FORMAT = 'JSON');
CREATE STREAM o AS SELECT k, f(n) AS n FROM s;
CREATE OR REPLACE FUNCTION f(n INT) RETURNS INT RETURN n + 2;
INSERT INTO s VALUES (1, 0);
ASSERT VALUES o VALUES (1, 1);
CREATE OR REPLACE STREAM o AS SELECT k, f(n) AS n FROM s;
INSERT INTO s VALUES (1, 0);
ASSERT VALUES o VALUES (1, 2);

--@test: a script still runs once its function's name is built in
CREATE OR REPLACE FUNCTION sign(n INT) RETURNS STRING RETURN CASE WHEN n < 0 THEN '-' ELSE '+' END;
CREATE STREAM s (k INT KEY, n INT) WITH (KAFKA_TOPIC = 's', FORMAT = 'JSON');
CREATE STREAM o AS SELECT k, sign(n) AS sign FROM s;
INSERT INTO s VALUES (1, -4);
ASSERT VALUES o VALUES (1, '-');

--@test: a dropped function is unknown
--@expected.error: unknown function F
CREATE FUNCTION f(n INT) RETURNS INT RETURN n;
DROP FUNCTION f;
DROP FUNCTION IF EXISTS f;
CREATE FUNCTION g(n INT) RETURNS INT RETURN f(n);
