package summary

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"slices"

	"github.com/sluice-sql/sluice/internal/base/lists"
	"github.com/sluice-sql/sluice/internal/base/varint"
	"github.com/sluice-sql/sluice/internal/data/rowcodec"
	"github.com/sluice-sql/sluice/internal/data/rowerror"
	"github.com/sluice-sql/sluice/internal/data/types"
	"github.com/sluice-sql/sluice/internal/data/vector"
	"github.com/sluice-sql/sluice/internal/eval/expr"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

var (
	errEnough     = errors.New("the limit is reached")
	errBadPartial = errors.New("a worker sent a corrupt part of the answer")
)

// Finisher gathers partial rows into the answer. Close it when done.
type Finisher struct {
	spec *pb.Summary
	// groups brings the states of each group together, and results orders the answer.
	groups, results sorter

	calls          []call
	member, states []byte
}

// NewFinisher returns a finisher that holds about budget bytes at most.
func NewFinisher(spec *pb.Summary, budget int) *Finisher {
	return &Finisher{
		spec:    spec,
		groups:  sorter{buffer: buffer{limit: -1}, budget: budget / 2},
		results: sorter{buffer: buffer{limit: limitOf(spec)}, budget: budget / 2},
	}
}

// Add takes the two columns of one partial row.
func (f *Finisher) Add(key, payload []byte) error {
	if f.spec.Aggregate != nil {
		return f.addGroup(key, payload)
	}
	return f.results.add(key, payload)
}

// addGroup takes the values out of distinct counts, which may not fit in memory. Each becomes a record that sorts
// after its group's: the group's key, the call's index (4 bytes) and the value. So equal ones meet.
func (f *Finisher) addGroup(key, states []byte) (err error) {
	if f.calls == nil {
		if f.calls, err = newCalls(f.spec); err != nil {
			return err
		}
	}
	f.states = f.states[:0]
	for i, c := range f.calls {
		var state []byte
		if state, states, err = nextState(states); err != nil {
			return err
		}
		if c.distinct != nil {
			for value := range c.distinct.Entries(state) {
				f.member = append(binary.BigEndian.AppendUint32(append(f.member[:0], key...), uint32(i)), value...)
				if err := f.groups.add(f.member, nil); err != nil {
					return err
				}
			}
			state = nil
		}
		f.states = appendState(f.states, state)
	}
	return f.groups.add(key, f.states)
}

func appendState(dst, state []byte) []byte {
	return varint.AppendSized(dst, state)
}

func nextState(states []byte) (state, rest []byte, err error) {
	size, width := binary.Uvarint(states)
	if width <= 0 || size > uint64(len(states)-width) {
		return nil, nil, errBadPartial
	}
	return states[width:][:size], states[width+int(size):], nil
}

// AddBatch takes partial rows.
func (f *Finisher) AddBatch(b *vector.Batch) error {
	for _, row := range b.Sel {
		if err := f.Add(b.Columns[0].Texts[row], b.Columns[1].Texts[row]); err != nil {
			return err
		}
	}
	return nil
}

// Finish emits the answer, in order.
func (f *Finisher) Finish(emit Emit) error {
	if f.spec.Aggregate != nil {
		if err := f.mergeGroups(); err != nil {
			return err
		}
	}
	out, skip, sent := newRows(lists.Map(f.spec.Outputs, expr.TypeOf), emit), f.spec.Offset, int64(0)
	err := f.results.drain(func(_, encoded []byte) error {
		if f.spec.Limit != nil && sent == *f.spec.Limit {
			return errEnough
		}
		if skip > 0 {
			skip--
			return nil
		}
		if _, err := rowcodec.Decode(out.keep(encoded), out.batch.Columns, out.batch.Append(vector.Meta{})); err != nil {
			return err
		}
		sent++
		return out.sendIfFull()
	})
	if err != nil && !errors.Is(err, errEnough) {
		return err
	}
	return out.send()
}

// Close frees the temporary files.
func (f *Finisher) Close() {
	f.groups.close()
	f.results.close()
}

