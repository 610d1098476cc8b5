package infer_test

import (
	"cmp"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sluice-sql/sluice/client"
	"github.com/sluice-sql/sluice/internal/kafka/kafkatest"
	"github.com/sluice-sql/sluice/plan/syntax"
	"github.com/sluice-sql/sluice/test/sluicetest"
)

// null stands for a null key or value.
const null = "<null>"

type sandbox struct {
	client  *client.Client
	brokers []string
}

func start(t *testing.T) sandbox {
	server := sluicetest.Start(t)
	return sandbox{sluicetest.Connect(t, server.Address), strings.Split(server.Kafka, ",")}
}

// produce creates a topic of records, which are given as each one's key and then its value.
func (s sandbox) produce(t *testing.T, topic, policy string, pairs []string) {
	_, err := kafkatest.Admin(t, s.brokers).CreateTopic(t.Context(), 1, 1, map[string]*string{"cleanup.policy": &policy}, topic)
	require.NoError(t, err)
	bytesOf := func(text string) []byte {
		if text == null {
			return nil
		}
		return append([]byte{}, text...)
	}
	var records []*kgo.Record
	for i := 0; i < len(pairs); i += 2 {
		records = append(records, &kgo.Record{Topic: topic, Key: bytesOf(pairs[i]), Value: bytesOf(pairs[i+1])})
	}
	kafkatest.Produce(t, s.brokers, records...)
}

// infer runs the proposed statements, and requires that they read so many rows in all, with no bad record.
// It returns the statements on one line, and then the warnings.
func (s sandbox) infer(t *testing.T, topic string, rows int) string {
	t.Helper()
	result := sluicetest.Exec(t, s.client, "DESCRIBE TOPIC "+syntax.QuoteString(topic)+";")[0]
	read := 0
	for _, piece := range syntax.Split(result.Message).Statements {
		sluicetest.Exec(t, s.client, piece.SourceText())
		parsed, err := piece.Parse(nil)
		require.NoError(t, err)
		create := parsed.(*syntax.CreateSource)
		query := "SELECT * FROM " + create.Name.Value
		if create.Kind == syntax.Table {
			sluicetest.Exec(t, s.client, "SET 'auto.offset.reset' = 'earliest'; SET 'cache.max.bytes.buffering' = '0';")
			query += fmt.Sprint(" EMIT CHANGES LIMIT ", rows)
		}
		got, err := s.client.Query(t.Context(), query)
		require.NoError(t, err, result.Message)
		for batch, err := range got.Batches() {
			require.NoError(t, err, result.Message)
			read += len(batch)
		}
		require.Empty(t, got.Warnings(), result.Message)
	}
	require.Equal(t, rows, read, result.Message)
	return strings.Join(append(strings.Fields(result.Message), result.Warnings...), " ")
}

const (
	wrappedKey   = `{"schema":{"type":"struct","fields":[{"field":"id","type":"int32"}]},"payload":{"id":7}}`
	wrappedRow   = `"type":"struct","fields":[{"field":"id","type":"int32"},{"field":"at","type":"int64","name":"io.debezium.time.MicroTimestamp"}]`
	wrappedEvent = `{"schema":{"type":"struct","fields":[{"field":"before",` + wrappedRow + `},{"field":"after",` + wrappedRow + `},` +
		`{"field":"source","type":"struct","fields":[{"field":"ts_ms","type":"int64"}]},{"field":"op","type":"string"}]},` +
		`"payload":{"before":null,"after":{"id":7,"at":1700000000000000},"source":{"ts_ms":1},"op":"c"}}`
	event = `{"before":null,"after":{"id":7,"name":"a"},"source":{"ts_ms":1},"op":"c"}`
)

