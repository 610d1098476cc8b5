package plan

import (
	"github.com/sluice-sql/sluice/plan/syntax"
	"github.com/sluice-sql/sluice/proto/plannode"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// setIdleTimeout gives a plan the statement's IDLE_TIMEOUT, if it has one.
func (w withList) setIdleTimeout(plan *pb.Plan) (err error) {
	timeout := w["IDLE_TIMEOUT"]
	if timeout == nil {
		return nil
	}
	if !plannode.Any(plan, holdsResults) {
		return syntax.Errorf(timeout, "IDLE_TIMEOUT releases results that wait for a later record, and this query has none").
			Suggest("write EMIT FINAL after a WINDOW, GRACE PERIOD in an outer join of streams or GRACE_PERIOD for OVER, or remove it")
	}
	plan.IdleTimeoutMs, err = positiveDuration(timeout)
	return err
}

func holdsResults(n *pb.Node) bool {
	if join := n.GetStreamStreamJoin(); join != nil {
		return join.GraceMs != nil && join.GetJoin().GetKind() != pb.JoinKind_JOIN_KIND_INNER
	}
	return n.GetAggregate().GetEmitFinal() || plannode.Waits(n)
}
