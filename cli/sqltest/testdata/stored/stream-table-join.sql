CREATE STREAM s (k STRING KEY, n INT) WITH (KAFKA_TOPIC = 's', FORMAT = 'JSON');
CREATE TABLE u (k STRING PRIMARY KEY, name STRING) WITH (KAFKA_TOPIC = 'u', FORMAT = 'JSON');
CREATE STREAM o AS SELECT s.k AS k, n, name FROM s JOIN u ON s.k = u.k;
INSERT INTO u (ROWTIME, k, name) VALUES (1, 'a', 'old');
INSERT INTO u (ROWTIME, k, name) VALUES (2, 'a', 'new');
-- Saved here.
INSERT INTO s (ROWTIME, k, n) VALUES (3, 'a', 1);
ASSERT VALUES o (k, n, name) VALUES ('a', 1, 'new');
