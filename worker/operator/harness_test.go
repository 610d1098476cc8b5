package operator

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sluice-sql/sluice/internal/data/rowerror"
	"github.com/sluice-sql/sluice/internal/data/sqlvalue"
	"github.com/sluice-sql/sluice/internal/data/types"
	"github.com/sluice-sql/sluice/internal/data/vector"
	"github.com/sluice-sql/sluice/internal/eval/expr"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
	"github.com/sluice-sql/sluice/worker/state"
)

// null stands for NULL in an event.
const null = -1

// event is a record of the columns K and V, for the Scan node whose id is source.
type event struct {
	source     uint32
	key, value int64
	time       int64
	deleted    bool
}

// result is a row that reached a Sink, as text.
type result struct {
	key, values string
	time        int64
}

const tombstone = "deleted"

func text(values ...int64) string {
	var words []string
	for _, v := range values {
		if v == null {
			words = append(words, "null")
		} else {
			words = append(words, fmt.Sprint(v))
		}
	}
	return strings.Join(words, " ")
}

func rowText(columns []*vector.Vector, row int) string {
	var words []string
	for _, column := range columns {
		if column.IsNull(row) {
			words = append(words, "null")
		} else {
			words = append(words, string(sqlvalue.AppendText(nil, column, row)))
		}
	}
	return strings.Join(words, " ")
}

