package rewrite

import (
	"fmt"
	"slices"

	"github.com/sluice-sql/sluice/plan/logical"
)

// placeShuffles adds a shuffle wherever an operator requires rows in a task and they might be elsewhere.
func placeShuffles(root *logical.Node, _ Options) *logical.Node {
	logical.Derive(root, func(n *logical.Node, inputs []logical.Distribution) logical.Distribution {
		p := placer{n, inputs}
		p.meetRequirements()
		return n.Op.Distribution(p.inputs)
	})
	return root
}

// placer shuffles the inputs of one node, and keeps their distributions up to date.
type placer struct {
	node   *logical.Node
	inputs []logical.Distribution
}

// keyedInput is an input and the columns by which it must be placed.
type keyedInput struct {
	index int
	keys  []logical.Column
}

func (p placer) meetRequirements() {
	var together []keyedInput
	for i, have := range p.inputs {
		switch placement, keys := p.node.Op.Requires(i); placement {
		case logical.AnyTask:
		case logical.Grouped:
			if !have.Groups(keys) {
				p.shuffle(i, &logical.Shuffle{Keys: keys, Partitions: have.Partitions})
			}
		case logical.Hashed:
			p.hash(keyedInput{i, keys}, have.Partitions)
		case logical.EveryTask:
			p.shuffle(i, &logical.Shuffle{Partitions: p.inputs[0].Partitions, Broadcast: true})
		case logical.CoPartitioned:
			together = append(together, keyedInput{i, keys})
		default:
			panic(fmt.Sprintf("rewrite: %T requires the unknown placement %d", p.node.Op, placement))
		}
	}
	if len(together) > 0 {
		p.coPartition(together)
	}
}

// coPartition leaves all the inputs where they are, or places all by Sluice's hash.
func (p placer) coPartition(inputs []keyedInput) {
	first := p.inputs[inputs[0].index]
	misplaced := func(in keyedInput) bool {
		have := p.inputs[in.index]
		return !have.KeyedBy(in.keys) || !have.LinesUpWith(first)
	}
	if !slices.ContainsFunc(inputs, misplaced) {
		return
	}
	partitions := first.Partitions
	if !first.HashedBy(inputs[0].keys) {
		for _, in := range inputs {
			partitions = max(partitions, p.inputs[in.index].Partitions)
		}
	}
	for _, in := range inputs {
		p.hash(in, partitions)
	}
}

// hash shuffles an input, unless an earlier shuffle has done the same.
func (p placer) hash(in keyedInput, partitions int32) {
	if have := p.inputs[in.index]; !have.HashedBy(in.keys) || have.Partitions != partitions {
		p.shuffle(in.index, &logical.Shuffle{Keys: in.keys, Partitions: partitions})
	}
}

func (p placer) shuffle(input int, shuffle *logical.Shuffle) {
	p.node.Inputs[input] = p.node.Inputs[input].Then(shuffle)
	p.inputs[input] = shuffle.Distribution(p.inputs[input : input+1])
}
