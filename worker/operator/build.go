package operator

import (
	"errors"
	"fmt"
	"slices"

	"github.com/sluice-sql/sluice/internal/data/types"
	"github.com/sluice-sql/sluice/internal/data/vector"
	"github.com/sluice-sql/sluice/proto/plannode"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// emitter passes a batch downstream.
type emitter func(*vector.Batch)

// unary is an operator with one input.
type unary interface {
	push(b *vector.Batch)
	// finish follows the last batch of a Step, Resume or Flush.
	finish(phase)
}

// builder turns each end of a fragment into a tree of operators. A stateless
// node with several consumers is built once for each.
type builder struct {
	pipeline *Pipeline
	nodes    []*pb.Node
	// position and leaf give a node's index in the fragment and among its leaves.
	position, leaf map[uint32]int
	// requests holds the consumer of each foreign-key join's second output.
	requests map[uint32]emitter
	stateful map[uint32]bool
}

func (p *Pipeline) build(fragment *pb.Fragment) error {
	if err := plannode.Check(fragment); err != nil {
		return err
	}
	b := builder{p, fragment.GetNodes(), map[uint32]int{}, map[uint32]int{}, map[uint32]emitter{}, map[uint32]bool{}}
	p.form = fragment
	var ends []*pb.Node
	for i, n := range b.nodes {
		for _, input := range n.Inputs {
			if _, ok := b.position[input.Node]; !ok {
				return fmt.Errorf("node %d comes before its input %d", n.Id, input.Node)
			}
		}
		b.position[n.Id] = i
		switch {
		case isLeaf(n):
			b.leaf[n.Id], p.leaves = len(p.leaves), append(p.leaves, n)
		case len(n.Inputs) == 0:
			return fmt.Errorf("node %d has no input", n.Id)
		case isEnd(n) && n.Inputs[0].Output > 0:
			b.requests[n.Inputs[0].Node] = b.end(n)
		case isEnd(n):
			ends = append(ends, n)
		}
	}
	p.everything = b.upstreamOf(b.nodes...)
	for _, n := range ends {
		run, err := b.endTree(n)
		if err != nil {
			return err
		}
		p.ends = append(p.ends, run)
	}
	return b.unconsumed()
}

// endTree is tree for an end node.
func (b *builder) endTree(n *pb.Node) (func(), error) {
	emit := b.end(n)
	merged := b.lastVersions(n, emit)
	if merged == nil {
		return b.tree(n.Inputs[0], emit, n.GetShuffleWrite() != nil)
	}
	upstream, err := b.tree(n.Inputs[0], merged.push, false)
	return func() { upstream(); merged.finish(b.pipeline.phase) }, err
}

// unconsumed builds the nodes that lead to no end, such as the store of a table that only pull queries read.
func (b *builder) unconsumed() error {
	consumed := map[uint32]bool{}
	for _, n := range b.nodes {
		for _, input := range n.Inputs {
			consumed[input.Node] = consumed[input.Node] || input.Output == 0
		}
	}
	for _, n := range b.nodes {
		if consumed[n.Id] || isEnd(n) {
			continue
		}
		run, err := b.tree(&pb.Port{Node: n.Id}, func(*vector.Batch) {}, false)
		if err != nil {
			return err
		}
		b.pipeline.ends = append(b.pipeline.ends, run)
	}
	return nil
}

func isLeaf(n *pb.Node) bool    { return plannode.Of(n).Role == plannode.Leaf }
func isRowWise(n *pb.Node) bool { return plannode.Of(n).Role == plannode.RowWise }
func isEnd(n *pb.Node) bool     { return plannode.Of(n).Role == plannode.End }

func (b *builder) node(id uint32) *pb.Node { return b.nodes[b.position[id]] }

// stats returns a node's counts. Nobody reads those of one that only an earlier form of the fragment has.
func (b *builder) stats(n *pb.Node) *NodeStats {
	all := b.pipeline.stats
	if at := slices.IndexFunc(all, func(s NodeStats) bool { return s.Node == n.Id }); at >= 0 {
		return &all[at]
	}
	return new(NodeStats)
}

// counted counts a node's rows, and keeps empty batches from its consumer.
func (b *builder) counted(n *pb.Node, emit emitter) emitter {
	stats := b.stats(n)
	return func(batch *vector.Batch) {
		if len(batch.Sel) > 0 {
			stats.Rows += int64(len(batch.Sel))
			emit(batch)
		}
	}
}

func (b *builder) end(n *pb.Node) emitter {
	p := b.pipeline
	emit := b.counted(n, func(batch *vector.Batch) {
		if p.err == nil {
			p.fail(p.cfg.Emit(n, batch))
		}
	})
	if n.GetShuffleWrite() != nil {
		return b.withoutKeyless(n, emit)
	}
	var current selection
	return func(batch *vector.Batch) { emit(current.without(batch, vector.Retract)) }
}

// tree returns a function that runs a node and all that leads to it, for one phase.
// wantsOld says whether emit has a use for retractions.
func (b *builder) tree(port *pb.Port, emit emitter, wantsOld bool) (func(), error) {
	p, n := b.pipeline, b.node(port.Node)
	if port.Output > 0 {
		return nil, fmt.Errorf("output %d of node %d must lead straight to a shuffle", port.Output, n.Id)
	}
	emit = b.counted(n, emit)
	if isLeaf(n) {
		leaf := b.leaf[n.Id]
		return func() {
			if leaf < len(p.inputs) && p.inputs[leaf] != nil {
				emit(p.inputs[leaf])
			}
		}, nil
	}
	s := b.scope(n, emit, wantsOld)
	if err := b.claimStores(n); err != nil {
		return nil, fmt.Errorf("node %d: %w", n.Id, err)
	}
	if len(n.Inputs) > 1 || n.GetForeignKeyResolve() != nil {
		return b.merged(s)
	}
	op, inputOld, err := newUnary(s)
	if err != nil {
		return nil, fmt.Errorf("node %d: %w", n.Id, err)
	}
	push := func(batch *vector.Batch) {
		s.taking[0].Batch = batch
		op.push(batch)
	}
	upstream, err := b.tree(n.Inputs[0], push, inputOld)
	return func() { upstream(); op.finish(p.phase) }, err
}

func (b *builder) scope(n *pb.Node, emit emitter, wantsOld bool) *nodeScope {
	s := &nodeScope{
		pipeline: b.pipeline, node: n, columns: columnTypes(n), firstStore: n.FirstStore, emit: emit,
		wantsOld: wantsOld, stats: b.stats(n), taking: make([]inputBatch, len(n.Inputs)),
	}
	for _, input := range n.Inputs {
		s.inputs = append(s.inputs, b.node(input.Node))
	}
	s.upstream = b.upstreamOf(s.inputs...)
	return s
}

func columnTypes(n *pb.Node) []*types.Type { return types.Of(types.FieldsFromProto(n.Columns)) }

func (b *builder) claimStores(n *pb.Node) error {
	switch {
	case plannode.Of(n).State == plannode.Stateless:
		return nil
	case n.FirstStore == 0 || b.pipeline.cfg.State == nil:
		return errors.New("a stateful node has no store")
	case b.stateful[n.Id]:
		return errors.New("a stateful node has more than one consumer")
	}
	b.stateful[n.Id] = true
	return nil
}

// newUnary also reports whether the operator has a use for retractions.
func newUnary(s *nodeScope) (op unary, wantsOld bool, err error) {
	switch spec := s.node.Operator.(type) {
	case *pb.Node_Filter:
		op, err = newFilter(s, spec.Filter)
		return op, s.node.Table, err
	case *pb.Node_Project:
		op, err = newProject(s, spec.Project)
		return op, s.wantsOld, err
	case *pb.Node_Explode:
		op, err = newExplode(s, spec.Explode)
		return op, false, err
	case *pb.Node_Changes:
		return newChanges(s, spec.Changes), true, nil
	case *pb.Node_Latest:
		return newLatest(s, spec.Latest), false, nil
	case *pb.Node_Materialize:
		op, err = newMaterialize(s, spec.Materialize)
		return op, false, err
	case *pb.Node_ForeignKeySubscribe:
		return newForeignKeySubscribe(s, spec.ForeignKeySubscribe), false, nil
	case *pb.Node_Over:
		op, err = newOver(s, spec.Over)
		return op, true, err
	case *pb.Node_Aggregate:
		op, err = newAggregate(s, spec.Aggregate)
		return op, true, err
	}
	return nil, false, plannode.ErrUnknownOperator
}

func (b *builder) merged(s *nodeScope) (func(), error) {
	op, err := b.newMerging(s)
	if err != nil {
		return nil, fmt.Errorf("node %d: %w", s.node.Id, err)
	}
	m := &merger{op: op, taking: s.taking, inputs: make([]mergeInput, len(s.inputs)), lastWinsTies: plannode.LooksUp(s.node)}
	for i, port := range s.node.Inputs {
		in := &m.inputs[i]
		input := s.inputs[i]
		for isRowWise(input) || input.GetLatest() != nil {
			input = b.node(input.Inputs[0].Node)
		}
		in.single = isLeaf(input)
		if in.run, err = b.tree(port, in.take, s.node.GetGeneralJoin() != nil); err != nil {
			return nil, err
		}
	}
	return func() { m.run(); op.finish(b.pipeline.phase) }, nil
}

func (b *builder) newMerging(s *nodeScope) (merging, error) {
	switch spec := s.node.Operator.(type) {
	case *pb.Node_Union:
		return newUnion(s), nil
	case *pb.Node_StreamTableJoin:
		return newStreamTableJoin(s, spec.StreamTableJoin)
	case *pb.Node_StreamStreamJoin:
		return newStreamStreamJoin(s, spec.StreamStreamJoin)
	case *pb.Node_TableTableJoin:
		join := spec.TableTableJoin.GetJoin()
		return withOldRows(s, len(join.GetLeftKeys()), func(s *nodeScope) (merging, error) { return newTableTableJoin(s, spec.TableTableJoin) })
	case *pb.Node_GeneralJoin:
		return newGeneralJoin(s, spec.GeneralJoin)
	case *pb.Node_ForeignKeyLeft:
		requests := b.requests[s.node.Id]
		if requests == nil {
			return nil, errors.New("a foreign-key join's requests lead nowhere")
		}
		return withOldRows(s, len(spec.ForeignKeyLeft.LeftKeys), func(s *nodeScope) (merging, error) {
			return newForeignKeyLeft(s, spec.ForeignKeyLeft, requests), nil
		})
	case *pb.Node_ForeignKeyResolve:
		return withOldRows(s, int(spec.ForeignKeyResolve.Keys), func(s *nodeScope) (merging, error) {
			return newForeignKeyResolve(s, spec.ForeignKeyResolve), nil
		})
	case *pb.Node_ForeignKeyRight:
		return newForeignKeyRight(s, spec.ForeignKeyRight), nil
	}
	return nil, plannode.ErrUnknownOperator
}
