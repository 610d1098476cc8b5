package check

import (
	"cmp"
	"slices"

	"github.com/sluice-sql/sluice/plan/syntax"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// join points out the joins that match other rows than ksqlDB's.
func (r *remarks) join(n *pb.Node) {
	if n.GetStreamTableJoin().GetHistoryMs() > 0 {
		r.add(at("JOIN"), "an event that is out of order gets the table's row as of its time, where ksqlDB gives the current one; "+
			"give the table HISTORY = '0 SECONDS' to keep that")
	}
	if j := n.GetStreamStreamJoin(); j.GetJoin().GetKind() == pb.JoinKind_JOIN_KIND_RIGHT && j.BeforeMs != j.AfterMs {
		r.add(at("RIGHT JOIN"), "WITHIN (before, after) means what it does in other joins, where ksqlDB swaps the two; swap them to keep that")
	}
}

func at(place string) func() string { return func() string { return place } }

// paddedKeys points out an ON that uses the join column of a side which an earlier outer join pads.
// It leaves subqueries alone, since ksqlDB has none.
func paddedKeys(statement syntax.Statement) []string {
	r := &remarks{}
	for _, s := range selectsOf(statement) {
		var padded []string
		for _, join := range s.Joins {
			joined := cmp.Or(join.Right.Alias.Value, join.Right.Name.Value)
			var pads []string
			syntax.Walk(join.On, func(e syntax.Expr) bool {
				if column, ok := e.(*syntax.ColumnRef); ok {
					name := syntax.Format(column)
					if slices.Contains(padded, name) {
						r.add(at(name), "it is NULL where an earlier outer join found no match, and then matches nothing, where ksqlDB joins on the other side's key")
					}
					if join.Kind == syntax.LeftJoin && column.Source == joined || join.Kind == syntax.RightJoin && column.Source != joined {
						pads = append(pads, name)
					}
				}
				return true
			})
			padded = append(padded, pads...)
		}
	}
	return r.lines
}

func selectsOf(statement syntax.Statement) []*syntax.Select {
	switch s := statement.(type) {
	case *syntax.Query:
		return s.Selects
	case *syntax.InsertSelect:
		return s.Query.Selects
	case *syntax.CreateSource:
		if s.As != nil {
			return s.As.Selects
		}
	}
	return nil
}
