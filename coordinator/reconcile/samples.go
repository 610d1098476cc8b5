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
	state, samples := l.Store.State(), map[string][]*pb.QuerySample{}
	for id, query := range state.Catalog.Queries {
		kept := l.samples[id]
		// Sums that miss some tasks would look better than things are.
		if d := l.describe(state, query); !slices.ContainsFunc(d.Tasks, func(t *pb.TaskStatus) bool { return t.Report == nil }) {
			kept = append(kept, &pb.QuerySample{Time: now.UnixMilli(), RecordsPerSecond: d.RecordsPerSecond, Lag: d.Lag})
		}
		samples[id] = kept[max(0, len(kept)-keptSamples):]
	}
	l.samples = samples
}

// AddSamples gives each query its samples that are later than a time, in epoch milliseconds.
func (l *Leader) AddSamples(queries []*pb.QueryDescription, after int64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, query := range queries {
		query.Samples = slices.DeleteFunc(slices.Clone(l.samples[query.Id]), func(s *pb.QuerySample) bool { return s.Time <= after })
	}
}
