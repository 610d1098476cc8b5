-- Sluice: has Kafka Connect capture the database. The variable postgres_port must be defined.
CREATE SOURCE CONNECTOR IF NOT EXISTS shop WITH (
  'connector.class' = 'io.debezium.connector.postgresql.PostgresConnector',
  'database.hostname' = '127.0.0.1',
  'database.port' = '${postgres_port}',
  'database.user' = 'postgres',
  'database.dbname' = 'postgres',
  'plugin.name' = 'pgoutput',
  'topic.prefix' = 'shop',
  'key.converter' = 'org.apache.kafka.connect.json.JsonConverter',
  'value.converter' = 'org.apache.kafka.connect.json.JsonConverter',
  -- By default Debezium keeps a TRUNCATE to itself, and the rows stay in the topic.
  'skipped.operations' = 'none');
