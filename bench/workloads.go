package main

// A workload is one query in each SQL dialect; its Kafka Streams topology has
// the same name. $ID is the run's id and sink topic, $KAFKA the broker.
type workload struct {
	name          string
	table         bool // results are compared by final state
	sluice, flink string
}

const (
	sluicePrelude = `SET 'auto.offset.reset'='earliest';
SET 'commit.interval.ms'='1000';
CREATE STREAM bids (id STRING KEY, auction BIGINT, bidder BIGINT, price BIGINT, channel STRING, url STRING, ts BIGINT, extra STRING)
  WITH (KAFKA_TOPIC='bids', KEY_FORMAT='KAFKA', VALUE_FORMAT='JSON');
CREATE TABLE persons (id STRING PRIMARY KEY, name STRING, city STRING)
  WITH (KAFKA_TOPIC='persons', KEY_FORMAT='KAFKA', VALUE_FORMAT='JSON');
`
	flinkTopic = `'properties.bootstrap.servers'='$KAFKA', 'key.format'='raw', 'value.format'='json', 'value.fields-include'='EXCEPT_KEY'`
	flinkSink  = flinkTopic + `, 'topic'='$ID', 'sink.delivery-guarantee'='exactly-once', 'sink.transactional-id-prefix'='$ID',
  'properties.transaction.timeout.ms'='600000', 'properties.compression.type'='lz4', 'properties.batch.size'='262144',
  'properties.linger.ms'='100', 'value.json.encode.decimal-as-plain-number'='true');`
	flinkStreamSink = ` WITH ('connector'='kafka', 'key.fields'='id', ` + flinkSink
	flinkTableSink  = ` WITH ('connector'='upsert-kafka', ` + flinkSink
	flinkPrelude    = `CREATE TABLE bids (id STRING, auction BIGINT, bidder BIGINT, price BIGINT, ts BIGINT)
  WITH ('connector'='kafka', 'topic'='bids', 'key.fields'='id', 'scan.startup.mode'='earliest-offset',
  'properties.group.id'='$ID', 'properties.max.poll.records'='5000', ` + flinkTopic + `);
CREATE TABLE persons (id STRING, name STRING, city STRING)
  WITH ('connector'='kafka', 'topic'='persons', 'key.fields'='id', 'scan.startup.mode'='earliest-offset',
  'properties.group.id'='$ID', ` + flinkTopic + `);
`
)

var workloads = []workload{
	{
		name:   "projection",
		sluice: `CREATE STREAM sink WITH (KAFKA_TOPIC='$ID') AS SELECT id, auction, bidder, price * 0.908 AS euros, ts FROM bids;`,
		flink: `CREATE TABLE sink (id STRING, auction BIGINT, bidder BIGINT, euros DECIMAL(23, 3), ts BIGINT)` + flinkStreamSink +
			`INSERT INTO sink SELECT id, auction, bidder, price * 0.908, ts FROM bids;`,
	},
	{
		name: "enrichment",
		sluice: `CREATE STREAM sink WITH (KAFKA_TOPIC='$ID') AS
  SELECT b.id, auction, price, name, city FROM bids b JOIN persons p ON b.id = p.id;`,
		flink: `CREATE TABLE sink (id STRING, auction BIGINT, price BIGINT, name STRING, city STRING)` + flinkStreamSink +
			`INSERT INTO sink SELECT b.id, auction, price, name, city FROM bids b JOIN persons p ON b.id = p.id;`,
	},
	{
		name:  "group-by",
		table: true,
		sluice: `CREATE TABLE sink WITH (KAFKA_TOPIC='$ID') AS
  SELECT id, COUNT(*) AS bids, SUM(price) AS total, MAX(price) AS highest FROM bids GROUP BY id;`,
		flink: `CREATE TABLE sink (id STRING PRIMARY KEY NOT ENFORCED, bids BIGINT, total BIGINT, highest BIGINT)` + flinkTableSink +
			`INSERT INTO sink SELECT id, COUNT(*), SUM(price), MAX(price) FROM bids GROUP BY id;`,
	},
}
