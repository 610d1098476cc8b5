package rewrite

import (
	"slices"

	"github.com/sluice-sql/sluice/internal/format"
	"github.com/sluice-sql/sluice/plan/logical"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// placement says how a node's rows are spread over tasks.
type placement struct {
	partitions int32
	// keys has, for each part of the key that decides a row's task, the columns that hold it.
	keys [][]logical.ID
	// producer is the encoding that the topic's producers hashed. It is nil after a shuffle.
	producer *pb.Serde
}

// placeShuffles adds a shuffle wherever rows with equal keys must meet and might not.
func placeShuffles(root *logical.Node, _ Options) *logical.Node {
	place(root)
	return root
}

func place(n *logical.Node) placement {
	switch op := n.Op.(type) {
	case *logical.Scan:
		topic := op.Source.Topic
		keys := op.Keys[:len(topic.GetKey().GetColumns())] // window bounds are not hashed
		return placement{partitions: topic.Partitions, keys: keyParts(keys), producer: topic.Key}
	case *logical.Project:
		return place(n.Input()).through(op.Outputs)
	case *logical.Aggregate:
		p := place(n.Input())
		if !p.gathers(op.Keys) {
			p = shuffle(n, 0, op.Keys, p.partitions)
		}
		return p.through(logical.Pass(op.Keys))
	case *logical.Join:
		return placeJoin(n, op)
	case *logical.Union:
		return placeUnion(n)
	default:
		return place(n.Input())
	}
}

// placeUnion runs a union where its inputs are, in as many tasks as the widest has. The key survives if all place it alike.
func placeUnion(n *logical.Node) placement {
	all := place(n.Input())
	for _, input := range n.Inputs[1:] {
		p := place(input)
		alike := p.producer == nil && all.producer == nil || sameBytes(p.producer, all.producer)
		if !alike || p.partitions != all.partitions || !slices.EqualFunc(p.keys, all.keys, slices.Equal) {
			all = placement{partitions: max(p.partitions, all.partitions)}
		}
	}
	return all
}

func placeJoin(n *logical.Node, join *logical.Join) placement {
	left, right := place(n.Inputs[0]), place(n.Inputs[1])
	width := len(join.LeftKeys) - join.WindowKeys
	leftKeys, rightKeys := join.LeftKeys[:width], join.RightKeys[:width]
	leftKeyed, rightKeyed := left.keyedBy(leftKeys), right.keyedBy(rightKeys)
	leftShuffled, rightShuffled := leftKeyed && left.producer == nil, rightKeyed && right.producer == nil

	if join.Method == logical.ForeignKey {
		// The left rows stay where they are and send requests, by Sluice's hash, to the right ones.
		if !rightShuffled {
			shuffle(n, 1, rightKeys, right.partitions)
		}
		return left.through(logical.Pass(join.Keys))
	}

	if join.Broadcast != "" {
		n.Inputs[1] = n.Inputs[1].Then(&logical.Shuffle{Partitions: left.partitions, Broadcast: true})
		if !leftKeyed {
			return left.through(logical.Pass(join.LeftColumns))
		}
		left.keys = keyParts(join.Keys[:width])
		return left
	}

	// A topic may have been written with any partitioner, so it lines up only with one like
	// it, and never with a shuffle. Either both sides stay or both go by Sluice's hash.
	if !leftKeyed || !rightKeyed || left.partitions != right.partitions || !sameBytes(left.producer, right.producer) {
		partitions := max(left.partitions, right.partitions)
		if leftShuffled {
			partitions = left.partitions
		} else {
			left = shuffle(n, 0, leftKeys, partitions)
		}
		if !rightShuffled || right.partitions != partitions {
			shuffle(n, 1, rightKeys, partitions)
		}
	}
	left.keys = keyParts(join.Keys[:width])
	return left
}

// sameBytes reports whether equal keys are written as equal bytes. Registry formats
// put a schema's id in the key, which differs between topics and over time.
func sameBytes(a, b *pb.Serde) bool {
	if a == nil || b == nil {
		return false
	}
	return a.Format == b.Format && !format.UsesRegistry(a.Format) && a.Delimiter == b.Delimiter &&
		a.Unwrapped == b.Unwrapped && a.ProtobufNulls == b.ProtobufNulls &&
		(len(a.Columns) == 1 || slices.EqualFunc(a.Columns, b.Columns, func(x, y *pb.Field) bool { return x.Name == y.Name }))
}

func shuffle(n *logical.Node, input int, keys []logical.Column, partitions int32) placement {
	n.Inputs[input] = n.Inputs[input].Then(&logical.Shuffle{Keys: keys, Partitions: partitions})
	return placement{partitions: partitions, keys: keyParts(keys)}
}

func keyParts(keys []logical.Column) [][]logical.ID {
	parts := make([][]logical.ID, len(keys))
	for i, key := range keys {
		parts[i] = []logical.ID{key.ID}
	}
	return parts
}

// through follows the key into the outputs that pass it on.
func (p placement) through(outputs []logical.Output) placement {
	parts := make([][]logical.ID, len(p.keys))
	for i, holders := range p.keys {
		for _, output := range outputs {
			if id, ok := logical.ColumnOf(output.Expr); ok && slices.Contains(holders, id) {
				parts[i] = append(parts[i], output.ID)
			}
		}
	}
	p.keys = parts
	return p
}

// keyedBy reports whether exactly these columns, in this order, decide a row's task.
func (p placement) keyedBy(keys []logical.Column) bool {
	return slices.EqualFunc(p.keys, keys, func(holders []logical.ID, key logical.Column) bool {
		return slices.Contains(holders, key.ID)
	})
}

// gathers reports whether rows that agree on these columns are in one task.
func (p placement) gathers(keys []logical.Column) bool {
	for _, holders := range p.keys {
		if !slices.ContainsFunc(keys, func(key logical.Column) bool { return slices.Contains(holders, key.ID) }) {
			return false
		}
	}
	return len(p.keys) > 0
}
