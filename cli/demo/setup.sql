CREATE TABLE customers (id INT PRIMARY KEY, name STRING, country STRING, tier STRING)
  WITH (KAFKA_TOPIC = 'customers', VALUE_FORMAT = 'JSON', PARTITIONS = 2);

CREATE STREAM orders (order_id BIGINT KEY, customer_id INT, product STRING, amount DECIMAL(10, 2))
  WITH (KAFKA_TOPIC = 'orders', VALUE_FORMAT = 'JSON', PARTITIONS = 2);

CREATE STREAM enriched_orders AS
  SELECT o.order_id, o.customer_id, c.name, c.country, c.tier, o.product, o.amount
  FROM orders o JOIN customers c ON o.customer_id = c.id;

CREATE TABLE revenue AS
  SELECT country, COUNT(*) AS orders, SUM(amount) AS total
  FROM enriched_orders GROUP BY country;
