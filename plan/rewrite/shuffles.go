package rewrite

import (
	"fmt"

	"github.com/sluice-sql/sluice/plan/logical"
)

// placeShuffles adds a shuffle wherever an operator requires rows in a task and they might be elsewhere.
func placeShuffles(root *logical.Node, _ Options) *logical.Node {
	logical.Derive(root, func(n *logical.Node, inputs []logical.Distribution) logical.Distribution {
		for i, have := range inputs {
			if shuffle := neededShuffle(n.Op, i, inputs); shuffle != nil {
				n.Inputs[i] = n.Inputs[i].Then(shuffle)
				inputs[i] = shuffle.Distribution([]logical.Distribution{have})
			}
		}
		return n.Op.Distribution(inputs)
	})
	return root
}

// neededShuffle returns nil if an earlier shuffle has put an input where the operator needs it.
func neededShuffle(op logical.Operator, input int, inputs []logical.Distribution) *logical.Shuffle {
	have := inputs[input]
	placement, keys := op.Requires(input)
	var placed bool
	switch placement {
	case logical.AnyTask:
		placed = true
	case logical.Grouped:
		placed = have.Groups(keys)
	case logical.Hashed:
		placed = have.KeyedBy(keys)
	case logical.EveryTask:
		return &logical.Shuffle{Partitions: inputs[0].Partitions, Broadcast: true}
	default:
		panic(fmt.Sprintf("rewrite: %T requires the unknown placement %d", op, placement))
	}
	if placed {
		return nil
	}
	return &logical.Shuffle{Keys: keys, Partitions: have.Partitions}
}
