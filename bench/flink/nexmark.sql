{{/* Nexmark's queries. As in workloads.sql, a source declares only the fields that its query reads. */}}

{{define "rowtime"}}t TIMESTAMP_LTZ(3) METADATA FROM 'timestamp'{{end}}
{{define "plain-bid"}}k BIGINT, id BIGINT, auction BIGINT, price BIGINT, ts BIGINT, extra STRING{{end}}
{{define "offer-columns"}}id BIGINT, price BIGINT, ts BIGINT, channel STRING, url STRING, extra STRING{{end}}
{{define "lot-columns"}}item STRING, description STRING, reserve BIGINT, starts BIGINT, expires BIGINT, seller BIGINT, category BIGINT{{end}}
{{define "band-columns"}}{{.}} BIGINT, low_{{.}} BIGINT, middle_{{.}} BIGINT, high_{{.}} BIGINT{{end}}
{{define "audience-columns"}}{{template "band-columns" "bids"}}, {{template "band-columns" "bidders"}}, {{template "band-columns" "auctions"}}{{end}}
{{define "person-stream"}}WITH ('topic' = '{{.Topic "persons"}}', {{template "stream" .}});{{end}}
{{define "auction-stream"}}WITH ('topic' = '{{.Topic "auctions"}}', {{template "stream" .}});{{end}}
{{define "counts"}}CREATE TABLE results (k BIGINT, since BIGINT, bids BIGINT) {{template "stream-sink" .}}{{end}}

{{define "day"}}DATE_FORMAT(t, 'yyyy-MM-dd'){{end}}
{{define "minute"}}DATE_FORMAT(t, 'HH:mm'){{end}}
{{define "valid-bids"}}bids b JOIN auctions a ON auction = a.k WHERE ts BETWEEN starts AND expires{{end}}
{{define "ten-seconds"}}TABLE(TUMBLE(TABLE {{.}}, DESCRIPTOR(t), INTERVAL '10' SECOND)){{end}}
{{define "same-window"}}l.window_start = r.window_start AND l.window_end = r.window_end{{end}}

{{define "q0"}}
CREATE TABLE bids ({{template "plain-bid"}}) {{template "bids" .}}
CREATE TABLE results ({{template "plain-bid"}}) {{template "stream-sink" .}}
INSERT INTO results SELECT * FROM bids;
{{end}}

{{define "q1"}}
CREATE TABLE bids ({{template "plain-bid"}}) {{template "bids" .}}
CREATE TABLE results (k BIGINT, id BIGINT, auction BIGINT, euros DECIMAL(24, 3), ts BIGINT, extra STRING) {{template "stream-sink" .}}
INSERT INTO results SELECT k, id, auction, price * 0.908, ts, extra FROM bids;
{{end}}

{{define "q2"}}
CREATE TABLE bids (k BIGINT, auction BIGINT, price BIGINT) {{template "bids" .}}
CREATE TABLE results (k BIGINT, auction BIGINT, price BIGINT) {{template "stream-sink" .}}
INSERT INTO results SELECT * FROM bids WHERE MOD(auction, 123) = 0;
{{end}}

{{define "q3"}}
CREATE TABLE auctions (k BIGINT, seller BIGINT, category BIGINT) {{template "auction-stream" .}}
CREATE TABLE persons (k BIGINT, name STRING, city STRING, state STRING) {{template "person-stream" .}}
CREATE TABLE results (k BIGINT, lot BIGINT, name STRING, city STRING, state STRING) {{template "stream-sink" .}}
INSERT INTO results SELECT seller, a.k, name, city, state FROM auctions a JOIN persons p ON seller = p.k
  WHERE category = 10 AND state IN ('OR', 'ID', 'CA');
{{end}}

{{define "q4"}}
CREATE TABLE bids (k BIGINT, auction BIGINT, price BIGINT, ts BIGINT) {{template "bids" .}}
CREATE TABLE auctions (k BIGINT, category BIGINT, starts BIGINT, expires BIGINT) {{template "auction-stream" .}}
CREATE TABLE results ({{template "key"}}, average BIGINT, sold BIGINT) {{template "table-sink" .}}
INSERT INTO results SELECT category, AVG(highest), COUNT(*)
  FROM (SELECT category, MAX(price) AS highest FROM {{template "valid-bids"}} GROUP BY auction, category) GROUP BY category;
{{end}}

{{/* Flink has no RANK on a stream, so q5 and q7 join each window with its maximum to keep the ties. */}}
{{define "q5"}}
CREATE TABLE bids (k BIGINT, auction BIGINT, {{template "time"}}) {{template "bids" .}}
{{template "counts" .}}
CREATE VIEW counted AS SELECT auction, window_start, window_end, COUNT(*) AS n
  FROM TABLE(HOP(TABLE bids, DESCRIPTOR(t), INTERVAL '2' SECOND, INTERVAL '10' SECOND)) GROUP BY auction, window_start, window_end;
