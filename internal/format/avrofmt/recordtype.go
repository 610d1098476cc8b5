package avrofmt

import "github.com/sluice-sql/sluice/internal/format/codec"

// Branch returns the record with the full name, if that is n or a branch of n, and else nil.
func (n *Node) Branch(fullName string) *Node {
	for _, branch := range n.branches() {
		if branch.Kind == Record && branch.Name == fullName {
			return branch
		}
	}
	return nil
}

// Defines implements [codec.Schema].
func (n *Node) Defines(recordType string) (bool, error) { return n.Branch(recordType) != nil, nil }

// TypeNamer implements [codec.Schema]. Under a union, the type is the payload's branch.
func (n *Node) TypeNamer() codec.TypeNamer {
	return func(payload []byte) (string, error) {
		node := n
		if n.Kind == Union {
			c := cursor{data: payload}
			branch := c.index(len(n.Branches))
			if branch < 0 {
				return "", c.err
			}
			node = n.Branches[branch]
		}
		if node.Kind == Null {
			return "", codec.ErrNull
		}
		return node.Name, nil
	}
}
