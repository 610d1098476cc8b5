{{/* The workloads on the shop's data. Queries that run side by side are one job, which reads and parses each order once. */}}

{{define "orders"}}WITH ('topic' = '{{.Topic "orders"}}', {{template "stream" .}});{{end}}
{{define "text-key"}}k STRING PRIMARY KEY NOT ENFORCED{{end}}
{{define "address"}}address ROW<city STRING, lat DOUBLE>{{end}}
{{define "order-columns"}}k STRING, seq BIGINT, customer STRING, shop STRING, status STRING, quantity INT, total DOUBLE,
  placed STRING, {{template "address"}}, tags ARRAY<STRING>, context STRING{{end}}
{{define "sales-columns"}}{{template "text-key"}}, seq BIGINT, orders BIGINT, units INT{{end}}
{{/* No sink's prefix may start with another's. */}}
{{define "topic"}}'topic' = '{{.}}', 'sink.transactional-id-prefix' = '{{.}}.sink'{{end}}

{{define "filters"}}
{{$conditions := list "total > 900" "status = 'refunded'" "quantity = 10 AND total < 500" "address.lat > 85" "shop = 'shop-42'"
  "status = 'open' AND quantity < 3" "ARRAY_CONTAINS(tags, 'gift')" "customer LIKE 'a%'" "MOD(seq, 50) = 0" "total * quantity < 100"}}
{{range $n, $sink := .Results}}
CREATE TABLE results{{$n}} (k STRING, seq BIGINT, customer STRING, total DOUBLE)
  WITH ({{template "append"}}, {{template "topic" $sink}}, {{template "writing" $}});
INSERT INTO results{{$n}} SELECT k, seq, customer, total FROM orders WHERE {{index $conditions $n}};
{{end}}
{{end}}

{{define "shop-filter"}}
CREATE TABLE orders (k STRING, seq BIGINT, customer STRING, total DOUBLE) {{template "orders" .}}
{{template "filters" .}}
{{end}}

{{define "shop-ten-filters"}}
CREATE TABLE orders (k STRING, seq BIGINT, customer STRING, shop STRING, status STRING, quantity INT, total DOUBLE,
  address ROW<lat DOUBLE>, tags ARRAY<STRING>) {{template "orders" .}}
{{template "filters" .}}
{{end}}

{{define "shop-partition-by"}}
CREATE TABLE orders (k STRING, seq BIGINT, customer STRING, shop STRING, total DOUBLE) {{template "orders" .}}
CREATE TABLE results (k STRING, seq BIGINT, id STRING, shop STRING, total DOUBLE) {{template "stream-sink" .}}
INSERT INTO results SELECT customer, seq, k, shop, total FROM orders;
{{end}}

{{define "shop-copy"}}
CREATE TABLE orders ({{template "order-columns"}}) {{template "orders" .}}
CREATE TABLE results ({{template "order-columns"}}) {{template "stream-sink" .}}
INSERT INTO results SELECT * FROM orders;
{{end}}

{{define "shop-explode"}}
CREATE TABLE orders (k STRING, seq BIGINT, total DOUBLE, tags ARRAY<STRING>) {{template "orders" .}}
CREATE TABLE results (k STRING, seq BIGINT, total DOUBLE, tag STRING) {{template "stream-sink" .}}
INSERT INTO results SELECT k, seq, total, tag FROM orders CROSS JOIN UNNEST(tags) AS t (tag);
{{end}}

{{define "shop-paths-and-dates"}}
CREATE TABLE orders (k STRING, seq BIGINT, placed STRING, context STRING) {{template "orders" .}}
CREATE TABLE results (k STRING, seq BIGINT, os STRING, build STRING, `minute` STRING) {{template "stream-sink" .}}
INSERT INTO results SELECT k, seq, JSON_VALUE(context, '$.app.os'), JSON_VALUE(context, '$.app.build'),
  DATE_FORMAT(TO_TIMESTAMP(placed, 'yyyy-MM-dd HH:mm:ss.SSS'), 'dd/MM/yyyy HH:mm') FROM orders;
{{end}}

{{define "shop-enrichment"}}
CREATE TABLE orders (k STRING, seq BIGINT, customer STRING, total DOUBLE, {{template "time"}}) {{template "orders" .}}
CREATE TABLE customers ({{template "text-key"}}, name STRING, tier STRING, {{template "time"}})
  WITH ('topic' = '{{.Topic "customers"}}', {{template "upsert"}}, {{template "reading" .}});
CREATE TABLE results (k STRING, seq BIGINT, total DOUBLE, name STRING, tier STRING) {{template "stream-sink" .}}
INSERT INTO results SELECT customer, seq, total, name, tier FROM orders o JOIN customers FOR SYSTEM_TIME AS OF o.t c ON customer = c.k;
{{end}}

{{define "shop-count-distinct"}}
CREATE TABLE orders (k STRING, customer STRING, shop STRING) {{template "orders" .}}
CREATE TABLE results ({{template "text-key"}}, orders BIGINT, customers BIGINT) {{template "table-sink" .}}
INSERT INTO results SELECT shop, COUNT(*), COUNT(DISTINCT customer) FROM orders GROUP BY shop;
{{end}}

{{define "sales"}}
{{$keys := list "shop" "customer" "address.city" "SUBSTRING(customer, 1, 3)"}}
{{range $n, $sink := .Results}}{{$key := index $keys (quotient $n 5)}}
CREATE TABLE results{{$n}} ({{template "sales-columns"}}) WITH ({{template "upsert"}}, {{template "topic" $sink}}, {{template "writing" $}});
INSERT INTO results{{$n}} SELECT {{$key}}, MAX(seq), COUNT(*), SUM(quantity) FROM orders WHERE quantity > {{remainder $n 5}} GROUP BY {{$key}};
{{end}}
{{end}}

{{define "shop-aggregate"}}
CREATE TABLE orders (k STRING, seq BIGINT, shop STRING, quantity INT) {{template "orders" .}}
{{template "sales" .}}
{{end}}

{{define "shop-20-aggregates"}}
CREATE TABLE orders (k STRING, seq BIGINT, customer STRING, shop STRING, quantity INT, address ROW<city STRING>) {{template "orders" .}}
{{template "sales" .}}
{{end}}

{{/* The first two results go to their topics and on to the next step, without being read back. */}}
{{define "shop-chain"}}
CREATE TABLE orders (k STRING, seq BIGINT, shop STRING, status STRING, quantity INT) {{template "orders" .}}
CREATE TABLE first_results (k STRING, seq BIGINT, shop STRING, quantity INT)
  WITH ({{template "append"}}, {{template "topic" (print .ID "-1")}}, {{template "writing" .}});
CREATE TABLE second_results (k STRING, seq BIGINT, shop STRING, units INT)
  WITH ({{template "append"}}, {{template "topic" (print .ID "-2")}}, {{template "writing" .}});
CREATE TABLE results ({{template "sales-columns"}}) WITH ({{template "upsert"}}, {{template "topic" .ID}}, {{template "writing" .}});
CREATE VIEW kept AS SELECT k, seq, shop, quantity FROM orders WHERE status <> 'refunded';
CREATE VIEW unpacked AS SELECT k, seq, shop, 12 * quantity AS units FROM kept;
INSERT INTO first_results SELECT * FROM kept;
INSERT INTO second_results SELECT * FROM unpacked;
INSERT INTO results SELECT shop, MAX(seq), COUNT(*), SUM(units) FROM unpacked GROUP BY shop;
{{end}}
