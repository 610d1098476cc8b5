package debezium

import (
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"slices"
	"strings"

	"github.com/sluice-sql/sluice/internal/data/decimal"
	"github.com/sluice-sql/sluice/internal/data/types"
	"github.com/sluice-sql/sluice/internal/data/vector"
)

// A database may leave out of its log a large value that an update did not change. Debezium then sends
// this text, in whatever form the column's type allows.
const (
	placeholder = "__debezium_unavailable_value"
	// placeholderUUID is the version 3 UUID of the text, for arrays of UUIDs.
	placeholderUUID = "b68a35a7-17ad-35b3-af2a-ae46edb4545a"
)

// spellings has what a STRING or BYTES column may get for the placeholder, and longestSpelling bounds them.
var spellings, longestSpelling = func() (map[string]bool, int) {
	// An array of numbers has one for each byte.
	numbers := strings.ReplaceAll(fmt.Sprintf("%d", []byte(placeholder)), " ", ", ")
	all := map[string]bool{numbers: true, fmt.Sprintf("{%q:%[1]q}", placeholder): true}
	for _, text := range []string{placeholder, placeholderUUID, base64.StdEncoding.EncodeToString([]byte(placeholder)), hex.EncodeToString([]byte(placeholder))} {
		all[text], all["["+text+"]"] = true, true
	}
	return all, len(numbers)
}()

func canBeUnavailable(t *types.Type) bool {
	return t.IsNested() || vector.LayoutOf(t) == vector.LayoutTexts
}

// isUnavailable reports whether a value is the placeholder, or a STRUCT that has it.
func isUnavailable(v *vector.Vector, row int) bool {
	if v.IsNull(row) {
		return false
	}
	switch v.Layout() {
	case vector.LayoutTexts:
		text := v.Texts[row]
		return len(text) >= len(placeholder) && len(text) <= longestSpelling && spellings[string(text)]
	case vector.LayoutStruct:
		return slices.ContainsFunc(v.Children, func(member *vector.Vector) bool { return isUnavailable(member, row) })
	case vector.LayoutSpans:
		span := v.Spans[row]
		return span.Len() == 1 && isUnavailable(v.Children[0], int(span.Start)) ||
			span.Len() == len(placeholder) && hasPlaceholderBytes(v.Children[0], int(span.Start))
	default:
		return false
	}
}

func hasPlaceholderBytes(elements *vector.Vector, first int) bool {
	for i, b := range []byte(placeholder) {
		if elements.IsNull(first+i) || !equalsByte(elements, first+i, int64(b)) {
			return false
		}
	}
	return true
}

func equalsByte(v *vector.Vector, row int, b int64) bool {
	switch v.Type.Kind {
	case types.KindInt, types.KindBigInt, types.KindDate:
		return v.Ints[row] == b
	case types.KindTime, types.KindTimestamp:
		return v.Ints[row] == b || v.Ints[row] == 0 // So few microseconds are no millisecond.
	case types.KindDouble:
		return v.Floats[row] == float64(b)
	case types.KindDecimal:
		return decimal.At(v, row).Cmp(decimal.New(b, 0)) == 0
	default:
		return false
	}
}

func isEmpty(v *vector.Vector, row int) bool {
	switch v.Layout() {
	case vector.LayoutTexts:
		return v.IsNull(row) || len(v.Texts[row]) == 0
	case vector.LayoutSpans:
		return v.IsNull(row) || v.Spans[row].Len() == 0
	default:
		return v.IsNull(row)
	}
}
