package expr

import (
	"github.com/sluice-sql/sluice/internal/data/sqlvalue"
	"github.com/sluice-sql/sluice/internal/data/vector"
	"github.com/sluice-sql/sluice/internal/eval/function"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// maxScannedKeys is the size of map up to which comparing all pairs of keys beats building an index.
const maxScannedKeys = 16

func findMember(_, _ *vector.Vector, row int) int32 { return int32(row) }

// findElement counts from 1, or from the end for a negative index.
func findElement(array, index *vector.Vector, row int) int32 {
	span, n := array.Spans[row], index.Ints[row]
	switch length := int64(span.Len()); {
	case n > 0 && n <= length:
		return span.Start + int32(n) - 1
	case n < 0 && n >= -length:
		return span.End + int32(n)
	default:
		return -1
	}
}

func findEntry(m, key *vector.Vector, row int) int32 {
	return findKey(m.Children[0], m.Spans[row], key, row)
}

func findKey(keys *vector.Vector, span vector.Span, key *vector.Vector, row int) int32 {
	for i := span.Start; i < span.End; i++ {
		if sqlvalue.Equal(keys, int(i), key, row) {
			return i
		}
	}
	return -1
}

func constructorKernel(e *pb.Expr) function.Kernel {
	if e.Op == pb.Expr_OP_STRUCT {
		return function.Rows(func(c *function.Call, row int) error {
			for k, arg := range c.Args {
				c.Out.Children[k].Set(row, arg, row)
			}
			c.Out.SetValid(row)
			return nil
		})
	}
	// A map's arguments take turns between its keys and its values.
	return function.Rows(func(c *function.Call, row int) error {
		width := len(c.Out.Children)
		first := c.Out.SetElements(row, len(c.Args)/width)
		for k, arg := range c.Args {
			c.Out.Children[k%width].Set(first+k/width, arg, row)
		}
		if e.Op == pb.Expr_OP_MAP {
			mergeEqualKeys(c.Out, row)
		}
		return nil
	})
}

// mergeEqualKeys leaves one entry for each key of a new map: at the first one's place, with the last one's value.
func mergeEqualKeys(m *vector.Vector, row int) {
	keys, values, all := m.Children[0], m.Children[1], m.Spans[row]
	kept := vector.Span{Start: all.Start, End: all.Start}
	var index map[string]int32
	if all.Len() > maxScannedKeys {
		index = make(map[string]int32, all.Len())
	}
	for i := int(all.Start); i < int(all.End); i++ {
		var at int32
		if index == nil {
			at = findKey(keys, kept, keys, i)
		} else if key := string(sqlvalue.AppendKey(nil, keys, i)); index[key] == 0 {
			at, index[key] = -1, kept.End+1
		} else {
			at = index[key] - 1
		}
		if at < 0 {
			at, kept.End = kept.End, kept.End+1
		}
		if int(at) != i {
			keys.Set(int(at), keys, i)
			values.Set(int(at), values, i)
		}
	}
	m.Spans[row] = kept
}
