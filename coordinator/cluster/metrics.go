package cluster

import (
	"maps"
	"slices"

	"github.com/sluice-sql/sluice/internal/node/metrics"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

var (
	pushesMetric     = metrics.New("push_queries", "Push queries that this coordinator serves.")
	workersMetric    = metrics.New("workers", "Workers that the leader knows.", "state")
	problemsMetric   = metrics.New("leader_problems", "Jobs that the leader is failing to do, which sluice cluster status lists.")
	queryStateMetric = metrics.New("query_state", "1 for the state that a persistent query is in.", "query", "state")
	queryLagMetric   = metrics.New("query_lag_records", "Input records that a persistent query has not committed.", "query")
)

// Collect gives the number of push queries that this coordinator serves.
func (p *PushQueries) Collect(s metrics.Scrape) {
	p.mu.Lock()
	defer p.mu.Unlock()
	s.Set(pushesMetric, int64(len(p.running)))
}

// Collect gives the metrics of the whole cluster, if this coordinator leads.
func (l *Leadership) Collect(s metrics.Scrape) {
	leader := l.leader.Load()
	if leader == nil {
		return
	}
	workers := map[int32]int64{}
	for _, worker := range leader.Workers() {
		workers[int32(worker.State)]++
	}
	s.States(workersMetric, pb.WorkerStatus_State_name, "STATE_", workers)
	s.Set(problemsMetric, int64(len(leader.Problems())))
	for _, query := range leader.Describe(slices.Collect(maps.Keys(l.Store.State().Catalog.Queries)), false) {
		s.States(queryStateMetric, pb.QueryState_name, "QUERY_STATE_", map[int32]int64{int32(query.State): 1}, query.Id)
		s.Set(queryLagMetric, query.Lag, query.Id)
	}
}
