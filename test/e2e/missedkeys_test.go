package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sluice-sql/sluice/internal/base/limits"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
	"github.com/sluice-sql/sluice/test/sluicetest"
)

// misses waits until EXPLAIN lists exactly these keys of a table, and returns the query's description.
func (s *scenario) misses(query, table string, want ...string) (description *pb.QueryDescription) {
	s.t.Helper()
	sluicetest.Eventually(s.t, func() error {
		description = sluicetest.Exec(s.t, s.Client, "EXPLAIN "+query)[0].GetQueries().Queries[0]
		var got []string
		for _, missed := range description.MissedKeys {
			if slices.Equal(missed.Tables, []string{table}) {
				got = append(got, fmt.Sprintf("%s at %d: %v", strings.Join(missed.Key, " "), missed.RecordTime, missed.Present))
			}
		}
		if !slices.Equal(got, want) {
			return fmt.Errorf("%s has missed %q in %s, and not %q", query, got, table, want)
		}
		return nil
	})
	return description
}

func TestJoinsShowTheKeysThatTheyMiss(t *testing.T) {
	s := newScenario(t)
	s.exec(`CREATE STREAM sales (id INT KEY, shop STRING) WITH (KAFKA_TOPIC='#sales', FORMAT='JSON', PARTITIONS=2);
		CREATE TABLE last_sales (id INT PRIMARY KEY, shop STRING) WITH (KAFKA_TOPIC='#sales', FORMAT='JSON');
		CREATE TABLE shops (shop STRING PRIMARY KEY, alias STRING) WITH (KAFKA_TOPIC='#shops', FORMAT='JSON', PARTITIONS=2);
		CREATE TABLE copies (shop STRING PRIMARY KEY, alias STRING) WITH (KAFKA_TOPIC='#shops', FORMAT='JSON', BROADCAST=true);
		INSERT INTO shops (ROWTIME, shop, alias) VALUES (1, 'east', 'east');
		INSERT INTO sales (ROWTIME, id, shop) VALUES (10, 1, 'east'), (11, 2, 'west'), (12, 3, 'east '), (13, 4, NULL), (14, 5, 'west');
		CREATE STREAM by_key WITH (KAFKA_TOPIC='#by_key') AS SELECT * FROM sales s LEFT JOIN shops p ON s.shop = p.shop;
		CREATE STREAM copied WITH (KAFKA_TOPIC='#copied') AS SELECT * FROM sales s LEFT JOIN copies p ON s.shop = p.shop;
		CREATE STREAM by_alias WITH (KAFKA_TOPIC='#by_alias') AS SELECT * FROM sales s LEFT JOIN shops p ON s.shop = p.alias;
		CREATE TABLE foreign_key WITH (KAFKA_TOPIC='#foreign_key') AS SELECT * FROM last_sales s LEFT JOIN shops p ON s.shop = p.shop;
		CREATE TABLE tables_by_key WITH (KAFKA_TOPIC='#tables_by_key') AS
			SELECT * FROM (SELECT shop, COUNT(*) n FROM sales WHERE id = 2 GROUP BY shop) s LEFT JOIN shops p ON s.shop = p.shop`)
	check := func(hasWest bool) {
		for query, table := range map[string]string{"CSAS_BY_KEY_0": "SHOPS", "CSAS_COPIED_1": "COPIES", "CSAS_BY_ALIAS_2": "SHOPS", "CTAS_FOREIGN_KEY_3": "SHOPS"} {
			s.misses(query, table, fmt.Sprint(`"west" at 14: `, hasWest), "NULL at 13: false", `"east " at 12: false`)
		}
		s.misses("CTAS_TABLES_BY_KEY_4", "SHOPS", fmt.Sprint(`"west" at 11: `, hasWest))
	}
	check(false)
	s.exec(`INSERT INTO shops (ROWTIME, shop, alias) VALUES (20, 'west', 'west'); PAUSE CSAS_BY_KEY_0; RESUME CSAS_BY_KEY_0`)
	check(true)
	for _, statement := range []string{"DESCRIBE by_key EXTENDED;", "SHOW QUERIES EXTENDED;", "EXPLAIN CSAS_BY_KEY_0;"} {
		s.shows(statement, `S_SHOP = P_SHOP, history 1 DAY",SHOPS,"""west""",1970-01-01T00:00:00.014Z,"yes, stamped 1970-01-01T00:00:00.020Z"`)
	}

	var rows, latest []string
	for i := 100; i < 200; i++ {
		rows, latest = append(rows, fmt.Sprintf("(%d, 1, 's%d')", i, i)), slices.Insert(latest, 0, fmt.Sprintf(`"s%d" at %d: false`, i, i))
	}
	s.exec("INSERT INTO sales (ROWTIME, id, shop) VALUES " + strings.Join(rows, ", "))
	description := s.misses("CSAS_BY_KEY_0", "SHOPS", latest[:limits.MissedKeys]...)
	// The tasks' reports are what the leader keeps and metrics are made of.
	require.NotContains(t, fmt.Sprint(description.Tasks), "s199")
	require.NotContains(t, fmt.Sprint(sluicetest.Exec(t, s.Client, "SHOW QUERIES")), "s199")
}
