package plan

import (
	"fmt"
	"slices"

	"github.com/sluice-sql/sluice/internal/base/limits"
	"github.com/sluice-sql/sluice/internal/data/types"
	"github.com/sluice-sql/sluice/internal/data/vector"
	"github.com/sluice-sql/sluice/plan/syntax"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// delete writes a tombstone for each key that the condition names.
func (c *compiler) delete(s *syntax.Delete) (*Insert, error) {
	table, err := c.deleteTarget(s.Target)
	if err != nil {
		return nil, err
	}
	var names []syntax.Name
	for _, key := range keySide.fields(table.GetColumns()) {
		names = append(names, syntax.Name{Value: key.GetName()})
	}
	layout, err := InsertLayout(c.catalog, s.Target, names)
	if err != nil {
		return nil, err
	}
	keys, err := (&keyFinder{c, table, layout.Columns}).keys(s.Where)
	if err != nil {
		return nil, err
	}
	batch := layout.NewBatch()
	for row, key := range keys {
		if missing := slices.Index(key, nil); missing >= 0 {
			return nil, syntax.Errorf(s.Where, "DELETE needs the whole primary key, but %s is left open", syntax.Format(names[missing])).
				Suggest("add AND %s = ...", syntax.Format(names[missing]))
		}
		if err := layout.appendConstants(s.Where, batch, key, c.env.Now()); err != nil {
			return nil, err
		}
		batch.Meta[row].Flags = vector.Delete
	}
	message := fmt.Sprintf("Deleted %d keys from %s", len(keys), describe(table))
	if len(keys) == 1 {
		message = "Deleted a key from " + describe(table)
	}
	return &Insert{Topic: table.GetTopic(), Batch: batch, Deletes: true, Message: message}, nil
}

func (c *compiler) deleteTarget(name syntax.Name) (*pb.Source, error) {
	table, err := FindSource(c.catalog, name)
	if err != nil {
		return nil, err
	}
	if err := checkEncodable(table, name, "delete from"); err != nil {
		return nil, err
	}
	switch {
	case !table.GetTable():
		return nil, syntax.Errorf(name, "cannot delete from %s: a stream's events are final", describe(table)).
			Suggest("filter them out with WHERE in a derived stream")
	case c.catalog.GetQueries()[table.GetQueryId()] != nil:
		return nil, syntax.Errorf(name, "cannot delete from %s: query %s computes its rows", describe(table), table.GetQueryId()).
			Suggest("delete from the table that it reads")
	case table.GetTopic().GetWindow() != nil:
		return nil, syntax.Errorf(name, "cannot delete from %s: its keys are windowed", describe(table))
	}
	return table, c.settings.require(allowInsertValues, name, "writing rows by statement")
}

// keyFinder turns a condition into the keys that it names.
type keyFinder struct {
	*compiler
	table   *pb.Source
	columns []types.Field
}

// partialKey has a one-row vector for each key column, or nil where the column is still open.
type partialKey []*vector.Vector

func (f *keyFinder) keys(condition syntax.Expr) ([]partialKey, error) {
	switch e := condition.(type) {
	case *syntax.In:
		if !e.Not {
			return f.equalities(e.X, e.List)
		}
	case *syntax.Binary:
		switch _, columnFirst := e.Left.(*syntax.ColumnRef); {
		case e.Op == syntax.And || e.Op == syntax.Or:
			return f.combine(e)
		case e.Op == syntax.Equal && columnFirst:
			return f.equalities(e.Left, []syntax.Expr{e.Right})
		case e.Op == syntax.Equal:
			return f.equalities(e.Right, []syntax.Expr{e.Left})
		}
	}
	return nil, f.notAKey(condition)
}

func (f *keyFinder) notAKey(at syntax.Node) error {
	return syntax.Errorf(at, "DELETE finds rows only by their primary key %s", listOf(f.columns)).
		Suggest("compare key columns to constants with = or IN, joined by AND and OR")
}

func tooManyKeys(at syntax.Node) error {
	return syntax.Errorf(at, "the condition names more than the limit of %d keys", limits.DeletedKeys).Suggest("use several statements")
}

func (f *keyFinder) equalities(column syntax.Expr, values []syntax.Expr) ([]partialKey, error) {
	ref, ok := column.(*syntax.ColumnRef)
	i := slices.IndexFunc(f.columns, func(key types.Field) bool {
		return ok && key.Name == ref.Name && (ref.Source == "" || ref.Source == f.table.GetName())
	})
	if i < 0 {
		return nil, f.notAKey(column)
	}
	if len(values) > limits.DeletedKeys {
		return nil, tooManyKeys(column)
	}
	keys := make([]partialKey, len(values))
	for n, value := range values {
		var err error
		keys[n] = make(partialKey, len(f.columns))
		if keys[n][i], err = f.constant(value, f.columns[i]); err != nil {
			return nil, err
		}
	}
	return keys, nil
}

func (f *keyFinder) combine(e *syntax.Binary) ([]partialKey, error) {
	left, err := f.keys(e.Left)
	if err != nil {
		return nil, err
	}
	right, err := f.keys(e.Right)
	switch {
	case err != nil:
		return nil, err
	case e.Op == syntax.Or && len(left)+len(right) <= limits.DeletedKeys:
		return append(left, right...), nil
	case e.Op == syntax.Or || len(left)*len(right) > limits.DeletedKeys:
		return nil, tooManyKeys(e)
	}
	var keys []partialKey
	for _, l := range left {
		for _, r := range right {
			key := slices.Clone(l)
			for i, value := range r {
				if value != nil && key[i] != nil {
					return nil, syntax.Errorf(e, "both sides of AND fix %s", syntax.QuoteName(f.columns[i].Name)).Suggest("list its values with IN")
				} else if value != nil {
					key[i] = value
				}
			}
			keys = append(keys, key)
		}
	}
	return keys, nil
}
