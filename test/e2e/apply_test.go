package e2e

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

func TestAPlainReplacementFillsTheColumnsThatTablesGain(t *testing.T) {
	p := newPlacing(t)
	const chain = `CREATE OR REPLACE TABLE names WITH (KAFKA_TOPIC='#names') AS SELECT %s FROM people;
		CREATE OR REPLACE TABLE copied WITH (KAFKA_TOPIC='#copied') AS SELECT * FROM names;`
	p.exec(`CREATE TABLE people (id INT PRIMARY KEY, name STRING, age INT) WITH (KAFKA_TOPIC='#people', FORMAT='JSON', PARTITIONS=2);
		INSERT INTO people VALUES (1, 'a', 30), (2, 'b', 40);` + fmt.Sprintf(chain, "id, name"))
	p.holds("SELECT id FROM copied", []string{"1", "2"})

	// The column can be used at once, and a further change does not lose the rebuild.
	p.exec(fmt.Sprintf(chain, "id, name, age") + fmt.Sprintf(chain, "id, name, age, age + 1 AS older"))
	p.rebuilt()
	p.holds("SELECT age FROM names", []string{"30", "40"})
	p.holds("SELECT older FROM copied", []string{"31", "41"})
}

func TestApplyWaitsOnlyForTheSwitchOfAPausedTable(t *testing.T) {
	p := newPlacing(t)
	apply := func(items string) (progress string) {
		file := `CREATE STREAM sales (k STRING KEY, v INT) WITH (KAFKA_TOPIC='#sales', FORMAT='JSON', PARTITIONS=2);
			CREATE TABLE totals WITH (KAFKA_TOPIC='#totals', ON_CHANGE='rebuild') AS SELECT k, ` + items + " FROM sales GROUP BY k;"
		ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
		defer cancel()
		request := &pb.ApplyRequest{Files: []*pb.SqlFile{{Name: "a.sql", Text: strings.ReplaceAll(file, "#", p.prefix)}}, Wait: true}
		require.NoError(t, p.Client.Apply(ctx, request, func(event *pb.ApplyResponse) { progress = event.GetProgress().GetText() }))
		return progress
	}
	require.Equal(t, "caught up", apply("SUM(v) n"))
	p.exec("INSERT INTO sales VALUES ('a', 5)")
	records := p.holdsRecords("totals", nil, `"a"={"N":5}`)

	p.exec("PAUSE CTAS_TOTALS_0")
	require.Equal(t, "paused", apply("SUM(v) n, COUNT(*) c"))
	p.exec("RESUME CTAS_TOTALS_0")
	p.holdsRecords("totals", records, `"a"={"N":5,"C":1}`)
}