func TestTheStatementReadsTheSample(t *testing.T) {
	s := start(t)
	for i, c := range []struct {
		policy  string
		records []string
		want    []string
	}{
		{"", []string{"a", `{"n":1,"x":1,"price":19.90,"big":99999999999999999999,"mixed":1,"none":null}`, "42", `{"n":2,"x":2.5,"price":5,"mixed":"a","ok":true}`}, []string{
			"CREATE STREAM", "ROWKEY STRING KEY", "N BIGINT", "X DOUBLE", "PRICE DECIMAL(18, 2)", "BIG DECIMAL(24, 0)", "MIXED STRING", "NONE STRING", "OK BOOLEAN", "KEY_FORMAT = 'KAFKA'",
		}},
		{"", []string{null, `{"t":"2031-04-05T06:07:08+02:00","d":"2031-04-05","c":"06:07:08","bad":"2031-02-30","id":"20310405"}`, null, `{"t":"2031-04-05"}`}, []string{
			"T TIMESTAMP", "D DATE", "C TIME", "BAD STRING", "ID STRING", "KEY_FORMAT = 'NONE'",
		}},
		{"", []string{`{"id":1}`, `{"a":[{"b":1},{"c":[]}],"m":{}}`}, []string{"ROWKEY STRUCT<ID BIGINT> KEY", "A ARRAY<STRUCT<B BIGINT, C ARRAY<STRING>>>", "M MAP<STRING, STRING>"}},
		{"", []string{"k", "{\"user id\":1,\"select\":1,\"a\":1,\"A\":\"x\",\"rowtime\":1,\"rowkey\":1,\"x`); DROP STREAM s; --\":1,\"${v}\":1,\"\\u001b[2J\":1,\"\":1}"}, []string{
			"`user id` BIGINT", "`select` BIGINT", "`a` BIGINT, A STRING", "`rowtime` BIGINT", "ROWKEY_ STRING KEY", "`x``); DROP STREAM s; --` BIGINT", "`${v}`", `"\x1b[2J" is left out`,
		}},
		{"compact", []string{"\x00\x00\x00\x07", `{"v":1}`}, []string{"CREATE TABLE", "ROWKEY INTEGER PRIMARY KEY"}},
		{"", []string{"\x00\x00\x00\x00\x00\x00\x00\x07", `{"v":1}`, "\x00\x00\x00\x00\x00\x00\x00\x07", null}, []string{"CREATE TABLE", "ROWKEY BIGINT PRIMARY KEY"}},
		{"", []string{"\xff\xfe", "\x40\x09\x21\xfb\x54\x44\x2d\x18"}, []string{"ROWKEY BYTES KEY", "ROWVAL DOUBLE"}},
		{"", []string{null, "[1,2]"}, []string{"ROWVAL ARRAY<BIGINT>", "WRAP_SINGLE_VALUE = false"}},
		{"", []string{null, `1;007;"a;b";2.5`, null, "2;008;;3"}, []string{"COL1 BIGINT, COL2 STRING, COL3 STRING, COL4 DOUBLE", "VALUE_DELIMITER = ';'"}},
		{"", []string{null, `{"v":1}`, null, `{"v":2}`, null, `{"v":`}, []string{"ROWVAL STRING", "VALUE_FORMAT = 'KAFKA'", "partition 0, offset 2"}},
		{"", []string{`{"id":7}`, event}, []string{"( ID BIGINT PRIMARY KEY, NAME STRING )", "ENVELOPE = 'DEBEZIUM'", "TIME_UNIT"}},
		{"", []string{null, event}, []string{"CREATE STREAM", "__OP STRING", "ENVELOPE = 'DEBEZIUM'"}},
		{"", []string{wrappedKey, wrappedEvent}, []string{"ID INTEGER PRIMARY KEY", " TIMESTAMP )", "ENVELOPE = 'DEBEZIUM'"}},
		{"", []string{wrappedKey, `{"schema":{` + wrappedRow + `},"payload":{"id":7,"at":1700000000000000}}`}, []string{"ROWKEY STRUCT<ID INTEGER> KEY, ID INTEGER", " TIMESTAMP )"}},
	} {
		t.Run(fmt.Sprint(i), func(t *testing.T) {
			topic := fmt.Sprint("shop.topic-", i)
			s.produce(t, topic, cmp.Or(c.policy, "delete"), c.records)
			got := s.infer(t, topic, len(c.records)/2)
			for _, want := range c.want {
				require.Contains(t, got, want)
			}
		})
	}
}

