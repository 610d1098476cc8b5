// Package operator runs the nodes of a plan fragment over column batches.
//
// A Pipeline holds everything between a fragment's leaves (Scan, ShuffleRead) and its
// ends (Sink, ShuffleWrite, Deliver). It knows nothing of Kafka or the wall clock: rows
// go in, and rows and changes to state come out. Call Step with each set of decoded
// batches, Resume while Pending, and Flush before each commit. After an error or an
// abort, throw the pipeline away and build another over the committed state.
//
// A batch belongs to the operator that filled it and lasts until the call that passes
// it on returns. Nothing here is safe for concurrent use, but a TableReader reads only
// committed state, so it may run beside the task's pipeline.
//
// The layout of each store is described beside its operator. The layouts carry the
// version of the plan that names the stores.
package operator

import (
	"fmt"

	"github.com/sluice-sql/sluice/internal/data/vector"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
	"github.com/sluice-sql/sluice/worker/state"
)

// Config is what a pipeline needs from its task.
type Config struct {
	Settings  *pb.QuerySettings
	Partition int32
	// Plan, if set, is the one that the fragment is part of.
	Plan *pb.Plan
	// State may be nil if the fragment has only stateless nodes.
	State *state.Task
	// Emit takes the input of an end node, and must be done with the batch when it returns.
	// The batch is never empty. Only a ShuffleWrite gets retractions.
	Emit func(end *pb.Node, b *vector.Batch) error
	// Reject is told of each row that is left out and each value that is lost. It may be nil.
	Reject func(Failure)
	// Withhold says that a stream's row on which an expression fails goes no further.
	Withhold bool
	// HoldsReaders says that other queries wait for EMIT FINAL results, so those of quiet keys follow Reach.
	HoldsReaders bool
	// StoredRowBytes, if set, gives the size of the largest row that state can keep. It is asked only about large rows.
	StoredRowBytes func() int
	// ReadersTime, if set, gives a record time that no reader of the fragment's shuffles has passed.
	ReadersTime func() int64
	// MissedKeys, if set, is told which keys the joins do not find.
	MissedKeys *MissedKeys
}

// NodeStats counts what a node has done since the pipeline was built.
type NodeStats struct {
	Node uint32
	// Rows is the number of rows that the node put out.
	Rows int64
	// JoinMisses is the number of rows that were looked up in a table and not found.
	JoinMisses int64
}

// phase says why the operators are being run.
type phase uint8

const (
	stepping phase = iota
	resuming
	flushing
	timingOut
)

// Pipeline is one fragment's operators on one partition.
type Pipeline struct {
	cfg Config
	// form is the fragment, or one of its earlier forms. stats always has the fragment's own nodes.
	form   *pb.Fragment
	leaves []*pb.Node
	stats  []NodeStats
	// ends holds one function for each end node, which runs all that leads to it.
	ends []func()
	// unfinished holds one function for each operator that can leave work for Resume.
	unfinished []func() bool
	backlogs   []*joinBacklog
	// deadlines has those of each operator that holds results, in the fragment's order.
	deadlines []*deadlines
	// inputHolds parallels leaves. It and reached are what the task has said through Hold and Reach.
	inputHolds []inputHold
	reached    int64
	// everything is all that leads to the ends.
	everything *upstream

	phase  phase
	inputs []*vector.Batch
	err    error
	// inputEnded is set by EndInput.
	inputEnded bool
	// merged is what TakeMerged returns, and slow what MayBeSlow does.
	merged, slow bool
}

// New builds a fragment's operators, which carry on from what cfg.State holds.
func New(fragment *pb.Fragment, cfg Config) (*Pipeline, error) {
	if cfg.Reject == nil {
		cfg.Reject = func(Failure) {}
	}
	p := &Pipeline{cfg: cfg}
	for _, n := range fragment.GetNodes() {
		if p.stats = append(p.stats, NodeStats{Node: n.Id}); isLeaf(n) {
			p.inputHolds = append(p.inputHolds, inputHold{})
		}
	}
	if err := p.build(fragment); err != nil {
		return nil, fmt.Errorf("fragment %d: %w", fragment.GetId(), err)
	}
	return p, p.failure()
}

// Switch has the next steps run another form of the fragment, on the same state: one of Fragment.earlier, or itself.
func (p *Pipeline) Switch(form *pb.Fragment) error {
	if form == p.form {
		return nil
	}
	if err := p.Flush(); err != nil {
		return err
	}
	p.leaves, p.ends, p.unfinished, p.backlogs, p.deadlines = nil, nil, nil, nil, nil
	p.fail(p.build(form))
	return p.failure()
}

// Node returns a node of the form that is running, or nil.
func (p *Pipeline) Node(id uint32) *pb.Node {
	for _, n := range p.form.GetNodes() {
		if n.Id == id {
			return n
		}
	}
	return nil
}

// Leaves returns the Scan and ShuffleRead nodes, in the fragment's order.
func (p *Pipeline) Leaves() []*pb.Node { return p.leaves }

// Step processes one batch, or nil, for each of Leaves. Meta.Seq orders rows across the
// batches. A retraction must be in the same step as the row that follows it.
func (p *Pipeline) Step(inputs []*vector.Batch) error { return p.run(stepping, inputs) }

// Pending reports whether a large fan-out is unfinished, or an OVER has rows left after EndInput.
// A fan-out's cursor is in state, so the task may commit before it calls Resume.
func (p *Pipeline) Pending() bool {
	for _, unfinished := range p.unfinished {
		if unfinished() {
			return true
		}
	}
	return false
}

// EndInput says that there will be no more steps. What waited for that is then Pending.
func (p *Pipeline) EndInput() { p.inputEnded = true }

// Resume does a bounded part of the pending work.
func (p *Pipeline) Resume() error { return p.run(resuming, nil) }

// Flush emits what was held back for merging, removes expired state, and writes all
// that must survive to the stores. Call it directly before each Freeze of the state.
func (p *Pipeline) Flush() error { return p.run(flushing, nil) }

// TakeMerged reports whether an update of a table has been merged into a later one since it was last called.
func (p *Pipeline) TakeMerged() (merged bool) {
	merged, p.merged = p.merged, false
	return merged
}

// MayBeSlow reports whether one short row can take seconds, so that steps should have few.
func (p *Pipeline) MayBeSlow() bool { return p.slow }

// Stats returns each node's counts, in the fragment's order. They change with the next call.
func (p *Pipeline) Stats() []NodeStats { return p.stats }

func (p *Pipeline) run(phase phase, inputs []*vector.Batch) error {
	p.phase, p.inputs = phase, inputs
	for _, end := range p.ends {
		if p.err == nil {
			end()
		}
	}
	p.inputs = nil
	return p.failure()
}

// fail keeps the first error. The operators run on to the end of the call, but nothing more is emitted.
func (p *Pipeline) fail(err error) {
	if p.err == nil {
		p.err = err
	}
}

func (p *Pipeline) failure() error {
	if p.cfg.State != nil && p.cfg.State.Err() != nil {
		return p.cfg.State.Err()
	}
	return p.err
}
