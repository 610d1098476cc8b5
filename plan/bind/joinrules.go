package bind

import (
	"strings"

	"github.com/sluice-sql/sluice/internal/data/types"
	"github.com/sluice-sql/sluice/internal/eval/expr"
	"github.com/sluice-sql/sluice/internal/eval/function"
	"github.com/sluice-sql/sluice/internal/format"
	"github.com/sluice-sql/sluice/plan/logical"
	"github.com/sluice-sql/sluice/plan/syntax"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// keyTypes returns the types in which the parts of a join key are compared. Integers and decimals meet in one that holds both exactly.
func keyTypes(join *syntax.Join, left, right side) (common []*types.Type, err error) {
	exact := func(t *types.Type) bool { return t.IsNumber() && t.Kind != types.KindDouble }
	for i, l := range left.operands {
		have, want := expr.TypeOf(left.keyValue(i)), expr.TypeOf(right.keyValue(i))
		switch {
		case have.Equal(want):
		case exact(have) && exact(want):
			have = function.WiderNumber(have, want)
		default:
			return nil, syntax.Errorf(join.On, "the sides of ON must have the same type, but %s is %s and %s is %s",
				syntax.Format(l.written), have, syntax.Format(right.operands[i].written), want).
				Suggest("write CAST(%s AS %s)", syntax.Format(l.written), want)
		}
		if err := checkKeyType(l.written, l.expr); err != nil {
			return nil, err
		}
		common = append(common, have)
	}
	return common, nil
}

// checkJoin applies the dialect's rules for a join that is not a general one, and returns the operator that runs it.
func (b *binder) checkJoin(join *syntax.Join, left, right side) (logical.JoinMethod, error) {
	method, err := joinMethod(join, left, right)
	if err != nil {
		return method, err
	}
	if err := checkWindowedJoin(join, left, right); err != nil {
		return method, err
	}
	switch {
	case method == logical.StreamStream && join.Within == nil:
		return method, syntax.Errorf(join, "a join of two streams needs WITHIN, to say how far apart in time rows may be").
			Suggest("add, before ON, WITHIN 1 HOUR GRACE PERIOD 1 MINUTE or the like")
	case method != logical.StreamStream && join.Within != nil:
		return method, syntax.Errorf(join.Within, "WITHIN is only for a join of two streams, and %s is a table", right.input.alias).
			Suggest("remove it: a table's rows match whatever their times")
	case method == logical.StreamTable && right.window != nil && b.options.Kind == Persistent:
		return method, syntax.Errorf(join, "a persistent query cannot join the windowed stream %s with a windowed table: it would keep every window for ever", left.input.alias).
			Suggest("declare a table over the stream's topic, and join that")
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
	case !left.node.Table:
		return logical.StreamTable, nil
	case left.keyed():
		return logical.TableTable, nil
	}
	return logical.ForeignKey, nil
}

func checkWindowedJoin(join *syntax.Join, left, right side) error {
	if left.window == nil && right.window == nil || left.node.Table && join.Within != nil {
		return nil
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
