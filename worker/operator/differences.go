package operator

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"math"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/sluice-sql/sluice/internal/data/rowcodec"
	"github.com/sluice-sql/sluice/internal/data/types"
	"github.com/sluice-sql/sluice/internal/data/vector"
	"github.com/sluice-sql/sluice/internal/eval/expr"
	"github.com/sluice-sql/sluice/internal/format"
	"github.com/sluice-sql/sluice/proto/plannode"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
	"github.com/sluice-sql/sluice/worker/state"
)

// A task keeps a pb.WrittenResults under this key of its own store, once a replacement has changed its rows.
const writtenKey = "written"

// Differences brings the topic of a replaced table query up to date. It reads the stored table part by part,
// as the plan that wrote each part did and as the present one does, and emits the rows that differ.
//
// Its place is in the state, so the task may commit between parts. It reads committed state, so the task
// must take no input until it is done.
type Differences struct {
	cfg     Config
	sink    *pb.Node
	written *pb.WrittenResults
	present *pb.TableResult
	// before reads the first range that is out of date, and is nil between ranges. after reads as the present plan does.
	before, after *TableReader
	// keys is the number of columns that identify a row, and columns how many a row has in that range.
	keys, columns int
	// uncertain says that what readers find in the topic for that range cannot be told, so all its rows count as changed.
	uncertain bool

	// earlier has the rows of one part as they were written, and byKey the index of each.
	earlier []writtenRow
	byKey   map[string]int
	changed vector.Batch
	deletes *output
	scratch []byte
}

type writtenRow struct {
	key string
	// digest stands for the values, which expressions may make far larger than what is stored.
	digest [sha256.Size]byte
	time   int64
	stays  bool
}

// NewDifferences returns nil if the fragment has none to emit. They go to cfg.Emit, as the input of its Sink.
func NewDifferences(plan *pb.Plan, fragment *pb.Fragment, cfg Config) (*Differences, error) {
	first, sink := plan.GetMaterialization().GetFirstResult(), plannode.Sink(fragment)
	if plan.GetMaterialization() == nil || sink == nil {
		return nil, nil
	}
	// A plan that was never replaced may yet follow another, if it comes from a backup.
	stored, rewritten := cfg.State.Store(state.OwnStore).Get([]byte(writtenKey))
	if first == nil && !rewritten {
		return nil, nil
	}
	d := &Differences{cfg: cfg, sink: sink, written: &pb.WrittenResults{}, present: plannode.Result(plan), byKey: map[string]int{}}
	if !rewritten {
		d.written.Ranges = []*pb.WrittenResults_Range{{Result: first}}
	} else if err := proto.Unmarshal(stored, d.written); err != nil {
		return nil, fmt.Errorf("reading state: %w", err)
	}
	for _, r := range d.written.Ranges {
		if proto.Equal(r.Result, d.present) {
			r.Result = d.present
		}
	}
	if d.outOfDate() < 0 {
		return nil, nil
	}
	d.keys = plannode.KeyColumns(sink.GetSink().Topic)
	var err error
	if d.after, err = newResultReader(d.present, withoutRecord(cfg, d.compare)); err != nil {
		return nil, err
	}
	pipeline := d.after.result
	d.deletes = (&nodeScope{pipeline: pipeline}).outputOf(columnTypes(sink), func(b *vector.Batch) { pipeline.fail(cfg.Emit(sink, b)) })
	return d, nil
}

// withoutRecord returns a Config whose errors go where those of cfg do, but name no source record.
func withoutRecord(cfg Config, emit func(*pb.Node, *vector.Batch) error) Config {
	return Config{Plan: cfg.Plan, Emit: emit, Reject: func(f Failure) {
		f.Meta.Offset = NoRecord
		cfg.Reject(f)
	}}
}

// newResultReader returns a reader that scans the whole table, and gives its rows to cfg.Emit.
func newResultReader(result *pb.TableResult, cfg Config) (*TableReader, error) {
	r := &TableReader{limit: math.MaxInt64, maxStart: math.MaxInt64, scans: true}
	return r, r.compileResult(result, cfg)
}

// outOfDate returns the index of the first range that an earlier plan wrote, or -1.
func (d *Differences) outOfDate() int {
	return slices.IndexFunc(d.written.Ranges, func(r *pb.WrittenResults_Range) bool { return r.Result != d.present })
}

// Resume emits the differences of one part, and reports whether that was the last.
func (d *Differences) Resume() (done bool, err error) {
	at, ranges := d.outOfDate(), d.written.Ranges
	if d.before == nil {
		if err := d.startRange(ranges[at].Result); err != nil {
			return false, err
		}
	}
	var until []byte
	if at+1 < len(ranges) {
		until = ranges[at+1].FirstKey
	}
	next, err := d.emitPart(ranges[at].FirstKey, until)
	if err != nil {
		return false, err
	}
	if next != nil {
		ranges = slices.Insert(ranges, at+1, &pb.WrittenResults_Range{FirstKey: next, Result: ranges[at].Result})
	} else {
		d.before = nil
	}
	ranges[at].Result = d.present
	d.written.Ranges = slices.CompactFunc(ranges, func(a, b *pb.WrittenResults_Range) bool { return a.Result == b.Result })
	encoded, err := proto.Marshal(d.written)
	d.cfg.State.Store(state.OwnStore).Put([]byte(writtenKey), encoded)
	return d.outOfDate() < 0, err
}

