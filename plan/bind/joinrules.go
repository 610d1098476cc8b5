package bind

import (
	"strings"

	"github.com/sluice-sql/sluice/internal/base/lists"
	"github.com/sluice-sql/sluice/internal/eval/expr"
	"github.com/sluice-sql/sluice/internal/format"
	"github.com/sluice-sql/sluice/plan/logical"
	"github.com/sluice-sql/sluice/plan/syntax"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// checkJoin applies the dialect's rules for one join, and returns the operator that runs it.
func checkJoin(join *syntax.Join, left, right side, conditional bool) (logical.JoinMethod, error) {
	method, err := joinMethod(join, left, right)
	if err != nil {
		return method, err
	}
	for i, l := range left.operands {
		r := right.operands[i]
		if have, want := expr.TypeOf(l.expr), expr.TypeOf(r.expr); !have.Equal(want) {
			return method, syntax.Errorf(join.On, "the sides of ON must have the same type, but %s is %s and %s is %s",
				syntax.Format(l.written), have, syntax.Format(r.written), want).
				Suggest("write CAST(%s AS %s)", syntax.Format(l.written), want)
		}
		if err := checkKeyType(l.written, l.expr); err != nil {
			return method, err
		}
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
			Suggest("remove it: a join finds one row of a table for each key")
	case method == logical.TableTable && join.Kind == syntax.FullJoin && conditional:
		return method, syntax.Errorf(join.On, "a FULL join of tables cannot have a condition beside its key: where that fails, one key would have two rows").
			Suggest("move the condition to WHERE, or use LEFT or RIGHT JOIN")
	}
	return method, nil
}

func joinMethod(join *syntax.Join, left, right side) (logical.JoinMethod, error) {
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
	case outer:
		return 0, syntax.Errorf(join, "%s is not the primary key of %s, and a foreign-key join cannot be %s", left.text(), left.input.alias, join.Kind).
			Suggest("use INNER or LEFT JOIN")
	}
	return logical.ForeignKey, nil
}

func notPrimaryKey(left, right side) error {
	keys := lists.Map(right.keys, key.text)
	err := syntax.Errorf(right.operands[0].written, "a table on the right of a join is looked up by its primary key, which for %s is %s, not %s",
		right.input.alias, list(keys, "and"), right.text())
	switch {
	case len(keys) != 1:
		return err.Suggest("compare each of its columns, and join the equalities with AND")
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
			return syntax.Errorf(s.operands[0].written, "the windowed source %s cannot be repartitioned, and %s is not its key", s.input.alias, s.text()).
				Suggest("join on its key column")
		}
	}
	// The dialect accepts unequal windows where the key format makes it repartition anyway.
	viaRegistry := format.UsesRegistry(left.input.source.Topic.GetKey().GetFormat()) && left.window.TimeZone == "" && right.window.TimeZone == ""
	if !viaRegistry && left.window.Kind != session && (left.window.Kind != right.window.Kind || WindowLength(left.window) != WindowLength(right.window)) {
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
		return strings.TrimPrefix(w.Kind.String(), "WINDOW_KIND_") + " windows of " + WindowLength(w)
	}
}
