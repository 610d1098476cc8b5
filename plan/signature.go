package plan

import (
	"github.com/sluice-sql/sluice/internal/data/types"
	"github.com/sluice-sql/sluice/plan/bind"
	"github.com/sluice-sql/sluice/plan/syntax"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// Signature binds a statement without values for its parameters. It needs a type or nil for each, and fills
// in those whose place calls for one. It returns the header of a SELECT, and nil for any other statement.
func Signature(statement syntax.Statement, catalog *pb.Catalog, session *pb.Session, parameters []*types.Type) (*pb.QueryHeader, error) {
	settings, err := resolveSettings(catalog, session)
	if err != nil {
		return nil, err
	}
	for i, t := range parameters {
		if err := checkType(t); err != nil {
			return nil, syntax.Errorf(nil, "the type of parameter %d is not valid", i+1)
		}
	}
	options := (&compiler{catalog: catalog, settings: settings}).bindOptions(bind.Push)
	options.ParameterTypes = parameters
	switch s := statement.(type) {
	case *syntax.Query:
		return querySignature(s, catalog, options)
	case *syntax.InsertValues:
		err = insertSignature(s, catalog, options)
	case *syntax.Delete:
		from := &syntax.Relation{Range: s.Target.Range, Name: s.Target}
		rows := &syntax.Select{Range: s.Range, Items: []*syntax.SelectItem{{Star: true}}, From: from, Where: s.Where}
		_, err = querySignature(&syntax.Query{Range: s.Range, Selects: []*syntax.Select{rows}, Emit: &syntax.Emit{}}, catalog, options)
	case *syntax.Explain:
		if s.Statement != nil && len(parameters) > 0 {
			_, err = Signature(s.Statement, catalog, session, parameters)
		}
	}
	return nil, err
}

// checkType holds a caller's type to the limits of one that is written in SQL.
func checkType(t *types.Type) error {
	if t == nil || !t.IsNested() && t.Kind != types.KindDecimal {
		return nil
	}
	written, err := syntax.ParseType(t.String())
	if err == nil {
		_, err = bind.Type(written, nil)
	}
	return err
}

func querySignature(q *syntax.Query, catalog *pb.Catalog, options bind.Options) (*pb.QueryHeader, error) {
	if q.Emit == nil {
		options.Kind, options.Start = bind.Pull, bind.StartEarliest
	}
	var bound *bind.Query
	var err error
	if q.Emit == nil && bind.HasNoSource(q) {
		row, err := bind.SelectRow(q, catalog, options)
		if err != nil {
			return nil, err
		}
		bound = &bind.Query{Columns: row.Columns}
	} else if bound, err = bind.Select(q, catalog, options); err != nil {
		return nil, err
	}
	h := header("", q, bound)
	h.Limit = nil
	return h, nil
}

func insertSignature(s *syntax.InsertValues, catalog *pb.Catalog, options bind.Options) error {
	layout, err := InsertLayout(catalog, s.Target, s.Columns)
	if err != nil {
		return err
	}
	for _, row := range s.Rows {
		if len(row.Values) != len(layout.Columns) {
			return syntax.Errorf(row, "%s", layout.countMismatch(len(row.Values)))
		}
		for i, value := range row.Values {
			column := layout.Columns[i].Type
			if p, ok := value.(*syntax.Parameter); ok && column.IsNumber() {
				// Drivers type a number by their own language, in which it may be wider than its column.
				if given := options.ParameterTypes[p.Index]; given != nil && given.IsNumber() {
					options.ParameterTypes[p.Index] = nil
				}
			}
			options.Expect(value, column)
			if _, err := bind.Constant(value, catalog, options); err != nil {
				return err
			}
		}
	}
	return nil
}
