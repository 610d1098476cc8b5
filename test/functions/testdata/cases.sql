--@test: every type comes back as it went, with NULL at each level
CREATE STREAM s (k INT KEY, e everything) WITH (KAFKA_TOPIC = 's', FORMAT = 'JSON');
CREATE STREAM o AS SELECT k, TRANSFORM(ARRAY[e, NULL, e], x => echo(x)) IS NOT DISTINCT FROM ARRAY[e, NULL, e] AS same, echo(e)->plain->d AS d FROM s;
INSERT INTO s VALUES (1, STRUCT(
  plain := STRUCT(b := TRUE, i := -2147483648, l := 9223372036854775807, x := -1.5e300, s := 'žluťoučký 🐎', y := TO_BYTES('00ff', 'hex'), d := -123456789012345678901234567.891),
  times := STRUCT(d := '1969-12-31', t := '23:59:59', ts := '1960-02-29T01:02:03.004'),
  arrays := ARRAY[ARRAY[1, NULL], NULL, ARRAY[3]], m := MAP('b' := ARRAY['', 'x'], 'a' := NULL)));
INSERT INTO s VALUES (2, STRUCT(plain := STRUCT(s := '', d := 0.5)));
INSERT INTO s VALUES (3, STRUCT(times := STRUCT(t := '00:00')));
INSERT INTO s VALUES (4, NULL);
ASSERT VALUES o VALUES (1, TRUE, -123456789012345678901234567.891);
ASSERT VALUES o VALUES (2, TRUE, 0.500);
ASSERT VALUES o VALUES (3, TRUE, NULL);
ASSERT VALUES o VALUES (4, TRUE, NULL);

--@test: a NULL reaches only a type that can hold it
CREATE STREAM s (k INT KEY, xs ARRAY<INT>, n INT) WITH (KAFKA_TOPIC = 's', FORMAT = 'JSON');
CREATE STREAM o AS SELECT k, add_up(xs, n) AS total, magnitude(n) AS amount FROM s;
INSERT INTO s VALUES (1, ARRAY[1, 2], -10);
INSERT INTO s VALUES (2, ARRAY[1, 2], NULL);
INSERT INTO s VALUES (3, NULL, 10);
INSERT INTO s VALUES (4, ARRAY[1, NULL], 10);
ASSERT VALUES o VALUES (1, -7, 10);
ASSERT VALUES o VALUES (2, 3, NULL);
ASSERT VALUES o VALUES (3, NULL, 10);
ASSERT VALUES o VALUES (4, NULL, 10);

--@test: a DECIMAL is rounded to its scale, and must fit
CREATE STREAM s (k INT KEY, text STRING) WITH (KAFKA_TOPIC = 's', FORMAT = 'JSON');
CREATE STREAM o AS SELECT k, cents(text) AS d FROM s;
INSERT INTO s VALUES (1, '1.005'), (2, '100'), (3, 'ten');
ASSERT VALUES o VALUES (1, 1.01);
ASSERT VALUES o VALUES (2, NULL);
ASSERT VALUES o VALUES (3, NULL);

--@test: calls are keys, conditions, inserted values and parts of SQL functions
CREATE FUNCTION distance(a BIGINT, b BIGINT) RETURNS BIGINT RETURN magnitude(a - b);
CREATE STREAM s (k INT KEY, n BIGINT) WITH (KAFKA_TOPIC = 's', FORMAT = 'JSON');
CREATE TABLE o AS SELECT magnitude(n) AS amount, distance(0, SUM(n)) AS total FROM s WHERE magnitude(n) > magnitude(-1) GROUP BY magnitude(n);
INSERT INTO s VALUES (1, -1), (1, -5), (1, magnitude(-5));
ASSERT VALUES o VALUES (5, 5);
ASSERT VALUES o VALUES (5, 0);

--@test: an aggregate takes DISTINCT and FILTER, and leaves out NULLs and rows that fail
CREATE STREAM s (k INT KEY, text STRING) WITH (KAFKA_TOPIC = 's', FORMAT = 'JSON');
CREATE TABLE o AS SELECT k, joined(text) AS every, joined(text) FILTER (WHERE text > 'a') AS later, LEN(joined(DISTINCT SUBSTRING(text, 1, 1))) AS letters FROM s GROUP BY k;
INSERT INTO s VALUES (1, 'a'), (1, NULL), (1, 'error'), (1, 'exit'), (1, 'b');
ASSERT VALUES o VALUES (1, 'a', '', 1);
ASSERT VALUES o VALUES (1, 'a', '', 1);
ASSERT VALUES o VALUES (1, 'a', '', 2);
ASSERT VALUES o VALUES (1, 'a', '', 2);
ASSERT VALUES o VALUES (1, 'ab', 'b', 3);

--@test: a group whose state passes the limit is NULL from then on
CREATE STREAM s (k INT KEY, text STRING) WITH (KAFKA_TOPIC = 's', FORMAT = 'JSON');
CREATE TABLE o AS SELECT k, joined(text) AS texts FROM s GROUP BY k;
INSERT INTO s VALUES (1, 'large'), (2, 'a'), (1, 'b');
ASSERT VALUES o VALUES (1, NULL);
ASSERT VALUES o VALUES (2, 'a');
ASSERT VALUES o VALUES (1, NULL);

--@test: sessions merge their states
CREATE STREAM s (k INT KEY, x DOUBLE) WITH (KAFKA_TOPIC = 's', FORMAT = 'JSON');
CREATE TABLE o AS SELECT k, weighted_avg(x, 1) AS mean FROM s WINDOW SESSION (10 MILLISECONDS, GRACE PERIOD 1 SECOND) GROUP BY k EMIT FINAL;
INSERT INTO s (ROWTIME, k, x) VALUES (0, 1, 1), (20, 1, 2), (10, 1, 6), (5000, 1, 0);
ASSERT VALUES o (k, mean) VALUES (1, 3.0);

--@test: an aggregate slides OVER rows
CREATE STREAM s (k INT KEY, text STRING) WITH (KAFKA_TOPIC = 's', FORMAT = 'JSON');
CREATE STREAM o AS SELECT k, joined(text) OVER (PARTITION BY k ORDER BY ROWTIME ROWS BETWEEN 1 PRECEDING AND CURRENT ROW) AS pair FROM s;
INSERT INTO s (ROWTIME, k, text) VALUES (1, 1, 'a'), (2, 1, 'b'), (3, 1, 'c');
ASSERT VALUES o VALUES (1, 'a');
ASSERT VALUES o VALUES (1, 'ab');
ASSERT VALUES o VALUES (1, 'bc');
