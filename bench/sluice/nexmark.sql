{{/* Nexmark's queries, each one statement after the declarations of what it reads. */}}

{{define "nexmark-bids"}}
CREATE STREAM bids (bidder BIGINT KEY, id BIGINT, auction BIGINT, price BIGINT, ts BIGINT, channel STRING, url STRING, extra STRING)
  WITH (KAFKA_TOPIC = '{{.Topic "bids"}}', {{template "formats" .}});
{{end}}
{{define "nexmark-persons"}}name STRING, city STRING, state STRING, email STRING, extra STRING)
  WITH (KAFKA_TOPIC = '{{.Topic "persons"}}', {{template "formats" .}});{{end}}
{{define "nexmark-auctions"}}seller BIGINT, category BIGINT, reserve BIGINT, starts BIGINT, expires BIGINT, item STRING, description STRING)
  WITH (KAFKA_TOPIC = '{{.Topic "auctions"}}', {{template "formats" .}});{{end}}
{{define "auction-stream"}}CREATE STREAM auctions (lot BIGINT KEY, {{template "nexmark-auctions" .}}{{end}}
{{define "auction-table"}}CREATE TABLE auctions (lot BIGINT PRIMARY KEY, {{template "nexmark-auctions" .}}{{end}}

{{define "result"}}result WITH (KAFKA_TOPIC = '{{.ID}}', KEY_FORMAT = '{{if .KeyIsObject}}JSON{{else}}KAFKA{{end}}') AS{{end}}
{{define "stream-of-bids"}}{{template "nexmark-bids" .}}CREATE STREAM {{template "result" .}}{{end}}
{{define "table-of-bids"}}{{template "nexmark-bids" .}}CREATE TABLE {{template "result" .}}{{end}}

{{define "day"}}FORMAT_TIMESTAMP(FROM_UNIXTIME(ts), 'yyyy-MM-dd'){{end}}
{{define "minute"}}FORMAT_TIMESTAMP(FROM_UNIXTIME(ts), 'HH:mm'){{end}}
{{define "valid-bids"}}bids JOIN auctions ON auction = lot WHERE ts BETWEEN starts AND expires{{end}}
{{define "wins"}}ROW_NUMBER() OVER (PARTITION BY auction ORDER BY price DESC, ts, id) = 1{{end}}
{{define "ten-seconds"}}WINDOW TUMBLING (SIZE 10 SECONDS, GRACE PERIOD 4 SECONDS){{end}}

{{define "q0"}}{{template "stream-of-bids" .}}
  SELECT bidder, id, auction, price, ts, extra FROM bids;
{{end}}

{{define "q1"}}{{template "stream-of-bids" .}}
  SELECT bidder, id, auction, price * 0.908 AS euros, ts, extra FROM bids;
{{end}}

{{define "q2"}}{{template "stream-of-bids" .}}
  SELECT bidder, auction, price FROM bids WHERE MOD(auction, 123) = 0;
{{end}}

{{define "q3"}}{{template "auction-stream" .}}
CREATE TABLE persons (person BIGINT PRIMARY KEY, {{template "nexmark-persons" .}}
CREATE STREAM {{template "result" .}}
  SELECT seller, lot, name, city, state FROM auctions JOIN persons ON seller = person
  WHERE category = 10 AND state IN ('OR', 'ID', 'CA');
{{end}}

{{define "q4"}}{{template "auction-table" .}}{{template "table-of-bids" .}}
  SELECT category, CAST(AVG(highest) AS BIGINT) AS average, COUNT(*) AS sold
  FROM (SELECT auction, category, MAX(price) AS highest FROM {{template "valid-bids"}} GROUP BY auction, category)
  GROUP BY category;
{{end}}

{{define "q5"}}{{template "table-of-bids" .}}
  SELECT auction, WINDOWSTART / 1000 AS since, bids
  FROM (SELECT auction, COUNT(*) AS bids FROM bids
    WINDOW HOPPING (SIZE 10 SECONDS, ADVANCE BY 2 SECONDS, GRACE PERIOD 4 SECONDS) GROUP BY auction EMIT FINAL)
  QUALIFY RANK() OVER (PARTITION BY WINDOWSTART ORDER BY bids DESC) = 1;
{{end}}

{{define "q6"}}{{template "auction-table" .}}{{template "table-of-bids" .}}
  SELECT auction, seller, CAST(AVG(price) OVER (PARTITION BY seller ORDER BY ts, auction ROWS 9 PRECEDING) AS BIGINT) AS average
  FROM (SELECT auction, seller, price, ts FROM {{template "valid-bids"}} QUALIFY {{template "wins"}});
{{end}}

{{define "q7"}}{{template "stream-of-bids" .}}
  SELECT price, bidder, id, auction, ts, extra
  FROM bids JOIN (SELECT MAX(price) AS highest FROM bids {{template "ten-seconds"}} EMIT FINAL) w ON price = highest;
{{end}}

{{define "q8"}}{{template "auction-stream" .}}
CREATE STREAM persons (person BIGINT KEY, {{template "nexmark-persons" .}}
CREATE TABLE {{template "result" .}}
  SELECT person, name, p.WINDOWSTART / 1000 AS since
  FROM (SELECT person, MAX(name) AS name FROM persons {{template "ten-seconds"}} GROUP BY person EMIT FINAL) p
  JOIN (SELECT seller, COUNT(*) AS opened FROM auctions {{template "ten-seconds"}} GROUP BY seller EMIT FINAL) a ON person = seller;
{{end}}

{{define "q9"}}{{template "auction-table" .}}{{template "table-of-bids" .}}
  SELECT auction, {{template "lot"}}, bidder, id, price, ts, extra FROM {{template "valid-bids"}} QUALIFY {{template "wins"}};
{{end}}

{{define "q10"}}{{template "stream-of-bids" .}}
  SELECT bidder, id, auction, price, ts, extra, {{template "day"}} AS day, {{template "minute"}} AS minute FROM bids;
{{end}}

{{define "q11"}}{{template "table-of-bids" .}}
  SELECT bidder, WINDOWSTART / 1000 AS since, COUNT(*) AS bids
  FROM bids WINDOW SESSION (10 SECONDS, GRACE PERIOD 4 SECONDS) GROUP BY bidder EMIT FINAL;
{{end}}

{{define "q12"}}{{template "table-of-bids" .}}
  SELECT bidder, WINDOWSTART / 1000 AS since, COUNT(*) AS bids FROM bids {{template "ten-seconds"}} GROUP BY bidder EMIT FINAL;
{{end}}

{{define "q13"}}
CREATE TABLE labels (code BIGINT PRIMARY KEY, label STRING)
  WITH (KAFKA_TOPIC = '{{.Topic "labels"}}', {{template "formats" .}}, BROADCAST = true);
{{template "stream-of-bids" .}}
  SELECT code, bidder, auction, price, ts, label FROM bids JOIN labels ON MOD(auction, 10000) = code;
{{end}}

{{define "q14"}}
CREATE FUNCTION count_letter(words STRING, letter STRING) RETURNS BIGINT RETURN LENGTH(words) - LENGTH(REPLACE(words, letter, ''));
{{template "stream-of-bids" .}}
  SELECT bidder, auction, price * 0.908 AS euros, {{template "daytime" "HOUR(FROM_UNIXTIME(ts))"}} AS daytime,
    ts, extra, count_letter(extra, 'c') AS letters
  FROM bids WHERE price * 0.908 > 500000 AND price * 0.908 < 750000;
{{end}}

{{define "q15"}}{{template "table-of-bids" .}}
  SELECT {{template "day"}} AS day, {{template "audience"}} FROM bids GROUP BY day;
{{end}}

{{define "q16"}}{{template "table-of-bids" .}}
  SELECT channel, {{template "day"}} AS day, MAX({{template "minute"}}) AS minute, {{template "audience"}}
  FROM bids GROUP BY channel, day;
{{end}}

{{define "q17"}}{{template "table-of-bids" .}}
  SELECT auction, {{template "day"}} AS day, {{template "bands"}},
    MIN(price) AS lowest, MAX(price) AS highest, CAST(AVG(price) AS BIGINT) AS average, SUM(price) AS total
  FROM bids GROUP BY auction, day;
{{end}}

{{define "q18"}}{{template "table-of-bids" .}}
  SELECT bidder, auction, {{template "offer"}} FROM bids
  QUALIFY ROW_NUMBER() OVER (PARTITION BY bidder, auction ORDER BY ROWTIME DESC) = 1;
{{end}}

{{define "q19"}}{{template "table-of-bids" .}}
  SELECT auction, ROW_NUMBER() OVER (PARTITION BY auction ORDER BY price DESC, id) AS place, bidder, {{template "offer"}}
  FROM bids QUALIFY place <= 10;
{{end}}

{{define "q20"}}{{template "auction-table" .}}{{template "stream-of-bids" .}}
  SELECT auction, bidder, {{template "offer"}}, {{template "lot"}} FROM bids JOIN auctions ON auction = lot WHERE category = 10;
{{end}}

{{define "q21"}}{{template "stream-of-bids" .}}
  SELECT * FROM (SELECT bidder, auction, price, channel,
    CASE LOWER(channel) {{template "known-channels"}} ELSE REGEXP_EXTRACT('(&|^)channel_id=([^&]*)', url, 2) END AS channel_id FROM bids)
  WHERE channel_id IS NOT NULL;
{{end}}

{{define "q22"}}{{template "stream-of-bids" .}}
  SELECT bidder, auction, price, channel, {{template "folders"}} FROM bids;
{{end}}