func (d *Differences) startRange(result *pb.TableResult) (err error) {
	writtenTypes := columnTypes(result.Nodes[len(result.Nodes)-1])
	written := len(writtenTypes)
	d.columns = min(written, len(d.sink.Columns))
	// In some formats a record that lacks a column does not read as one that has NULL there.
	widened := d.columns < len(d.sink.Columns) && format.ChangesValues(d.sink.GetSink().Topic.GetValue())
	// Equal bytes mean equal values only in types that are stored alike.
	reshaped := !slices.EqualFunc(writtenTypes[:d.columns], columnTypes(d.sink)[:d.columns], (*types.Type).StoredLike)
	// Only a plan of version 1 has volatile values that it did not store.
	d.uncertain = widened || reshaped || written > d.columns || slices.ContainsFunc(result.Nodes, expr.ComputesVolatile)
	if slices.ContainsFunc(result.Nodes, filtersByVolatile) {
		// Any stored row may be in the topic.
		result = proto.CloneOf(result)
		for _, n := range result.Nodes {
			if filter := n.GetFilter(); filter != nil {
				filter.Condition = nil
			}
		}
	}
	d.before, err = newResultReader(result, Config{Plan: d.cfg.Plan, Emit: d.remember})
	return err
}

func filtersByVolatile(n *pb.Node) bool { return expr.Volatile(n.GetFilter().GetCondition()) }

// emitPart returns the stored key at which the next part starts, or nil if it has reached until.
func (d *Differences) emitPart(from, until []byte) (next []byte, err error) {
	d.earlier = d.earlier[:0]
	clear(d.byKey)
	// Both end at the same key, since marks go by the stored bytes.
	var end partEnd
	for _, r := range []*TableReader{d.before, d.after} {
		r.until = until
		if err := r.Read(d.cfg.State, &pb.PartitionRead{From: &pb.ReadPosition{StoredKey: from}}, &end); err != nil && !errors.Is(err, errPartEnded) {
			return nil, err
		}
	}
	d.after.result.err = nil
	for _, row := range d.earlier {
		if !row.stays {
			at := d.deletes.add(&vector.Meta{Offset: NoRecord}, row.time, vector.Delete)
			d.deletes.decode([]byte(row.key), d.deletes.batch.Columns[:d.keys], at)
		}
	}
	d.deletes.send()
	return end.next, d.after.result.err
}

func (d *Differences) remember(_ *pb.Node, b *vector.Batch) error {
	for _, row := range b.Sel {
		key := string(d.keyOf(b, int(row)))
		d.byKey[key] = len(d.earlier)
		d.earlier = append(d.earlier, writtenRow{key: key, digest: d.digest(b, int(row)), time: b.Meta[row].Time})
	}
	return nil
}

// compare emits the rows that are new or have changed. The columns that a replacement appends were NULL before.
func (d *Differences) compare(_ *pb.Node, b *vector.Batch) error {
	d.changed = vector.Batch{Columns: b.Columns, Meta: b.Meta, Sel: d.changed.Sel[:0]}
	appended := b.Columns[d.columns:]
	for _, row := range b.Sel {
		at, existed := d.byKey[string(d.keyOf(b, int(row)))]
		if existed {
			d.earlier[at].stays = true
		}
		gained := slices.ContainsFunc(appended, func(v *vector.Vector) bool { return !v.IsNull(int(row)) })
		if !existed || gained || d.uncertain || d.earlier[at].digest != d.digest(b, int(row)) {
			b.Meta[row].Offset = NoRecord
			d.changed.Sel = append(d.changed.Sel, row)
		}
	}
	if len(d.changed.Sel) == 0 {
		return nil
	}
	return d.cfg.Emit(d.sink, &d.changed)
}

func (d *Differences) keyOf(b *vector.Batch, row int) []byte {
	d.scratch = rowcodec.Append(d.scratch[:0], b.Columns[:d.keys], row)
	return d.scratch
}

func (d *Differences) digest(b *vector.Batch, row int) [sha256.Size]byte {
	d.scratch = rowcodec.Append(d.scratch[:0], b.Columns[d.keys:d.columns], row)
	return sha256.Sum256(d.scratch)
}

var errPartEnded = errors.New("the part has ended")

// partEnd is a Receiver that ends a read at its first mark.
type partEnd struct{ next []byte }

func (*partEnd) Rows(*vector.Batch) error { return nil }
func (*partEnd) Absent(*pb.ValueList)     {}

func (p *partEnd) Mark(at *pb.ReadPosition) error {
	p.next = at.StoredKey
	return errPartEnded
}
