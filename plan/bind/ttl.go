package bind

import (
	"errors"

	"github.com/sluice-sql/sluice/plan/logical"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// Expire makes the rows of a query's result, a table without windows, leave it and its state
// some milliseconds after their last update. The error is a user's mistake, without a position.
func (q *Query) Expire(ttl int64) error {
	for n := q.Root; ; n = n.Input() {
		switch op := n.Op.(type) {
		case *logical.Scan:
			if op.TTL == 0 || ttl < op.TTL {
				op.TTL = ttl
			}
			return nil
		case *logical.Join:
			return errors.New("a join keeps the rows of both sides, whatever happens to its result; give TTL to the tables that it reads")
		case *logical.Aggregate:
			if n.Input().Table {
				return errors.New("a group over a table must last as long as the rows in it; give TTL to the table that it reads")
			}
			op.TTL = ttl
			return nil
		case *logical.Over:
			if !op.Spec.OfStream {
				if !fromStreamOver(n) {
					return errors.New("a row of OVER must last as long as the one that it comes from; give TTL to the table that it reads")
				}
				continue
			}
			op.Spec.TtlMs = ttl
			return nil
		default:
			if op.State() != logical.Stateless || len(n.Inputs) != 1 {
				return errors.New("one of its steps cannot expire rows; give TTL to the tables that it reads")
			}
		}
	}
}

// fromStreamOver reports whether a table comes from a stream through OVER clauses alone.
func fromStreamOver(n *logical.Node) bool {
	op, ok := n.SkipRowWise().Op.(*logical.Over)
	return ok && (op.Spec.OfStream || fromStreamOver(n.SkipRowWise().Input()))
}

// declaredTTL returns the TTL that readers of a source must apply. A query that writes a table has already written its tombstones.
func declaredTTL(source *pb.Source) int64 {
	if source.QueryId != "" && !source.ReadOnly {
		return 0
	}
	return source.TtlMs
}
