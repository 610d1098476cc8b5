{{/* Each workload is a Go template. A source declares only the fields that its query reads, so that the
     parser skips the rest, except in Avro, where the columns are the schema. Keys are the column k. */}}

{{define "connection"}}'properties.bootstrap.servers' = '{{.Kafka}}', 'value.fields-include' = 'EXCEPT_KEY',
  'value.format' = '{{if ne .Encoding "json"}}framed-{{end}}{{.Encoding}}'{{end}}
{{define "reading"}}{{template "connection" .}}, 'key.format' = 'raw', 'properties.group.id' = '{{.ID}}',
  'properties.max.poll.records' = '5000', 'properties.receive.buffer.bytes' = '-1'{{end}}
{{define "writing"}}{{template "connection" .}}, 'key.format' = '{{if .KeyIsObject}}json{{else}}raw{{end}}',
  'sink.delivery-guarantee' = 'exactly-once',
  'sink.transaction-naming-strategy' = 'POOLING', 'properties.transaction.timeout.ms' = '600000',
  'properties.compression.type' = 'lz4', 'properties.batch.size' = '262144', 'properties.linger.ms' = '100',
  'properties.send.buffer.bytes' = '-1'{{if eq .Encoding "json"}}, 'value.json.encode.decimal-as-plain-number' = 'true'{{end}}{{end}}
{{define "message"}}, 'value.framed-protobuf.message-class-name' = 'bench.protobuf.{{.}}',
  'value.framed-protobuf.read-default-values' = 'true'{{end}}
{{define "append"}}'connector' = 'kafka', 'key.fields' = 'k'{{end}}
{{define "upsert"}}'connector' = 'upsert-kafka'{{end}}
{{define "stream"}}{{template "append"}}, 'scan.startup.mode' = 'earliest-offset', {{template "reading" .}}{{end}}

{{define "bids"}}WITH ('topic' = '{{.Topic "bids"}}', {{template "stream" .}}
  {{if eq .Encoding "protobuf"}}{{template "message" "Bid"}}{{end}});{{end}}
{{define "persons"}}WITH ('topic' = '{{.Topic "persons"}}', {{template "upsert"}}, {{template "reading" .}}
  {{if eq .Encoding "protobuf"}}{{template "message" "Person"}}{{end}});{{end}}
{{define "auctions"}}WITH ('topic' = '{{.Topic "auctions"}}', {{template "upsert"}}, {{template "reading" .}});{{end}}

{{define "sink"}}'topic' = '{{.ID}}', 'sink.transactional-id-prefix' = '{{.ID}}', {{template "writing" .}}{{end}}
{{define "stream-sink"}}WITH ({{template "append"}}, {{template "sink" .}});{{end}}
{{define "table-sink"}}WITH ({{template "upsert"}}, {{template "sink" .}});{{end}}
{{define "buffered-sink"}}WITH ({{template "upsert"}}, {{template "sink" .}},
  'sink.buffer-flush.max-rows' = '50000', 'sink.buffer-flush.interval' = '1s');{{end}}

{{define "key"}}k BIGINT PRIMARY KEY NOT ENFORCED{{end}}
{{define "time"}}t TIMESTAMP_LTZ(3) METADATA FROM 'timestamp', WATERMARK FOR t AS t - INTERVAL '4' SECOND{{end}}
{{define "bid-columns"}}k BIGINT, id BIGINT, auction BIGINT, price BIGINT, visitor BIGINT, device BIGINT, ts BIGINT,
  channel STRING, url STRING, extra STRING{{end}}
{{define "enriched-columns"}}id BIGINT, auction BIGINT, price BIGINT, name STRING, city STRING{{end}}
{{define "totals-columns"}}bids BIGINT, total BIGINT, highest BIGINT{{end}}
{{define "totals"}}COUNT(*), SUM(price), MAX(price){{end}}
{{define "since"}}TIMESTAMPDIFF(SECOND, TIMESTAMP '1970-01-01 00:00:00', window_start){{end}}
{{define "windows"}}CREATE TABLE results (k BIGINT, since BIGINT, {{template "totals-columns"}}) {{template "stream-sink" .}}{{end}}
{{define "named-persons"}}CREATE TABLE persons ({{template "key"}}, name STRING, city STRING, {{template "time"}}) {{template "persons" .}}{{end}}
{{define "client"}}client ROW<place ROW<country STRING>>{{end}}