func TestRegistryFormatsAndTheirTypes(t *testing.T) {
	s := start(t)
	for _, format := range []string{"AVRO", "PROTOBUF", "JSON_SR"} {
		sluicetest.Exec(t, s.client, strings.ReplaceAll(`
			CREATE STREAM one_{F} (id INT KEY, price DECIMAL(6, 2), tags ARRAY<STRING>) WITH (KAFKA_TOPIC = 'one_{F}', FORMAT = '{F}', PARTITIONS = 2);
			INSERT INTO one_{F} VALUES (1, 2.50, ARRAY['a']);
			ALTER STREAM one_{F} ADD COLUMN paid TIMESTAMP;
			INSERT INTO one_{F} VALUES (2, 2.50, ARRAY['a'], '2031-04-05');
			CREATE STREAM a_{F} (id INT KEY, n INT) WITH (KAFKA_TOPIC = 'two_{F}', VALUE_FORMAT = '{F}', PARTITIONS = 1, RECORD_TYPE = 'shop.Sale_{F}');
			CREATE STREAM b_{F} (id STRING KEY, n STRING) WITH (KAFKA_TOPIC = 'two_{F}', VALUE_FORMAT = '{F}', RECORD_TYPE = 'shop.Note_{F}');
			INSERT INTO a_{F} VALUES (1, 2);
			INSERT INTO b_{F} VALUES ('k', 'many');`, "{F}", format))
		one, two := s.infer(t, "one_"+format, 2), s.infer(t, "two_"+format, 2)
		require.Contains(t, one, "INTEGER KEY, PRICE DECIMAL(6, 2), TAGS ARRAY<STRING>")
		require.Contains(t, one, "KEY_FORMAT = '"+format+"', VALUE_FORMAT = '"+format+"' )")
		require.Contains(t, two, "NOTE_"+format+" ( ROWKEY STRING KEY, N STRING )")
		require.Contains(t, two, "SALE_"+format+" ( ROWKEY INTEGER KEY, N INTEGER )")
	}
	// These start as records of the schemas 1 and 200 would.
	s.produce(t, "numbers", "delete", []string{"\x00\x00\x00\x00\x01\x02\x02\x02", "x", "\x00\x00\x00\x00\xc8\x00\x00\x00", "y"})
	require.Contains(t, s.infer(t, "numbers", 2), "ROWKEY BIGINT KEY")
}

func TestRandomJSONIsReadAsJSON(t *testing.T) {
	s, random := start(t), rand.New(rand.NewPCG(1, 2))
	names := []string{"a", "A", "b", "é", "two words", "from", "key", "value", "1", "a.b", "a_b", "'"}
	scalars := []string{"null", "true", "0", "-7", "1.50", "2.5", "1e3", "1e999", "12345678901234567890", `""`, `"2031-04-05"`, `"06:07:08"`, `"2031-04-05 06:07:08"`}
	var value func(depth int) any
	value = func(depth int) any {
		switch kind := random.IntN(4); {
		case depth == 0 || kind == 0 && depth < 3:
			object := map[string]any{}
			for range 1 + random.IntN(4) {
				object[names[random.IntN(len(names))]] = value(depth + 1)
			}
			return object
		case kind == 1 && depth < 3:
			return []any{value(depth + 1), value(depth + 1)}[:random.IntN(3)]
		}
		return json.RawMessage(scalars[random.IntN(len(scalars))])
	}
	for i := range 30 {
		var records []string
		for range 1 + i%6 {
			text, err := json.Marshal(value(0))
			require.NoError(t, err)
			records = append(records, null, string(text))
		}
		topic := fmt.Sprint("random", i)
		s.produce(t, topic, "delete", records)
		require.Regexp(t, `VALUE_FORMAT = 'JSON' \);$`, s.infer(t, topic, len(records)/2), records)
	}
}

func TestATopicWithNothingToInferFromIsRefused(t *testing.T) {
	s := start(t)
	s.produce(t, "empty", "delete", nil)
	for sql, want := range map[string]string{
		"DESCRIBE TOPIC empty;": "nothing to infer from", "DESCRIBE TOPIC 'emty';": "does not exist", "DESCRIBE TOPIC empty LIMIT 0;": "a sample has 1 to",
	} {
		_, err := s.client.Exec(t.Context(), sql)
		require.ErrorContains(t, err, want)
	}
}
