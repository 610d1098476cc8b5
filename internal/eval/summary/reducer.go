package summary

import (
	"github.com/sluice-sql/sluice/internal/data/rowcodec"
	"github.com/sluice-sql/sluice/internal/data/rowerror"
	"github.com/sluice-sql/sluice/internal/data/vector"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

const (
	// groupBytes and stateBytes are about what a group and each of its states cost beside their own bytes.
	groupBytes = 64
	stateBytes = 32
)

// Reducer turns rows into fewer partial rows. When its memory is full, it emits what it has and starts again.
type Reducer struct {
	budget int
	out    *rows

	// Without groups, the rows that come first.
	ranker *ranker
	first  buffer

	keys      []int32
	calls     []call
	arguments []*programs
	// groups gives the index in states of a group's first.
	groups       map[string]int
	states       [][]byte
	held         int
	key, payload []byte
}

// NewReducer returns a reducer that holds about budget bytes at most.
func NewReducer(spec *pb.Summary, budget int, emit Emit) (r *Reducer, err error) {
	r = &Reducer{budget: budget, out: newRows(PartialTypes(), emit), first: buffer{limit: limitOf(spec)}}
	if spec.Aggregate == nil {
		r.ranker, err = newRanker(spec)
		return r, err
	}
	r.keys, r.groups = spec.Aggregate.Keys, map[string]int{}
	for _, planned := range spec.Aggregate.Calls {
		arguments, err := compile(spec, planned.Arguments...)
		if err != nil {
			return nil, err
		}
		r.arguments = append(r.arguments, arguments)
	}
	r.calls, err = newCalls(spec)
	return r, err
}

// Add takes rows that have the summary's columns.
func (r *Reducer) Add(b *vector.Batch) (err error) {
	switch {
	case r.ranker == nil:
		err = r.group(b)
	case r.first.limit < 0:
		return r.ranker.rank(b, &r.first, r.put)
	default:
		err = r.ranker.rank(b, &r.first, func(key, payload []byte) error {
			r.first.add(key, payload)
			return nil
		})
	}
	if err == nil && r.held+r.first.bytes() > r.budget {
		return r.Flush()
	}
	return err
}

func (r *Reducer) group(b *vector.Batch) error {
	keys := vector.Pick(b.Columns, r.keys)
	for _, arguments := range r.arguments {
		if arguments.eval(b); arguments.fatal != nil {
			return arguments.fatal
		}
	}
	for _, row := range b.Sel {
		r.key = rowcodec.Append(r.key[:0], keys, int(row))
		first, ok := r.groups[string(r.key)]
		if !ok {
			first = len(r.states)
			r.groups[string(r.key)], r.held = first, r.held+groupBytes+len(r.key)
			for _, c := range r.calls {
				r.states, r.held = append(r.states, c.initial(nil)), r.held+stateBytes+c.Size()
			}
		}
		for i, c := range r.calls {
			state, err := c.Add(r.states[first+i], r.arguments[i].values, int(row))
			if err := c.failure(err); err != nil {
				return rowerror.OfKey(keys, int(row), err)
			}
			r.states[first+i], r.held = state, r.held+cap(state)-cap(r.states[first+i])
		}
	}
	return nil
}

func (r *Reducer) put(key, payload []byte) error {
	row := r.out.batch.Append(vector.Meta{})
	r.out.batch.Columns[0].SetText(row, r.out.keep(key))
	r.out.batch.Columns[1].SetText(row, r.out.keep(payload))
	return r.out.sendIfFull()
}

// Flush emits all that is held. Call it after the last rows.
func (r *Reducer) Flush() error {
	for key, first := range r.groups {
		r.key, r.payload = append(r.key[:0], key...), r.payload[:0]
		for _, state := range r.states[first:][:len(r.calls)] {
			r.payload = appendState(r.payload, state)
		}
		if err := r.put(r.key, r.payload); err != nil {
			return err
		}
	}
	clear(r.groups)
	clear(r.states)
	r.states, r.held = r.states[:0], 0
	if err := r.first.drain(r.put); err != nil {
		return err
	}
	return r.out.send()
}
