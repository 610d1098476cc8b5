CREATE TABLE t (k STRING PRIMARY KEY, parent STRING) WITH (KAFKA_TOPIC = 't', FORMAT = 'JSON');
CREATE TABLE u (k STRING PRIMARY KEY, name STRING) WITH (KAFKA_TOPIC = 'u', FORMAT = 'JSON');
CREATE TABLE o AS SELECT t.k AS k, name FROM t JOIN u ON t.parent = u.k;
INSERT INTO u (ROWTIME, k, name) VALUES (1, 'p', 'old');
INSERT INTO u (ROWTIME, k, name) VALUES (2, 'q', 'other');
INSERT INTO t (ROWTIME, k, parent) VALUES (3, 'a', 'p');
-- Saved here.
INSERT INTO u (ROWTIME, k, name) VALUES (4, 'p', 'new');
INSERT INTO t (ROWTIME, k, parent) VALUES (5, 'b', 'q');
ASSERT VALUES o (k, name) VALUES ('a', 'new');
ASSERT VALUES o (k, name) VALUES ('b', 'other');