// finalTable folds a changelog.
func finalTable(results []result) map[string]string {
	table := map[string]string{}
	for _, r := range results {
		if table[r.key] = r.values; r.values == tombstone {
			delete(table, r.key)
		}
	}
	return table
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func fields(ts ...*types.Type) []*pb.Field {
	var fs []*pb.Field
	for _, t := range ts {
		fs = append(fs, &pb.Field{Type: t.Proto()})
	}
	return fs
}

func bigints(n int) []*types.Type { return slices.Repeat([]*types.Type{types.BigInt}, n) }
func column(i int) *pb.Expr       { return expr.Column(i, types.BigInt) }

func number(n int64) *pb.Expr {
	v := vector.New(types.BigInt)
	v.Reset(1)
	v.SetInt(0, n)
	return expr.Literal(sqlvalue.ToProto(v, 0), types.BigInt)
}

func binaryOp(op pb.Expr_Op, l, r *pb.Expr) *pb.Expr { return must(expr.Binary(op, l, r)) }

// graph builds a plan. Node ids count from 1 across its fragments.
type graph struct {
	plan   pb.Plan
	lastID uint32
	// keys is the number of the sink's columns that make up the key.
	keys int
}

func (g *graph) fragment() *pb.Fragment {
	f := &pb.Fragment{Id: uint32(len(g.plan.Fragments))}
	g.plan.Fragments = append(g.plan.Fragments, f)
	return f
}

func (g *graph) add(f *pb.Fragment, n *pb.Node, inputs ...*pb.Node) *pb.Node {
	g.lastID++
	n.Id, n.FirstStore = g.lastID, 8*g.lastID
	for _, input := range inputs {
		n.Inputs = append(n.Inputs, &pb.Port{Node: input.Id})
	}
	if n.Columns == nil {
		n.Columns, n.Table = inputs[0].Columns, inputs[0].Table
	}
	f.Nodes = append(f.Nodes, n)
	return n
}

func (g *graph) scan(f *pb.Fragment, table bool) *pb.Node {
	return g.add(f, &pb.Node{Columns: fields(bigints(2)...), Table: table, Operator: &pb.Node_Scan{Scan: &pb.Scan{}}})
}

func (g *graph) materialize(f *pb.Fragment, input *pb.Node, withOldRows bool) *pb.Node {
	return g.add(f, &pb.Node{WithOldRows: withOldRows, Operator: &pb.Node_Materialize{Materialize: &pb.Materialize{Keys: []int32{0}}}}, input)
}

func (g *graph) filter(f *pb.Fragment, input *pb.Node, condition *pb.Expr) *pb.Node {
	return g.add(f, &pb.Node{Operator: &pb.Node_Filter{Filter: &pb.Filter{Condition: condition}}}, input)
}

func (g *graph) project(f *pb.Fragment, input *pb.Node, expressions ...*pb.Expr) *pb.Node {
	n := &pb.Node{Table: input.Table, Operator: &pb.Node_Project{Project: &pb.Project{Expressions: expressions, Keys: []int32{0}}}}
	for _, e := range expressions {
		n.Columns = append(n.Columns, &pb.Field{Type: e.Type})
	}
	return g.add(f, n, input)
}

func (g *graph) write(f *pb.Fragment, input *pb.Node, shuffle uint32) *pb.Node {
	return g.add(f, &pb.Node{Operator: &pb.Node_ShuffleWrite{ShuffleWrite: &pb.ShuffleWrite{Shuffle: shuffle}}}, input)
}

func (g *graph) read(f *pb.Fragment, shuffle uint32, ts ...*types.Type) *pb.Node {
	return g.add(f, &pb.Node{Columns: fields(ts...), Operator: &pb.Node_ShuffleRead{ShuffleRead: &pb.ShuffleRead{Shuffle: shuffle}}})
}

func (g *graph) sink(f *pb.Fragment, input *pb.Node, keys int) *graph {
	g.add(f, &pb.Node{Operator: &pb.Node_Sink{Sink: &pb.Sink{}}}, input)
	g.keys = keys
	return g
}

// mode is one way to run a plan.
type mode struct {
	// batchRows is the most events in a step. commits and restores are the chances of each after a step.
	batchRows         int
	commits, restores float64
	// evicts leaves the cache no memory, so that state comes from the disk.
	evicts, merges bool
}

var modes = []mode{
	{batchRows: 1},
	{batchRows: 1, commits: 0.5, restores: 0.1},
	{batchRows: 7, commits: 0.3, restores: 0.3, evicts: true},
	{batchRows: 2000, commits: 1, restores: 0.5},
}

// rig runs each fragment of a plan as one task.
type rig struct {
	tb    testing.TB
	graph *graph
	mode  mode
	tasks []*rigTask
	// shuffles holds the batches that are on their way.
	shuffles   map[uint32][]*vector.Batch
	offset     int64
	results    []result
	reports    map[rowerror.Reason]int
	lastReport error
	// logged counts the bytes that have gone to the changelogs.
	logged int
}

type rigTask struct {
	*Pipeline
	fragment  *pb.Fragment
	db        *state.DB
	state     *state.Task
	changelog map[string][]byte
}

func newRig(tb testing.TB, g *graph, m mode) *rig {
	r := &rig{tb: tb, graph: g, mode: m, shuffles: map[uint32][]*vector.Batch{}, reports: map[rowerror.Reason]int{}}
	for _, f := range g.plan.Fragments {
		r.tasks = append(r.tasks, &rigTask{fragment: f, changelog: map[string][]byte{}})
	}
	r.restore()
	return r
}

func (r *rig) check(err error) {
	r.tb.Helper()
	if err != nil {
		r.tb.Fatal(err)
	}
}

// restore starts every task afresh from its changelog.
func (r *rig) restore() {
	budget := int64(1 << 30)
	if r.mode.evicts {
		budget = 1
	}
	for _, task := range r.tasks {
		task.db = state.Open(state.NewMemoryDisk(), budget)
		task.state = must(task.db.Task("task"))
		for key, value := range task.changelog {
			task.state.Restore([]byte(key), value)
		}
		task.state.Restored(1, time.Time{})
		task.Pipeline = must(New(task.fragment, Config{
			Settings: &pb.QuerySettings{MergeUpdates: r.mode.merges}, State: task.state, Emit: r.emit,
			Reject: func(f Failure) { r.reports[f.Reason]++; r.lastReport = f.Err },
		}))
	}
}

func (r *rig) emit(end *pb.Node, b *vector.Batch) error {
	if len(b.Sel) > max(vector.BatchRows, r.mode.batchRows) {
		return fmt.Errorf("a batch has %d rows", len(b.Sel))
	}
	if write := end.GetShuffleWrite(); write != nil {
		sent := &vector.Batch{}
		for _, c := range b.Columns {
			sent.Columns = append(sent.Columns, vector.New(c.Type))
		}
		for _, row := range b.Sel {
			at := sent.Append(b.Meta[row])
			sent.Meta[at].Seq = int32(at)
			for c, column := range sent.Columns {
				column.Copy(at, b.Columns[c], int(row))
			}
		}
		r.shuffles[write.Shuffle] = append(r.shuffles[write.Shuffle], sent)
		return nil
	}
	for _, row := range b.Sel {
		got := result{rowText(b.Columns[:r.graph.keys], int(row)), tombstone, b.Meta[row].Time}
		if b.Meta[row].Flags&vector.Delete == 0 {
			got.values = rowText(b.Columns[r.graph.keys:], int(row))
		}
		r.results = append(r.results, got)
	}
	return nil
}

func batchesOf(leaves []*pb.Node, events []event, offset int64) []*vector.Batch {
	inputs := make([]*vector.Batch, len(leaves))
	for seq, e := range events {
		leaf := slices.IndexFunc(leaves, func(n *pb.Node) bool { return n.Id == e.source })
		if leaf < 0 {
			continue
		}
		if inputs[leaf] == nil {
			inputs[leaf] = vector.NewBatch(bigints(2))
		}
		meta := vector.Meta{Time: e.time, Seq: int32(seq), Offset: offset + int64(seq)}
		if e.deleted {
			meta.Flags, e.value = vector.Delete, null
		}
		row := inputs[leaf].Append(meta)
		for c, v := range []int64{e.key, e.value} {
			if v != null {
				inputs[leaf].Columns[c].SetInt(row, v)
			}
		}
	}
	return inputs
}

func (r *rig) step(events ...event) {
	for _, task := range r.tasks {
		r.check(task.Step(batchesOf(task.Leaves(), events, r.offset)))
		task.state.Trim()
	}
	r.offset += int64(len(events))
}

// deliver gives each shuffle's reader one batch, and reports whether there was any.
func (r *rig) deliver() (delivered bool) {
	for _, task := range r.tasks {
		for i, leaf := range task.Leaves() {
			if read := leaf.GetShuffleRead(); read != nil && len(r.shuffles[read.Shuffle]) > 0 {
				inputs := make([]*vector.Batch, i+1)
				inputs[i], r.shuffles[read.Shuffle] = r.shuffles[read.Shuffle][0], r.shuffles[read.Shuffle][1:]
				r.check(task.Step(inputs))
				delivered = true
			}
		}
	}
	return delivered
}

func (r *rig) settle() {
	for busy := true; busy; busy = r.deliver() {
		for _, task := range r.tasks {
			for task.Pending() {
				r.check(task.Resume())
			}
		}
	}
}

func (r *rig) commitTask(task *rigTask) {
	r.check(task.Flush())
	task.state.Freeze(func(key, value []byte) {
		r.logged += len(key) + len(value)
		if task.changelog[string(key)] = bytes.Clone(value); value == nil {
			delete(task.changelog, string(key))
		}
	})
	task.state.Commit(1, time.Time{})
	task.state.Trim()
}

func (r *rig) commit() {
	for _, task := range r.tasks {
		r.settle()
		r.commitTask(task)
	}
}

func (r *rig) storedBytes() (total int) {
	for _, task := range r.tasks {
		for key, value := range task.changelog {
			total += len(key) + len(value)
		}
	}
	return total
}

// run feeds the events and commits. Across fragments only one source's events share a step.
func (r *rig) run(random *rand.Rand, events []event) []result {
	for len(events) > 0 {
		n := min(1+random.IntN(r.mode.batchRows), len(events))
		if other := slices.IndexFunc(events[:n], func(e event) bool { return e.source != events[0].source }); other > 0 && len(r.tasks) > 1 {
			n = other
		}
		r.step(events[:n]...)
		r.settle()
		if events = events[n:]; random.Float64() < r.mode.commits {
			if r.commit(); random.Float64() < r.mode.restores {
				r.restore()
			}
		}
	}
	r.commit()
	return r.results
}

// workload describes random events.
type workload struct {
	count, keys, values int
	sources             []uint32
	// Time goes on by up to pace, and an event may be up to disorder behind it.
	pace, disorder int64
	nullKeys       bool
}

func (w workload) events(random *rand.Rand) []event {
	var events []event
	var now int64
	for range w.count {
		now += random.Int64N(w.pace + 1)
		e := event{
			source: w.sources[random.IntN(len(w.sources))], key: int64(random.IntN(w.keys)), value: int64(random.IntN(w.values)),
			time: now, deleted: random.IntN(8) == 0,
		}
		if random.IntN(3) == 0 {
			e.time = max(now-random.Int64N(w.disorder+1), 0)
		}
		if w.nullKeys && random.IntN(20) == 0 {
			e.key = null
		}
		events = append(events, e)
	}
	return events
}

// agree runs a plan in every mode. With merging, a table must end as the model's does; otherwise every row must be the same.
func agree(t *testing.T, g *graph, table bool, w workload, model func([]event) []result) {
	t.Helper()
	for seed := range uint64(3) {
		random := rand.New(rand.NewPCG(seed, 0))
		events := w.events(random)
		want := model(events)
		if len(want) == 0 {
			t.Fatalf("seed %d: the model gives no rows", seed)
		}
		for _, m := range modes {
			for _, m.merges = range []bool{false, true} {
				got := newRig(t, g, m).run(random, events)
				name := fmt.Sprintf("seed %d, %+v", seed, m)
				if m.merges && table {
					sameTable(t, name, finalTable(got), finalTable(want))
				} else {
					sameRows(t, name, got, want)
				}
			}
		}
	}
}

func sameRows(t *testing.T, name string, got, want []result) {
	t.Helper()
	for i := range min(len(got), len(want)) {
		if got[i] != want[i] {
			t.Fatalf("%s: row %d is %v, want %v", name, i, got[i], want[i])
		}
	}
	if len(got) != len(want) {
		t.Fatalf("%s: %d rows, want %d", name, len(got), len(want))
	}
}

func sameTable(t *testing.T, name string, got, want map[string]string) {
	t.Helper()
	for key, values := range want {
		if got[key] != values {
			t.Fatalf("%s: key %s has %q, want %q", name, key, got[key], values)
		}
	}
	if len(got) != len(want) {
		t.Fatalf("%s: %d keys, want %d", name, len(got), len(want))
	}
}
