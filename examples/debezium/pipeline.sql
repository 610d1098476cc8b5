-- Sluice: the database's tables, and a joined and grouped table that follows them.
CREATE TABLE customers (id INT PRIMARY KEY, name STRING, country STRING, joined DATE)
  WITH (KAFKA_TOPIC = 'shop.public.customers', FORMAT = 'JSON', ENVELOPE = 'DEBEZIUM', PARTITIONS = 2);

CREATE TABLE products (sku STRING PRIMARY KEY, category STRING, price DECIMAL(10, 2), listed TIMESTAMP)
  WITH (KAFKA_TOPIC = 'shop.public.products', FORMAT = 'JSON', ENVELOPE = 'DEBEZIUM', PARTITIONS = 1);

CREATE TABLE orders (id BIGINT PRIMARY KEY, customer INT, sku STRING, quantity INT, discount DECIMAL(6, 3), placed TIMESTAMP)
  WITH (KAFKA_TOPIC = 'shop.public.orders', FORMAT = 'JSON', ENVELOPE = 'DEBEZIUM', PARTITIONS = 3);

CREATE TABLE sales WITH (ON_ERROR = 'fail') AS
  SELECT c.country AS country, p.category AS category, CAST(o.placed AS DATE) AS placed_on,
         COUNT(*) AS orders, SUM(o.quantity * p.price) AS revenue, SUM(o.discount) AS discounts
  FROM orders o JOIN customers c ON o.customer = c.id JOIN products p ON o.sku = p.sku
  WHERE c.joined >= '2020-01-01' AND p.listed < '2031-04-07T18:00:00Z'
  GROUP BY c.country, p.category, CAST(o.placed AS DATE)
  HAVING COUNT(*) > 0;