{{define "pass-through"}}
CREATE TABLE bids ({{template "bid-columns"}}) {{template "bids" .}}
CREATE TABLE results ({{template "bid-columns"}}) {{template "stream-sink" .}}
INSERT INTO results SELECT * FROM bids;
{{end}}

{{define "projection"}}
CREATE TABLE bids (k BIGINT, id BIGINT, auction BIGINT, price BIGINT, ts BIGINT) {{template "bids" .}}
CREATE TABLE results (k BIGINT, id BIGINT, auction BIGINT, euros DECIMAL(24, 3), ts BIGINT) {{template "stream-sink" .}}
INSERT INTO results SELECT k, id, auction, price * 0.908, ts FROM bids;
{{end}}

{{define "filter"}}
CREATE TABLE bids (k BIGINT, id BIGINT, auction BIGINT, price BIGINT) {{template "bids" .}}
CREATE TABLE results (k BIGINT, id BIGINT, auction BIGINT, price BIGINT) {{template "stream-sink" .}}
INSERT INTO results SELECT * FROM bids WHERE auction % 123 = 7;
{{end}}

{{define "strings"}}
CREATE TABLE bids (k BIGINT, id BIGINT, channel STRING, url STRING) {{template "bids" .}}
CREATE TABLE results (k BIGINT, id BIGINT, label STRING, folder STRING, page STRING, host STRING) {{template "stream-sink" .}}
INSERT INTO results SELECT k, id, CONCAT(UPPER(channel), '!'), REGEXP_EXTRACT(url, 'com/([a-z]+)/', 1),
  REGEXP_REPLACE(url, '^.*/', ''), SUBSTRING(url, 9, 11) FROM bids;
{{end}}

{{define "enrich"}}
INSERT INTO results SELECT b.k, id, auction, price, name, city
  FROM bids b JOIN persons FOR SYSTEM_TIME AS OF b.t p ON b.k = p.k;
{{end}}

{{define "enrichment"}}
CREATE TABLE bids (k BIGINT, id BIGINT, auction BIGINT, price BIGINT, {{template "time"}}) {{template "bids" .}}
{{template "named-persons" .}}
CREATE TABLE results (k BIGINT, {{template "enriched-columns"}}) {{template "stream-sink" .}}
{{template "enrich"}}
{{end}}

{{define "enrichment-shuffle"}}
CREATE TABLE bids (k BIGINT, id BIGINT, auction BIGINT, price BIGINT, {{template "time"}}) {{template "bids" .}}
CREATE TABLE auctions ({{template "key"}}, category BIGINT, item STRING, {{template "time"}}) {{template "auctions" .}}
CREATE TABLE results (k BIGINT, id BIGINT, price BIGINT, category BIGINT, item STRING) {{template "stream-sink" .}}
INSERT INTO results SELECT auction, id, price, category, item
  FROM bids b JOIN auctions FOR SYSTEM_TIME AS OF b.t a ON auction = a.k;
{{end}}

{{define "window-join"}}
CREATE TABLE bids (k BIGINT, id BIGINT, auction BIGINT, price BIGINT, {{template "time"}}) {{template "bids" .}}
CREATE TABLE arrivals (k BIGINT, name STRING, city STRING, {{template "time"}})
  WITH ('topic' = '{{.Topic "persons"}}', {{template "stream" .}});
CREATE TABLE results (k BIGINT, {{template "enriched-columns"}}) {{template "stream-sink" .}}
INSERT INTO results SELECT b.k, id, auction, price, name, city FROM bids b JOIN arrivals p
  ON b.k = p.k AND b.t BETWEEN p.t - INTERVAL '2' SECOND AND p.t + INTERVAL '2' SECOND;
{{end}}

