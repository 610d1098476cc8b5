package operator

import (
	"math"
	"slices"

	"github.com/sluice-sql/sluice/internal/data/vector"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// inputHold is what a task has said of the rows that are held back before one of its leaves.
type inputHold struct {
	canHold bool
	time    int64
}

// Hold says that the writers of a leaf can hold rows back, and that after the next Step none
// of those is earlier than time. It reports whether that is later than before.
func (p *Pipeline) Hold(leaf int, time int64) (rose bool) {
	rose = time > p.inputHolds[leaf].time
	p.inputHolds[leaf] = inputHold{true, time}
	return rose
}

// Follows reports whether a node releases its results by the time of other tasks, and so has a use for Reach.
func (p *Pipeline) Follows() bool {
	return slices.ContainsFunc(p.deadlines, func(d *deadlines) bool { return d.follows })
}

// WaitsTwice reports whether an OVER's rows have already waited upstream. Its own would then only show the time a grace period late.
func (p *Pipeline) WaitsTwice() bool {
	return slices.ContainsFunc(p.deadlines, func(d *deadlines) bool { return d.scope.node.GetOver() != nil && d.scope.upstream.canHold() })
}

// Reach says that after the next Step the inputs have got to time, if only with rows that
// went to other tasks. It reports whether that is later than before.
func (p *Pipeline) Reach(time int64) (rose bool) {
	rose, p.reached = time > p.reached, max(p.reached, time)
	return rose
}

// CanHold reports whether rows may come out long after their time.
func (p *Pipeline) CanHold() bool { return p.everything.canHold() }

// HeldTime returns the earliest time of a row that the pipeline or its inputs still hold back, or Never.
func (p *Pipeline) HeldTime() int64 { return p.everything.heldTime() }

// upstream is the leaves and the nodes that lead to a node, as far as they can hold rows back.
type upstream struct {
	pipeline *Pipeline
	leaves   []int
	nodes    []uint32
}

func (b *builder) upstreamOf(nodes ...*pb.Node) *upstream {
	u := &upstream{pipeline: b.pipeline}
	var visit func(n *pb.Node)
	visit = func(n *pb.Node) {
		if slices.Contains(u.nodes, n.Id) {
			return
		}
		if u.nodes = append(u.nodes, n.Id); isLeaf(n) {
			u.leaves = append(u.leaves, b.leaf[n.Id])
		}
		for _, input := range n.Inputs {
			visit(b.node(input.Node))
		}
	}
	for _, n := range nodes {
		visit(n)
	}
	return u
}

func (u *upstream) has(d *deadlines) bool { return slices.Contains(u.nodes, d.scope.node.Id) }

func (u *upstream) canHold() bool {
	return slices.ContainsFunc(u.leaves, func(leaf int) bool { return u.pipeline.inputHolds[leaf].canHold }) ||
		slices.ContainsFunc(u.pipeline.deadlines, u.has)
}

func (u *upstream) heldTime() int64 {
	held := int64(Never)
	for _, leaf := range u.leaves {
		if hold := u.pipeline.inputHolds[leaf]; hold.canHold {
			held = min(held, hold.time)
		}
	}
	for _, d := range u.pipeline.deadlines {
		if u.has(d) {
			held = min(held, d.heldTime())
		}
	}
	return held
}

// streamTime is the time by which a node closes windows and finds rows late: the latest of its rows', but not
// past one that is held back upstream. What is held is known only between steps, so behind a node that can
// hold rows it stands still during a step, and catches up at the end.
type streamTime struct {
	register
	// seen is the latest time of the rows that came while it stood still.
	seen     register
	upstream *upstream
	still    bool
}

// streamTime keeps its value and seen under two keys.
func (s *nodeScope) streamTime(key, seenKey byte) streamTime {
	return streamTime{register: s.register(key), seen: s.register(seenKey), upstream: s.upstream}
}

// load must come before the rows of each batch.
func (t *streamTime) load() { t.still = t.upstream.canHold() }

func (t *streamTime) observe(meta *vector.Meta) {
	if t.still {
		t.seen.advance(meta.StreamTime())
	} else {
		t.advance(meta.StreamTime())
	}
}

// catchUp ends a step, and reports whether the time moved.
func (t *streamTime) catchUp() bool {
	before := t.value
	if t.seen.value > before {
		t.advance(min(t.seen.value, t.upstream.heldTime()))
	}
	return t.value > before
}

func (t *streamTime) latest() int64 { return max(t.value, t.seen.value) }

func (t *streamTime) save() {
	t.register.save()
	t.seen.save()
}

// endOfStep is the cause of the rows that a node gives when its stream time catches up.
var endOfStep = vector.Meta{Offset: NoRecord, Seq: math.MaxInt32}
