package operator

import (
	"iter"

	"github.com/sluice-sql/sluice/internal/data/vector"
)

// merging is an operator with several inputs, whose rows it takes in the order of Meta.Seq.
type merging interface {
	// load announces an input's next batch, for the work that is done by the column.
	load(input int, b *vector.Batch)
	// row takes the row b.Sel[at] of the batch that was last loaded.
	row(input int, b *vector.Batch, at int)
	// release says that the input's batch is about to be reused.
	release(input int)
	// finish follows the last batch of a Step, Resume or Flush.
	finish(phase)
}

// mergeInput turns an input that pushes batches into one that is asked for them.
type mergeInput struct {
	run func()
	// single says that run gives one batch at most, which outlasts the call. Any other
	// input runs as a coroutine, so that it waits while its batch is in use.
	single bool
	yield  func(*vector.Batch) bool
	next   func() (*vector.Batch, bool)

	batch *vector.Batch
	at    int
}

func (in *mergeInput) take(b *vector.Batch) {
	if in.single {
		in.batch = b
	} else if in.yield != nil && !in.yield(b) {
		in.yield = nil
	}
}

func (in *mergeInput) batches(yield func(*vector.Batch) bool) {
	in.yield = yield
	in.run()
}

func (in *mergeInput) seq() int32 { return in.batch.Meta[in.batch.Sel[in.at]].Seq }

// merger drives a merging operator.
type merger struct {
	op     merging
	inputs []mergeInput
	// taking is that of the operator's scope.
	taking []inputBatch
	// lastWinsTies puts a table before the stream that is joined with it.
	lastWinsTies bool
}

func (m *merger) run() {
	for i := range m.inputs {
		in := &m.inputs[i]
		if in.single {
			in.run()
		} else {
			var stop func()
			in.next, stop = iter.Pull(in.batches)
			defer stop()
			in.batch, _ = in.next()
		}
		m.load(i)
	}
	for input := m.earliest(); input >= 0; input = m.earliest() {
		in := &m.inputs[input]
		m.op.row(input, in.batch, in.at)
		if in.at++; in.at < len(in.batch.Sel) {
			continue
		}
		m.op.release(input)
		if in.batch = nil; !in.single {
			in.batch, _ = in.next()
			m.load(input)
		}
	}
}

func (m *merger) load(input int) {
	in := &m.inputs[input]
	if in.at = 0; in.batch != nil {
		m.taking[input].Batch = in.batch
		m.op.load(input, in.batch)
	}
}

// earliest returns the input whose row comes next, or -1.
func (m *merger) earliest() int {
	best, least := -1, int32(0)
	for i := range m.inputs {
		if in := &m.inputs[i]; in.batch != nil {
			if seq := in.seq(); best < 0 || seq < least || seq == least && m.lastWinsTies {
				best, least = i, seq
			}
		}
	}
	return best
}

// union interleaves streams.
type union struct{ out *output }

func newUnion(s *nodeScope) *union { return &union{s.output()} }

func (u *union) load(int, *vector.Batch) {}
func (u *union) release(int)             { u.out.send() }
func (u *union) finish(phase)            {}

func (u *union) row(_ int, b *vector.Batch, at int) {
	from := int(b.Sel[at])
	meta := &b.Meta[from]
	row := u.out.add(meta, meta.Time, meta.Flags)
	for c, column := range u.out.batch.Columns {
		column.Set(row, b.Columns[c], from)
	}
}
