SET 'num.stream.threads' = '4';
CREATE STREAM sales (id INT KEY, shop STRING, units INT, price DECIMAL(9, 2), gift BOOLEAN) WITH (KAFKA_TOPIC = 'sales', VALUE_FORMAT = 'JSON');
CREATE TABLE latest (id INT PRIMARY KEY, shop STRING) WITH (KAFKA_TOPIC = 'sales', VALUE_FORMAT = 'JSON', PARTITIONS = 6);
CREATE STREAM declared (id INT KEY, note STRING) WITH (KAFKA_TOPIC = 'declared', VALUE_FORMAT = 'AVRO');
CREATE STREAM inferred WITH (KAFKA_TOPIC = 'inferred', VALUE_FORMAT = 'AVRO');
