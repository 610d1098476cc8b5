package postgres

import (
	"context"
	"fmt"
	"slices"

	"github.com/sluice-sql/sluice/coordinator/postgres/catalog"
	"github.com/sluice-sql/sluice/coordinator/tabular"
	"github.com/sluice-sql/sluice/internal/base/lists"
	"github.com/sluice-sql/sluice/internal/data/types"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

func (c *session) prepareCatalog(ctx context.Context, from source) (*statement, error) {
	query, err := catalog.Prepare(ctx, from.tokens, from.declared)
	if err != nil {
		return nil, err
	}
	return &statement{parameters: query.Parameters, columns: query.Columns, run: func(ctx context.Context, arguments []*string) (*result, error) {
		rows, err := query.Run(ctx, catalogSession{c}, arguments)
		return &result{columns: query.Columns, rows: lists.Map(rows, textRow), tag: "SELECT", counted: true}, err
	}}, nil
}

func textRow(texts []*string) *pb.Row {
	return &pb.Row{Values: lists.Map(texts, func(text *string) *pb.Value {
		if text == nil {
			return tabular.Null()
		}
		return tabular.Text(*text)
	})}
}

// catalogSession is a session as package catalog sees it.
type catalogSession struct{ *session }

func (c catalogSession) User() string                { return c.user }
func (c catalogSession) Database() string            { return c.database }
func (c catalogSession) ProcessID() uint32           { return c.id }
func (c catalogSession) Settings() map[string]string { return c.currentSettings() }

func (c catalogSession) Set(ctx context.Context, name, value string, local bool) error {
	return c.set(ctx, name, value, local)
}

func (c catalogSession) Relations(ctx context.Context) (relations []catalog.Relation, err error) {
	response, err := c.server.sluice.Execute(ctx, &pb.ExecuteRequest{Sql: "SHOW STREAMS; SHOW TABLES; SHOW VIEWS"})
	for _, listing := range response.GetResults() {
		for _, described := range listing.GetSources().GetSources() {
			relations = append(relations, sourceRelation(described.Source))
		}
		for _, view := range listing.GetViews().GetViews() {
			relations = append(relations, catalog.Relation{Name: view.View.Name, Definition: view.View.Query, Columns: relationColumns(view.Columns, false)})
		}
	}
	return relations, err
}

// sourceRelation lists the columns as SELECT * gives them.
func sourceRelation(s *pb.Source) catalog.Relation {
	kind, windowed := "Stream", s.Topic.Window != nil
	if s.Table {
		kind = "Table"
	}
	var keys, others []*pb.Column
	for _, column := range s.Columns {
		if column.Role == pb.Column_ROLE_KEY {
			keys = append(keys, column)
		} else {
			others = append(others, column)
		}
	}
	if windowed {
		keys = append(keys,
			&pb.Column{Name: "WINDOWSTART", Type: types.BigInt.Proto(), Role: pb.Column_ROLE_KEY}, &pb.Column{Name: "WINDOWEND", Type: types.BigInt.Proto()})
	}
	return catalog.Relation{
		Name: s.Name, Comment: fmt.Sprintf("%s on the topic %s", kind, s.Topic.Name), Writable: !s.ReadOnly && !windowed,
		Columns: relationColumns(slices.Concat(keys, others), s.Table),
	}
}

func relationColumns(columns []*pb.Column, keyed bool) []catalog.Column {
	return lists.Map(columns, func(c *pb.Column) catalog.Column {
		column := columnOf(c.Name, c.Type)
		column.Key = keyed && c.Role == pb.Column_ROLE_KEY
		if t := types.FromProto(c.Type); t.IsNested() {
			column.Comment = t.String()
		}
		return column
	})
}
