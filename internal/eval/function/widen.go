package function

import "github.com/sluice-sql/sluice/internal/data/types"

// Widens reports whether a value of one type that is not nested converts to the other's kind without a CAST.
func Widens(from, to *types.Type) bool {
	switch {
	case from.IsNumber() && to.IsNumber():
		return WiderNumber(from, to).Kind == to.Kind
	case from == types.String && (to.IsTemporal() || to == types.Bytes):
		return true
	default:
		return from == types.Null || from == to
	}
}

// WiderNumber returns the type that holds two number types, in the order INT, BIGINT, DECIMAL, DOUBLE.
func WiderNumber(a, b *types.Type) *types.Type {
	switch {
	case a == types.Double || b == types.Double:
		return types.Double
	case a.Kind == types.KindDecimal || b.Kind == types.KindDecimal:
		a, b = AsDecimal(a), AsDecimal(b)
		scale := max(a.Scale, b.Scale)
		return types.Decimal(max(a.Precision-a.Scale, b.Precision-b.Scale)+scale, scale)
	case a == types.BigInt:
		return a
	default:
		return b
	}
}

// AsDecimal returns the DECIMAL that an INT or BIGINT acts as, and any other type as it is.
func AsDecimal(t *types.Type) *types.Type {
	switch t {
	case types.Int:
		return types.Decimal(10, 0)
	case types.BigInt:
		return types.Decimal(19, 0)
	default:
		return t
	}
}
