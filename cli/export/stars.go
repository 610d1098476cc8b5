package export

import (
	"slices"

	"github.com/sluice-sql/sluice/plan/syntax"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// withStarAsBound spells out the * of a query over one source that has gained columns since. Run again, the * would take those too.
func withStarAsBound(sql string, query *pb.Query, catalog *pb.Catalog) string {
	parsed, _ := syntax.Parse(sql, nil)
	s := plainSelect(parsed)
	if s == nil {
		return sql
	}
	star := slices.IndexFunc(s.Items, func(it *syntax.SelectItem) bool { return it.Star && it.Expr == nil })
	if star < 0 {
		return sql
	}
	results := map[string]bool{}
	for _, column := range catalog.GetSources()[query.GetSink()].GetColumns() {
		results[column.GetName()] = true
	}
	// A column that the source has gained may have the name of another item.
	for _, it := range s.Items {
		delete(results, it.Alias.Value)
	}
	var items []*syntax.SelectItem
	columns := catalog.GetSources()[s.From.Name.Value].GetColumns()
	for _, column := range columns {
		if results[column.GetName()] {
			items = append(items, &syntax.SelectItem{Expr: &syntax.ColumnRef{Name: column.GetName()}})
		}
	}
	if len(items) == len(columns) {
		return sql
	}
	s.Items = slices.Replace(s.Items, star, star+1, items...)
	return syntax.Format(parsed) + ";"
}

// plainSelect returns a statement's SELECT if a * there stands for the columns of one source, under their own names and in their order.
func plainSelect(statement syntax.Statement) *syntax.Select {
	var q *syntax.Query
	switch s := statement.(type) {
	case *syntax.CreateSource:
		q = s.As
	case *syntax.InsertSelect:
		q = s.Query
	}
	if q == nil || len(q.With) > 0 || len(q.Selects) != 1 {
		return nil
	}
	s := q.Selects[0]
	if s.From == nil || s.From.Subquery != nil || s.From.Changes || s.Distinct || s.Qualify != nil || len(s.Joins)+len(s.GroupBy)+len(s.PartitionBy) > 0 {
		return nil
	}
	return s
}
