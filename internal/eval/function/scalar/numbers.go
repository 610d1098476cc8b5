package scalar

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"

	"github.com/sluice-sql/sluice/internal/base/limits"
	"github.com/sluice-sql/sluice/internal/data/decimal"
	"github.com/sluice-sql/sluice/internal/data/sqlvalue"
	"github.com/sluice-sql/sluice/internal/data/types"
	fn "github.com/sluice-sql/sluice/internal/eval/function"
)

func numberFunctions() []fn.Function {
	ofDouble := func(name, description string, body func(float64) float64) fn.Function {
		return entry(name, description, fn.Sig("(x DOUBLE) DOUBLE", fn.Map1(body)))
	}
	return []fn.Function{
		entry("ABS", "The number without its sign.",
			fn.Sig("(x $) $", fn.Try1(absInteger)).For("INT", "BIGINT"),
			fn.Sig("(x DOUBLE) DOUBLE", fn.Map1(math.Abs)),
			fn.Sig("(x DECIMAL) DECIMAL", fn.Rows(func(c *fn.Call, row int) error {
				return decimal.At(c.Args[0], row).Abs().Store(c.Out, row, decimal.Exact)
			}))),
		entry("CEIL", "The nearest whole number at or above x, in the type of x.", wholeNumber(math.Ceil, decimal.Ceiling)...),
		entry("FLOOR", "The nearest whole number at or below x, in the type of x.", wholeNumber(math.Floor, decimal.Floor)...),
		entry("ROUND", "Rounds to a whole number, or to so many decimal places; negative places mean tens, hundreds and so on. "+
			"A tie goes toward positive infinity. Given places, a DECIMAL keeps its scale.",
			rounding{decimal.HalfCeiling, roundHalfCeiling, 0.5}.overloads()...),
		entry("TRUNC", "As ROUND, but always toward zero.", rounding{decimal.Down, math.Trunc, 0}.overloads()...),
		entry("SIGN", "-1 for a negative number, 1 for a positive one, and 0 for zero.", fn.Sig("(x DOUBLE) INT", fn.Map1(sign))),
		ofDouble("SQRT", "The square root. That of a negative number is NaN.", math.Sqrt),
		ofDouble("CBRT", "The cube root.", math.Cbrt),
		ofDouble("EXP", "Euler's number to the power of x.", math.Exp),
		ofDouble("LN", "The natural logarithm.", math.Log),
		ofDouble("LOG10", "The logarithm to base 10.", log10),
		entry("LOG", "The natural logarithm, or that to a base. A base that is 1 or not positive gives NaN.",
			fn.Sig("(x DOUBLE) DOUBLE", fn.Map1(math.Log)),
			fn.Sig("(base DOUBLE, x DOUBLE) DOUBLE", fn.Map2(logarithm))),
		entry("POWER", "The base to the power of the exponent.", fn.Sig("(base DOUBLE, exponent DOUBLE) DOUBLE", fn.Map2(math.Pow))),
		ofDouble("SIN", "The sine of an angle in radians.", math.Sin),
		ofDouble("COS", "The cosine of an angle in radians.", math.Cos),
		ofDouble("TAN", "The tangent of an angle in radians.", math.Tan),
		ofDouble("COT", "The cotangent of an angle in radians.", func(x float64) float64 { return 1 / math.Tan(x) }),
		ofDouble("ASIN", "The angle in radians whose sine is x.", math.Asin),
		ofDouble("ACOS", "The angle in radians whose cosine is x.", math.Acos),
		ofDouble("ATAN", "The angle in radians whose tangent is x.", math.Atan),
		entry("ATAN2", "The angle in radians from the x axis to the point (x, y).", fn.Sig("(y DOUBLE, x DOUBLE) DOUBLE", fn.Map2(math.Atan2))),
		ofDouble("SINH", "The hyperbolic sine.", math.Sinh),
		ofDouble("COSH", "The hyperbolic cosine.", math.Cosh),
		ofDouble("TANH", "The hyperbolic tangent.", math.Tanh),
		ofDouble("DEGREES", "Converts radians to degrees.", func(x float64) float64 { return x * (180 / math.Pi) }),
		ofDouble("RADIANS", "Converts degrees to radians.", radians),
		entry("PI", "The ratio of a circle's circumference to its diameter.", fn.Sig("() DOUBLE", generate(func() float64 { return math.Pi }))),
		volatile(entry("RANDOM", "A random number from 0 up to, but not including, 1.", fn.Sig("() DOUBLE", generate(rand.Float64)))),
		entry("GEO_DISTANCE", "The great-circle distance between two points given in degrees. The unit is 'km' (the default) or 'mi', "+
			"which may be spelled out. A latitude past 90 or a longitude past 180, either way, fails.",
			perSite("(lat1 DOUBLE, lon1 DOUBLE, lat2 DOUBLE, lon2 DOUBLE, unit STRING?) DOUBLE", geoDistance).WithNulls()),
	}
}

// generate makes a kernel from a body that takes no arguments.
func generate[R fn.Value](body func() R) fn.Kernel {
	return func(c *fn.Call) {
		out := fn.Values[R](c.Out)
		for _, row := range c.Sel {
			out[row] = body()
			c.Out.SetValid(int(row))
		}
	}
}

var errBigIntRange = errors.New("the result is out of range for BIGINT")

func absInteger(n int64) (int64, error) {
	if n == math.MinInt64 {
		return 0, errBigIntRange
	}
	return max(n, -n), nil
}

