package bind

import (
	"strings"

	"github.com/sluice-sql/sluice/internal/expr"
	"github.com/sluice-sql/sluice/internal/format"
	"github.com/sluice-sql/sluice/internal/lists"
	"github.com/sluice-sql/sluice/plan/logical"
	"github.com/sluice-sql/sluice/plan/syntax"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// checkJoin applies the dialect's rules for one join, and returns the operator that runs it.
func checkJoin(join *syntax.Join, left, right side, chained bool) (logical.JoinMethod, error) {
	method, err := joinMethod(join, left, right, chained)
	if err != nil {
		return method, err
	}
	if l, r := expr.TypeOf(left.expr), expr.TypeOf(right.expr); !l.Equal(r) {
		return method, syntax.Errorf(join.On, "the sides of ON must have the same type, but %s is %s and %s is %s",
			syntax.Format(left.on), l, syntax.Format(right.on), r).
			Suggest("write CAST(%s AS %s)", syntax.Format(left.on), r)
	}
	if err := checkKeyType(left.on, left.expr); err != nil {
		return method, err
	}
	if err := checkWindowedJoin(join, method, left, right); err != nil {
		return method, err
	}
	switch {
	case method == logical.StreamStream && join.Within == nil:
		return method, syntax.Errorf(join, "a join of two streams needs WITHIN, to say how far apart in time rows may be").
			Suggest("add, before ON, WITHIN 1 HOUR GRACE PERIOD 1 MINUTE or the like")
	case method != logical.StreamStream && join.Within != nil:
		return method, syntax.Errorf(join.Within, "WITHIN is only for a join of two streams, and %s is a table", right.input.alias).
			Suggest("remove it: a join always sees a table's current row")
	}
	return method, nil
}

func joinMethod(join *syntax.Join, left, right side, chained bool) (logical.JoinMethod, error) {
	outer := join.Kind == syntax.RightJoin || join.Kind == syntax.FullJoin
	switch {
	case !right.node.Table && left.node.Table:
		return 0, syntax.Errorf(join, "a table cannot come before a stream in a join, as it does before %s", right.input.alias).
			Suggest("put the stream first: FROM %s JOIN %s", right.input.source.Name, left.input.source.Name)
	case !right.node.Table:
		return logical.StreamStream, nil
	case !left.node.Table && outer:
		return 0, syntax.Errorf(join, "a stream cannot be %s joined to a table, since only the stream's rows give results", join.Kind).
			Suggest("use INNER or LEFT JOIN")
	case !right.keyed():
		return 0, notPrimaryKey(left, right)
	case !left.node.Table:
		return logical.StreamTable, nil
	case left.keyed():
		return logical.TableTable, nil
	case chained:
		return 0, syntax.Errorf(left.on, "%s is not the key of the rows so far, and a foreign-key join can only be the first in a chain", syntax.Format(left.on)).
			Suggest("make this join the first, or store the earlier ones with CREATE TABLE ... AS SELECT")
	case outer:
		return 0, syntax.Errorf(join, "%s is not the primary key of %s, and a foreign-key join cannot be %s", syntax.Format(left.on), left.input.alias, join.Kind).
			Suggest("use INNER or LEFT JOIN")
	}
	return logical.ForeignKey, nil
}

func notPrimaryKey(left, right side) error {
	keys := lists.Map(right.keys, key.text)
	err := syntax.Errorf(right.on, "a table on the right of a join is looked up by its primary key, which for %s is %s, not %s",
		right.input.alias, list(keys, "and"), syntax.Format(right.on))
	switch {
	case len(keys) != 1:
		return err.Suggest("ON takes one equality, so declare the key as one STRUCT column")
	case left.node.Table && left.keyed():
		return err.Suggest("for a foreign-key join, put %s on the left", right.input.alias)
	}
	return err.Suggest("join on %s, or derive a table with the key you need by GROUP BY", keys[0])
}

func checkWindowedJoin(join *syntax.Join, method logical.JoinMethod, left, right side) error {
	if left.window == nil && right.window == nil {
		return nil
	}
	if method == logical.ForeignKey {
		return syntax.Errorf(join, "a foreign-key join cannot read a windowed table").Suggest("join on both tables' primary keys")
	}
	const session = pb.WindowKind_WINDOW_KIND_SESSION
	mismatch := func(rule string) *syntax.Error {
		return syntax.Errorf(join, "%s has %s and %s has %s, but %s",
			left.input.alias, describeWindow(left.window), right.input.alias, describeWindow(right.window), rule)
	}
	if left.window == nil || right.window == nil {
		return mismatch("a windowed source only joins another, since the window is part of the key")
	}
	if (left.window.Kind == session) != (right.window.Kind == session) {
		return mismatch("sessions only join sessions, since their bounds must match exactly")
	}
	for _, s := range []side{left, right} {
		if !s.keyed() {
			return syntax.Errorf(s.on, "the windowed source %s cannot be repartitioned, and %s is not its key", s.input.alias, syntax.Format(s.on)).
				Suggest("join on its key column")
		}
	}
	// The dialect accepts unequal windows where the key format makes it repartition anyway.
	viaRegistry := format.UsesRegistry(left.input.source.Topic.GetKey().GetFormat())
	if !viaRegistry && left.window.Kind != session && (left.window.Kind != right.window.Kind || left.window.SizeMs != right.window.SizeMs) {
		return mismatch("a windowed source cannot be repartitioned into other windows").Suggest("give both the same WINDOW_TYPE and WINDOW_SIZE")
	}
	return nil
}

func describeWindow(w *pb.Window) string {
	switch w.GetKind() {
	case pb.WindowKind_WINDOW_KIND_UNSPECIFIED:
		return "no windows"
	case pb.WindowKind_WINDOW_KIND_SESSION:
		return "SESSION windows"
	default:
		return strings.TrimPrefix(w.Kind.String(), "WINDOW_KIND_") + " windows of " + syntax.FormatDuration(w.SizeMs)
	}
}
