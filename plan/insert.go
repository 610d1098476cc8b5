package plan

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/sluice-sql/sluice/internal/data/sqlvalue"
	"github.com/sluice-sql/sluice/internal/data/types"
	"github.com/sluice-sql/sluice/internal/data/vector"
	"github.com/sluice-sql/sluice/internal/eval/expr"
	"github.com/sluice-sql/sluice/internal/format"
	"github.com/sluice-sql/sluice/plan/bind"
	"github.com/sluice-sql/sluice/plan/syntax"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// Layout maps the values of inserted rows to the records of a stream or table.
// It is not safe for concurrent use.
type Layout struct {
	Source *pb.Source
	// Columns are those that a row gives values for, in order. One may be ROWTIME.
	Columns []types.Field

	record    []types.Field // the keys, then the values
	keys      int
	positions []int // of each of Columns in record, or rowTime
	time      *vector.Vector
}

const rowTime = -1

// InsertLayout checks that rows can be inserted into the columns of the target:
// by default its keys, then its values. A mistake is a *syntax.Error.
func InsertLayout(catalog *pb.Catalog, target syntax.Name, columns []syntax.Name) (*Layout, error) {
	source, err := FindSource(catalog, target)
	if err != nil {
		return nil, err
	}
	if err := checkEncodable(source, target, "insert into"); err != nil {
		return nil, err
	}
	if source.GetTopic().GetWindow() != nil {
		return nil, syntax.Errorf(target, "cannot insert values into %s: its keys are windowed", describe(source))
	}
	keys := keySide.fields(source.GetColumns())
	l := &Layout{Source: source, keys: len(keys), time: vector.New(types.BigInt)}
	l.record = types.FieldsFromProto(append(keys, valueSide.fields(source.GetColumns())...))
	if len(columns) == 0 {
		for _, field := range l.record {
			columns = append(columns, syntax.Name{Value: field.Name})
		}
	}
	if err := l.place(columns); err != nil {
		return nil, err
	}
	for i, key := range l.record[:l.keys] {
		if source.GetTable() && !slices.Contains(l.positions, i) {
			return nil, syntax.Errorf(target, "a row of %s needs a value for its primary key %s", describe(source), syntax.QuoteName(key.Name))
		}
	}
	return l, nil
}

func (l *Layout) place(columns []syntax.Name) error {
	open := map[string]int{"ROWTIME": rowTime}
	for i, field := range l.record {
		open[field.Name] = i
	}
	for _, name := range columns {
		position, ok := open[name.Value]
		if !ok {
			return l.badColumn(name)
		}
		delete(open, name.Value)
		field := types.Field{Name: name.Value, Type: types.BigInt}
		if position != rowTime {
			field = l.record[position]
		}
		l.Columns, l.positions = append(l.Columns, field), append(l.positions, position)
	}
	return nil
}

func (l *Layout) badColumn(name syntax.Name) error {
	known := columnNames(l.Source.GetColumns())
	switch {
	case slices.ContainsFunc(l.Columns, func(f types.Field) bool { return f.Name == name.Value }):
		return syntax.Errorf(name, "column %s is listed twice", syntax.Format(name))
	case slices.Contains(known, name.Value):
		return syntax.Errorf(name, "cannot insert into %s: header columns are read-only", syntax.Format(name)).
			Suggest("in INSERT, leave the column out, and put the value AS HEADER('key') among the VALUES")
	case slices.Contains(pseudoColumns, name.Value):
		return syntax.Errorf(name, "cannot insert into %s: of the pseudo columns, only ROWTIME can be set", name.Value)
	}
	return suggestName(syntax.Errorf(name, "%s has no column %s", describe(l.Source), syntax.Format(name)).Of(pb.SqlError_KIND_UNKNOWN_COLUMN), name.Value, known)
}

// NewBatch returns an empty batch that is laid out as a Sink's input.
func (l *Layout) NewBatch() *vector.Batch { return vector.NewBatch(types.Of(l.record)) }

// Append adds a row, converting its values as sqlvalue.FromProto does. Its time is
// ROWTIME, or else now. After an error the batch holds part of the row.
func (l *Layout) Append(batch *vector.Batch, values []*pb.Value, now time.Time) error {
	if len(values) != len(l.Columns) {
		return errors.New(l.countMismatch(len(values)))
	}
	return l.append(batch, now, func(i int, v *vector.Vector, row int) error {
		if err := sqlvalue.FromProto(values[i], v, row); err != nil {
			return fmt.Errorf("column %s: %w", syntax.QuoteName(l.Columns[i].Name), err)
		}
		return nil
	})
}

func (l *Layout) countMismatch(values int) string {
	return fmt.Sprintf("the number of values is %d, but must be %d, for %s", values, len(l.Columns), listOf(l.Columns))
}