func sign(x float64) int64 {
	if math.IsNaN(x) {
		return 0
	}
	return int64(cmp.Compare(x, 0))
}

func logarithm(base, x float64) float64 {
	if base <= 0 || base == 1 {
		return math.NaN()
	}
	return math.Log(x) / math.Log(base)
}

// log10 is exact at powers of ten, where math.Log10 is off by one bit for some.
func log10(x float64) float64 {
	y := math.Log10(x)
	if whole := math.Round(y); math.Abs(whole) <= 308 && math.Pow10(int(whole)) == x {
		return whole
	}
	return y
}

func radians(degrees float64) float64 { return degrees * (math.Pi / 180) }

func wholeNumber(ofDouble func(float64) float64, mode decimal.Rounding) []fn.Overload {
	return []fn.Overload{
		fn.Sig("(x $) $", identity).For("INT", "BIGINT"),
		fn.Sig("(x DOUBLE) DOUBLE", fn.Map1(ofDouble)),
		fn.Sig("(x DECIMAL) DECIMAL", roundDecimal(mode)),
	}
}

// roundDecimal keeps a carry that the result's precision has no digit for, as in 9.5 to 10:
// the dialect fixes that precision, and the value is still the right one.
func roundDecimal(mode decimal.Rounding) fn.Kernel {
	return fn.Rows(func(c *fn.Call, row int) error {
		in := c.Args[0].Type
		places := min(max(intOr(c, 1, row, 0), -in.Precision-1), in.Scale)
		n, _ := decimal.At(c.Args[0], row).Round(places, mode)
		n, _ = n.Round(c.Out.Type.Scale, mode)
		if small, ok := n.Small(); ok {
			c.Out.SetInt(row, small)
		} else {
			c.Out.SetBig(row, n.Big())
		}
		return nil
	})
}

// rounding is a way to round, for decimals and for doubles.
type rounding struct {
	mode  decimal.Rounding
	whole func(float64) float64
	// edge is the fraction at which the result changes.
	edge float64
}

func roundHalfCeiling(x float64) float64 {
	floor := math.Floor(x)
	if x-floor >= 0.5 {
		return floor + 1
	}
	return floor
}

func (r rounding) overloads() []fn.Overload {
	return []fn.Overload{
		fn.Sig("(x $) BIGINT", identity).For("INT", "BIGINT"),
		fn.Sig("(x DOUBLE) BIGINT", fn.Try1(r.toInteger)),
		fn.Sig("(x DECIMAL) DECIMAL", roundDecimal(r.mode)).Typed(func(s *fn.Site) (*types.Type, error) {
			return types.Decimal(max(s.Result.Precision-s.Result.Scale, 1), 0), nil
		}),
		fn.Sig("(x DOUBLE, places INT) DOUBLE", fn.Try2(r.toPlaces)),
		fn.Sig("(x DECIMAL, places INT) DECIMAL", roundDecimal(r.mode)),
	}
}

func (r rounding) toInteger(x float64) (int64, error) {
	if x = r.whole(x); x >= -(1<<63) && x < 1<<63 {
		return int64(x), nil
	}
	return 0, errBigIntRange
}

// toPlaces rounds the shortest decimal that reads back as x, so that 2.675 gives 2.68.
func (r rounding) toPlaces(x float64, places int64) (float64, error) {
	if places >= 0 && places <= decimal.SmallDigits {
		// Below 10^12 the product is off by far less than the margin, so it decides unless it is near an edge.
		const margin = 1e-3
		scale := float64(decimal.Pow10(int(places)))
		scaled := float64(x * scale)
		if gap := math.Abs(scaled - math.Floor(scaled) - r.edge); math.Abs(scaled) < 1e12 && gap > margin && gap < 1-margin {
			if whole := r.whole(scaled); whole != 0 {
				return whole / scale, nil
			}
			return 0, nil
		}
	}
	n, err := decimal.FromFloat(x)
	if err != nil {
		return 0, err
	}
	n, _ = n.Round(min(max(int(places), -limits.DecimalDigits), n.Scale()), r.mode)
	return n.Float64(), nil
}

const (
	earthKilometres = 6371
	earthMiles      = 3959
)

var earthRadius = map[string]float64{
	"": earthKilometres, "km": earthKilometres, "kilometer": earthKilometres, "kilometers": earthKilometres,
	"kilometre": earthKilometres, "kilometres": earthKilometres, "mi": earthMiles, "mile": earthMiles, "miles": earthMiles,
}

func geoDistance() fn.Kernel {
	radiusIn := keyword(earthRadius, expected("the unit km or mi"))
	return fn.Rows(func(c *fn.Call, row int) error {
		var angles [4]float64
		for i := range angles {
			if c.Args[i].IsNull(row) {
				return nil
			}
			if angles[i] = c.Args[i].Floats[row]; math.Abs(angles[i]) > float64(90+i%2*90) {
				return fmt.Errorf("%v is not a valid %s", angles[i], [...]string{"latitude", "longitude"}[i%2])
			}
		}
		var unit []byte
		if len(c.Args) > 4 && !c.Args[4].IsNull(row) {
			unit = sqlvalue.Trim(c.Args[4].Texts[row])
		}
		radius, err := radiusIn(unit)
		north, east := math.Sin(radians(angles[2]-angles[0])/2), math.Sin(radians(angles[3]-angles[1])/2)
		haversine := north*north + east*east*math.Cos(radians(angles[0]))*math.Cos(radians(angles[2]))
		c.Out.SetFloat(row, radius*2*math.Asin(math.Sqrt(min(haversine, 1))))
		return err
	})
}
