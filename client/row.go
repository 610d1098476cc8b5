package client

import (
	"fmt"
	"reflect"

	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// Row is one row of a query's result. It stays valid for as long as it is held.
type Row struct {
	columns []*pb.Field
	row     *pb.Row
}

// Deleted reports whether the row stands for a key deleted from a table. Only key columns then have values.
func (r Row) Deleted() bool { return r.row.GetTombstone() }

// Values returns the row as nil, bool, int64, float64, Decimal, string, []byte,
// time.Time (DATE and TIMESTAMP), time.Duration (TIME), []any and map[string]any.
func (r Row) Values() []any {
	values := make([]any, len(r.row.GetValues()))
	for i, value := range r.row.GetValues() {
		values[i] = natural(value)
	}
	return values
}

// Scan copies the columns, in order, to the variables that dest points at. NULL sets a
// variable to its zero value, so use a pointer to tell it apart. A value that does not fit is an error.
func (r Row) Scan(dest ...any) error {
	if len(dest) != len(r.columns) {
		return fmt.Errorf("sluice: the row has %d columns, and Scan got %d destinations", len(r.columns), len(dest))
	}
	for i, d := range dest {
		target := reflect.ValueOf(d)
		if target.Kind() != reflect.Pointer || target.IsNil() {
			return fmt.Errorf("sluice: Scan needs a pointer for column %s, not %T", r.columns[i].GetName(), d)
		}
		if err := r.assign(i, target.Elem()); err != nil {
			return err
		}
	}
	return nil
}

// ScanStruct copies each column to the field of the struct at dest that has its name in a
// `sluice:"NAME"` tag, or else as its own name, ignoring case and underscores. A column
// without a field is an error. A bool field tagged `sluice:",deleted"` receives Deleted.
func (r Row) ScanStruct(dest any) error {
	target := reflect.ValueOf(dest)
	if target.Kind() != reflect.Pointer || target.IsNil() || !isRecord(target.Type().Elem()) {
		return fmt.Errorf("sluice: ScanStruct needs a pointer to a struct, not %T", dest)
	}
	fill, err := structFiller(r.columns, target.Elem())
	if err != nil {
		return err
	}
	return fill(r)
}

// structFiller matches columns with fields once, and returns a function that copies a row to target.
func structFiller(columns []*pb.Field, target reflect.Value) (func(Row) error, error) {
	fields := fieldsOf(target.Type())
	targets, scanners := make([]reflect.Value, len(columns)), make([]bool, len(columns))
	for i, column := range columns {
		field, err := fields.find(column.GetName())
		if err != nil {
			return nil, fmt.Errorf("sluice: %w", err)
		}
		targets[i] = target.FieldByIndex(field.index)
		scanners[i] = targets[i].Addr().Type().Implements(scannerType)
	}
	return func(r Row) error {
		for i, field := range targets {
			if !scanners[i] && assignScalar(field, r.row.GetValues()[i]) {
				continue
			}
			if err := r.assign(i, field); err != nil {
				return err
			}
		}
		if fields.deleted != nil {
			target.FieldByIndex(fields.deleted).SetBool(r.Deleted())
		}
		return nil
	}, nil
}

// filler returns a function that copies a row to what dest points at: a struct, or the only column's variable.
func filler(columns []*pb.Field, dest any) (func(Row) error, error) {
	if target := reflect.ValueOf(dest).Elem(); isRecord(target.Type()) {
		return structFiller(columns, target)
	}
	return func(r Row) error { return r.Scan(dest) }, nil
}

func (r Row) assign(column int, target reflect.Value) error {
	if err := assign(target, r.row.GetValues()[column]); err != nil {
		return fmt.Errorf("sluice: column %s: %w", r.columns[column].GetName(), err)
	}
	return nil
}
