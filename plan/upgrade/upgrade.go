// Package upgrade lets a new plan carry on from the offsets, the state and the shuffles of a
// running one, as CREATE OR REPLACE needs. Only filters, projections and table functions may differ.
//
// Carry traces what each column of both plans holds. It refuses a plan that needs rows or
// columns which the old one never kept, and edits any other to store and shuffle rows in the
// old layouts. It changes the new plan, which the caller must own, and only reads the old one.
package upgrade

import (
	"cmp"
	"errors"
	"fmt"
	"reflect"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/sluice-sql/sluice/internal/base/lists"
	"github.com/sluice-sql/sluice/internal/eval/expr"
	"github.com/sluice-sql/sluice/plan/logical"
	"github.com/sluice-sql/sluice/proto/plannode"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// Carry makes next fit to replace old. The error is a user's mistake, without a position.
// Unfilled lists, in words, the columns that will be NULL in each stored row of a table until its next update.
func Carry(old, next *pb.Plan) (unfilled string, err error) {
	if m := next.Materialization; m != nil {
		m.FirstResult = cmp.Or(old.GetMaterialization().GetFirstResult(), plannode.Result(old))
	}
	if slices.EqualFunc(old.Fragments, next.Fragments, func(a, b *pb.Fragment) bool { return proto.Equal(a, b) }) {
		countWidenings(old, next)
		return "", nil
	}
	d := &dictionary{ids: map[string]int{}}
	u := &upgrade{old: trace(old, d), next: trace(next, d)}
	if err := u.checkWithTypes(); err != nil {
		return "", fmt.Errorf("the running query cannot be replaced: %w", err)
	}
	for _, edit := range u.edits {
		edit()
	}
	u.carryIDs()
	keepEarlier(old, next)
	countWidenings(old, next)
	if len(u.unfilled) == 0 {
		return "", nil
	}
	return list(texts(u.unfilled)), nil
}

// Filters returns the conditions of a plan's filters, as expr.String spells them. One that is tested after
// a join of streams is false in the result: the join may have stored rows that fail it, so it must stay there.
func Filters(plan *pb.Plan) map[string]bool {
	l, spelled := trace(plan, &dictionary{ids: map[string]int{}}), map[string]bool{}
	for _, n := range l.nodes {
		if condition := n.GetFilter().GetCondition(); condition != nil {
			for _, e := range logical.Conjuncts(condition) {
				text := expr.String(e, lists.Map(n.Columns, (*pb.Field).GetName))
				movable, seen := spelled[text]
				spelled[text] = (movable || !seen) && !l.followsStreamJoin(n)
			}
		}
	}
	return spelled
}

func (l *lineage) followsStreamJoin(n *pb.Node) bool {
	for !n.Table && n.GetScan() == nil && n.GetStreamStreamJoin() == nil {
		n = l.above(n, 0)
	}
	return n.GetStreamStreamJoin() != nil
}

type upgrade struct {
	old, next *lineage
	// edits wait until all checks have passed, since those read the plan as it was traced.
	edits []func()
	// gained is what the shuffles of streams gain, and unstored what the joins no longer store.
	gained, unstored []value
	// unfilled is what a stored table gains.
	unfilled []value
}

var errOtherSteps = errors.New("the new one stores or shuffles rows at other steps, as it does when a join, an aggregation, " +
	"a WHERE on a table inside them, a random value or the clock after them, or cache.max.bytes.buffering comes or goes")

var errUnsupported = errors.New("one of its steps has no rule for what a replacement may change")

func (u *upgrade) check() error {
	old, next := u.old, u.next
	grown := grownTopic(old.plan, next)
	switch {
	case old.incomplete || next.incomplete:
		return errUnsupported
	case !slices.Equal(old.sources, next.sources):
		return fmt.Errorf("it reads %s, and the new one reads %s", list(old.sources), list(next.sources))
	case !same(old.sinkKeys, next.sinkKeys):
		return fmt.Errorf("its key is %s, and the new one's is %s", list(texts(old.sinkKeys)), list(texts(next.sinkKeys)))
	case grown != "":
		return fmt.Errorf("topic %s has gained partitions, so its keys are no longer where the state is", grown)
	case len(old.plan.Fragments) != len(next.plan.Fragments) ||
		!slices.EqualFunc(old.fixed, next.fixed, func(a, b *pb.Node) bool { return reflect.TypeOf(a.Operator) == reflect.TypeOf(b.Operator) }):
		return errOtherSteps
	}
	if err := checkTasks(old.plan, next.plan); err != nil {
		return err
	}
	// Shuffles come last: what a store lacks is the better explanation.
	for _, check := range []func(was, now *pb.Node) error{u.checkStore, u.keepShuffle} {
		for i, now := range next.fixed {
			if err := check(old.fixed[i], now); err != nil {
				return err
			}
		}
	}
	return u.checkEarlierRows()
}

// checkTasks refuses a PARALLELISM that would send keys to other tasks than those which have their state.
func checkTasks(old, next *pb.Plan) error {
	if old.Settings.GetParallelism() == next.Settings.GetParallelism() {
		return nil
	}
	for i, now := range next.Fragments {
		was := old.Fragments[i]
		if was.Partitions != now.Partitions && (plannode.SetByParallelism(old, was) || plannode.SetByParallelism(next, now)) {
			return fmt.Errorf("its keys are spread for PARALLELISM = %d, and the new one's would be for %d", was.Partitions, now.Partitions)
		}
	}
	return nil
}

// grownTopic names a source that has gained partitions although the old plan keeps state by them, if there is one.
func grownTopic(old *pb.Plan, next *lineage) string {
	for _, fragment := range old.Fragments {
		for _, was := range fragment.Nodes {
			had := was.GetScan().GetTopic()
			grown := func(now *pb.Node) bool {
				has := now.GetScan().GetTopic()
				return has.GetName() == had.Name && has.Partitions != had.Partitions
			}
			if had != nil && fragment.DependsOnPartitioning && slices.ContainsFunc(next.fixed, grown) {
				return had.Name
			}
		}
	}
	return ""
}

func same(a, b []value) bool { return slices.EqualFunc(a, b, value.is) }

func (u *upgrade) checkStore(was, now *pb.Node) error {
	switch plannode.Of(now).Replacement {
	case plannode.KeepPlace, plannode.KeepShuffle:
		return nil
	case plannode.KeepAggregate:
		return u.checkAggregate(was, now)
	case plannode.KeepTable:
		return u.keepTable(was, now)
	case plannode.KeepJoin:
		return u.keepJoin(was, now)
	case plannode.KeepOver:
		return u.checkOver(was, now)
	case plannode.KeepRows:
		return u.checkSameRows(was, now)
	}
	return errUnsupported
}

func (u *upgrade) checkSameRows(was, now *pb.Node) error {
	sameKind := was.GetForeignKeyResolve().GetKind() == now.GetForeignKeyResolve().GetKind()
	if !sameKind || was.WithOldRows != now.WithOldRows || !same(u.old.output(was), u.next.output(now)) {
		return errors.New("the new one's foreign-key join is of another kind or has other columns")
	}
	return u.checkRows(was, now, 0)
}

func (u *upgrade) checkAggregate(was, now *pb.Node) error {
	a, b := proto.CloneOf(was.GetAggregate()), proto.CloneOf(now.GetAggregate())
	if have, want := pick(u.old.input(was, 0), a.Keys), pick(u.next.input(now, 0), b.Keys); !same(have, want) {
		return fmt.Errorf("it groups by %s, and the new one by %s", list(texts(have)), list(texts(want)))
	}
	if have, want := u.old.calls(was), u.next.calls(now); !same(have, want) {
		return fmt.Errorf("its state holds %s, and the new one needs %s", list(texts(have)), list(texts(want)))
	}
	if a.Keys, a.Calls, b.Keys, b.Calls = nil, nil, nil, nil; !proto.Equal(a, b) {
		return errors.New("the new one's aggregation has another WINDOW, EMIT or TTL")
	}
	if !u.next.above(now, 0).Table {
		return nil // A new WHERE on a stream counts from now on.
	}
	return u.checkRows(was, now, 0)
}

// checkRows checks that the rows which an input has left in a node's state are those that the new plan would have.
func (u *upgrade) checkRows(was, now *pb.Node, input int) error {
	before, after := u.old.passed(u.old.above(was, input)), u.next.passed(u.next.above(now, input))
	table := u.next.above(now, input).Table
	for _, c := range without(before, after) {
		// A stream's rows may still meet the condition further on. They then go on being held to it here.
		narrower := slices.IndexFunc(u.next.conditions, func(next condition) bool { return u.implies(next, c) })
		if table || narrower < 0 {
			return fmt.Errorf("the new one needs the rows that fail %s, which its state never kept", c.text)
		}
		if len(u.grownColumns()) > 0 {
			c = u.next.conditions[narrower] // The old one would test the numbers in their old types.
		}
		u.keepFilter(now, input, c)
	}
	if added := without(after, before); table && len(added) > 0 {
		return fmt.Errorf("its state has counted in the table's rows that fail %s, and cannot take them out", added[0].text)
	}
	return nil
}

func without(conditions, others []condition) []condition {
	ids := map[int]bool{}
	for _, c := range others {
		ids[c.id] = true
	}
	return slices.DeleteFunc(slices.Clone(conditions), func(c condition) bool { return ids[c.id] })
}

// bounds has the side from which each comparison limits its left operand.
var bounds = map[pb.Expr_Op]int{pb.Expr_OP_GREATER: -1, pb.Expr_OP_GREATER_EQUAL: -1, pb.Expr_OP_LESS: 1, pb.Expr_OP_LESS_EQUAL: 1}

// implies reports whether a is b, or compares the same value with a constant more narrowly.
func (u *upgrade) implies(a, b condition) bool {
	if a.is(b.value) {
		return true
	}
	if side := bounds[b.expr.Op]; side == 0 || side != bounds[a.expr.Op] && a.expr.Op != pb.Expr_OP_EQUAL {
		return false
	}
	x, y := a.expr.Arguments, b.expr.Arguments
	if x[1].Op != pb.Expr_OP_LITERAL || y[1].Op != pb.Expr_OP_LITERAL || !u.next.compute(x[0], a.in).is(u.old.compute(y[0], b.in)) {
		return false
	}
	test, err := expr.Binary(b.expr.Op, x[1], y[1])
	return err == nil && expr.Fold(test).GetLiteral().GetBoolean()
}

// keepTable checks a Materialize node. It reads rows of any earlier layout, with NULL for what they lack.
func (u *upgrade) keepTable(was, now *pb.Node) error {
	have, tested := u.old.input(was, 0), map[int]bool{}
	for _, c := range u.next.conditions {
		if c.table {
			u.next.reach(tested, c.value)
		}
	}
	gained := u.gainedColumns(was, now)
	var missing []value
	for _, v := range u.next.input(now, 0) {
		if position(have, v) < 0 && position(u.unfilled, v) < 0 {
			u.unfilled = append(u.unfilled, v)
		}
		if position(have, v) < 0 && tested[v.id] && position(gained, v) < 0 {
			missing = append(missing, v)
		}
	}
	if len(missing) > 0 {
		return fmt.Errorf("the new WHERE must test the table's earlier rows, whose %s it never kept", list(texts(missing)))
	}
	if was.GetMaterialize().TtlMs != now.GetMaterialize().TtlMs {
		return errors.New("the new one has another TTL")
	}
	ids, last := u.columnIDs(was, now)
	u.edits = append(u.edits, func() { now.GetMaterialize().ColumnIds, now.GetMaterialize().LastColumnId = ids, last })
	return nil
}

// columnIDs returns the ids by which a Materialize node goes on storing its columns, and the last that was made up.
// A source's column has that of its place, unless the source's columns have moved. Any other that is new gets one that no stored row has.
func (u *upgrade) columnIDs(was, now *pb.Node) (ids []uint32, last uint32) {
	const firstMadeUp = 1 << 25 // past those of a fresh plan
	source := u.next.above(now, 0)
	for source.GetProject() != nil {
		source = u.next.above(source, 0)
	}
	ids, last = slices.Clone(now.GetMaterialize().ColumnIds), was.GetMaterialize().LastColumnId
	before, after := scanOf(u.old, was).GetScan().GetTopic().GetValue().GetColumns(), scanOf(u.next, now).GetScan().GetTopic().GetValue().GetColumns()
	if len(after) < len(before) || !slices.EqualFunc(before, after[:len(before)], func(a, b *pb.Field) bool { return a.Name == b.Name }) {
		last = max(last, firstMadeUp) // Later replacements must not go by places either.
	}
	byPlace := last == 0 && (source.GetLatest() != nil || source.GetScan() != nil)
	for i, v := range u.next.input(now, 0) {
		if at := position(u.old.input(was, 0), v); at >= 0 {
			ids[i] = was.GetMaterialize().ColumnIds[at]
		} else if !byPlace || position(u.next.output(source), v) < 0 {
			last = max(last+1, firstMadeUp)
			ids[i] = last
		}
	}
	return ids, last
}

// scanOf returns the leftmost Scan above a node.
func scanOf(l *lineage, n *pb.Node) *pb.Node {
	for n.GetScan() == nil {
		n = l.above(n, 0)
	}
	return n
}

// gainedColumns returns the columns that a stored table's source has only gained since. They are NULL in the earlier rows anyway.
func (u *upgrade) gainedColumns(was, now *pb.Node) (gained []value) {
	known := scanOf(u.old, was).GetScan().GetTopic().GetValue().GetColumns()
	now = scanOf(u.next, now)
	for i, column := range now.GetScan().Columns {
		if column.Part != pb.ScanColumn_PART_VALUE {
			continue
		}
		name := now.GetScan().GetTopic().GetValue().GetColumns()[column.Index].GetName()
		if !slices.ContainsFunc(known, func(f *pb.Field) bool { return f.Name == name }) {
			gained = append(gained, u.next.output(now)[i])
		}
	}
	return gained
}

func list(words []string) string { return cmp.Or(lists.Words(words, "and"), "none") }

// carryIDs gives the fixed nodes the ids that they had in the old plan, and the other nodes the lowest ids left.
func (u *upgrade) carryIDs() {
	ids, taken := map[uint32]uint32{}, map[uint32]bool{}
	for i, node := range u.next.fixed {
		was := u.old.fixed[i]
		ids[node.Id], taken[was.Id], node.FirstStore = was.Id, true, was.FirstStore
		if write := node.GetShuffleWrite(); write != nil {
			write.KafkaHash = was.GetShuffleWrite().KafkaHash
		}
	}
	free := uint32(0)
	for i, fragment := range u.next.plan.Fragments {
		fragment.DependsOnPartitioning = u.old.plan.Fragments[i].DependsOnPartitioning
		// A topic that was created again may have fewer partitions, but the tasks of the others stay.
		if plannode.ReadsShuffle(fragment) || fragment.Partitions < u.old.plan.Fragments[i].Partitions {
			fragment.Partitions = u.old.plan.Fragments[i].Partitions
		}
		for _, node := range fragment.Nodes {
			for ids[node.Id] == 0 {
				if free++; !taken[free] {
					ids[node.Id] = free
				}
			}
			node.Id = ids[node.Id]
			for _, port := range node.Inputs {
				port.Node = ids[port.Node]
			}
		}
	}
	if m := u.next.plan.Materialization; m != nil {
		m.Node = ids[m.Node]
	}
}
