CREATE STREAM s (id INT KEY, k STRING) WITH (KAFKA_TOPIC = 's', FORMAT = 'JSON');
CREATE TABLE u (k STRING PRIMARY KEY, name STRING) WITH (KAFKA_TOPIC = 'u', FORMAT = 'JSON', PRELOAD = true, BROADCAST = true);
CREATE STREAM o AS SELECT s.k AS k, id, name FROM s JOIN u ON s.k = u.k;
INSERT INTO u (ROWTIME, k, name) VALUES (9, 'a', 'kept');
-- Saved here.
INSERT INTO s (ROWTIME, id, k) VALUES (3, 1, 'a');
ASSERT VALUES o (k, id, name) VALUES ('a', 1, 'kept');
