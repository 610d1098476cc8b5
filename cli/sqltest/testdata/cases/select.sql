--@test: a left join keeps its key when the right side's column names it
CREATE STREAM trips (id INT KEY, rider INT, km DOUBLE) WITH (KAFKA_TOPIC = 'trips', FORMAT = 'JSON');
CREATE TABLE riders (id INT PRIMARY KEY, name STRING) WITH (KAFKA_TOPIC = 'riders', FORMAT = 'JSON');
CREATE STREAM named AS SELECT r.id AS rider, AS_VALUE(r.id) AS found, name FROM trips t LEFT JOIN riders r ON t.rider = r.id;
INSERT INTO riders (ROWTIME, id, name) VALUES (1, 7, 'Ada');
INSERT INTO trips (ROWTIME, id, rider) VALUES (2, 100, 7);
INSERT INTO trips (ROWTIME, id, rider) VALUES (3, 101, 8);
ASSERT VALUES named (rider, found, name) VALUES (7, 7, 'Ada');
ASSERT VALUES named (rider, found, name) VALUES (8, NULL, NULL);

--@test: WHERE on the table of a left join sees the padded row
CREATE STREAM trips (id INT KEY, rider INT, km DOUBLE) WITH (KAFKA_TOPIC = 'trips', FORMAT = 'JSON');
CREATE TABLE riders (id INT PRIMARY KEY, name STRING) WITH (KAFKA_TOPIC = 'riders', FORMAT = 'JSON');
CREATE STREAM strangers AS SELECT t.rider, km FROM trips t LEFT JOIN riders r ON t.rider = r.id WHERE r.id IS NULL AND km > 1;
INSERT INTO riders (ROWTIME, id, name) VALUES (1, 7, 'Ada');
INSERT INTO trips (ROWTIME, id, rider, km) VALUES (2, 100, 7, 5);
INSERT INTO trips (ROWTIME, id, rider, km) VALUES (3, 101, 8, 0.5);
INSERT INTO trips (ROWTIME, id, rider, km) VALUES (4, 102, 9, 6);
ASSERT VALUES strangers (rider, km) VALUES (9, 6);

--@test: topics with different partition counts join
CREATE STREAM trips (id INT KEY, km DOUBLE) WITH (KAFKA_TOPIC = 'trips', FORMAT = 'JSON', PARTITIONS = 3);
CREATE TABLE fares (id INT PRIMARY KEY, cents INT) WITH (KAFKA_TOPIC = 'fares', FORMAT = 'JSON', PARTITIONS = 5);
CREATE STREAM priced AS SELECT t.id AS id, cents FROM trips t JOIN fares f ON t.id = f.id;
INSERT INTO fares (ROWTIME, id, cents) VALUES (1, 100, 950);
INSERT INTO trips (ROWTIME, id, km) VALUES (2, 100, 3);
ASSERT VALUES priced (id, cents) VALUES (100, 950);

--@test: a windowed aggregate of a join can select its bounds
CREATE STREAM trips (id INT KEY, rider INT) WITH (KAFKA_TOPIC = 'trips', FORMAT = 'JSON');
CREATE TABLE riders (id INT PRIMARY KEY, home STRING) WITH (KAFKA_TOPIC = 'riders', FORMAT = 'JSON');
CREATE TABLE busy AS SELECT home, WINDOWSTART AS since, WINDOWEND AS until, COUNT(*) AS n
  FROM trips t JOIN riders r ON t.rider = r.id WINDOW TUMBLING (SIZE 1 SECOND) GROUP BY home;
INSERT INTO riders (ROWTIME, id, home) VALUES (1, 7, 'Oslo');
INSERT INTO trips (ROWTIME, id, rider) VALUES (2500, 100, 7);
ASSERT VALUES busy (home, since, until, n) VALUES ('Oslo', 2000, 3000, 1);

--@test: a replaced aggregate keeps its totals when its filter reads another column
CREATE STREAM trips (id INT KEY, city STRING, km INT, paid BOOLEAN) WITH (KAFKA_TOPIC = 'trips', FORMAT = 'JSON');
CREATE TABLE driven AS SELECT city, SUM(km) AS km FROM trips GROUP BY city;
INSERT INTO trips (id, city, km, paid) VALUES (1, 'Oslo', 4, FALSE);
ASSERT VALUES driven (city, km) VALUES ('Oslo', 4);
CREATE OR REPLACE TABLE driven AS SELECT city, SUM(km) AS km, SUM(km) * 1000 AS metres FROM trips WHERE paid GROUP BY city;
INSERT INTO trips (id, city, km, paid) VALUES (2, 'Oslo', 50, FALSE);
INSERT INTO trips (id, city, km, paid) VALUES (3, 'Oslo', 2, TRUE);
ASSERT VALUES driven (city, km, metres) VALUES ('Oslo', 4, 4000);
ASSERT VALUES driven (city, km, metres) VALUES ('Oslo', 6, 6000);

--@test: a replaced table reads its stored rows after an earlier column is added
CREATE TABLE riders (id INT PRIMARY KEY, name STRING, age INT) WITH (KAFKA_TOPIC = 'riders', FORMAT = 'JSON');
CREATE TABLE adults AS SELECT id, age FROM riders;
INSERT INTO riders (id, name, age) VALUES (7, 'Ada', 30);
ASSERT VALUES adults (id, age) VALUES (7, 30);
CREATE OR REPLACE TABLE adults AS SELECT id, age, name FROM riders WHERE age > 17;
INSERT INTO riders (id, name, age) VALUES (7, 'Ada', 3);
ASSERT NULL VALUES adults (id) KEY (7);

--@test: an expression of GROUP BY stands for the key inside other expressions
CREATE STREAM trips (id INT KEY, city STRING) WITH (KAFKA_TOPIC = 'trips', FORMAT = 'JSON');
CREATE TABLE cities AS SELECT LEN(UCASE(city)) + COUNT(*) AS n, UCASE(city) AS city FROM trips GROUP BY UCASE(city) HAVING UCASE(city) <> 'RIGA';
INSERT INTO trips (id, city) VALUES (1, 'riga');
INSERT INTO trips (id, city) VALUES (2, 'oslo');
INSERT INTO trips (id, city) VALUES (3, 'Oslo');
ASSERT VALUES cities (city, n) VALUES ('OSLO', 5);
ASSERT VALUES cities (city, n) VALUES ('OSLO', 6);
