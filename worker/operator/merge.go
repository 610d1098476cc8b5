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

// feed turns an input that pushes batches into one that is asked for them.
type feed struct {
	run func()
	// single says that run gives one batch at most, which outlasts the call. Any other
	// input runs as a coroutine, so that it waits while its batch is in use.
	single bool
	yield  func(*vector.Batch) bool
	next   func() (*vector.Batch, bool)

	batch *vector.Batch
	at    int
}

func (f *feed) take(b *vector.Batch) {
	if f.single {
		f.batch = b
	} else if f.yield != nil && !f.yield(b) {
		f.yield = nil
	}
}

func (f *feed) batches(yield func(*vector.Batch) bool) {
	f.yield = yield
	f.run()
}

func (f *feed) seq() int32 { return f.batch.Meta[f.batch.Sel[f.at]].Seq }

// merger drives a merging operator.
type merger struct {
	op    merging
	feeds []feed
	// lastWinsTies puts a table before the stream that is joined with it.
	lastWinsTies bool
}

func (m *merger) run() {
	for i := range m.feeds {
		f := &m.feeds[i]
		if f.single {
			f.run()
		} else {
			var stop func()
			f.next, stop = iter.Pull(f.batches)
			defer stop()
			f.batch, _ = f.next()
		}
		m.load(i)
	}
	for input := m.earliest(); input >= 0; input = m.earliest() {
		f := &m.feeds[input]
		m.op.row(input, f.batch, f.at)
		if f.at++; f.at < len(f.batch.Sel) {
			continue
		}
		m.op.release(input)
		if f.batch = nil; !f.single {
			f.batch, _ = f.next()
			m.load(input)
		}
	}
}

func (m *merger) load(input int) {
	f := &m.feeds[input]
	if f.at = 0; f.batch != nil {
		m.op.load(input, f.batch)
	}
}

// earliest returns the input whose row comes next, or -1.
func (m *merger) earliest() int {
	best, least := -1, int32(0)
	for i := range m.feeds {
		if f := &m.feeds[i]; f.batch != nil {
			if seq := f.seq(); best < 0 || seq < least || seq == least && m.lastWinsTies {
				best, least = i, seq
			}
		}
	}
	return best
}

// union interleaves streams.
type union struct{ out *output }

func newUnion(s *site) *union { return &union{s.output()} }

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
