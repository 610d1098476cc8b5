package codec

import (
	"fmt"
	"math"
	"time"

	"github.com/sluice-sql/sluice/internal/data/sqlvalue"
	"github.com/sluice-sql/sluice/internal/data/types"
	"github.com/sluice-sql/sluice/internal/data/vector"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// Encoding says what a field's numbers and strings stand for. It comes from a schema's logical
// type, or else from the user. That of an ARRAY or MAP is that of its elements.
type Encoding struct {
	// Named is the type that a schema gives the field, or nil.
	Named *types.Type
	// Unit is that of a TIME or TIMESTAMP. Zero means that nothing says, and milliseconds are assumed.
	Unit time.Duration
	// Base64 means that a DECIMAL's string is its unscaled value, at the scale of Named or else of the column.
	Base64 bool
	// Members parallels a STRUCT's fields. If it is nil, they all have this encoding.
	Members []Encoding
}

// Member returns the encoding of a STRUCT's field.
func (e Encoding) Member(i int) Encoding {
	if e.Members == nil {
		return e
	}
	return e.Members[i]
}

// encodingOf returns what the user has said about a serde's columns.
func encodingOf(serde *pb.Serde) Encoding {
	units := map[string]time.Duration{}
	for _, unit := range serde.GetTimeUnits() {
		units[unit.GetColumn()] = time.Duration(unit.GetNanoseconds())
	}
	all := Encoding{Unit: units[""], Base64: serde.GetBase64Decimals()}
	for _, column := range serde.GetColumns() {
		unit, named := units[column.GetName()]
		if !named {
			unit = all.Unit
		}
		all.Members = append(all.Members, Encoding{Unit: unit, Base64: all.Base64})
	}
	return all
}

// The years 0 to 10000 in epoch milliseconds. A time after 1978 that is given in microseconds lies outside them.
const (
	earliestMillis = -62167219200000
	latestMillis   = 253433923200000
	// infinity is how Debezium gives PostgreSQL's infinite timestamps.
	infinity, minusInfinity = 9223372036825200000, -9223372036832400000
)

// Unconverted returns a range, which may be empty, of integers that SetInteger stores in a type as they are.
func (e *Encoding) Unconverted(t *types.Type) (least, limit int64) {
	switch {
	case t.Kind == types.KindBigInt:
		return math.MinInt64, math.MaxInt64
	case t.Kind == types.KindInt:
		return math.MinInt32, math.MaxInt32
	case t.Kind == types.KindTimestamp && e.Unit == 0:
		return earliestMillis, latestMillis
	}
	return 0, 0
}

// SetInteger is the function of that name, but converts a time from its unit.
func (e *Encoding) SetInteger(v *vector.Vector, row int, n int64) error {
	switch {
	case e.Unit == 0 && v.Type.Kind == types.KindTimestamp && n >= earliestMillis && n < latestMillis:
		v.SetInt(row, n)
		return nil
	case !v.Type.IsTemporal():
	case e.Named != nil && e.Named.Kind != v.Type.Kind:
		return Mismatch("the schema's "+e.Named.String(), v.Type)
	case v.Type.Kind != types.KindDate:
		return e.setTime(v, row, n)
	}
	return SetInteger(v, row, n)
}

func (e *Encoding) setTime(v *vector.Vector, row int, n int64) error {
	millis := n
	switch e.Unit {
	case time.Second:
		millis = max(min(n, math.MaxInt64/1000), math.MinInt64/1000) * 1000
	case time.Microsecond:
		millis = n/1e3 + n%1e3>>63 // rounds down
	case time.Nanosecond:
		millis = n/1e6 + n%1e6>>63
	}
	plausible := millis >= earliestMillis && millis < latestMillis
	if v.Type.Kind == types.KindTime {
		plausible = millis >= 0 && millis < sqlvalue.DayMillis
	}
	trusted := e.Named != nil || e.Unit == time.Millisecond || e.Unit == time.Microsecond && (n == infinity || n == minusInfinity)
	if plausible || trusted {
		return SetInteger(v, row, millis)
	}
	return fmt.Errorf("%d is not a plausible %s in %s: say its unit in the source's WITH, as in TIME_UNIT = 'MICROSECONDS'", n, v.Type, unitNames[e.Unit])
}

var unitNames = map[time.Duration]string{
	0: "milliseconds", time.Second: "seconds", time.Microsecond: "microseconds", time.Nanosecond: "nanoseconds",
}
