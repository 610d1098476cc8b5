package rewrite

import (
	"slices"

	"github.com/sluice-sql/sluice/internal/format"
	"github.com/sluice-sql/sluice/plan/logical"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// version1Passes give a plan the shape of version 1, whose state and shuffles a replacement must find where they are.
// That version has no Latest, stores no volatile value, and takes a source to be partitioned by its key.
var version1Passes = []pass{
	foldConstants, pushFilters, expireScans, placeState, placeVersion1Shuffles, aggregatePartials, keepLookups, pruneColumns, mergeProjections,
}

// expireScans stores each table that has a TTL where it is read.
func expireScans(root *logical.Node, _ Options) *logical.Node {
	return logical.Transform(root, func(n *logical.Node) *logical.Node {
		if scan, ok := n.Op.(*logical.Scan); ok && scan.TTL > 0 {
			return n.Then(&logical.Materialize{Keys: scan.Keys, TTL: scan.TTL})
		}
		return n
	})
}

// trusted is a distribution that may be the work of a topic's producers.
type trusted struct {
	logical.Distribution
	// hashed is the encoding of the key that those hashed. It is nil after a shuffle.
	hashed *pb.Serde
}

func placedBy(keys []logical.Column, partitions int32) logical.Distribution {
	return (&logical.Shuffle{Keys: keys, Partitions: partitions}).Distribution(nil)
}

func placeVersion1Shuffles(root *logical.Node, _ Options) *logical.Node {
	logical.Derive(root, func(n *logical.Node, inputs []trusted) trusted {
		shuffle := func(input int, partitions int32) {
			placement, keys := n.Op.Requires(input)
			op := &logical.Shuffle{Keys: keys, Partitions: partitions, Broadcast: placement == logical.EveryTask}
			n.Inputs[input], inputs[input] = n.Inputs[input].Then(op), trusted{Distribution: op.Distribution(nil)}
		}
		switch op := n.Op.(type) {
		case *logical.Scan:
			topic := op.Source.Topic
			return trusted{placedBy(op.Keys[:len(topic.GetKey().GetColumns())], topic.Partitions), topic.Key}
		case *logical.Aggregate:
			if !inputs[0].Groups(op.Keys) {
				shuffle(0, inputs[0].Partitions)
			}
		case *logical.Join:
			placeVersion1Join(op, inputs[0], inputs[1], shuffle)
		}
		var distributions []logical.Distribution
		for _, input := range inputs {
			distributions = append(distributions, input.Distribution)
		}
		out := trusted{n.Op.Distribution(distributions), inputs[0].hashed}
		if _, ok := n.Op.(*logical.Union); ok && slices.ContainsFunc(inputs, func(input trusted) bool { return !linesUp(input, out) }) {
			return trusted{Distribution: logical.Distribution{Partitions: out.Partitions}}
		}
		return out
	})
	return root
}

func placeVersion1Join(join *logical.Join, left, right trusted, shuffle func(input int, partitions int32)) {
	_, leftKeys := join.Requires(0)
	_, rightKeys := join.Requires(1)
	leftKeyed, rightKeyed := left.KeyedBy(leftKeys), right.KeyedBy(rightKeys)
	leftShuffled, rightShuffled := leftKeyed && left.hashed == nil, rightKeyed && right.hashed == nil
	switch {
	case join.Method == logical.ForeignKey:
		if !rightShuffled {
			shuffle(1, right.Partitions)
		}
	case join.Broadcast != "":
		shuffle(1, left.Partitions)
	case !leftKeyed || !rightKeyed || !linesUp(left, right):
		partitions := left.Partitions
		if !leftShuffled {
			partitions = max(partitions, right.Partitions)
			shuffle(0, partitions)
		}
		if !rightShuffled || right.Partitions != partitions {
			shuffle(1, partitions)
		}
	}
}

// linesUp reports whether equal keys were taken to be in the same partition of two inputs: if both are shuffled,
// or both are topics that write them as equal bytes. A registry's formats do not, since they add a schema's id.
func linesUp(x, y trusted) bool {
	a, b := x.hashed, y.hashed
	if x.Partitions != y.Partitions || a == nil || b == nil {
		return x.Partitions == y.Partitions && a == b
	}
	return a.Format == b.Format && !format.UsesRegistry(a.Format) && a.Delimiter == b.Delimiter &&
		a.Unwrapped == b.Unwrapped && a.ProtobufNulls == b.ProtobufNulls &&
		(len(a.Columns) == 1 || slices.EqualFunc(a.Columns, b.Columns, func(x, y *pb.Field) bool { return x.Name == y.Name }))
}
