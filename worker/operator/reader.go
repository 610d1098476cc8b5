package operator

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/sluice-sql/sluice/internal/data/rowcodec"
	"github.com/sluice-sql/sluice/internal/data/sqlvalue"
	"github.com/sluice-sql/sluice/internal/data/types"
	"github.com/sluice-sql/sluice/internal/data/vector"
	"github.com/sluice-sql/sluice/proto/plannode"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
	"github.com/sluice-sql/sluice/worker/state"
)

// A read is marked after this many stored bytes. Each entry counts for entryBytes more than it has.
const (
	markBytes  = 64 << 10
	entryBytes = 64
)

// Receiver takes what a TableReader finds.
type Receiver interface {
	// Rows takes rows of the answer, which last until it returns.
	Rows(*vector.Batch) error
	// Absent takes a key that has nothing stored, in the windows that were read.
	Absent(key *pb.ValueList)
	// Mark is called now and then with a place from which a read would give just the rows that are yet to come.
	Mark(*pb.ReadPosition) error
}

// TableReader answers pull queries from the committed state of a persistent query's tasks.
// It is compiled for one PullPlan, and serves any task and any keys, but one goroutine at a time.
type TableReader struct {
	// View, if set, turns the rows that the query computes into those that its topic holds. Its result lasts until its next call.
	View func(*state.Task, *vector.Batch) (*vector.Batch, error)

	node *pb.Node
	// result turns stored rows into the table's rows, and query turns those into the answer.
	result, query *Pipeline
	stored        *output
	// visit adds the rows of one stored entry.
	visit func(key, value []byte)
	// window is an aggregation's. A windowed source table has none, but its stored key ends with the bounds.
	window       *pb.Window
	keyHasBounds bool
	// emitsFinal hides the windows that are still open, as the table's topic has nothing of them.
	emitsFinal bool
	// keys holds the key of a lookup.
	keys    []*vector.Vector
	picks   []*pb.ScanColumn
	picked  vector.Batch
	rowTime *vector.Vector
	limit   int64
	scans   bool
	// ownsTask says that nothing changes the task meanwhile, so all its entries can be read in place, in any order.
	ownsTask bool
	// until, unless nil, is the stored key before which a scan ends.
	until []byte
	// minStart and maxStart bound the starts of the windows that are wanted.
	minStart, maxStart int64

	// These last for one Read.
	task             *state.Task
	to               Receiver
	remaining, since int64
	// lastClosed is the start of the latest window that has closed.
	lastClosed int64
	// keysRead counts the keys that are finished, and met says that the next has a stored entry.
	keysRead int32
	met      bool
	// unmarked is the stored bytes that have been visited since the last mark.
	unmarked int

	key, value []byte
}

// NewTableReader compiles a pull query over the materialized result of a plan.
func NewTableReader(plan *pb.Plan, pull *pb.PullPlan) (*TableReader, error) {
	r := &TableReader{limit: math.MaxInt64, rowTime: vector.New(types.BigInt), scans: pull.GetScan()}
	r.minStart, r.maxStart = max(pull.GetMinWindowStart(), 0), math.MaxInt64
	if pull.MaxWindowStart != nil {
		r.maxStart = *pull.MaxWindowStart
	}
	result := plannode.Result(plan)
	if result == nil {
		return nil, errors.New("the query keeps no table to read")
	}
	r.keyHasBounds = storesWindows(plan, result.Nodes[0])
	err := r.compileResult(result, Config{Plan: plan, Emit: r.pick})
	if err != nil {
		return nil, err
	}
	if r.query, err = New(pull.GetFragment(), Config{Settings: &pb.QuerySettings{Expressions: pull.Expressions}, Emit: r.deliver}); err != nil {
		return nil, err
	}
	if len(r.query.leaves) != 1 {
		return nil, errors.New("a pull query reads one table")
	}
	r.picks = r.query.leaves[0].GetScan().GetColumns()
	for _, n := range pull.Fragment.Nodes {
		if deliver := n.GetDeliver(); deliver != nil && deliver.Limit != nil {
			r.limit = *deliver.Limit
		}
	}
	return r, nil
}

