CREATE STREAM s (id INT KEY, name STRING, v INT) WITH (KAFKA_TOPIC = 's', FORMAT = 'JSON');
CREATE TABLE o AS SELECT id, name FROM s QUALIFY ROW_NUMBER() OVER (PARTITION BY id ORDER BY v DESC) = 1;
INSERT INTO s (ROWTIME, id, name, v) VALUES (1000, 1, 'a', 5);
-- Saved here.
INSERT INTO s (ROWTIME, id, name, v) VALUES (2000, 1, 'ties', 5);
INSERT INTO s (ROWTIME, id, name, v) VALUES (3000, 1, 'a', 7);
INSERT INTO s (ROWTIME, id, name, v) VALUES (4000, 1, 'loses', 6);
INSERT INTO s (ROWTIME, id, name, v) VALUES (5000, 1, 'b', 8);
ASSERT VALUES o VALUES (1, 'b');
