CREATE STREAM large AS SELECT * FROM priced WHERE cents > ${least};
CREATE STREAM priced AS SELECT id, cents FROM bought;
CREATE STREAM wrong AS SELECT cent FROM bought;
CREATE STREAM bought (id INT KEY, cents INT) WITH (KAFKA_TOPIC = 'bought', FORMAT = 'JSON');
