package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sluice-sql/sluice/internal/format/registry"
	"github.com/sluice-sql/sluice/internal/kafka/kafkatest"
	"github.com/sluice-sql/sluice/standalone"
	"github.com/sluice-sql/sluice/test/sluicetest"
)

const (
	readingSchema = `{"type": "record", "name": "Reading", "fields": [{"name": "kwh", "type": "int"}]}`
	copyMetered   = `CREATE STREAM metered (meter STRING KEY, kwh INT) WITH (KAFKA_TOPIC='metered', PARTITIONS=1, VALUE_FORMAT='%s');
		CREATE STREAM copies WITH (VALUE_FORMAT='JSON') AS SELECT * FROM metered;`
)

// mockRegistry is a registry over HTTP in which the answers for some paths can be replaced.
type mockRegistry struct {
	*registry.Memory
	answers sync.Map
}

func sandboxWithMockRegistry(t *testing.T) (*sandbox, *mockRegistry) {
	m := &mockRegistry{Memory: registry.NewMemory()}
	handler := registry.Handler(m.Memory)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if answer, ok := m.answers.Load(r.URL.Path); ok {
			_ = json.NewEncoder(w).Encode(answer)
		} else {
			handler.ServeHTTP(w, r)
		}
	}))
	t.Cleanup(server.Close)
	remote, err := registry.Connect(server.URL, registry.Auth{})
	must(t, err)
	return newSandbox(t, func(config *standalone.Config) { config.Registry = remote }), m
}

// awaitText waits until the statement's result holds the text.
func (s *sandbox) awaitText(sql, text string) {
	s.t.Helper()
	sluicetest.Eventually(s.t, func() error {
		results, err := s.client.Exec(s.t.Context(), sql)
		if shown, _ := json.Marshal(results); !strings.Contains(string(shown), text) {
			return fmt.Errorf("no %q in %s (%w)", text, shown, err)
		}
		return nil
	})
}

func TestASchemaThatCannotBeHadPausesTheQuery(t *testing.T) {
	s, schemas := sandboxWithMockRegistry(t)
	s.exec(fmt.Sprintf(copyMetered, "AVRO"))
	pauseOn := func(id byte, shown string) {
		s.produce("metered", "a", []byte{0, 0, 0, 0, id, id << 1})
		s.awaitText("DESCRIBE copies EXTENDED; SHOW QUERIES EXTENDED", shown)
	}
	pauseOn(50, "not found in the schema registry so far")
	schemas.Put("metered-value", &registry.Schema{ID: 50, Type: registry.Avro, Text: readingSchema})
	s.await("SELECT * FROM copies", "a 50")

	schemas.answers.Store("/schemas/ids/51", json.RawMessage(`{"schema": "\"Reading\"", "references": [{"name": "Reading", "subject": "part", "version": 1}]}`))
	pauseOn(51, "lacks its reference Reading")
	schemas.Put("part", &registry.Schema{Type: registry.Avro, Text: readingSchema})
	s.await("SELECT * FROM copies", "a 50", "a 51")

	schemas.Put("metered-value", &registry.Schema{ID: 52, Type: registry.Avro, Text: `{"type": "novel"}`})
	pauseOn(52, "schema id 52 cannot be read")
	s.await("SELECT reason FROM ksql_processing_log WHERE reason = 'undecodable'")
}

func TestASchemasGUIDInAHeader(t *testing.T) {
	for _, c := range []struct{ format, schema, indexes, payload string }{
		{"AVRO", readingSchema, "", "\x0e"},
		{"PROTOBUF", `syntax = "proto3"; message Other { string s = 1; } message Reading { int32 kwh = 1; }`, "\x02\x02", "\x08\x07"},
	} {
		t.Run(c.format, func(t *testing.T) {
			s, schemas := sandboxWithMockRegistry(t)
			schemas.answers.Store("/schemas/guids/30313233-3435-3637-3839-616263646566", map[string]string{"schemaType": c.format, "schema": c.schema})
			s.exec(fmt.Sprintf(copyMetered, c.format))
			trace := kgo.RecordHeader{Key: "trace", Value: []byte("t")}
			kafkatest.Produce(t, []string{s.Kafka}, &kgo.Record{
				Topic: "metered", Key: []byte("a"), Value: []byte(c.payload),
				Headers: []kgo.RecordHeader{{Key: "__value_schema_id", Value: []byte("\x010123456789abcdef" + c.indexes)}, trace},
			})
			s.await("SELECT * FROM copies", "a 7")
			require.Equal(t, []kgo.RecordHeader{trace}, kafkatest.Consume(t, []string{s.Kafka}, "COPIES", 1)[0].Headers)
			printed, err := s.rows("PRINT metered FROM BEGINNING LIMIT 1")
			must(t, err)
			require.Contains(t, printed[0], `{"kwh":7}`)
		})
	}
}

func TestASinkReusesAnEquivalentKeySchema(t *testing.T) {
	s, schemas := sandboxWithMockRegistry(t)
	id := schemas.Put("keyed-key", &registry.Schema{Type: registry.Avro, Text: `{"type": "record", "name": "Theirs", "fields": [
		{"name": "site", "type": "int"}, {"name": "meter", "type": "int"}]}`})
	s.exec(`CREATE STREAM plain (site INT KEY, meter INT KEY, kwh INT) WITH (KAFKA_TOPIC='plain', PARTITIONS=1, FORMAT='JSON');
		CREATE STREAM keyed WITH (KAFKA_TOPIC='keyed', KEY_FORMAT='AVRO') AS SELECT * FROM plain;
		INSERT INTO plain VALUES (1, 2, 3);`)
	require.Equal(t, []byte{0, 0, 0, 0, byte(id), 2, 4}, kafkatest.Consume(t, []string{s.Kafka}, "keyed", 1)[0].Key)
	require.Len(t, schemas.Versions("keyed-key"), 1)
}

func TestNothingIsWrittenUnderASchemaWithRules(t *testing.T) {
	s, schemas := sandboxWithMockRegistry(t)
	encrypted := json.RawMessage(fmt.Sprintf(`{"id": 1, "schema": %q, "ruleSet": {"domainRules": [
		{"name": "pii", "kind": "TRANSFORM", "type": "ENCRYPT", "mode": "WRITEREAD"}]}}`, readingSchema))
	schemas.answers.Store("/subjects/secret-value/versions/latest", encrypted)
	schemas.answers.Store("/schemas/ids/1", encrypted)
	s.exec(`CREATE STREAM plain (kwh INT) WITH (KAFKA_TOPIC='plain', PARTITIONS=1, VALUE_FORMAT='JSON');
		CREATE STREAM secret (kwh INT) WITH (KAFKA_TOPIC='secret', PARTITIONS=1, VALUE_FORMAT='AVRO');`)
	for _, sql := range []string{
		"CREATE STREAM leak WITH (KAFKA_TOPIC='secret', VALUE_FORMAT='AVRO') AS SELECT * FROM plain",
		"INSERT INTO secret VALUES (1)",
	} {
		_, err := s.client.Exec(t.Context(), sql)
		require.ErrorContains(t, err, "ENCRYPT rule", sql)
	}
	// The first schema to be registered gets id 1, and so the rule, as from a registry's default rules.
	s.exec(`CREATE STREAM later WITH (VALUE_FORMAT='AVRO') AS SELECT * FROM plain; INSERT INTO plain VALUES (1);`)
	s.awaitText("DESCRIBE later EXTENDED; SHOW QUERIES EXTENDED", "ENCRYPT rule")
	s.await("SELECT * FROM later")
}
