package operator

import (
	"cmp"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/sluice-sql/sluice/internal/data/types"
	"github.com/sluice-sql/sluice/internal/data/vector"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

const (
	inner      = pb.JoinKind_JOIN_KIND_INNER
	leftOuter  = pb.JoinKind_JOIN_KIND_LEFT
	rightOuter = pb.JoinKind_JOIN_KIND_RIGHT
	fullOuter  = pb.JoinKind_JOIN_KIND_FULL
)

var twoSources = workload{count: 400, keys: 4, values: 50, sources: []uint32{1, 2}, pace: 3, disorder: 40, nullKeys: true}

// joinOn joins on K and, if conditional, on left.V < right.V.
func joinOn(kind pb.JoinKind, conditional bool) *pb.Join {
	join := &pb.Join{Kind: kind, LeftKeys: []int32{0}, RightKeys: []int32{0}, LeftColumns: []int32{1}, RightColumns: []int32{1}}
	if conditional {
		join.Condition = binaryOp(pb.Expr_OP_LESS, column(1), column(2))
	}
	return join
}

func joinPlan(n *pb.Node, leftTable, rightTable bool) *graph {
	g := &graph{}
	f := g.fragment()
	l, r := g.scan(f, leftTable), g.scan(f, rightTable)
	n.Columns, n.Table = fields(bigints(3)...), leftTable
	return g.sink(f, g.add(f, n, l, r), 1)
}

func streamJoinPlan(kind pb.JoinKind, spec *pb.StreamStreamJoin, conditional bool) *graph {
	spec.Join = joinOn(kind, conditional)
	return joinPlan(&pb.Node{Operator: &pb.Node_StreamStreamJoin{StreamStreamJoin: spec}}, false, false)
}

func keepsSide(kind pb.JoinKind, side uint32) bool {
	return kind == fullOuter || kind == leftOuter && side == 1 || kind == rightOuter && side == 2
}

func padded(e event) result {
	if e.source == 1 {
		return result{text(e.key), text(e.value, null), e.time}
	}
	return result{text(e.key), text(null, e.value), e.time}
}

func eachJoin(t *testing.T, kinds []pb.JoinKind, test func(t *testing.T, kind pb.JoinKind, conditional bool)) {
	for _, kind := range kinds {
		for _, conditional := range []bool{false, true} {
			t.Run(fmt.Sprint(kind, " ", conditional), func(t *testing.T) { test(t, kind, conditional) })
		}
	}
}

func streamTableModel(kind pb.JoinKind, conditional bool) func([]event) []result {
	return func(events []event) (results []result) {
		table := map[int64]int64{}
		for _, e := range events {
			value, found := table[e.key]
			switch {
			case e.source == 2 && (e.deleted || e.key == null):
				delete(table, e.key)
			case e.source == 2:
				table[e.key] = e.value
			case e.deleted:
			case found && (!conditional || e.value < value):
				results = append(results, result{text(e.key), text(e.value, value), e.time})
			case kind == leftOuter:
				results = append(results, padded(e))
			}
		}
		return results
	}
}

func TestStreamTableJoin(t *testing.T) {
	eachJoin(t, []pb.JoinKind{inner, leftOuter}, func(t *testing.T, kind pb.JoinKind, conditional bool) {
		n := &pb.Node{Operator: &pb.Node_StreamTableJoin{StreamTableJoin: &pb.StreamTableJoin{Join: joinOn(kind, conditional)}}}
		agree(t, joinPlan(n, false, true), false, twoSources, streamTableModel(kind, conditional))
	})
}

// Both inputs give several batches in one step, which must still be interleaved by Seq.
func TestJoinOfOperatorsThatFillManyBatches(t *testing.T) {
	g := &graph{}
	f := g.fragment()
	first, table, second := g.scan(f, false), g.scan(f, true), g.scan(f, false)
	streams := g.add(f, &pb.Node{Operator: &pb.Node_Union{Union: &pb.Union{}}}, first, second)
	stored := g.materialize(f, table, true)
	stored.EveryUpdate = true
	all := g.filter(f, stored, binaryOp(pb.Expr_OP_GREATER_EQUAL, column(1), number(0)))
	n := &pb.Node{Columns: fields(bigints(3)...), Operator: &pb.Node_StreamTableJoin{StreamTableJoin: &pb.StreamTableJoin{Join: joinOn(inner, false)}}}
	g.sink(f, g.add(f, n, streams, all), 1)

	random := rand.New(rand.NewPCG(1, 0))
	events := workload{count: 9000, keys: 5, values: 99, sources: []uint32{1, 2, 3}}.events(random)
	r := newRig(t, g, mode{batchRows: len(events)})
	r.step(events...)
	sameRows(t, "one step", r.results, streamTableModel(inner, false)(events))
}

func TestTableTableJoin(t *testing.T) {
	eachJoin(t, []pb.JoinKind{inner, leftOuter, rightOuter, fullOuter}, func(t *testing.T, kind pb.JoinKind, conditional bool) {
		conditional = conditional && kind != fullOuter
		model := func(events []event) (results []result) {
			tables := map[uint32]map[int64]event{1: {}, 2: {}}
			for _, e := range events {
				_, existed := tables[e.source][e.key]
				other, hasOther := tables[3-e.source][e.key]
				if delete(tables[e.source], e.key); !e.deleted {
					tables[e.source][e.key] = e
				}
				if e.key == null || !hasOther && (!keepsSide(kind, e.source) || e.deleted && !existed) {
					delete(tables[e.source], null)
					continue
				}
				l, hasLeft := tables[1][e.key]
				r, hasRight := tables[2][e.key]
				row := result{text(e.key), tombstone, max(e.time, other.time)}
				switch {
				case hasLeft && hasRight && (!conditional || l.value < r.value):
					row.values = text(l.value, r.value)
				case hasLeft && keepsSide(kind, 1):
					row.values = padded(l).values
				case hasRight && keepsSide(kind, 2):
					row.values = padded(r).values
				}
				results = append(results, row)
			}
			return results
		}
		for _, withOldRows := range []bool{false, true} {
			n := &pb.Node{WithOldRows: withOldRows, Operator: &pb.Node_TableTableJoin{TableTableJoin: &pb.TableTableJoin{Join: joinOn(kind, conditional)}}}
			agree(t, joinPlan(n, true, true), true, twoSources, model)
		}
	})
}

func streamJoinModel(spec *pb.StreamStreamJoin) func([]event) []result {
	type kept struct {
		event
		deadline int64
		waits    bool
	}
	retention := int64(24 * 60 * 60 * 1000)
	if spec.GraceMs != nil {
		retention = spec.BeforeMs + spec.AfterMs + *spec.GraceMs
	}
	return func(events []event) (results []result) {
		var rows, waiting []*kept
		newest := map[uint32]int64{}
		for _, e := range events {
			outer := keepsSide(spec.Join.Kind, e.source)
			if e.deleted || e.key == null {
				if outer && !e.deleted {
					results = append(results, padded(e))
				}
				continue
			}
			newest[e.source] = max(newest[e.source], e.time)
			now := max(newest[1], newest[2])
			slices.SortStableFunc(waiting, func(a, b *kept) int {
				return cmp.Or(cmp.Compare(a.deadline, b.deadline), cmp.Compare(a.source, b.source), cmp.Compare(a.key, b.key))
			})
			for ; len(waiting) > 0 && waiting[0].deadline < now; waiting = waiting[1:] {
				if waiting[0].waits {
					results = append(results, padded(waiting[0].event))
				}
			}
			own := &kept{e, e.time + map[uint32]int64{1: spec.AfterMs, 2: spec.BeforeMs}[e.source] + spec.GetGraceMs(), outer}
			for _, other := range rows {
				l, r := own, other
				if e.source == 2 {
					l, r = r, l
				}
				if other.source != e.source && other.key == e.key && other.time >= newest[other.source]-retention &&
					l.time-spec.BeforeMs <= r.time && r.time <= l.time+spec.AfterMs && (spec.Join.Condition == nil || l.value < r.value) {
					results = append(results, result{text(e.key), text(l.value, r.value), max(l.time, r.time)})
					own.waits, other.waits = false, false
				}
			}
			if own.waits && (spec.GraceMs == nil || own.deadline < now) {
				results = append(results, padded(e))
			} else if own.waits {
				waiting = append(waiting, own)
			}
			at, _ := slices.BinarySearchFunc(rows, e.time+1, func(k *kept, time int64) int { return cmp.Compare(k.time, time) })
			rows = slices.Insert(rows, at, own)
		}
		return results
	}
}

func TestStreamStreamJoin(t *testing.T) {
	eachJoin(t, []pb.JoinKind{inner, leftOuter, rightOuter, fullOuter}, func(t *testing.T, kind pb.JoinKind, conditional bool) {
		for _, grace := range []*int64{nil, new(int64(0)), new(int64(90))} {
			spec := &pb.StreamStreamJoin{BeforeMs: 4, AfterMs: 11, GraceMs: grace}
			agree(t, streamJoinPlan(kind, spec, conditional), false, twoSources, streamJoinModel(spec))
		}
	})
}

func TestStreamStreamJoinOfHotKey(t *testing.T) {
	spec := &pb.StreamStreamJoin{BeforeMs: 1, AfterMs: 1, GraceMs: new(int64(700))}
	g := streamJoinPlan(fullOuter, spec, false)
	agree(t, g, false, workload{count: 1500, keys: 1, values: 1 << 30, sources: []uint32{1, 2}, pace: 2, disorder: 900}, streamJoinModel(spec))
}

// foreignKeyPlan joins source 1, whose V / 10 is the foreign key, with source 2.
func foreignKeyPlan(kind pb.JoinKind) *graph {
	const requests, responses = 0, 1
	g := &graph{}
	l, r := g.fragment(), g.fragment()
	leftTable, rightTable := g.scan(l, true), g.scan(r, true)
	responseTypes := []*types.Type{types.Int, types.Bytes, types.BigInt}
	g.write(r, g.add(r, &pb.Node{Columns: fields(responseTypes...), Operator: &pb.Node_ForeignKeyRight{
		ForeignKeyRight: &pb.ForeignKeyRight{Kind: kind, RightKeys: []int32{0}, RightColumns: []int32{1}},
	}}, g.read(r, requests, types.BigInt, types.Bytes), rightTable), responses)

	keyed := g.project(l, leftTable, column(0), column(1), binaryOp(pb.Expr_OP_DIVIDE, column(1), number(10)))
	join := g.add(l, &pb.Node{Columns: fields(bigints(3)...), Table: true, Operator: &pb.Node_ForeignKeyLeft{
		ForeignKeyLeft: &pb.ForeignKeyLeft{Kind: kind, LeftKeys: []int32{0}, ForeignKeys: []int32{2}, LeftColumns: []int32{1}},
	}}, keyed, g.read(l, responses, responseTypes...))
	g.write(l, join, requests).Inputs[0].Output = 1
	return g.sink(l, join, 1)
}

func foreignKeyModel(kind pb.JoinKind) func([]event) []result {
	return func(events []event) (results []result) {
		tables := map[uint32]map[int64]event{1: {}, 2: {}}
		emit := func(l event, time int64, deletes bool) {
			r, found := tables[2][l.value/10]
			found = found && l.value != null
			if time = max(time, l.time); found {
				time = max(time, r.time)
			}
			switch {
			case !l.deleted && found:
				results = append(results, result{text(l.key), text(l.value, r.value), time})
			case !l.deleted && kind == leftOuter:
				results = append(results, result{text(l.key), text(l.value, null), time})
			case deletes:
				results = append(results, result{text(l.key), tombstone, time})
			}
		}
		for _, e := range events {
			old, existed := tables[e.source][e.key]
			if delete(tables[e.source], e.key); !e.deleted {
				tables[e.source][e.key] = e
			}
			if e.source == 1 {
				if e.deleted {
					e.value = old.value
				}
				emit(e, 0, existed)
				continue
			}
			for _, key := range slices.Sorted(maps.Keys(tables[1])) {
				if l := tables[1][key]; l.value != null && l.value/10 == e.key {
					emit(l, e.time, true)
				}
			}
		}
		return results
	}
}

var foreignKeyEvents = workload{count: 500, keys: 6, values: 70, sources: []uint32{1, 1, 1, 2}, pace: 3, disorder: 20}

func TestForeignKeyJoin(t *testing.T) {
	for _, kind := range []pb.JoinKind{inner, leftOuter} {
		agree(t, foreignKeyPlan(kind), true, foreignKeyEvents, foreignKeyModel(kind))
	}
}

// Messages about different foreign keys take different routes, so they may overtake each other.
func TestForeignKeyJoinWithDelayedMessages(t *testing.T) {
	for seed := range uint64(40) {
		kind, random := []pb.JoinKind{inner, leftOuter}[seed%2], rand.New(rand.NewPCG(seed, 0))
		events := foreignKeyEvents.events(random)[:120]
		r := newRig(t, foreignKeyPlan(kind), mode{merges: seed%4 < 2})
		delayed := map[string][]*vector.Batch{}
		for i, e := range events {
			if e.source == 1 && i%9 == 0 {
				events[i].value = null
			}
			r.step(events[i])
			for _, b := range r.shuffles[0] {
				for _, row := range b.Sel {
					route := rowText(b.Columns[:1], int(row))
					delayed[route] = append(delayed[route], &vector.Batch{Columns: b.Columns, Meta: b.Meta, Sel: []int32{row}})
				}
			}
			r.shuffles[0] = nil
			for _, route := range slices.Sorted(maps.Keys(delayed)) {
				if random.IntN(8) == 0 || i == len(events)-1 {
					r.shuffles[0], delayed[route] = append(r.shuffles[0], delayed[route]...), nil
				}
			}
			for len(r.shuffles[0]) > 0 {
				r.deliver()
			}
		}
		r.commit()
		sameTable(t, fmt.Sprint("seed ", seed), finalTable(r.results), finalTable(foreignKeyModel(kind)(events)))
	}
}

func TestChangesOnTheRightThatOvertakeARequestRepeatNoResult(t *testing.T) {
	r := newRig(t, foreignKeyPlan(inner), mode{merges: true})
	change := func(value int64) event { return event{source: 2, key: 1, value: value} }
	for _, overlapping := range [][]event{
		{change(100), {source: 1, key: 5, value: 10}},
		{{source: 1, key: 5, value: 11}, change(101), change(102)},
		{change(103)},
	} {
		for _, e := range overlapping {
			r.step(e)
		}
		r.commit()
	}
	var got []string
	for _, result := range r.results {
		got = append(got, result.values)
	}
	if want := []string{text(10, 100), text(11, 102), text(11, 103)}; !slices.Equal(got, want) {
		t.Fatalf("got %q, want %q", got, want)
	}
}

func TestLargeFanOutSurvivesRestores(t *testing.T) {
	const subscribers, updates = 220_000, 2
	r := newRig(t, foreignKeyPlan(inner), mode{batchRows: subscribers})
	var events, changes []event
	for key := range int64(subscribers) {
		events = append(events, event{source: 1, key: key, value: key % 11})
	}
	for i := range int64(updates) {
		changes = append(changes, event{source: 2, key: i % 2, value: i})
	}
	r.step(events...)
	r.settle()
	r.step(changes...)
	if !r.tasks[1].Pending() {
		t.Fatal("the whole fan-out ran in one step")
	}
	for r.tasks[1].Pending() {
		for _, task := range r.tasks {
			r.commitTask(task)
		}
		r.restore()
		if !r.tasks[1].Pending() {
			t.Fatal("a restore lost the unfinished fan-out")
		}
		r.check(r.tasks[1].Resume())
	}
	r.commit()
	sameTable(t, "fan-out", finalTable(r.results), finalTable(foreignKeyModel(inner)(append(changes, events...))))

	for i := range events {
		events[i].deleted = true
	}
	r.step(events...)
	if r.commit(); len(finalTable(r.results)) > 0 || r.storedBytes() > 100 {
		t.Errorf("deleting the left rows left %d results and %d bytes of state", len(finalTable(r.results)), r.storedBytes())
	}
}
