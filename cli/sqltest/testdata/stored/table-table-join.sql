CREATE TABLE t (k STRING PRIMARY KEY, n INT) WITH (KAFKA_TOPIC = 't', FORMAT = 'JSON');
CREATE TABLE u (k STRING PRIMARY KEY, name STRING) WITH (KAFKA_TOPIC = 'u', FORMAT = 'JSON');
CREATE TABLE o AS SELECT t.k AS k, n, name FROM t JOIN u ON t.k = u.k;
INSERT INTO t (ROWTIME, k, n) VALUES (1, 'a', 1);
INSERT INTO u (ROWTIME, k, name) VALUES (2, 'b', 'right');
-- Saved here.
INSERT INTO u (ROWTIME, k, name) VALUES (3, 'a', 'late');
INSERT INTO t (ROWTIME, k, n) VALUES (4, 'b', 2);
ASSERT VALUES o (k, n, name) VALUES ('a', 1, 'late');
ASSERT VALUES o (k, n, name) VALUES ('b', 2, 'right');