// compileResult builds all that leads from the stored entries to cfg.Emit.
func (r *TableReader) compileResult(result *pb.TableResult, cfg Config) (err error) {
	r.node, cfg.Settings = result.Nodes[0], &pb.QuerySettings{Expressions: result.Expressions}
	leaf := &pb.Node{Id: r.node.Id, Columns: r.node.Columns, Table: true, Operator: &pb.Node_Scan{Scan: &pb.Scan{}}}
	end := &pb.Node{
		Id: math.MaxUint32, Inputs: []*pb.Port{{Node: result.Nodes[len(result.Nodes)-1].Id}},
		Operator: &pb.Node_Deliver{Deliver: &pb.Deliver{}},
	}
	if r.result, err = New(&pb.Fragment{Nodes: slices.Concat([]*pb.Node{leaf}, result.Nodes[1:], []*pb.Node{end})}, cfg); err != nil {
		return err
	}
	return r.compileStore()
}

// storesWindows reports whether a plan's materialized node is a Materialize whose keys end with window bounds.
func storesWindows(plan *pb.Plan, stored *pb.Node) bool {
	if sink := plannode.Sink(plan.Fragments[plan.GetMaterialization().GetFragment()]); sink != nil {
		return stored.GetMaterialize() != nil && (stored.GetMaterialize().GetWindow() != nil || sink.GetSink().GetTopic().GetWindow() != nil)
	}
	return stored.GetMaterialize().GetWindow() != nil || scansWindowedTable(plan)
}

func scansWindowedTable(plan *pb.Plan) bool {
	return slices.ContainsFunc(plan.Fragments, func(f *pb.Fragment) bool {
		return slices.ContainsFunc(f.Nodes, func(n *pb.Node) bool { return n.Table && n.GetScan().GetTopic().GetWindow() != nil })
	})
}

func (r *TableReader) compileStore() error {
	inputs := make([]*vector.Batch, 1)
	s := &nodeScope{pipeline: r.result, node: r.node, columns: columnTypes(r.node), emit: func(b *vector.Batch) {
		inputs[0] = b
		r.result.fail(r.result.Step(inputs))
	}}
	var render renderer
	var large *largeGroups
	if spec := plannode.StoredRows(r.node); spec != nil {
		rows, err := newStoredRows(s, spec, r.layout)
		if err != nil {
			return err
		}
		r.stored, r.keys, render = rows.out, vector.NewColumns(pickTypes(s.columns, spec.Keys)), rows.render
		if r.keyHasBounds {
			r.keys = r.keys[:len(r.keys)-2]
		}
	} else {
		spec := r.node.GetAggregate()
		accumulators, err := newAccumulators(s, spec)
		if err != nil {
			return err
		}
		rows := newGroupRows(s, spec, accumulators)
		r.stored, r.keys, render, r.window = rows.out, vector.NewColumns(s.columns[:len(spec.Keys)]), rows.render, spec.Window
		if accumulators.collects {
			large = &largeGroups{r, rows}
		}
		if r.emitsFinal = spec.EmitFinal; isSession(r.window) {
			r.visit = func(key, value []byte) { r.visitSessions(rows, large, key, value) }
			return nil
		}
	}
	r.visit = func(key, value []byte) {
		if r.window != nil {
			if start := int64At(key[len(key)-int64Bytes:]); start <= r.since || !r.wants(start) || r.emitsFinal && start > r.lastClosed {
				return
			}
		}
		if large != nil {
			if value = large.group(key, value); value == nil {
				return
			}
		}
		render(key, value, r.stored.add(&vector.Meta{}, int64At(value), 0))
	}
	return nil
}

func (r *TableReader) wants(start int64) bool { return start >= r.minStart && start <= r.maxStart }

