package plan

import (
	"github.com/sluice-sql/sluice/plan/bind"
	"github.com/sluice-sql/sluice/plan/syntax"
)

const gracePeriod = "GRACE_PERIOD"

// applyToOver gives the statement's TTL and GRACE_PERIOD to the query's OVER clauses that keep a stream a stream.
// It reports whether there are any.
func (w withList) applyToOver(q *bind.Query) (found bool, err error) {
	overs := q.StreamOvers()
	var ttl int64
	if p := w["TTL"]; p != nil && len(overs) > 0 {
		if ttl, err = positiveDuration(p); err != nil {
			return false, err
		}
	}
	var grace *int64
	if p := w[gracePeriod]; p != nil {
		if len(overs) == 0 {
			return false, syntax.Errorf(p, "GRACE_PERIOD makes a stream's rows wait for OVER (... ORDER BY ROWTIME), and this query has none that gives a stream").
				Suggest("remove it: a table corrects itself when a late row comes, and windows and joins have GRACE PERIOD in their own clauses")
		}
		millis, err := durationOrZero(p, "'5 SECONDS'")
		if err != nil {
			return false, err
		}
		grace = &millis
	}
	for _, o := range overs {
		if o.TtlMs, o.GraceMs = ttl, grace; ttl > 0 {
			o.HistoryMs = min(o.HistoryMs, ttl)
		}
	}
	return len(overs) > 0, nil
}