INSERT INTO results SELECT auction, {{template "since"}}, n FROM (
  SELECT l.* FROM counted l JOIN (SELECT window_start, window_end, MAX(n) AS most FROM counted GROUP BY window_start, window_end) r
  ON {{template "same-window"}} AND n >= most);
{{end}}

{{/* Flink refuses q6: "Non-time attribute sort is not supported for bounded OVER window". */}}

{{define "q7"}}
CREATE TABLE bids ({{template "plain-bid"}}, {{template "time"}}) {{template "bids" .}}
CREATE TABLE results (k BIGINT, bidder BIGINT, id BIGINT, auction BIGINT, ts BIGINT, extra STRING) {{template "stream-sink" .}}
INSERT INTO results SELECT price, k, id, auction, ts, extra FROM (SELECT * FROM {{template "ten-seconds" "bids"}}) l
  JOIN (SELECT window_start, window_end, MAX(price) AS highest FROM {{template "ten-seconds" "bids"}} GROUP BY window_start, window_end) r
  ON {{template "same-window"}} AND price >= highest;
{{end}}

{{define "q8"}}
CREATE TABLE persons (k BIGINT, name STRING, {{template "time"}}) {{template "person-stream" .}}
CREATE TABLE auctions (k BIGINT, seller BIGINT, {{template "time"}}) {{template "auction-stream" .}}
CREATE TABLE results (k BIGINT, name STRING, since BIGINT) {{template "stream-sink" .}}
INSERT INTO results SELECT k, name, {{template "since"}} FROM (
  SELECT l.* FROM (SELECT k, name, window_start, window_end FROM {{template "ten-seconds" "persons"}} GROUP BY k, name, window_start, window_end) l
  JOIN (SELECT seller, window_start, window_end FROM {{template "ten-seconds" "auctions"}} GROUP BY seller, window_start, window_end) r
  ON k = seller AND {{template "same-window"}});
{{end}}

{{define "q9"}}
CREATE TABLE bids ({{template "plain-bid"}}) {{template "bids" .}}
CREATE TABLE auctions (k BIGINT, {{template "lot-columns"}}) {{template "auction-stream" .}}
CREATE TABLE results ({{template "key"}}, {{template "lot-columns"}}, bidder BIGINT, id BIGINT, price BIGINT, ts BIGINT, extra STRING)
  {{template "buffered-sink" .}}
INSERT INTO results SELECT auction, {{template "lot"}}, bidder, id, price, ts, extra FROM (
  SELECT auction, {{template "lot"}}, b.k AS bidder, id, price, ts, extra,
    ROW_NUMBER() OVER (PARTITION BY auction ORDER BY price DESC, ts, id) AS place
  FROM {{template "valid-bids"}}) WHERE place = 1;
{{end}}

{{define "q10"}}
CREATE TABLE bids ({{template "plain-bid"}}, {{template "rowtime"}}) {{template "bids" .}}
CREATE TABLE results ({{template "plain-bid"}}, `day` STRING, `minute` STRING) {{template "stream-sink" .}}
INSERT INTO results SELECT k, id, auction, price, ts, extra, {{template "day"}}, {{template "minute"}} FROM bids;
{{end}}

{{define "q11"}}
CREATE TABLE bids (k BIGINT, id BIGINT, {{template "time"}}) {{template "bids" .}}
{{template "counts" .}}
INSERT INTO results SELECT k, {{template "since"}}, COUNT(*)
  FROM TABLE(SESSION(TABLE bids PARTITION BY k, DESCRIPTOR(t), INTERVAL '10' SECOND)) GROUP BY k, window_start, window_end;
{{end}}

{{define "q12"}}
CREATE TABLE bids (k BIGINT, id BIGINT, {{template "time"}}) {{template "bids" .}}
{{template "counts" .}}
INSERT INTO results SELECT k, {{template "since"}}, COUNT(*) FROM {{template "ten-seconds" "bids"}} GROUP BY k, window_start, window_end;
{{end}}

{{define "q13"}}
CREATE TABLE bids (k BIGINT, auction BIGINT, price BIGINT, ts BIGINT) {{template "bids" .}}
CREATE TABLE results (k BIGINT, bidder BIGINT, auction BIGINT, price BIGINT, ts BIGINT, label STRING) {{template "stream-sink" .}}
CREATE TEMPORARY FUNCTION labels AS 'bench.Labels';
INSERT INTO results SELECT MOD(auction, 10000), k, auction, price, ts, label
  FROM bids, LATERAL TABLE(labels('{{.Kafka}}', '{{.Topic "labels"}}', MOD(auction, 10000))) AS found(label);
{{end}}

{{define "q14"}}
CREATE TABLE bids (k BIGINT, auction BIGINT, price BIGINT, ts BIGINT, extra STRING, {{template "rowtime"}}) {{template "bids" .}}
CREATE TABLE results (k BIGINT, auction BIGINT, euros DECIMAL(24, 3), daytime STRING, ts BIGINT, extra STRING, letters BIGINT)
  {{template "stream-sink" .}}