{{define "table-join"}}
CREATE TABLE last_bids ({{template "key"}}, id BIGINT, auction BIGINT, price BIGINT)
  WITH ('topic' = '{{.Topic "bids"}}', {{template "upsert"}}, {{template "reading" .}});
CREATE TABLE persons ({{template "key"}}, name STRING, city STRING) {{template "persons" .}}
CREATE TABLE results ({{template "key"}}, {{template "enriched-columns"}}) {{template "buffered-sink" .}}
INSERT INTO results SELECT b.k, id, auction, price, name, city FROM last_bids b JOIN persons p ON b.k = p.k;
{{end}}

{{define "foreign-key-join"}}
CREATE TABLE auctions ({{template "key"}}, seller BIGINT, category BIGINT, item STRING) {{template "auctions" .}}
CREATE TABLE persons ({{template "key"}}, name STRING, city STRING) {{template "persons" .}}
CREATE TABLE results ({{template "key"}}, item STRING, category BIGINT, name STRING, city STRING) {{template "table-sink" .}}
INSERT INTO results SELECT a.k, item, category, name, city FROM auctions a JOIN persons p ON seller = p.k;
{{end}}

{{define "group-by"}}
CREATE TABLE bids (k BIGINT, auction BIGINT, price BIGINT) {{template "bids" .}}
CREATE TABLE results ({{template "key"}}, {{template "totals-columns"}}) {{template "table-sink" .}}
INSERT INTO results SELECT auction, {{template "totals"}} FROM bids GROUP BY auction;
{{end}}

{{define "group-by-many-keys"}}
CREATE TABLE bids (k BIGINT, visitor BIGINT, price BIGINT) {{template "bids" .}}
CREATE TABLE results ({{template "key"}}, {{template "totals-columns"}}) {{template "table-sink" .}}
INSERT INTO results SELECT visitor, {{template "totals"}} FROM bids GROUP BY visitor;
{{end}}

{{define "group-by-large-state"}}
CREATE TABLE bids (k BIGINT, device BIGINT, price BIGINT, extra STRING) {{template "bids" .}}
CREATE TABLE results ({{template "key"}}, bids BIGINT, total BIGINT, note STRING) {{template "table-sink" .}}
INSERT INTO results SELECT device, COUNT(*), SUM(price), MAX(extra) FROM bids GROUP BY device;
{{end}}

{{define "tumbling"}}
CREATE TABLE bids (k BIGINT, price BIGINT, {{template "time"}}) {{template "bids" .}}
{{template "windows" .}}
INSERT INTO results SELECT k, {{template "since"}}, {{template "totals"}}
  FROM TABLE(TUMBLE(TABLE bids, DESCRIPTOR(t), INTERVAL '10' SECOND)) GROUP BY k, window_start, window_end;
{{end}}
{{define "emit-final"}}{{template "tumbling" .}}{{end}}

{{define "hopping"}}
CREATE TABLE bids (k BIGINT, auction BIGINT, price BIGINT, {{template "time"}}) {{template "bids" .}}
{{template "windows" .}}
INSERT INTO results SELECT auction, {{template "since"}}, {{template "totals"}}
  FROM TABLE(HOP(TABLE bids, DESCRIPTOR(t), INTERVAL '2' SECOND, INTERVAL '10' SECOND))
  GROUP BY auction, window_start, window_end;
{{end}}

{{define "session"}}
CREATE TABLE bids (k BIGINT, price BIGINT, {{template "time"}}) {{template "bids" .}}
{{template "windows" .}}
INSERT INTO results SELECT k, {{template "since"}}, {{template "totals"}}
  FROM TABLE(SESSION(TABLE bids PARTITION BY k, DESCRIPTOR(t), INTERVAL '0.5' SECOND)) GROUP BY k, window_start, window_end;
{{end}}

{{/* The first two results go to their topics and on to the next step, without being read back. */}}
{{define "pipeline"}}
CREATE TABLE bids (k BIGINT, id BIGINT, auction BIGINT, price BIGINT, {{template "time"}}) {{template "bids" .}}
CREATE TABLE persons ({{template "key"}}, region BIGINT, {{template "time"}}) {{template "persons" .}}
CREATE TABLE first_results (k BIGINT, id BIGINT, auction BIGINT, price BIGINT)
  WITH ({{template "append"}}, 'topic' = '{{.ID}}-1', 'sink.transactional-id-prefix' = 'first-{{.ID}}', {{template "writing" .}});
