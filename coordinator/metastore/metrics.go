package metastore

import "github.com/sluice-sql/sluice/internal/node/metrics"

var (
	leaderMetric    = metrics.New("raft_leader", "1 if this coordinator leads.")
	hasLeaderMetric = metrics.New("raft_has_leader", "1 if this coordinator knows of a leader.")
	membersMetric   = metrics.New("raft_members", "Coordinators in the cluster.")
	termMetric      = metrics.New("raft_term", "The Raft term, which rises at each election.")
	lastIndexMetric = metrics.New("raft_last_index", "The last entry in this coordinator's log.")
	appliedMetric   = metrics.New("raft_applied_index", "The last entry that this coordinator has applied.")
)

// Collect gives the replica's metrics.
func (s *Store) Collect(scrape metrics.Scrape) {
	leadership := s.Leadership()
	scrape.Flag(leaderMetric, leadership.Own)
	scrape.Flag(hasLeaderMetric, leadership.ID != "")
	scrape.Set(membersMetric, int64(len(s.Members())))
	scrape.Set(termMetric, int64(s.raft.CurrentTerm()))
	scrape.Set(lastIndexMetric, int64(s.raft.LastIndex()))
	scrape.Set(appliedMetric, int64(s.raft.AppliedIndex()))
}
