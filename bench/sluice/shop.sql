{{/* The workloads on the shop's data. */}}

{{define "orders"}}
CREATE STREAM orders (id STRING KEY, seq BIGINT, customer STRING, shop STRING, status STRING, quantity INT, total DOUBLE,
  placed STRING, address STRUCT<city STRING, lat DOUBLE>, tags ARRAY<STRING>, context STRING)
  WITH (KAFKA_TOPIC = '{{.Topic "orders"}}', {{template "formats" .}});
{{end}}
{{define "from-orders"}}{{template "orders" .}}CREATE STREAM result WITH (KAFKA_TOPIC = '{{.ID}}') AS{{end}}

{{define "shop-filter"}}{{template "orders" .}}
{{$conditions := list "total > 900" "status = 'refunded'" "quantity = 10 AND total < 500" "address->lat > 85" "shop = 'shop-42'"
  "status = 'open' AND quantity < 3" "ARRAY_CONTAINS(tags, 'gift')" "customer LIKE 'a%'" "seq % 50 = 0" "total * quantity < 100"}}
{{range $n, $sink := .Results}}
CREATE STREAM result{{$n}} WITH (KAFKA_TOPIC = '{{$sink}}') AS
  SELECT id, seq, customer, total FROM orders WHERE {{index $conditions $n}};
{{end}}
{{end}}
{{define "shop-ten-filters"}}{{template "shop-filter" .}}{{end}}

{{define "shop-partition-by"}}{{template "from-orders" .}}
  SELECT customer, seq, id, shop, total FROM orders PARTITION BY customer;
{{end}}

{{define "shop-copy"}}{{template "from-orders" .}}
  SELECT * FROM orders;
{{end}}

{{define "shop-explode"}}{{template "from-orders" .}}
  SELECT id, seq, total, EXPLODE(tags) AS tag FROM orders;
{{end}}

{{define "shop-paths-and-dates"}}{{template "from-orders" .}}
  SELECT id, seq, EXTRACTJSONFIELD(context, '$.app.os') AS os, EXTRACTJSONFIELD(context, '$.app.build') AS build,
    FORMAT_TIMESTAMP(PARSE_TIMESTAMP(placed, 'yyyy-MM-dd HH:mm:ss.SSS'), 'dd/MM/yyyy HH:mm') AS minute
  FROM orders;
{{end}}

{{define "shop-enrichment"}}
CREATE TABLE customers (account STRING PRIMARY KEY, name STRING, email STRING, tier STRING)
  WITH (KAFKA_TOPIC = '{{.Topic "customers"}}', {{template "formats" .}});
{{template "from-orders" .}}
  SELECT customer, seq, total, name, tier FROM orders JOIN customers ON customer = account;
{{end}}

{{define "shop-count-distinct"}}{{template "orders" .}}{{template "table" .}}
  SELECT shop, COUNT(*) AS orders, COUNT_DISTINCT(customer) AS customers FROM orders GROUP BY shop;
{{end}}

{{define "shop-aggregate"}}{{template "orders" .}}
{{$keys := list "shop" "customer" "address->city" "SUBSTRING(customer, 1, 3)"}}
{{range $n, $sink := .Results}}{{$key := index $keys (quotient $n 5)}}
CREATE TABLE result{{$n}} WITH (KAFKA_TOPIC = '{{$sink}}') AS
  SELECT {{$key}} AS k, MAX(seq) AS seq, COUNT(*) AS orders, SUM(quantity) AS units
  FROM orders WHERE quantity > {{remainder $n 5}} GROUP BY {{$key}};
{{end}}
{{end}}
{{define "shop-20-aggregates"}}{{template "shop-aggregate" .}}{{end}}

{{define "shop-chain"}}{{template "orders" .}}
CREATE STREAM kept WITH (KAFKA_TOPIC = '{{.ID}}-1') AS
  SELECT id, seq, shop, quantity FROM orders WHERE status <> 'refunded';
CREATE STREAM unpacked WITH (KAFKA_TOPIC = '{{.ID}}-2') AS
  SELECT id, seq, shop, 12 * quantity AS units FROM kept;
{{template "table" .}}
  SELECT shop, MAX(seq) AS seq, COUNT(*) AS orders, SUM(units) AS units FROM unpacked GROUP BY shop;
{{end}}
