package e2e

import (
	"encoding/binary"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sluice-sql/sluice/internal/format/registry"
	"github.com/sluice-sql/sluice/test/sluicetest"
)

func TestQueriesKeepTheirStateThroughANewVersionOfASchema(t *testing.T) {
	p := newPlacing(t)
	// version registers a schema as a producer would, and returns a function that writes records of ints under it.
	version := func(fields string) func(key string, numbers ...int64) {
		id, err := p.schemas.Register(t.Context(), p.prefix+"sales-value", &registry.Schema{Type: registry.Avro, Text: `{"type":"record","name":"Sale","fields":[` + fields + `]}`})
		must(t, err)
		return func(key string, numbers ...int64) {
			value := binary.BigEndian.AppendUint32([]byte{0}, uint32(id))
			for _, n := range numbers {
				value = binary.AppendVarint(value, n)
			}
			p.put("sales", int(numbers[0]%2), 0, key, string(value))
		}
	}
	const place = `{"name":"place","type":{"type":"record","name":"Place","fields":[%s{"name":"floor","type":"int"}]}}`
	first := version(`{"name":"cents","type":"int"},{"name":"till","type":"int"},` + fmt.Sprintf(place, ""))
	const define = "CREATE OR REPLACE STREAM sales (shop STRING KEY) WITH (KAFKA_TOPIC='#sales', VALUE_FORMAT='AVRO', PARTITIONS=2)"
	p.exec(define + `;
		CREATE STREAM copy WITH (KAFKA_TOPIC='#copy', VALUE_FORMAT='PROTOBUF') AS SELECT * FROM sales;
		CREATE TABLE totals WITH (KAFKA_TOPIC='#totals', VALUE_FORMAT='AVRO') AS
			SELECT shop, SUM(cents) total, MAX(cents) most, LATEST_BY_OFFSET(place) place FROM copy GROUP BY shop;
		CREATE TABLE by_cents WITH (KAFKA_TOPIC='#by_cents') AS SELECT cents, COUNT(*) n FROM sales GROUP BY cents`)
	first("a", 10, 1, 2)
	first("b", 7, 1, 3)
	const totals = "SELECT shop, total, most, place->floor FROM totals"
	p.holds(totals, []string{"a 10 10 2", "b 7 7 3"})

	// The producer comes first. It adds a field and a member in front, widens a number and drops a field.
	second := version(`{"name":"tip","type":"int","default":0},{"name":"cents","type":"long"},` + fmt.Sprintf(place, `{"name":"wing","type":"int","default":0},`))
	second("a", 1, 20, 9, 4)
	p.holds(totals, []string{"a 30 20 4", "b 7 7 3"})

	p.exec(define)
	p.shows("DESCRIBE sales;", "(?s)CENTS,BIGINT.*TILL,INTEGER.*FLOOR.*WING.*TIP,INTEGER")
	p.shows("SHOW QUERIES;", "CTAS_BY_CENTS_2.* still reads the column SALES.CENTS as INTEGER")
	second("a", 1, 5_000_000_000, 9, 5)
	p.holds(totals, []string{"a 5000000030 5000000000 5", "b 7 7 3"})
	p.Workers[0].Kill()
	first("b", 7, 1, 6)
	p.holds(totals, []string{"a 5000000030 5000000000 5", "b 14 7 6"})
	p.holds("SELECT cents, n FROM by_cents", []string{"7 2", "10 1", "20 1"})
	p.holds("SELECT COUNT(*) FROM sluice_dead_letters", []string{"1"})
	require.Contains(t, sluicetest.Exec(t, p.Client, strings.ReplaceAll(define, "#", p.prefix))[0].Message, "nothing changed")

	p.exec("CREATE OR REPLACE STREAM copy WITH (KAFKA_TOPIC='#copy', VALUE_FORMAT='PROTOBUF') AS SELECT * FROM sales")
	second("b", 3, 1, 8, 7)
	p.holds("SELECT place->wing, tip FROM copy WHERE cents = 1", []string{"8 3"})
	p.holds(totals, []string{"a 5000000030 5000000000 5", "b 15 7 7"})
}
