package operator

import (
	"cmp"
	"math"
	"slices"

	"github.com/sluice-sql/sluice/internal/data/vector"
	"github.com/sluice-sql/sluice/worker/state"
)

// Never is the time of what is not going to happen.
const Never = math.MaxInt64

// NoRecord is the Meta.Offset of a row that the passing of time released, and no one record.
const NoRecord = -1

// Wait describes a node that holds results until its stream time reaches them: an EMIT FINAL
// aggregate, or with a grace period an outer join of streams or an OVER.
type Wait struct {
	Node uint32
	// Rows counts those that have reached the node since the pipeline was built.
	Rows       int64
	StreamTime int64
	// ClosesAt is the stream time at which the next result may be due, or Never.
	ClosesAt int64
	// HeldTime is at most the time of any row that the node may still put out, or Never.
	HeldTime int64
}

// deadlines is an operator's timers for held results, as the pipeline sees them.
type deadlines struct {
	scope  *nodeScope
	timers *state.Timers
	// An entry is due delay after its time. Its results are at most lead before that time.
	delay, lead int64
	// dueAt, unless nil, stands in for a delay that varies.
	dueAt      func(time int64) int64
	streamTime *int64
	// until is how far TimeOut lets stream time go.
	until int64
	// follows says that the time given to Reach releases results too.
	follows bool
}

// holds makes the node one of the pipeline's Waits.
func (s *nodeScope) holds(d deadlines) *deadlines {
	p := s.pipeline
	d.scope, d.follows = s, d.follows || p.cfg.HoldsReaders
	p.deadlines = append(p.deadlines, &d)
	slices.SortFunc(p.deadlines, func(a, b *deadlines) int {
		return cmp.Compare(p.position(a.scope.node.Id), p.position(b.scope.node.Id))
	})
	return &d
}

func (p *Pipeline) position(node uint32) int {
	return slices.IndexFunc(p.stats, func(s NodeStats) bool { return s.Node == node })
}

func (d *deadlines) next() int64 {
	earliest, ok := d.timers.Earliest()
	if !ok {
		return Never
	}
	if d.dueAt != nil {
		return d.dueAt(earliest)
	}
	return plus(earliest, d.delay)
}

func (d *deadlines) heldTime() int64 {
	earliest, ok := d.timers.Earliest()
	if !ok {
		return Never
	}
	return earliest - d.lead
}

// timeOut stops at each deadline in turn, so stream time goes no further than the held results need.
func (d *deadlines) timeOut(phase phase, advance func(streamTime int64, cause *vector.Meta)) {
	for d.due(phase) {
		advance(d.next(), &endOfStep)
	}
}

// due reports whether a timeout, or the time of other tasks, releases a result.
func (d *deadlines) due(phase phase) bool {
	switch {
	case d == nil || d.next() == Never:
		return false
	case phase == timingOut:
		return d.next() <= d.until
	}
	return d.follows && d.next() <= min(d.scope.pipeline.reached, d.scope.upstream.heldTime())
}

// Waits appends one Wait for each node that can hold results, upstream ones first.
func (p *Pipeline) Waits(waits []Wait) []Wait {
	for _, d := range p.deadlines {
		w := Wait{Node: d.scope.node.Id, StreamTime: *d.streamTime, ClosesAt: d.next(), HeldTime: d.heldTime()}
		for _, input := range d.scope.inputs {
			w.Rows += p.stats[p.position(input.Id)].Rows
		}
		waits = append(waits, w)
	}
	return waits
}

// TimeOut releases the results that a record of the given time would. There is one time for each of Waits.
func (p *Pipeline) TimeOut(times []int64) error {
	for i, d := range p.deadlines {
		d.until = times[i]
	}
	return p.run(timingOut, nil)
}
