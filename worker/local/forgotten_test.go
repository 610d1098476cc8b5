package local_test

import (
	"fmt"
	"math"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sluice-sql/sluice/internal/data/rowerror"
	"github.com/sluice-sql/sluice/internal/data/vector"
	"github.com/sluice-sql/sluice/worker/internal/plantest"
	"github.com/sluice-sql/sluice/worker/local"
	"github.com/sluice-sql/sluice/worker/state"
)

func TestAChangeThatMissesForgottenWindowsIsReported(t *testing.T) {
	const (
		windows = "(SELECT id, COUNT(*) AS c FROM events WINDOW TUMBLING (SIZE 1 SECOND, RETENTION 5 SECONDS, GRACE PERIOD 1 SECOND) GROUP BY id) w"
		// The times tell the table's changes apart.
		unread, renamed, ofAnotherKey, firstRow, deleted = 9100, 9200, 9300, 9400, 9500
	)
	for definition, want := range map[string][]int64{
		"SELECT s, SUM(c) FROM " + windows + " JOIN a ON w.id = a.id GROUP BY s": {renamed, firstRow, deleted},
		"SELECT w.id, c, s FROM " + windows + " LEFT JOIN a ON w.id = a.id":      {renamed, firstRow, deleted},
		"SELECT a.id, c, s FROM a JOIN " + windows + " ON w.id = a.id":           {renamed, firstRow, deleted},
		"SELECT id, c FROM " + windows + " WHERE id IN (SELECT id FROM a)":       {firstRow, deleted},
		// This one keeps every window.
		"SELECT a.id, w.WINDOWSTART AS opened, c FROM a LEFT JOIN " + windows + " ON w.id = a.id": nil,
	} {
		query := new(plantest.Planner).Query(t, fmt.Sprintf(tableSources, 1)+"; CREATE TABLE o AS "+definition)
		var reported []int64
		cfg := local.Config{State: state.Open(state.NewMemoryDisk(), math.MaxInt64), Report: func(reason rowerror.Reason, meta vector.Meta, _ error) {
			require.Equal(t, rowerror.MissedWindow, reason, definition)
			reported = append(reported, meta.Time)
		}}
		// Each record gets a runner of its own, so what the join knows comes from its state.
		feed := func(topic string, id int, value []byte, time int64) {
			runner, err := local.New(query, cfg)
			require.NoError(t, err)
			runner.Feed(topic, 0, local.Record{Key: fmt.Append(nil, id), Value: value, Time: time})
			require.NoError(t, runner.Commit())
			require.NoError(t, runner.Close())
		}
		feed("a", 1, []byte(`{"s":"lamp"}`), 0)
		feed("events", 1, []byte(`{}`), 100)
		feed("events", 3, []byte(`{}`), 100)
		feed("a", 1, []byte(`{"s":"desk"}`), 200)
		feed("events", 2, []byte(`{}`), 9000)
		feed("a", 1, []byte(`{"s":"desk","n":1}`), unread)
		feed("a", 1, []byte(`{"s":"chair"}`), renamed)
		feed("a", 2, []byte(`{"s":"shelf"}`), ofAnotherKey)
		feed("a", 3, []byte(`{"s":"stool"}`), firstRow)
		feed("a", 1, nil, deleted)
		require.Equal(t, want, reported, definition)
	}
}
