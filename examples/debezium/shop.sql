-- PostgreSQL: the shop's tables, with the rows that Debezium's snapshot finds.
CREATE TABLE customers (id int PRIMARY KEY, name text, country text NOT NULL, joined date NOT NULL);
CREATE TABLE products (sku text PRIMARY KEY, category text NOT NULL, price numeric(10, 2) NOT NULL, listed timestamptz NOT NULL);
CREATE TABLE orders (id bigint PRIMARY KEY, customer int, sku text, quantity int NOT NULL, discount numeric, placed timestamp NOT NULL);

CREATE FUNCTION below(n int) RETURNS int RETURN floor(random() * n);
CREATE FUNCTION any_country() RETURNS text RETURN (ARRAY['Chile', 'Japan', 'Kenya', 'Österreich'])[1 + below(4)];
CREATE FUNCTION any_category() RETURNS text RETURN (ARRAY['books', 'games', 'tools'])[1 + below(3)];
CREATE FUNCTION any_time() RETURNS timestamp RETURN timestamp '2031-04-05' + random() * interval '3 days';

SELECT setseed(0);
INSERT INTO customers SELECT i, 'customer ' || i, any_country(), date '2019-12-25' + below(60) FROM generate_series(0, 29) i;
INSERT INTO products SELECT 'sku-' || i, any_category(), below(100000) / 100.0, any_time() FROM generate_series(0, 14) i;
INSERT INTO orders SELECT i, below(40), 'sku-' || below(20), 1 + below(9), round(random()::numeric, below(4)), any_time() FROM generate_series(0, 199) i;

-- One insert, update, delete or change of key. An order may name a customer or a product that is gone.
CREATE PROCEDURE change_something() LANGUAGE plpgsql AS $$
DECLARE
  c int := below(40);
  p text := 'sku-' || below(20);
  o bigint := below(400);
BEGIN
  CASE below(20)
  WHEN 0, 1 THEN INSERT INTO customers VALUES (c, NULL, any_country(), date '2019-12-25' + below(60));
  WHEN 2 THEN UPDATE customers SET country = any_country(), name = 'moved' WHERE id = c;
  WHEN 3 THEN UPDATE customers SET id = below(40) WHERE id = c;
  WHEN 4 THEN DELETE FROM customers WHERE id = c;
  WHEN 5, 6 THEN INSERT INTO products VALUES (p, any_category(), below(100000) / 100.0, any_time());
  WHEN 7 THEN UPDATE products SET price = below(100000) / 100.0, category = any_category() WHERE sku = p;
  WHEN 8 THEN UPDATE products SET sku = 'sku-' || below(20) WHERE sku = p;
  WHEN 9 THEN DELETE FROM products WHERE sku = p;
  WHEN 10, 11, 12, 13 THEN INSERT INTO orders VALUES (o, nullif(c, 0), p, 1 + below(9), nullif(round(random()::numeric, below(4)), 0), any_time());
  WHEN 14, 15 THEN UPDATE orders SET customer = c, sku = p WHERE id = o;
  WHEN 16 THEN UPDATE orders SET quantity = 1 + below(9), placed = any_time() WHERE id = o;
  WHEN 17 THEN UPDATE orders SET id = below(400) WHERE id = o;
  ELSE DELETE FROM orders WHERE id = o;
  END CASE;
EXCEPTION WHEN unique_violation THEN NULL;
END $$;

-- The answer that Sluice must give.
CREATE VIEW sales AS
  SELECT c.country, p.category, o.placed::date AS placed_on, count(*) AS orders, sum(o.quantity * p.price) AS revenue,
         sum(coalesce(o.discount, 0))::numeric(12, 3) AS discounts
  FROM orders o JOIN customers c ON o.customer = c.id JOIN products p ON o.sku = p.sku
  WHERE c.joined >= '2020-01-01' AND p.listed < '2031-04-07 18:00:00Z'
  GROUP BY 1, 2, 3;