CREATE TEMPORARY FUNCTION count_letter AS 'bench.CountLetter';
INSERT INTO results SELECT k, auction, price * 0.908, {{template "daytime" "HOUR(t)"}}, ts, extra, count_letter(extra, 'c')
  FROM bids WHERE price * 0.908 > 500000 AND price * 0.908 < 750000;
{{end}}

{{define "q15"}}
CREATE TABLE bids (k BIGINT, auction BIGINT, price BIGINT, {{template "rowtime"}}, bidder AS k) {{template "bids" .}}
CREATE TABLE results (`day` STRING PRIMARY KEY NOT ENFORCED, {{template "audience-columns"}}) {{template "table-sink" .}}
INSERT INTO results SELECT {{template "day"}}, {{template "audience"}} FROM bids GROUP BY {{template "day"}};
{{end}}

{{define "q16"}}
CREATE TABLE bids (k BIGINT, auction BIGINT, price BIGINT, channel STRING, {{template "rowtime"}}, bidder AS k) {{template "bids" .}}
CREATE TABLE results (channel STRING, `day` STRING, `minute` STRING, {{template "audience-columns"}}, PRIMARY KEY (channel, `day`) NOT ENFORCED)
  {{template "table-sink" .}}
INSERT INTO results SELECT channel, {{template "day"}}, MAX({{template "minute"}}), {{template "audience"}}
  FROM bids GROUP BY channel, {{template "day"}};
{{end}}

{{define "q17"}}
CREATE TABLE bids (k BIGINT, auction BIGINT, price BIGINT, {{template "rowtime"}}) {{template "bids" .}}
CREATE TABLE results (auction BIGINT, `day` STRING, {{template "band-columns" "bids"}}, lowest BIGINT, highest BIGINT, average BIGINT, total BIGINT,
  PRIMARY KEY (auction, `day`) NOT ENFORCED) {{template "table-sink" .}}
INSERT INTO results SELECT auction, {{template "day"}}, {{template "bands"}}, MIN(price), MAX(price), AVG(price), SUM(price)
  FROM bids GROUP BY auction, {{template "day"}};
{{end}}

{{define "q18"}}
CREATE TABLE bids (k BIGINT, auction BIGINT, {{template "offer-columns"}}, {{template "time"}}) {{template "bids" .}}
CREATE TABLE results (bidder BIGINT, auction BIGINT, {{template "offer-columns"}}, PRIMARY KEY (bidder, auction) NOT ENFORCED)
  {{template "table-sink" .}}
INSERT INTO results SELECT k, auction, {{template "offer"}}
  FROM (SELECT *, ROW_NUMBER() OVER (PARTITION BY k, auction ORDER BY t DESC) AS place FROM bids) WHERE place = 1;
{{end}}

{{define "q19"}}
CREATE TABLE bids (k BIGINT, auction BIGINT, {{template "offer-columns"}}) {{template "bids" .}}
CREATE TABLE results (auction BIGINT, place BIGINT, bidder BIGINT, {{template "offer-columns"}}, PRIMARY KEY (auction, place) NOT ENFORCED)
  {{template "buffered-sink" .}}
INSERT INTO results SELECT auction, place, k, {{template "offer"}}
  FROM (SELECT *, ROW_NUMBER() OVER (PARTITION BY auction ORDER BY price DESC, id) AS place FROM bids) WHERE place <= 10;
{{end}}

{{define "q20"}}
CREATE TABLE bids (k BIGINT, auction BIGINT, {{template "offer-columns"}}) {{template "bids" .}}
CREATE TABLE auctions (k BIGINT, {{template "lot-columns"}}) {{template "auction-stream" .}}
CREATE TABLE results (k BIGINT, bidder BIGINT, {{template "offer-columns"}}, {{template "lot-columns"}}) {{template "stream-sink" .}}
INSERT INTO results SELECT auction, b.k, {{template "offer"}}, {{template "lot"}}
  FROM bids b JOIN auctions a ON auction = a.k WHERE category = 10;
{{end}}

{{define "q21"}}
CREATE TABLE bids (k BIGINT, auction BIGINT, price BIGINT, channel STRING, url STRING) {{template "bids" .}}
CREATE TABLE results (k BIGINT, auction BIGINT, price BIGINT, channel STRING, channel_id STRING) {{template "stream-sink" .}}
INSERT INTO results SELECT * FROM (SELECT k, auction, price, channel,
    CASE LOWER(channel) {{template "known-channels"}} ELSE REGEXP_EXTRACT(url, '(&|^)channel_id=([^&]*)', 2) END AS channel_id FROM bids)
  WHERE channel_id IS NOT NULL;
{{end}}

{{define "q22"}}
CREATE TABLE bids (k BIGINT, auction BIGINT, price BIGINT, channel STRING, url STRING) {{template "bids" .}}
CREATE TABLE results (k BIGINT, auction BIGINT, price BIGINT, channel STRING, dir1 STRING, dir2 STRING, dir3 STRING) {{template "stream-sink" .}}
INSERT INTO results SELECT k, auction, price, channel, {{template "folders"}} FROM bids;
{{end}}