CREATE TABLE second_results (k BIGINT, price BIGINT, region BIGINT)
  WITH ({{template "append"}}, 'topic' = '{{.ID}}-2', 'sink.transactional-id-prefix' = 'second-{{.ID}}', {{template "writing" .}});
CREATE TABLE results ({{template "key"}}, {{template "totals-columns"}}) {{template "table-sink" .}}
CREATE VIEW large_bids AS SELECT * FROM bids WHERE price >= 500000;
CREATE VIEW located AS SELECT b.k, price, region FROM large_bids b JOIN persons FOR SYSTEM_TIME AS OF b.t p ON b.k = p.k;
INSERT INTO first_results SELECT k, id, auction, price FROM large_bids;
INSERT INTO second_results SELECT * FROM located;
INSERT INTO results SELECT region, {{template "totals"}} FROM located GROUP BY region;
{{end}}

{{define "whole-euros"}}
INSERT INTO results SELECT k, id, auction, CAST(price * 0.908 AS BIGINT), ts FROM bids;
{{end}}

{{define "projection-avro"}}
CREATE TABLE bids ({{template "bid-columns"}}) {{template "bids" .}}
CREATE TABLE results (k BIGINT, id BIGINT, auction BIGINT, euros BIGINT, ts BIGINT) {{template "stream-sink" .}}
{{template "whole-euros"}}
{{end}}

{{define "enrichment-avro"}}
CREATE TABLE bids ({{template "bid-columns"}}, {{template "time"}}) {{template "bids" .}}
CREATE TABLE persons ({{template "key"}}, region BIGINT, name STRING, city STRING, email STRING, extra STRING, {{template "time"}})
  {{template "persons" .}}
CREATE TABLE results (k BIGINT, {{template "enriched-columns"}}) {{template "stream-sink" .}}
{{template "enrich"}}
{{end}}

{{define "projection-protobuf"}}
CREATE TABLE bids (k BIGINT, id BIGINT, auction BIGINT, price BIGINT, ts BIGINT) {{template "bids" .}}
CREATE TABLE results (k BIGINT, id BIGINT, auction BIGINT, euros BIGINT, ts BIGINT)
  WITH ({{template "append"}}, {{template "sink" .}}{{template "message" "Converted"}});
{{template "whole-euros"}}
{{end}}

{{define "enrichment-protobuf"}}
CREATE TABLE bids (k BIGINT, id BIGINT, auction BIGINT, price BIGINT, {{template "time"}}) {{template "bids" .}}
{{template "named-persons" .}}
CREATE TABLE results (k BIGINT, {{template "enriched-columns"}})
  WITH ({{template "append"}}, {{template "sink" .}}{{template "message" "Enriched"}});
{{template "enrich"}}
{{end}}

{{define "projection-wide"}}
CREATE TABLE bids (k BIGINT, id BIGINT, auction BIGINT, price BIGINT, {{template "client"}}) {{template "bids" .}}
CREATE TABLE results (k BIGINT, id BIGINT, auction BIGINT, euros DECIMAL(24, 3), country STRING) {{template "stream-sink" .}}
INSERT INTO results SELECT k, id, auction, price * 0.908, client.place.country FROM bids;
{{end}}

{{define "enrichment-wide"}}
CREATE TABLE bids (k BIGINT, id BIGINT, price BIGINT, {{template "client"}}, {{template "time"}}) {{template "bids" .}}
{{template "named-persons" .}}
CREATE TABLE results (k BIGINT, id BIGINT, price BIGINT, country STRING, name STRING, city STRING) {{template "stream-sink" .}}
INSERT INTO results SELECT b.k, id, price, b.client.place.country, name, city
  FROM bids b JOIN persons FOR SYSTEM_TIME AS OF b.t p ON b.k = p.k;
{{end}}
