-- Long rows spread one join key's map over several pages. The condition makes the join count each row's matches.
CREATE TABLE a (id INT PRIMARY KEY, k STRING, n INT) WITH (KAFKA_TOPIC = 'a', FORMAT = 'JSON');
CREATE TABLE b (id INT PRIMARY KEY, k STRING, m INT, pad STRING) WITH (KAFKA_TOPIC = 'b', FORMAT = 'JSON');
CREATE TABLE o AS SELECT a.id, b.id, n, m, LEN(pad) AS width FROM a FULL JOIN b ON a.k = b.k AND n < m;
INSERT INTO a (ROWTIME, id, k, n) VALUES (1, 1, 'x', 2);
INSERT INTO b (ROWTIME, id, k, m, pad) VALUES (2, 1, 'x', 1, LPAD('', 400, 'x'));
INSERT INTO b (ROWTIME, id, k, m, pad) VALUES (3, 2, 'x', 2, LPAD('', 400, 'x'));
INSERT INTO b (ROWTIME, id, k, m, pad) VALUES (4, 3, 'x', 3, LPAD('', 400, 'x'));
INSERT INTO b (ROWTIME, id, k, m, pad) VALUES (5, 4, 'y', 4, LPAD('', 400, 'x'));
-- Saved here.
INSERT INTO a (ROWTIME, id, k, n) VALUES (6, 1, 'x', 1);
DELETE FROM b WHERE id = 4;
ASSERT NULL VALUES o KEY (NULL, 2);
ASSERT VALUES o VALUES (1, 2, 1, 2, 400);
ASSERT VALUES o VALUES (1, 3, 1, 3, 400);
ASSERT NULL VALUES o KEY (NULL, 4);
