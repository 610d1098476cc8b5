package inspect

import (
	"maps"
	"slices"
	"strings"

	"github.com/sluice-sql/sluice/coordinator/tabular"
	"github.com/sluice-sql/sluice/plan"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

func showViews(catalog *pb.Catalog) *pb.StatementResult {
	table := tabular.New("", tabular.TextColumn("Name"), tabular.TextColumn("Gives"), tabular.TextColumn("Reads"))
	found := &pb.ViewList{}
	for _, name := range slices.Sorted(maps.Keys(catalog.Views)) {
		d := plan.DescribeView(catalog, name)
		found.Views = append(found.Views, d)
		tabular.AddRow(table, tabular.Text(name), tabular.Text(viewGives(d)), tabular.Text(strings.Join(d.Reads, ", ")))
	}
	return &pb.StatementResult{Tables: []*pb.ResultTable{table}, Detail: &pb.StatementResult_Views{Views: found}}
}

func viewGives(d *pb.ViewDescription) string {
	switch {
	case d.Error != "":
		return "an error: " + d.Error
	case d.OnlyPulled:
		return "rows for pull queries"
	}
	return string(plan.KindOf(&pb.Source{Table: d.Table}))
}

func describeView(catalog *pb.Catalog, name string) *pb.StatementResult {
	d := plan.DescribeView(catalog, name)
	columns, about := columnsTable(&pb.Source{Table: d.Table, Columns: d.Columns}), tabular.NewFacts("")
	columns.Title = "VIEW " + name
	about.Add("Gives", viewGives(d))
	about.Add("Reads", strings.Join(d.Reads, ", "))
	about.Add("Statement", plan.ViewStatement(d.View))
	return &pb.StatementResult{
		Tables: []*pb.ResultTable{columns, about.ResultTable}, Detail: &pb.StatementResult_Views{Views: &pb.ViewList{Views: []*pb.ViewDescription{d}}},
	}
}
