package infer_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sluice-sql/sluice/test/sluicetest"
)

func TestChangeEventsInRegistryFormats(t *testing.T) {
	s := start(t)
	const row = "STRUCT<`id` INT, `name` STRING, `price` DECIMAL(6, 2)>"
	for _, format := range []string{"AVRO", "PROTOBUF", "JSON_SR"} {
		// As Debezium's, the key is a record of one field.
		key, value := "k STRUCT<`id` INT>", "STRUCT(`id` := 7)"
		if format == "PROTOBUF" {
			key, value = "`id` INT", "7"
		}
		sluicetest.Exec(t, s.client, strings.ReplaceAll(
			"CREATE STREAM events_{F} ("+key+" KEY, `before` "+row+", `after` "+row+", `source` STRUCT<`ts_ms` BIGINT>, `op` STRING)"+
				" WITH (KAFKA_TOPIC = 'shop.{F}', FORMAT = '{F}', PARTITIONS = 1);"+
				"INSERT INTO events_{F} VALUES ("+value+", NULL, STRUCT(`id` := 7, `name` := 'a', `price` := 2.50), STRUCT(`ts_ms` := 1), 'c');", "{F}", format))
		got := s.infer(t, "shop."+format, 1)
		require.Contains(t, got, "( ID INTEGER PRIMARY KEY, NAME STRING, PRICE DECIMAL(6, 2) )")
		require.Contains(t, got, "VALUE_FORMAT = '"+format+"', ENVELOPE = 'DEBEZIUM'")
	}
}