// merger adds up the partial states of one group at a time.
type merger struct {
	calls  []call
	out    *rows
	open   bool
	key    []byte
	states [][]byte
	// distinct has each call's number of different values, and member is the record of the last.
	distinct []int64
	member   []byte
}

func (f *Finisher) mergeGroups() error {
	spec := f.spec
	calls, err := newCalls(spec)
	if err != nil {
		return err
	}
	rank, err := f.rankGroups()
	if err != nil {
		return err
	}
	columns := slices.Concat(
		lists.Map(spec.Aggregate.Keys, func(i int32) *types.Type { return types.FromProto(spec.Columns[i].Type) }),
		lists.Map(spec.Aggregate.Calls, func(c *pb.AggregateCall) *types.Type { return types.FromProto(c.Type) }))
	m := &merger{calls: calls, out: newRows(columns, rank), states: make([][]byte, len(calls)), distinct: make([]int64, len(calls))}
	if len(spec.Aggregate.Keys) == 0 {
		m.start(nil) // no rows make a group too
	}
	if err := f.groups.drain(m.add); err != nil {
		return err
	}
	if err := m.finish(); err != nil {
		return err
	}
	return m.out.send()
}

// rankGroups returns what passes finished groups through HAVING and on to the results.
func (f *Finisher) rankGroups() (Emit, error) {
	ranker, err := newRanker(f.spec)
	if err != nil {
		return nil, err
	}
	always := expr.Literal(&pb.Value{Kind: &pb.Value_Boolean{Boolean: true}}, types.Boolean)
	having, err := compile(f.spec, cmp.Or(f.spec.Having, always))
	return func(b *vector.Batch) error {
		holds := having.eval(b)[0]
		if having.fatal != nil {
			return having.fatal
		}
		b.Sel = slices.DeleteFunc(b.Sel, func(row int32) bool { return !holds.IsTrue(int(row)) })
		return ranker.rank(b, &f.results.buffer, f.results.add)
	}, err
}

func (m *merger) start(key []byte) {
	m.open, m.key = true, append(m.key[:0], key...)
	for i, c := range m.calls {
		m.states[i], m.distinct[i] = c.initial(m.states[i]), 0
	}
}

func (m *merger) add(key, states []byte) (err error) {
	if m.open && len(key) > len(m.key) && bytes.HasPrefix(key, m.key) {
		if !bytes.Equal(key, m.member) {
			m.distinct[binary.BigEndian.Uint32(key[len(m.key):])]++
			m.member = append(m.member[:0], key...)
		}
		return nil
	}
	if !m.open || !bytes.Equal(key, m.key) {
		if err := m.finish(); err != nil {
			return err
		}
		m.start(key)
	}
	for i, c := range m.calls {
		var state []byte
		if state, states, err = nextState(states); err != nil {
			return err
		}
		if m.states[i], err = c.Merge(m.states[i], state); c.failure(err) != nil {
			return m.ofGroup(c.failure(err))
		}
	}
	return nil
}

func (m *merger) finish() error {
	if !m.open {
		return nil
	}
	row, columns := m.out.batch.Append(vector.Meta{}), m.out.batch.Columns
	keys := len(columns) - len(m.calls)
	if _, err := rowcodec.Decode(m.out.keep(m.key), columns[:keys], row); err != nil {
		return err
	}
	for i, c := range m.calls {
		m.out.bytes += len(m.states[i])
		if c.distinct != nil {
			columns[keys+i].SetInt(row, m.distinct[i])
		} else if err := c.failure(c.Result(m.states[i], columns[keys+i], row)); err != nil {
			return rowerror.OfKey(columns[:keys], row, err)
		}
	}
	return m.out.sendIfFull()
}

// ofGroup names the open group in an error.
func (m *merger) ofGroup(err error) error {
	row, columns := m.out.batch.Append(vector.Meta{}), m.out.batch.Columns
	keys := columns[:len(columns)-len(m.calls)]
	_, failed := rowcodec.Decode(m.key, keys, row)
	return cmp.Or(failed, rowerror.OfKey(keys, row, err))
}
