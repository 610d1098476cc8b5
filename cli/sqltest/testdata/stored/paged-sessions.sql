-- Long results spread one key's sessions over several pages.
CREATE STREAM s (k STRING KEY, n INT, pad STRING) WITH (KAFKA_TOPIC = 's', FORMAT = 'JSON');
CREATE TABLE o AS SELECT k, SUM(n) AS total, LATEST_BY_OFFSET(pad) AS pad FROM s WINDOW SESSION (1 SECOND, GRACE PERIOD 1 HOUR) GROUP BY k;
INSERT INTO s (ROWTIME, k, n, pad) VALUES (2000, 'a', 1, LPAD('', 600, 'x'));
INSERT INTO s (ROWTIME, k, n, pad) VALUES (4000, 'a', 2, LPAD('', 600, 'x'));
INSERT INTO s (ROWTIME, k, n, pad) VALUES (6000, 'a', 3, LPAD('', 600, 'x'));
INSERT INTO s (ROWTIME, k, n, pad) VALUES (8000, 'a', 4, LPAD('', 600, 'x'));
INSERT INTO s (ROWTIME, k, n, pad) VALUES (10000, 'a', 5, LPAD('', 600, 'x'));
INSERT INTO s (ROWTIME, k, n, pad) VALUES (12000, 'a', 6, LPAD('', 600, 'x'));
INSERT INTO s (ROWTIME, k, n, pad) VALUES (14000, 'a', 7, LPAD('', 600, 'x'));
INSERT INTO s (ROWTIME, k, n, pad) VALUES (16000, 'a', 8, LPAD('', 600, 'x'));
INSERT INTO s (ROWTIME, k, n, pad) VALUES (18000, 'a', 9, LPAD('', 600, 'x'));
-- Saved here.
INSERT INTO s (ROWTIME, k, n) VALUES (5000, 'a', 100);
ASSERT NULL VALUES o (k) KEY ('a');
ASSERT NULL VALUES o (k) KEY ('a');
ASSERT VALUES o (total) VALUES (105);
INSERT INTO s (ROWTIME, k, n) VALUES (9000, 'a', 100);
ASSERT NULL VALUES o (k) KEY ('a');
ASSERT NULL VALUES o (k) KEY ('a');
ASSERT VALUES o (total) VALUES (109);
INSERT INTO s (ROWTIME, k, n) VALUES (17000, 'a', 100);
ASSERT NULL VALUES o (k) KEY ('a');
ASSERT NULL VALUES o (k) KEY ('a');
ASSERT VALUES o (total) VALUES (117);
