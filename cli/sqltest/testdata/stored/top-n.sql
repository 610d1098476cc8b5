CREATE STREAM s (id INT KEY, name STRING, v INT) WITH (KAFKA_TOPIC = 's', FORMAT = 'JSON');
CREATE TABLE o WITH (TTL = '10 SECONDS') AS SELECT id, ROW_NUMBER() OVER (PARTITION BY id ORDER BY v DESC) AS n, name FROM s QUALIFY n <= 2;
INSERT INTO s (ROWTIME, id, name, v) VALUES (0, 2, 'expires', 5);
INSERT INTO s (ROWTIME, id, name, v) VALUES (1000, 1, 'a', 5);
INSERT INTO s (ROWTIME, id, name, v) VALUES (2000, 1, 'b', 3);
-- Saved here.
INSERT INTO s (ROWTIME, id, name, v) VALUES (3000, 1, 'ties', 3);
INSERT INTO s (ROWTIME, id, name, v) VALUES (4000, 1, 'c', 9);
INSERT INTO s (ROWTIME, id, name, v) VALUES (10000, 1, 'd', 0);
ASSERT VALUES o VALUES (1, 1, 'c');
ASSERT VALUES o VALUES (1, 2, 'a');
ASSERT NULL VALUES o (id, n) KEY (2, 1);
