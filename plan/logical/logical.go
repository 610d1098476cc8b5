// Package logical is a query as a tree of relational operators: what package
// bind builds, package rewrite improves and package fragment lays out for workers.
//
// Columns are known by id, not by position, and the index of a column in an
// expression is such an id. A node can therefore be moved, or lose a column,
// without renumbering anything above it. Any node can be the input of any other.
//
// Each operator has a file, and declares its properties by the methods of Operator.
//
// A tree belongs to one goroutine. Expressions are never changed in place, so nodes may share them.
package logical

import (
	"slices"

	"github.com/sluice-sql/sluice/internal/data/types"
	"github.com/sluice-sql/sluice/internal/eval/expr"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// ID identifies a column within one query.
type ID int32

// Column is one column of a node's output. Its name is only for people.
type Column struct {
	ID   ID
	Name string
	Type *types.Type
}

// Ref returns the expression that reads the column.
func (c Column) Ref() *pb.Expr {
	return expr.Column(int(c.ID), c.Type)
}

// Node is an operator with its inputs.
type Node struct {
	Op     Operator
	Inputs []*Node
	// Table is set if the output is a table's changes.
	Table bool
	// OldRows makes a stateful node retract the rows that it replaces.
	OldRows bool
	// EveryUpdate keeps a stateful node from merging updates.
	EveryUpdate bool
	// Queryable marks the node whose store answers pull queries.
	Queryable bool
}

// Then returns a node that applies op to n, and is a table if n is.
func (n *Node) Then(op Operator) *Node {
	return &Node{Op: op, Inputs: []*Node{n}, Table: n.Table}
}

// Input returns the first input.
func (n *Node) Input() *Node { return n.Inputs[0] }

// Columns returns the node's output, in the order in which workers see it. The caller may not change it.
func (n *Node) Columns() []Column { return n.Op.Columns(n.Inputs) }

// Key returns the columns that identify a row of the node's output, or nil.
func (n *Node) Key() []Column { return n.Op.Key(n.Inputs) }

// SkipRowWise returns the node whose rows n only filters and projects, which may be n itself.
func (n *Node) SkipRowWise() *Node {
	for n.Op.RowWise() {
		n = n.Input()
	}
	return n
}

// Index returns the position of a column, or -1.
func Index(columns []Column, id ID) int {
	return slices.IndexFunc(columns, func(c Column) bool { return c.ID == id })
}
