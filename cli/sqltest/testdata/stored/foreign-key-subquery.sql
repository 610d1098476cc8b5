CREATE TABLE cities (id INT PRIMARY KEY, name STRING) WITH (KAFKA_TOPIC = 'cities', FORMAT = 'JSON');
CREATE TABLE people (id INT PRIMARY KEY, city INT, age INT) WITH (KAFKA_TOPIC = 'people', FORMAT = 'JSON');
CREATE STREAM calls (id INT KEY, n INT) WITH (KAFKA_TOPIC = 'calls', FORMAT = 'JSON');
CREATE STREAM o AS SELECT c.id, p.name, p.age FROM calls c
  LEFT JOIN (SELECT people.id AS id, age, name FROM people JOIN cities ON people.city = cities.id) p ON c.id = p.id;
INSERT INTO cities (ROWTIME, id, name) VALUES (10, 1, 'Oslo');
INSERT INTO people (ROWTIME, id, city, age) VALUES (20, 7, 1, 30);
INSERT INTO people (ROWTIME, id, city, age) VALUES (21, 8, 1, 40);
-- Saved here.
INSERT INTO people (ROWTIME, id, city, age) VALUES (30, 8, 2, 41);
INSERT INTO cities (ROWTIME, id, name) VALUES (31, 1, 'Bergen');
INSERT INTO calls (ROWTIME, id, n) VALUES (40, 7, 1);
INSERT INTO calls (ROWTIME, id, n) VALUES (41, 8, 2);
ASSERT VALUES o (name, age) VALUES ('Bergen', 30);
ASSERT VALUES o (name, age) VALUES (NULL, NULL);