func (l *Layout) append(batch *vector.Batch, now time.Time, set func(i int, v *vector.Vector, row int) error) error {
	row := batch.Append(vector.Meta{Time: now.UnixMilli()})
	l.time.Reset(1)
	for i, position := range l.positions {
		v, at := l.time, 0
		if position != rowTime {
			v, at = batch.Columns[position], row
		}
		if err := set(i, v, at); err != nil {
			return err
		}
	}
	if !l.time.IsNull(0) {
		if batch.Meta[row].Time = l.time.Ints[0]; l.time.Ints[0] < 0 {
			return errors.New("ROWTIME cannot be negative")
		}
	}
	if l.Source.GetTable() && !slices.ContainsFunc(batch.Columns[:l.keys], func(v *vector.Vector) bool { return !v.IsNull(row) }) {
		return fmt.Errorf("the primary key of %s cannot be NULL", describe(l.Source))
	}
	return nil
}

func (c *compiler) insertValues(s *syntax.InsertValues) (*Insert, error) {
	if err := c.settings.require(allowInsertValues, s.Target, "INSERT ... VALUES"); err != nil {
		return nil, err
	}
	layout, err := InsertLayout(c.catalog, s.Target, s.Columns)
	if err != nil {
		return nil, err
	}
	insert := &Insert{Topic: layout.Source.GetTopic(), Batch: layout.NewBatch(), Message: "Inserted a row into " + describe(layout.Source)}
	if len(s.Rows) > 1 {
		insert.Message = fmt.Sprintf("Inserted %d rows into %s", len(s.Rows), describe(layout.Source))
	}
	now := c.env.Now()
	for _, row := range s.Rows {
		at := syntax.Node(s.Target)
		if len(s.Rows) > 1 {
			at = row
		}
		if err := c.appendRow(insert.Batch, layout, row, at, now); err != nil {
			return nil, err
		}
	}
	return insert, nil
}

// appendRow adds one row of VALUES. An error about the row as a whole points at the node.
func (c *compiler) appendRow(batch *vector.Batch, layout *Layout, row *syntax.InsertedRow, at syntax.Node, now time.Time) (err error) {
	if len(row.Values) != len(layout.Columns) {
		return syntax.Errorf(at, "%s", layout.countMismatch(len(row.Values)))
	}
	values := make([]*vector.Vector, len(row.Values))
	for i, e := range row.Values {
		if values[i], err = c.constant(e, layout.Columns[i]); err != nil {
			return err
		}
	}
	if err := layout.appendConstants(at, batch, values, now); err != nil {
		return err
	}
	batch.Meta[batch.Len()-1].Headers, err = c.constantHeaders(row.Headers)
	return err
}

func (c *compiler) constantHeaders(items []*syntax.SelectItem) (vector.Headers, error) {
	var encoder format.HeaderEncoder
	var values []*vector.Vector
	options := c.bindOptions(bind.Push)
	for _, it := range items {
		bound, err := bind.Constant(it.Expr, c.catalog, options)
		if err != nil {
			return "", err
		}
		header, bound, err := bind.Header(it, bound, encoder.Written)
		if err != nil {
			return "", err
		}
		value, err := evaluate(bound, expr.TypeOf(bound), options.Expressions)
		if err != nil {
			return "", syntax.Errorf(it, "bad value for %s: %w", syntax.Format(it.Header), err)
		}
		encoder.Written, values = append(encoder.Written, header), append(values, value)
	}
	headers, err := encoder.Encode("", values, 0)
	if err != nil {
		return "", syntax.Errorf(items[slices.IndexFunc(encoder.Written, (*pb.SinkHeader).GetAll)], "%w", err)
	}
	return headers, nil
}

func (l *Layout) appendConstants(at syntax.Node, batch *vector.Batch, values []*vector.Vector, now time.Time) error {
	err := l.append(batch, now, func(i int, v *vector.Vector, row int) error {
		v.Copy(row, values[i], 0)
		return nil
	})
	if err != nil {
		return syntax.Errorf(at, "%w", err)
	}
	return nil
}

// Constant computes an expression that reads no columns, as INSERT ... VALUES
// would for the column under default settings. The result has one row.
func Constant(e syntax.Expr, column types.Field, catalog *pb.Catalog) (*vector.Vector, error) {
	return (&compiler{catalog: catalog}).constant(e, column)
}

func (c *compiler) constant(e syntax.Expr, column types.Field) (*vector.Vector, error) {
	options := c.bindOptions(bind.Push)
	bound, err := bind.Constant(e, c.catalog, options)
	if p, ok := e.(*syntax.Parameter); err != nil && ok && p.Index < len(options.Parameters) && column.Type.IsNested() {
		// An empty list or map has no type of its own, nor has one of NULLs. It takes the column's.
		bound, err = expr.Literal(options.Parameters[p.Index], column.Type), nil
	}
	if err != nil {
		return nil, err
	}
	value, err := evaluate(bound, column.Type, options.Expressions)
	if err != nil {
		return nil, syntax.Errorf(e, "bad value for column %s: %w", column, err)
	}
	return value, nil
}

func evaluate(e *pb.Expr, as *types.Type, settings *pb.ExprSettings) (*vector.Vector, error) {
	e, err := expr.Coerce(e, as)
	if err != nil {
		return nil, err
	}
	program, err := expr.Compile(e, settings)
	if err != nil {
		return nil, err
	}
	value := program.Eval(nil, 1, []int32{0}, func(_ int, rowErr error) { err = cmp.Or(err, rowErr) })
	return value, err
}
