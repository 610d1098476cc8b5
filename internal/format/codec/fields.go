package codec

import (
	"bytes"
	"fmt"
	"slices"
	"strings"

	"github.com/sluice-sql/sluice/internal/base/limits"
	"github.com/sluice-sql/sluice/internal/data/types"
	"github.com/sluice-sql/sluice/internal/data/vector"
)

// Schema is a parsed schema of a registry.
type Schema interface {
	// Infer returns the payload's type, with the schema's spelling of names, and its full name if it has one.
	Infer(fullName string) (*types.Type, string, error)
	// NewDecoder returns a decoder of payloads that were written with the schema.
	NewDecoder(layout Layout) (Decoder, error)
	// NewWriter returns a writer of payloads that follow the schema.
	NewWriter(layout Layout) (Writer, error)
	// Defines reports whether a payload may be a record with the full name.
	Defines(recordType string) (bool, error)
	// TypeNamer returns a function for one goroutine.
	TypeNamer() TypeNamer
}

// TypeNamer returns the full name of a payload's type of record.
type TypeNamer func(payload []byte) (string, error)

var (
	// ErrTooManyElements means that one key or value holds more elements than the limit.
	ErrTooManyElements = fmt.Errorf("the record holds more than the limit of %d elements", limits.DecodedElements)
	// ErrTooManyFields means that a schema expands to more fields than the limit.
	ErrTooManyFields = fmt.Errorf("the schema expands to more than the limit of %d fields", limits.SchemaFields)
)

var separators = strings.NewReplacer(".", "_", "-", "_")

// FieldName returns the name under which Avro and Protobuf hold a column.
func FieldName(column string) string { return separators.Replace(column) }

// CheckName reports whether Protobuf allows a name.
func CheckName(name string) error {
	illegal := func(r rune) bool {
		return r != '_' && (r < '0' || r > '9') && (r < 'a' || r > 'z') && (r < 'A' || r > 'Z')
	}
	if name == "" || name[0] <= '9' || strings.ContainsFunc(name, illegal) {
		return fmt.Errorf("the name %q must consist of ASCII letters, digits and _, and not start with a digit", name)
	}
	return nil
}

// SplitName cuts a full name into its namespace, which may be empty, and its last part.
func SplitName(fullName string) (namespace, name string, err error) {
	for part := range strings.SplitSeq(fullName, ".") {
		if err := CheckName(part); err != nil {
			return "", "", fmt.Errorf("schema name %q: %w", fullName, err)
		}
	}
	dot := strings.LastIndexByte(fullName, '.')
	return fullName[:max(dot, 0)], fullName[dot+1:], nil
}

// Match returns for each column the position of its field among names, or -1: the
// field of exactly its name, or else the first whose upper-cased name is the column's.
func Match(columns []types.Field, names []string) []int {
	positions := make(map[string]int, 2*len(names))
	for i, name := range slices.Backward(names) {
		positions[strings.ToUpper(name)] = i
	}
	for i, name := range names {
		positions[name] = i
	}
	matches := make([]int, len(columns))
	for c, column := range columns {
		i, ok := positions[column.Name]
		if !ok {
			if i, ok = positions[FieldName(column.Name)]; !ok {
				i = -1
			}
		}
		matches[c] = i
	}
	return matches
}

// Sources returns for each field the column that is written to it, or -1. Every column needs a field of its own.
func Sources(columns []types.Field, names []string) ([]int, error) {
	sources := slices.Repeat([]int{-1}, len(names))
	for c, i := range Match(columns, names) {
		if i < 0 || sources[i] >= 0 {
			return nil, fmt.Errorf("the schema has no field for %s", columns[c])
		}
		sources[i] = c
	}
	return sources, nil
}

// CheckMapKeys reports whether all maps in the columns have STRING keys.
func CheckMapKeys(layout Layout) error {
	var bad func(t *types.Type) bool
	bad = func(t *types.Type) bool {
		return (t.Kind == types.KindMap && t.Key.Kind != types.KindString) || slices.ContainsFunc(t.Children(), bad)
	}
	for _, column := range layout.Columns {
		if bad(column.Type) {
			return fmt.Errorf("a MAP needs STRING keys, but there is %s", column)
		}
	}
	return nil
}

// StartElements makes an ARRAY or MAP row empty, ready for AddElement.
func StartElements(v *vector.Vector, row int) {
	end := v.Children[0].Len()
	v.SetSpan(row, end, end)
}

// AddElement appends a NULL element or entry to the row that was started last, and returns its child row.
func AddElement(v *vector.Vector, row int) int {
	for _, child := range v.Children {
		child.Grow(1)
	}
	v.Spans[row].End++
	return int(v.Spans[row].End) - 1
}

// smallMap is the size up to which comparing all keys is cheaper than hashing them.
const smallMap = 24

// MergeKeys leaves one entry for each key of a MAP row: in the first one's place, with the last one's value.
func MergeKeys(v *vector.Vector, row int) {
	keys, values, span := v.Children[0], v.Children[1], v.Spans[row]
	start, end := int(span.Start), int(span.Start)
	var places map[string]int
	if span.Len() > smallMap {
		places = make(map[string]int, span.Len())
	}
	for i := start; i < int(span.End); i++ {
		place := end
		switch {
		case keys.IsNull(i):
		case places != nil:
			if earlier, ok := places[View(keys.Texts[i])]; ok {
				place = earlier
			}
			places[View(keys.Texts[i])] = place
		default:
			for place = start; place < end && (keys.IsNull(place) || !bytes.Equal(keys.Texts[place], keys.Texts[i])); {
				place++
			}
		}
		if place != i {
			keys.Set(place, keys, i)
			values.Set(place, values, i)
		}
		end = max(end, place+1)
	}
	v.Spans[row].End = int32(end)
}
