{{/* Each workload is a Go template. Sources declare every field of their records, read or not. */}}

{{define "bid-columns"}}id BIGINT, auction BIGINT, price BIGINT, visitor BIGINT, device BIGINT, ts BIGINT,
  channel STRING, url STRING, extra STRING{{if eq .Format "wide"}},
  client STRUCT<agent STRING, screen STRUCT<width INT, height INT>, place STRUCT<town STRING, country STRING, postcode INT>>,
  labels MAP<STRING, STRING>,
  history ARRAY<STRUCT<seen BIGINT, page STRING, widget STRING, dwell INT, scrolled INT>>{{end}}{{end}}
{{define "person-columns"}}region BIGINT, name STRING, city STRING, email STRING, extra STRING{{end}}
{{define "formats"}}KEY_FORMAT = 'KAFKA', VALUE_FORMAT = '{{.Encoding}}'{{end}}

{{define "bids"}}
CREATE STREAM bids (bidder BIGINT KEY, {{template "bid-columns" .}})
  WITH (KAFKA_TOPIC = '{{.Topic "bids"}}', {{template "formats" .}});
{{end}}

{{define "persons"}}
CREATE TABLE persons (person BIGINT PRIMARY KEY, {{template "person-columns"}})
  WITH (KAFKA_TOPIC = '{{.Topic "persons"}}', {{template "formats" .}});
{{end}}

{{define "auctions"}}
CREATE TABLE auctions (lot BIGINT PRIMARY KEY, seller BIGINT, category BIGINT, item STRING, description STRING)
  WITH (KAFKA_TOPIC = '{{.Topic "auctions"}}', {{template "formats" .}});
{{end}}

{{define "stream"}}{{template "bids" .}}CREATE STREAM result WITH (KAFKA_TOPIC = '{{.ID}}') AS{{end}}
{{define "table"}}CREATE TABLE result WITH (KAFKA_TOPIC = '{{.ID}}') AS{{end}}
{{define "aggregate"}}{{template "bids" .}}{{template "table" .}}{{end}}
{{define "totals"}}COUNT(*) AS bids, SUM(price) AS total, MAX(price) AS highest{{end}}

{{define "pass-through"}}{{template "stream" .}}
  SELECT * FROM bids;
{{end}}

{{define "projection"}}{{template "stream" .}}
  SELECT bidder, id, auction, price * 0.908 AS euros, ts FROM bids;
{{end}}

{{define "filter"}}{{template "stream" .}}
  SELECT bidder, id, auction, price FROM bids WHERE auction % 123 = 7;
{{end}}

{{define "strings"}}{{template "stream" .}}
  SELECT bidder, id, CONCAT(UCASE(channel), '!') AS label, REGEXP_EXTRACT('com/([a-z]+)/', url, 1) AS folder,
    REGEXP_REPLACE(url, '^.*/', '') AS page, SUBSTRING(url, 9, 11) AS host
  FROM bids;
{{end}}

{{define "enrichment"}}{{template "persons" .}}{{template "stream" .}}
  SELECT bidder, id, auction, price, name, city FROM bids JOIN persons ON bidder = person;
{{end}}

{{define "enrichment-shuffle"}}{{template "auctions" .}}{{template "stream" .}}
  SELECT auction, id, price, category, item FROM bids JOIN auctions ON auction = lot;
{{end}}

{{define "window-join"}}
CREATE STREAM arrivals (person BIGINT KEY, {{template "person-columns"}})
  WITH (KAFKA_TOPIC = '{{.Topic "persons"}}', {{template "formats" .}});
{{template "stream" .}}
  SELECT bidder, id, auction, price, name, city
  FROM bids JOIN arrivals WITHIN 2 SECONDS GRACE PERIOD 4 SECONDS ON bidder = person;
{{end}}

{{define "table-join"}}{{template "persons" .}}
CREATE TABLE last_bids (bidder BIGINT PRIMARY KEY, {{template "bid-columns" .}})
  WITH (KAFKA_TOPIC = '{{.Topic "bids"}}', {{template "formats" .}});
{{template "table" .}}
  SELECT bidder, id, auction, price, name, city FROM last_bids JOIN persons ON bidder = person;
{{end}}

{{define "foreign-key-join"}}{{template "persons" .}}{{template "auctions" .}}{{template "table" .}}
  SELECT lot, item, category, name, city FROM auctions JOIN persons ON seller = person;
{{end}}

{{define "group-by"}}{{template "aggregate" .}}
  SELECT auction, {{template "totals"}} FROM bids GROUP BY auction;
{{end}}

{{define "group-by-many-keys"}}{{template "aggregate" .}}
  SELECT visitor, {{template "totals"}} FROM bids GROUP BY visitor;
{{end}}

{{define "group-by-large-state"}}{{template "aggregate" .}}
  SELECT device, COUNT(*) AS bids, SUM(price) AS total, MAX(extra) AS note FROM bids GROUP BY device;
{{end}}

{{define "tumbling"}}{{template "aggregate" .}}
  SELECT bidder, WINDOWSTART / 1000 AS since, {{template "totals"}}
  FROM bids WINDOW TUMBLING (SIZE 10 SECONDS, GRACE PERIOD 4 SECONDS) GROUP BY bidder;
{{end}}

{{define "hopping"}}{{template "aggregate" .}}
  SELECT auction, WINDOWSTART / 1000 AS since, {{template "totals"}}
  FROM bids WINDOW HOPPING (SIZE 10 SECONDS, ADVANCE BY 2 SECONDS, GRACE PERIOD 1 DAY) GROUP BY auction;
{{end}}

{{define "session"}}{{template "aggregate" .}}
  SELECT bidder, WINDOWSTART / 1000 AS since, {{template "totals"}}
  FROM bids WINDOW SESSION (500 MILLISECONDS, GRACE PERIOD 4 SECONDS) GROUP BY bidder;
{{end}}

{{define "emit-final"}}{{template "aggregate" .}}
  SELECT bidder, WINDOWSTART / 1000 AS since, {{template "totals"}}
  FROM bids WINDOW TUMBLING (SIZE 10 SECONDS, GRACE PERIOD 4 SECONDS) GROUP BY bidder EMIT FINAL;
{{end}}

{{define "pipeline"}}{{template "bids" .}}{{template "persons" .}}
CREATE STREAM large_bids WITH (KAFKA_TOPIC = '{{.ID}}-1') AS
  SELECT bidder, id, auction, price FROM bids WHERE price >= 500000;
CREATE STREAM located WITH (KAFKA_TOPIC = '{{.ID}}-2') AS
  SELECT bidder, price, region FROM large_bids JOIN persons ON bidder = person;
{{template "table" .}}
  SELECT region, {{template "totals"}} FROM located GROUP BY region;
{{end}}

{{define "projection-avro"}}{{template "stream" .}}
  SELECT bidder, id, auction, CAST(price * 0.908 AS BIGINT) AS euros, ts FROM bids;
{{end}}
{{define "projection-protobuf"}}{{template "projection-avro" .}}{{end}}
{{define "enrichment-avro"}}{{template "enrichment" .}}{{end}}
{{define "enrichment-protobuf"}}{{template "enrichment" .}}{{end}}

{{define "projection-wide"}}{{template "stream" .}}
  SELECT bidder, id, auction, price * 0.908 AS euros, client->place->country AS country FROM bids;
{{end}}

{{define "enrichment-wide"}}{{template "persons" .}}{{template "stream" .}}
  SELECT bidder, id, price, client->place->country AS country, name, city FROM bids JOIN persons ON bidder = person;
{{end}}
