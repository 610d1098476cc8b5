package task

import (
	"encoding/binary"

	"github.com/sluice-sql/sluice/internal/data/vector"
	"github.com/sluice-sql/sluice/internal/format"
	"github.com/sluice-sql/sluice/internal/format/registry"
	"github.com/sluice-sql/sluice/proto/plannode"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
	"github.com/sluice-sql/sluice/worker/operator"
	"github.com/sluice-sql/sluice/worker/state"
)

// NewTableReader compiles a pull query, which sees a query's result as the readers of its topic do.
func NewTableReader(plan *pb.Plan, pull *pb.PullPlan, schemas registry.Client) (*operator.TableReader, error) {
	reader, err := operator.NewTableReader(plan, pull)
	if err != nil {
		return nil, err
	}
	sink := plannode.Sink(plan.Fragments[plan.Materialization.Fragment]).GetSink()
	if sink == nil {
		return reader, nil // A SOURCE TABLE writes no topic.
	}
	view := &topicView{keys: plannode.KeyColumns(sink.Topic), bare: format.Bare(sink.Topic.Value)}
	if view.clock, err = newTimeColumn(sink.Timestamp); err != nil {
		return nil, err
	}
	view.values, err = format.NewReadBack(sink.Topic.Value, schemas)
	reader.View = view.apply
	return reader, err
}

// topicView does to a table's rows what writing and reading them does.
type topicView struct {
	// keys is the number of columns that identify a row.
	keys int
	// bare says that a NULL value is written as a tombstone.
	bare   bool
	clock  *timeColumn
	values *format.ReadBack // nil if the format changes no value

	out        vector.Batch
	key, value []byte
}

func (v *topicView) apply(stored *state.Task, b *vector.Batch) (_ *vector.Batch, err error) {
	store := stored.Store(state.OwnStore)
	v.key = append(v.key[:0], refusedPrefix...)
	if v.value, _, err = store.ReadCommitted(v.key, v.value[:0]); err != nil {
		return nil, err
	}
	refusals, _ := binary.Uvarint(v.value)
	if refusals == 0 && !v.bare && v.clock == nil && v.values == nil {
		return b, nil
	}
	v.out = vector.Batch{Columns: append(v.out.Columns[:0], b.Columns...), Meta: append(v.out.Meta[:0], b.Meta...), Sel: v.out.Sel[:0]}
	if v.values != nil {
		v.values.Reset(b.Len())
		copy(v.out.Columns[v.keys:], v.values.Columns)
	}
	for _, row := range b.Sel {
		if refusals > 0 {
			v.key = refusedKey(v.key, b.Columns[:v.keys], int(row))
			if _, refused, err := store.ReadCommitted(v.key, nil); err != nil {
				return nil, err
			} else if refused {
				continue
			}
		}
		// Readers find no row in a record that has any other error.
		if err := v.read(b, int(row)); isSchemaTrouble(err) {
			return nil, err
		} else if err == nil {
			v.out.Sel = append(v.out.Sel, row)
		}
	}
	return &v.out, nil
}

// read gives a row of the output the time and the values that its record has.
func (v *topicView) read(b *vector.Batch, row int) (err error) {
	if v.bare && b.Columns[v.keys].IsNull(row) {
		return format.ErrNull
	}
	if v.out.Meta[row].Time, err = v.clock.read(b, row); err != nil || v.values == nil {
		return err
	}
	return v.values.Copy(b.Columns[v.keys:], row)
}
