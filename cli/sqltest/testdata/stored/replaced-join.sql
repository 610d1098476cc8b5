-- The plan has an earlier form of the join's fragment.
CREATE STREAM s (k STRING KEY, n INT, note STRING) WITH (KAFKA_TOPIC = 's', FORMAT = 'JSON');
CREATE TABLE u (k STRING PRIMARY KEY, name STRING) WITH (KAFKA_TOPIC = 'u', FORMAT = 'JSON');
CREATE STREAM o AS SELECT s.k AS k, n, name FROM s JOIN u ON s.k = u.k;
INSERT INTO u (ROWTIME, k, name) VALUES (1, 'a', 'known');
CREATE OR REPLACE STREAM o AS SELECT s.k AS k, n, name, COALESCE(note, 'none') AS note FROM s JOIN u ON s.k = u.k;
-- Saved here.
INSERT INTO s (ROWTIME, k, n) VALUES (2, 'a', 1);
ASSERT VALUES o (k, n, name, note) VALUES ('a', 1, 'known', 'none');