// visitSessions takes a list's head or one of its pages. large is nil if no session can have a collection.
func (r *TableReader) visitSessions(rows *groupRows, large *largeGroups, key, value []byte) {
	suffix := r.pageSuffix(key)
	wanted := func(end int64, session []byte) bool {
		hidden := r.emitsFinal && session[sessionEmitted] == 0
		return !hidden && end >= r.since && r.wants(int64At(session[sessionStart:]))
	}
	if large != nil {
		if len(suffix) == 0 {
			large.sessions(key, r.since, wanted)
		}
		return
	}
	state.EachListEntry(suffix, value, func(end int64, session []byte) {
		if wanted(end, session) {
			rows.putSession(&vector.Meta{}, 0, key, end, session)
		}
	})
}

// pageSuffix returns what follows the group's key in a stored key, which is nothing for a list's head.
func (r *TableReader) pageSuffix(key []byte) []byte {
	r.resetKeys()
	suffix, err := rowcodec.Decode(key, r.keys, 0)
	r.result.fail(err)
	return suffix
}

func (r *TableReader) resetKeys() {
	for _, column := range r.keys {
		column.Reset(1)
	}
}

func (r *TableReader) layout(id []byte) ([]byte, bool) {
	layout, found, err := r.task.Store(r.node.FirstStore+layoutStore).ReadCommitted(id, nil)
	r.result.fail(err)
	return layout, found
}

// Read gives the rows of one task that the query selects, up to its LIMIT. It takes the keys from read, not from the plan.
func (r *TableReader) Read(task *state.Task, read *pb.PartitionRead, to Receiver) error {
	r.task, r.to, r.remaining, r.unmarked = task, to, r.limit, 0
	if r.result.err = nil; r.query != nil {
		r.query.err = nil
	}
	r.result.fail(r.read(read))
	r.stored.send()
	r.task, r.to = nil, nil
	return r.result.err
}

func (r *TableReader) read(read *pb.PartitionRead) error {
	if r.window != nil {
		streamTime, found, err := r.task.Store(r.node.FirstStore+registerStore).ReadCommitted([]byte{streamTimeRegister}, r.value[:0])
		if err != nil {
			return err
		}
		now, windows := int64(0), aggregateWindowing(r.result.cfg.Plan, r.node)
		if found {
			now = int64At(streamTime)
		}
		r.since, r.lastClosed = windows.lastForgotten(now), windows.lastClosed(now)
	}
	store := r.task.Store(r.node.FirstStore + rowStore)
	from := read.From.GetStoredKey()
	if r.keysRead = read.From.GetKeys(); r.ownsTask {
		return store.EachCommitted(r.scanned)
	} else if r.scans {
		return store.ScanCommitted(from, r.until, r.scanned)
	}
	for ; int(r.keysRead) < len(read.Keys); r.keysRead, from = r.keysRead+1, nil {
		if r.unmarked >= markBytes {
			r.mark(nil)
		}
		key := read.Keys[r.keysRead]
		r.met = len(from) > 0
		if err := r.lookUp(store, key.GetValues(), from); err != nil || r.done() {
			return err
		}
		if !r.met {
			r.to.Absent(key)
		}
	}
	return nil
}

func (r *TableReader) done() bool { return r.remaining <= 0 || r.result.err != nil }

func (r *TableReader) mark(next []byte) {
	r.stored.send()
	if r.unmarked = 0; !r.done() {
		r.result.fail(r.to.Mark(&pb.ReadPosition{Keys: r.keysRead, StoredKey: slices.Clone(next)}))
	}
}

func (r *TableReader) scanned(key, value []byte) bool {
	// Sessions move between the pages of a key, so a read resumes only at its head.
	if r.unmarked >= markBytes && (!isSession(r.window) || len(r.pageSuffix(key)) == 0) {
		r.mark(key)
	}
	r.take(key, value)
	return !r.done()
}

