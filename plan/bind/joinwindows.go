package bind

import (
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/sluice-sql/sluice/internal/base/limits"
	"github.com/sluice-sql/sluice/internal/eval/expr"
	"github.com/sluice-sql/sluice/plan/logical"
	"github.com/sluice-sql/sluice/plan/syntax"
	"github.com/sluice-sql/sluice/proto/plannode"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// windowKeys returns how many of its bounds identify a window. A time window's end follows from its start.
func windowKeys(w *pb.Window) int {
	if w.GetKind() == pb.WindowKind_WINDOW_KIND_SESSION {
		return 2
	}
	return 1
}

// alike reports whether two kinds of window can have the same bounds.
func alike(a, b *pb.Window) bool {
	return windowKeys(a) == windowKeys(b) && (windowKeys(a) == 2 || WindowLength(a) == WindowLength(b))
}

// boundsOf returns the columns that hold the bounds of a relation's windows, under any name.
func boundsOf(r relation) (columns []logical.Column) {
	for _, bound := range r.bounds {
		columns = append(columns, r.copiesOf(bound)...)
	}
	return columns
}

// relatesWindows reports whether a condition says by itself how the windows of two sides go together.
func relatesWindows(on *pb.Expr, left, right relation) bool {
	return slices.ContainsFunc(logical.Conjuncts(on), func(condition *pb.Expr) bool {
		read := logical.ColumnSet{}.AddReads(condition)
		return len(read.Among(boundsOf(left))) > 0 && len(read.Among(boundsOf(right))) > 0
	})
}

// matchWindows has two windowed tables meet window by window, unless ON relates their windows in another way.
func (on *onClause) matchWindows(join *syntax.Join, left, right *side) error {
	*left, *right = left.byOwnKey(), right.byOwnKey()
	switch related := relatesWindows(on.whole, left.relation, right.relation); {
	case !related && !alike(left.window, right.window):
		return syntax.Errorf(join, "%s has %s and %s has %s, so ON must say which windows go together",
			left.input.alias, describeWindow(left.window), right.input.alias, describeWindow(right.window)).
			Suggest("compare their WINDOWSTART or WINDOWEND")
	case related && !sameWindows(*left, *right):
		return nil
	}
	for i := range left.bounds {
		if l, r := left.bounds[i].Ref(), right.bounds[i].Ref(); boundAt(*left, *right, i) < 0 {
			left.operands, right.operands = append(left.operands, operand{expr: l}), append(right.operands, operand{expr: r})
		}
	}
	return nil
}

// boundAt returns the part of the join key that compares the starts (0) or the ends (1) of the sides' windows, or -1.
func boundAt(left, right side, bound int) int {
	for i, l := range left.operands {
		if proto.Equal(l.expr, left.bounds[bound].Ref()) && proto.Equal(right.operands[i].expr, right.bounds[bound].Ref()) {
			return i
		}
	}
	return -1
}

// sameWindows reports whether rows match only if they have one window.
func sameWindows(left, right side) bool {
	if left.window == nil || right.window == nil || !alike(left.window, right.window) {
		return false
	}
	starts, ends := boundAt(left, right, 0) >= 0, boundAt(left, right, 1) >= 0
	return starts && ends || windowKeys(left.window) == 1 && (starts || ends)
}

// The results of windowedSide that are no input.
const (
	neitherSide = -1
	bothSides   = 2
)

// windowedSide returns the input whose windows are those of the result. A padded row must have one too.
func windowedSide(op *logical.Join, sides [2]side) int {
	for i, s := range sides {
		if s.window != nil && !op.Pads(i) {
			return i
		}
	}
	if sameWindows(sides[0], sides[1]) {
		return bothSides
	}
	return neitherSide
}

// keepWindows returns the result's window, and lets the join forget the rows whose results are forgotten with it.
func keepWindows(op *logical.Join, sides [2]side, windowed int) (*pb.Window, []logical.Column) {
	if windowed == neitherSide {
		return nil, nil
	}
	inStep := slices.ContainsFunc(sides[0].bounds, func(bound logical.Column) bool {
		return sides[1].isBound(sides[0].equated(bound.Ref(), sides[1]))
	})
	for i, s := range sides {
		if i == windowed || inStep {
			op.General.Sides[i].WindowEnd = &s.bounds[1]
			op.General.Retention = max(op.General.Retention, withRetention(s.window).RetentionMs)
		}
		op.General.Sides[i].OutlivesWindows = s.window == nil
	}
	if windowed == bothSides {
		return withRetention(sides[0].window), []logical.Column{op.Keys[boundAt(sides[0], sides[1], 0)], op.Keys[boundAt(sides[0], sides[1], 1)]}
	}
	return withRetention(sides[windowed].window), sides[windowed].bounds
}

// withRetention gives a declared table's window, which does not say how long it may change, the retention of its readers.
func withRetention(w *pb.Window) *pb.Window {
	if w.RetentionMs == 0 {
		w = proto.CloneOf(w)
		w.RetentionMs = limits.ReadWindowRetention.Milliseconds()
	}
	return w
}

// streamWithWindows joins a stream with the final results of windows. Each counts as a record that is stamped with its window's start.
func (b *binder) streamWithWindows(join *syntax.Join, on *onClause) (relation, error) {
	equalities := on.equalities
	if len(equalities) > 0 {
		equalities = joinKey(equalities, on.left, relation{node: on.left.node})
	}
	left, right, condition := on.split(equalities)
	if !b.isFinal(right.node) {
		return relation{}, syntax.Errorf(join.Right, "the windows of %s go on changing, and a stream cannot take a result back", right.input.alias).
			Suggest("give the query that has the WINDOW clause EMIT FINAL, so that each event waits for its window's result")
	}
	op := &logical.Join{Method: logical.StreamStream, Kind: joinKinds[join.Kind], RightWindowStart: &right.bounds[0]}
	condition, err := on.reachWindows(join, op, condition)
	if err != nil {
		return relation{}, err
	}
	left.general, right.general = true, true
	keyless := len(equalities) == 0
	if keyless && (!right.hasOneRow() || op.Pads(0)) {
		return relation{}, on.needsEquality()
	}
	if left.types, err = keyTypes(join, left, right); err != nil {
		return relation{}, err
	}
	if right.types = left.types; keyless {
		left, right = withConstantKey(left), withConstantKey(right)
	}
	keepNullGroups(right.node)
	node := b.joinNode(op, left, right)
	if op.Condition = condition; !keyless {
		return b.keyedJoin(node, op, left, right)
	}
	op.Keys = []logical.Column{b.newColumn(op.LeftKeys[0].Name, op.LeftKeys[0].Type)}
	return withOwnKey(node, left), nil
}

// isFinal reports whether a windowed table has only the results of EMIT FINAL.
func (b *binder) isFinal(table *logical.Node) bool {
	origin := table.SkipRowWise()
	scan, stored := origin.Op.(*logical.Scan)
	if !stored {
		return origin.Op.Retractions() == logical.NeverReplaces
	}
	nodes := plannode.Result(b.catalog.GetQueries()[scan.Source.QueryId].GetPlan()).GetNodes()
	return len(nodes) > 0 && nodes[0].GetAggregate().GetEmitFinal()
}

// longestWindow returns at least the length of any of the windows.
func longestWindow(w *pb.Window) int64 {
	longest := w.SizeMs + w.SizeMonths*31*day
	if w.TimeZone != "" {
		longest += (2 * time.Hour).Milliseconds() // for a change of the clocks
	}
	return longest
}

// reachWindows sets how far an event looks for windows: as WITHIN says, or else for those that it falls into. It returns the join's condition.
func (on *onClause) reachWindows(join *syntax.Join, op *logical.Join, condition *pb.Expr) (*pb.Expr, error) {
	w, bounds := on.right.window, on.right.bounds
	// A window may get its first record until it closes.
	op.Grace = new(longestWindow(w) + w.GraceMs)
	if within := join.Within; within != nil {
		if op.Before, op.After = within.Before.Millis, within.After.Millis; within.Grace != nil {
			op.Grace = &within.Grace.Millis
		}
		return condition, nil
	}
	needsWithin := func(why string) error {
		return syntax.Errorf(join, "this join needs WITHIN, since %s", why).
			Suggest("say before ON how far a window's start may be from an event's time, as in WITHIN 1 HOUR")
	}
	times := on.eventTimes()
	switch readsBounds := len(logical.ColumnSet{}.AddReads(on.whole).Among(boundsOf(on.right))) > 0; {
	case w.Kind == pb.WindowKind_WINDOW_KIND_SESSION:
		return nil, needsWithin("a session can have any length")
	case readsBounds && (!atMost(on.whole, on.right.copiesOf(bounds[0]), times) || !atMost(on.whole, times, on.right.copiesOf(bounds[1]))):
		return nil, needsWithin("its ON reads the window's bounds, and does not put ROWTIME between them")
	case readsBounds:
		op.Before = longestWindow(w)
	case longestWindow(w) == w.SizeMs:
		op.Before = w.SizeMs - 1
	case len(times) == 0:
		return nil, needsWithin("the windows differ in length, and the stream's side has no ROWTIME")
	default:
		op.Before = longestWindow(w)
		inside, err := expr.Binary(pb.Expr_OP_LESS, times[0].Ref(), bounds[1].Ref())
		if condition == nil {
			return inside, err
		}
		return logical.And([]*pb.Expr{inside, condition}), err
	}
	return condition, nil
}

// eventTimes returns the left side's columns that are known to hold its records' times.
func (on *onClause) eventTimes() []logical.Column {
	var times []logical.ID
	scan, ok := on.left.node.SkipRowWise().Op.(*logical.Scan)
	for i := 0; ok && i < len(scan.Fields); i++ {
		f := scan.Fields[i]
		if f.From.Part == pb.ScanColumn_PART_ROWTIME || scan.Time != nil && scan.Time.ID == f.ID && f.Type.IsNumber() {
			times = append(times, f.ID)
		}
	}
	return slices.DeleteFunc(slices.Clone(on.left.node.Columns()), func(c logical.Column) bool {
		return !slices.Contains(times, originalOf(on.left.node, c.ID))
	})
}

// atMost reports whether a condition holds only where one of some columns is at most one of some others.
func atMost(condition *pb.Expr, lows, highs []logical.Column) bool {
	among := func(e *pb.Expr, columns []logical.Column) bool {
		id, plain := logical.ColumnOf(e)
		return plain && logical.Index(columns, id) >= 0
	}
	return slices.ContainsFunc(logical.Conjuncts(condition), func(e *pb.Expr) bool {
		switch e.Op {
		case pb.Expr_OP_LESS, pb.Expr_OP_LESS_EQUAL:
			return among(e.Arguments[0], lows) && among(e.Arguments[1], highs)
		case pb.Expr_OP_GREATER, pb.Expr_OP_GREATER_EQUAL:
			return among(e.Arguments[1], lows) && among(e.Arguments[0], highs)
		}
		return false
	})
}
