package decimal

import (
	"cmp"
	"math/big"
)

// Rounding says what happens to digits that do not fit a scale.
type Rounding uint8

// The ways to round.
const (
	// Exact drops them like Down, and makes Store fail.
	Exact Rounding = iota
	// Down goes toward zero.
	Down
	// HalfUp goes to the nearest, and away from zero on a tie.
	HalfUp
	// HalfCeiling goes to the nearest, and toward positive infinity on a tie.
	HalfCeiling
	// Floor goes toward negative infinity.
	Floor
	// Ceiling goes toward positive infinity.
	Ceiling
)

// step returns what to add to a truncated quotient that is not exact. The true quotient has
// the given sign, and half compares its dropped fraction with one half.
func (mode Rounding) step(sign, half int) int64 {
	away := false
	switch mode {
	case HalfUp:
		away = half >= 0
	case HalfCeiling:
		away = half > 0 || half == 0 && sign > 0
	case Floor:
		away = sign < 0
	case Ceiling:
		away = sign > 0
	case Exact, Down:
	}
	if away {
		return int64(sign)
	}
	return 0
}

// Round returns n at another scale, which may be negative, and whether its value is unchanged.
func (n Number) Round(scale int, mode Rounding) (rounded Number, exact bool) {
	switch shift := scale - n.scale; {
	case shift == 0:
		return n, true
	case shift > 0:
		return n.Mul(unit(shift)), true
	default:
		return quotient(n, unit(-shift), scale, mode)
	}
}

// unit returns 1 at the given scale.
func unit(scale int) Number {
	if scale <= SmallDigits {
		return Number{small: Pow10(scale), scale: scale}
	}
	return Number{large: bigPow10(scale), scale: scale}
}

// quotient divides the unscaled values and gives the result the stated scale.
func quotient(a, b Number, scale int, mode Rounding) (result Number, exact bool) {
	sign := a.Sign() * b.Sign()
	if a.large == nil && b.large == nil {
		q, r := a.small/b.small, a.small%b.small
		if r != 0 {
			q += mode.step(sign, cmp.Compare(2*magnitude(r), magnitude(b.small)))
		}
		return Number{small: q, scale: scale}, r == 0
	}
	q, r := new(big.Int).QuoRem(a.Big(), b.Big(), new(big.Int))
	if r.Sign() != 0 {
		q.Add(q, big.NewInt(mode.step(sign, r.Lsh(r, 1).CmpAbs(b.Big()))))
	}
	return FromBig(q, scale), r.Sign() == 0
}

// align brings both numbers to the larger scale.
func align(a, b Number) (Number, Number) {
	scale := max(a.scale, b.scale)
	a, _ = a.Round(scale, Exact)
	b, _ = b.Round(scale, Exact)
	return a, b
}

// Neg returns -n.
func (n Number) Neg() Number {
	if n.large != nil {
		return FromBig(new(big.Int).Neg(n.large), n.scale)
	}
	return Number{small: -n.small, scale: n.scale}
}

// Abs returns n without its sign.
func (n Number) Abs() Number {
	if n.Sign() < 0 {
		return n.Neg()
	}
	return n
}

// Add returns n + m at the larger scale.
func (n Number) Add(m Number) Number {
	n, m = align(n, m)
	if sum, ok := AddSmall(n.small, m.small); ok && n.large == nil && m.large == nil {
		return Number{small: sum, scale: n.scale}
	}
	return FromBig(new(big.Int).Add(n.Big(), m.Big()), n.scale)
}

// Sub returns n - m at the larger scale.
func (n Number) Sub(m Number) Number { return n.Add(m.Neg()) }

// Mul returns n * m at the sum of the scales.
func (n Number) Mul(m Number) Number {
	if product, ok := MulSmall(n.small, m.small); ok && n.large == nil && m.large == nil {
		return Number{small: product, scale: n.scale + m.scale}
	}
	return FromBig(new(big.Int).Mul(n.Big(), m.Big()), n.scale+m.scale)
}

// Div returns n / m, rounded half up to the given scale.
func (n Number) Div(m Number, scale int) (Number, error) {
	if m.Sign() == 0 {
		return Number{}, ErrDivisionByZero
	}
	if shift := scale + m.scale - n.scale; shift >= 0 {
		n = n.Mul(unit(shift))
	} else {
		m = m.Mul(unit(-shift))
	}
	q, _ := quotient(n, m, scale, HalfUp)
	return q, nil
}

// Mod returns the remainder of n / m, which has n's sign and the larger scale.
func (n Number) Mod(m Number) (Number, error) {
	if m.Sign() == 0 {
		return Number{}, ErrDivisionByZero
	}
	n, m = align(n, m)
	if n.large == nil && m.large == nil {
		return Number{small: n.small % m.small, scale: n.scale}, nil
	}
	return FromBig(new(big.Int).Rem(n.Big(), m.Big()), n.scale), nil
}

// Cmp compares the values, whatever their scales.
func (n Number) Cmp(m Number) int {
	n, m = align(n, m)
	if n.large == nil && m.large == nil {
		return cmp.Compare(n.small, m.small)
	}
	return n.Big().Cmp(m.Big())
}