func (r *TableReader) take(key, value []byte) {
	r.met, r.unmarked = true, r.unmarked+entryBytes+len(key)+len(value)
	r.visit(key, value)
}

// scanKey visits the entries from r.key, or from where an earlier read stopped, up to those that start with last.
func (r *TableReader) scanKey(store *state.Store, from, last []byte) error {
	if len(from) == 0 {
		from = r.key
	}
	return store.ScanCommitted(from, state.PrefixEnd(last), r.scanned)
}

func (r *TableReader) lookUp(store *state.Store, values []*pb.Value, from []byte) error {
	if len(values) != len(r.keys) {
		return fmt.Errorf("the table's key has %d columns, and the lookup gives %d", len(r.keys), len(values))
	}
	r.resetKeys()
	for i, value := range values {
		if err := sqlvalue.FromProto(value, r.keys[i], 0); err != nil {
			return err
		}
	}
	r.key = rowcodec.Append(r.key[:0], r.keys, 0)
	if r.keyHasBounds {
		return r.scanKey(store, from, r.key)
	}
	if r.window != nil && !isSession(r.window) {
		if r.minStart > r.maxStart {
			return nil
		}
		prefix := len(r.key)
		if r.key = appendInt64(r.key, r.minStart); r.minStart < r.maxStart {
			last := appendInt64(slices.Clone(r.key[:prefix]), r.maxStart)
			return r.scanKey(store, from, last)
		}
	}
	value, found, err := store.ReadCommitted(r.key, r.value[:0])
	if r.value = value; err != nil || !found {
		return err
	}
	if isSession(r.window) && state.ListHasPages(value) {
		// A scan sees the head and its pages as of one commit.
		return r.scanKey(store, from, r.key)
	}
	r.take(r.key, value)
	return nil
}

// pick gives the query the columns that its Scan lists, from rows laid out as a Sink's input.
func (r *TableReader) pick(_ *pb.Node, b *vector.Batch) (err error) {
	if r.View != nil {
		if b, err = r.View(r.task, b); err != nil {
			return err
		}
	}
	keys, values := len(r.keys), len(r.keys)
	if r.window != nil || r.keyHasBounds {
		values += 2
	}
	r.picked = vector.Batch{Columns: r.picked.Columns[:0], Meta: b.Meta, Sel: b.Sel}
	for _, pick := range r.picks {
		at := -1
		switch pick.Part {
		case pb.ScanColumn_PART_KEY:
			at = int(pick.Index)
		case pb.ScanColumn_PART_VALUE:
			at = values + int(pick.Index)
		case pb.ScanColumn_PART_WINDOWSTART:
			at = keys
		case pb.ScanColumn_PART_WINDOWEND:
			at = keys + 1
		case pb.ScanColumn_PART_ROWTIME:
			r.picked.Columns = append(r.picked.Columns, r.rowTimes(b))
			continue
		default:
		}
		if at < 0 || at >= len(b.Columns) {
			return fmt.Errorf("the stored table has no column for %v %d", pick.Part, pick.Index)
		}
		r.picked.Columns = append(r.picked.Columns, b.Columns[at])
	}
	return r.query.Step([]*vector.Batch{&r.picked})
}

func (r *TableReader) rowTimes(b *vector.Batch) *vector.Vector {
	r.rowTime.Reset(b.Len())
	for _, row := range b.Sel {
		r.rowTime.SetInt(int(row), b.Meta[row].Time)
	}
	return r.rowTime
}

func (r *TableReader) deliver(_ *pb.Node, b *vector.Batch) error {
	if r.remaining <= 0 {
		return nil
	}
	if int64(len(b.Sel)) > r.remaining {
		b = &vector.Batch{Columns: b.Columns, Meta: b.Meta, Sel: b.Sel[:r.remaining]}
	}
	r.remaining -= int64(len(b.Sel))
	return r.to.Rows(b)
}
