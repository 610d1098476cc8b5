package scalar

import (
	"math"
	"slices"
	"strings"

	"github.com/sluice-sql/sluice/internal/data/sqlvalue"
	"github.com/sluice-sql/sluice/internal/data/types"
	"github.com/sluice-sql/sluice/internal/data/vector"
	"github.com/sluice-sql/sluice/internal/format/jsonfmt"
)

// jsonWriter appends a value of the type that it was made for.
type jsonWriter func(dst []byte, v *vector.Vector, row int) []byte

func jsonWriterFor(t *types.Type) jsonWriter {
	var write jsonWriter
	switch t.Kind {
	case types.KindArray:
		write = jsonArrayWriter(jsonWriterFor(t.Elem))
	case types.KindMap:
		write = jsonMapWriter(jsonWriterFor(t.Elem))
	case types.KindStruct:
		write = jsonStructWriter(t)
	default:
		write = appendJSONScalar
	}
	return func(dst []byte, v *vector.Vector, row int) []byte {
		if v.IsNull(row) {
			return append(dst, "null"...)
		}
		return write(dst, v, row)
	}
}

func appendJSONScalar(dst []byte, v *vector.Vector, row int) []byte {
	switch kind := v.Type.Kind; {
	case kind == types.KindString:
		return jsonfmt.AppendString(dst, v.Texts[row])
	case kind > types.KindString || kind == types.KindDouble && (math.IsNaN(v.Floats[row]) || math.IsInf(v.Floats[row], 0)):
		return append(sqlvalue.AppendText(append(dst, '"'), v, row), '"')
	default:
		return sqlvalue.AppendText(dst, v, row)
	}
}

func jsonArrayWriter(element jsonWriter) jsonWriter {
	return func(dst []byte, v *vector.Vector, row int) []byte {
		dst = append(dst, '[')
		for at, end := elementsOf(v, row); at < end; at++ {
			dst = append(element(dst, v.Children[0], at), ',')
		}
		return closeJSON(dst, ']')
	}
}

func jsonMapWriter(value jsonWriter) jsonWriter {
	var rows []int32
	var key []byte
	return func(dst []byte, v *vector.Vector, row int) []byte {
		if v.Type.Key.IsNested() {
			rows = sqlvalue.MapOrder(rows, v, row)
		} else {
			rows = sortedRows(rows, v, row, 1)
		}
		dst = append(dst, '{')
		for _, at := range rows {
			key = sqlvalue.AppendText(key[:0], v.Children[0], int(at))
			dst = append(value(append(jsonfmt.AppendString(dst, key), ':'), v.Children[1], int(at)), ',')
		}
		return closeJSON(dst, '}')
	}
}

func jsonStructWriter(t *types.Type) jsonWriter {
	type field struct {
		index int
		label []byte
		write jsonWriter
	}
	fields := make([]field, len(t.Fields))
	for i, f := range t.Fields {
		fields[i] = field{i, append(jsonfmt.AppendString(nil, []byte(f.Name)), ':'), jsonWriterFor(f.Type)}
	}
	slices.SortFunc(fields, func(a, b field) int { return strings.Compare(t.Fields[a.index].Name, t.Fields[b.index].Name) })
	return func(dst []byte, v *vector.Vector, row int) []byte {
		dst = append(dst, '{')
		for _, f := range fields {
			dst = append(f.write(append(dst, f.label...), v.Children[f.index], row), ',')
		}
		return closeJSON(dst, '}')
	}
}

// closeJSON ends an array or object in which a comma follows each item.
func closeJSON(dst []byte, closing byte) []byte {
	if dst[len(dst)-1] == ',' {
		dst = dst[:len(dst)-1]
	}
	return append(dst, closing)
}
