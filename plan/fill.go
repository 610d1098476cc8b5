package plan

import (
	"context"
	"errors"
	"slices"

	"github.com/sluice-sql/sluice/internal/eval/expr"
	"github.com/sluice-sql/sluice/plan/syntax"
	"github.com/sluice-sql/sluice/proto/plannode"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// fillRows follows a table's change in place with a rebuild, if its stored rows lack a column that it has gained.
// Refusing is no choice there: ksqlDB takes the statement, and the next one may use the column.
// Such a rebuild may still be under way at the next change, so that starts it again.
func (c *compiler) fillRows(ctx context.Context, change *Change) error {
	old := c.catalog.GetQueries()[change.QueryID]
	if change.Effect != pb.Effect_EFFECT_IN_PLACE || change.unfilled == "" && !old.GetRebuild().GetRequested() || !rebuildsAlike(old.GetPlan()) {
		return nil
	}
	after := *c
	var err error
	if after.catalog, err = Apply(c.catalog, change.Catalog); err != nil {
		return err
	}
	rebuild, err := after.rebuild(ctx, &syntax.Rebuild{ID: syntax.Name{Value: old.GetId()}})
	if _, refused := errors.AsType[*syntax.Error](err); refused {
		return nil // Retention has removed rows that the table has, and only the user can give those up.
	} else if err != nil {
		return err
	}
	if slices.ContainsFunc(rebuild.Warnings, func(w string) bool { return !slices.Contains(change.Warnings, w) }) {
		return nil // The same, with a start in the statement.
	}
	queries := change.Catalog.PutQueries
	queries[slices.IndexFunc(queries, func(q *pb.Query) bool { return q.GetId() == old.GetId() })] = rebuild.Catalog.PutQueries[0]
	change.Warnings = slices.DeleteFunc(change.Warnings, func(w string) bool { return w == unfilledWarning(change.unfilled) || w == cancelWarning(old) })
	if change.unfilled == "" {
		change.Message += ", whose rebuild starts again"
	} else {
		change.warn("the stored rows get %s from a rebuild that has now started, and have NULL there until it switches; SHOW QUERIES has its progress", change.unfilled)
	}
	return nil
}

// rebuildsAlike reports whether a rebuild would leave the values that a plan has stored as they are. It would not
// draw the same UUID, apply a WHERE to a stream only from when it was added, or keep the behaviour of 0.1.0.
func rebuildsAlike(plan *pb.Plan) bool {
	return plan.GetVersion() > 1 && len(streamTopics(plan)) == 0 && !plannode.Any(plan, expr.ComputesVolatile)
}

func unfilledWarning(unfilled string) string {
	return "the stored rows lack " + unfilled + ", so each has NULL there until its next update; REBUILD fills them in"
}

func cancelWarning(query *pb.Query) string {
	return "this cancels the rebuild of query " + query.GetId()
}
