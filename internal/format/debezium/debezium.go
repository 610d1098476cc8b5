// Package debezium reads Debezium's change events, in any format that has records, as the rows of the database's table.
//
// An event is a record with the operation (op), the row before and after it, and where it came from (source).
// A column is a field of the row, unless it is named as a field of the event with two underscores before it.
package debezium

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/sluice-sql/sluice/internal/data/types"
	"github.com/sluice-sql/sluice/internal/format/codec"
)

// OpColumn is the column that has an event's operation.
const OpColumn = eventPrefix + "OP"

const eventPrefix = "__"

var eventFields = []string{"OP", "BEFORE", "AFTER", "SOURCE", "TRANSACTION", "TS_MS", "TS_US", "TS_NS"}

// eventField returns the field of the event that a column stands for, in upper case, or "" for a column of the row.
func eventField(column types.Field, noPrefix bool) string {
	if field, ok := strings.CutPrefix(strings.ToUpper(column.Name), eventPrefix); (ok || noPrefix) && slices.Contains(eventFields, field) {
		return field
	}
	return ""
}

func isRow(field string) bool { return field == "BEFORE" || field == "AFTER" }

// declaresEvent reports whether a stream has a STRUCT named before or after. The event's fields then need no prefix.
func declaresEvent(columns []types.Field) bool {
	return slices.ContainsFunc(columns, func(c types.Field) bool { return isRow(strings.ToUpper(c.Name)) && c.Type.Kind == types.KindStruct })
}

// HasOperation reports whether one of a stream's columns gets the operation.
func HasOperation(columns []types.Field) bool {
	noPrefix := declaresEvent(columns)
	return slices.ContainsFunc(columns, func(c types.Field) bool { return eventField(c, noPrefix) == "OP" })
}

// Columns takes the fields of an event's schema. It returns the columns of the
// row, and for a stream also those with the operation, the old row and the source.
func Columns(event []types.Field, stream bool) ([]types.Field, error) {
	find := func(name string) int {
		return slices.IndexFunc(event, func(f types.Field) bool { return strings.EqualFold(f.Name, name) })
	}
	after := find("after")
	if after < 0 || event[after].Type.Kind != types.KindStruct || find("op") < 0 {
		return nil, errors.New("it is not a Debezium change event, which has the field op and the record after")
	}
	columns := slices.Clone(event[after].Type.Fields)
	for _, name := range []string{"OP", "BEFORE", "SOURCE"} {
		if i := find(name); i >= 0 && stream {
			columns = append(columns, types.Field{Name: eventPrefix + name, Type: event[i].Type})
		}
	}
	return columns, nil
}

// CheckKeySchema fails unless each field of a key's schema has a column.
func CheckKeySchema(schema codec.Schema, columns []types.Field) error {
	t, _, err := schema.Infer("")
	if err != nil {
		return err
	}
	for _, field := range t.Fields {
		if !slices.Contains(codec.Match(columns, []string{field.Name}), 0) {
			return codec.UndeclaredKeyField(field.Name)
		}
	}
	return nil
}

// ErrTruncate means that the database has emptied the table.
var ErrTruncate = errors.New("the database's table was truncated, and Debezium does not say which rows that removed, so they would stay in the result: " +
	"capture the table afresh into a new topic, or give the query ON_ERROR = 'dead_letter' to go on with those rows")

func unknownOperation(op []byte) error {
	if op == nil {
		return errors.New("it is not a Debezium change event, as it has no op: read a flattened record without ENVELOPE")
	}
	return fmt.Errorf("%s is not one of Debezium's operations r, c, u, d, t and m", codec.Quote(op))
}
