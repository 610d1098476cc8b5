package reconcile

import (
	"slices"
	"time"

	"github.com/sluice-sql/sluice/internal/base/sleep"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

const (
	sampleInterval = 2 * time.Second
	keptSamples    = int(5 * time.Minute / sampleInterval)
)

// sampleQueries keeps the recent rate and lag of each query, so that a chart has a past when it is opened.
func (l *Leader) sampleQueries() {
	for sleep.For(l.lasting, sampleInterval) == nil {
		l.sample(time.Now())
	}
}

func (l *Leader) sample(now time.Time) {
	l.mu.Lock()
	defer l.mu.Unlock()
	state, trends := l.Store.State(), map[string]trend{}
	for id, query := range state.Catalog.Queries {
		trends[id] = l.trends[id].with(query, l.describe(state, query), now)
	}
	l.trends = trends
}

// trend is the last minutes of a query.
type trend struct {
	samples []*pb.QuerySample
	// read is what its tasks had read of their sources by readAt, which is zero if that is not known.
	read   int64
	readAt time.Time
}

// with adds a sample. Its rate is the mean since the last one, since the rate of a moment would miss bursts.
func (t trend) with(query *pb.Query, d *pb.QueryDescription, now time.Time) trend {
	var read int64
	for _, task := range d.Tasks {
		if task.Report == nil {
			// Sums that miss some tasks would look better than things are.
			return trend{samples: t.samples}
		}
		if readsSource(query.Plan, task.Task.Fragment) {
			read += task.Report.RecordsIn
		}
	}
	sample := &pb.QuerySample{Time: now.UnixMilli(), RecordsPerSecond: d.RecordsPerSecond, Lag: d.Lag}
	// A task's count starts again when it moves.
	if !t.readAt.IsZero() && read >= t.read {
		sample.RecordsPerSecond = float64(read-t.read) / now.Sub(t.readAt).Seconds()
	}
	return trend{append(t.samples[max(0, len(t.samples)+1-keptSamples):], sample), read, now}
}

// AddSamples gives each query its samples that are later than a time, in epoch milliseconds.
func (l *Leader) AddSamples(queries []*pb.QueryDescription, after int64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, query := range queries {
		query.Samples = slices.DeleteFunc(slices.Clone(l.trends[query.Id].samples), func(s *pb.QuerySample) bool { return s.Time <= after })
	}
}
