package codec

import (
	"cmp"
	"time"

	"github.com/sluice-sql/sluice/internal/data/types"
)

// The names of Kafka Connect's and Debezium's decimals. The second is a record of a scale and an unscaled value.
const (
	ConnectDecimal      = "org.apache.kafka.connect.data.Decimal"
	VariableDecimalName = "io.debezium.data.VariableScaleDecimal"
)

// VariableDecimal is the type inferred for a decimal whose values each have their own scale.
// PostgreSQL's quotients have up to 20 places unless their operands have more.
var VariableDecimal = types.Decimal(DefaultPrecision, 20)

// TakesDecimal reports whether SetDecimal can fill a column of the type.
func TakesDecimal(t *types.Type) bool { return Converts(types.KindDecimal, t.Kind) }

// connectTypes has the logical types by the names that their schemas have. Times without a unit are days or ISO 8601 text.
var connectTypes = map[string]Encoding{
	"org.apache.kafka.connect.data.Date":      {Named: types.Date},
	"org.apache.kafka.connect.data.Time":      {Named: types.Time, Unit: time.Millisecond},
	"org.apache.kafka.connect.data.Timestamp": {Named: types.Timestamp, Unit: time.Millisecond},
	"io.debezium.time.Date":                   {Named: types.Date},
	"io.debezium.time.IsoDate":                {Named: types.Date},
	"io.debezium.time.Time":                   {Named: types.Time, Unit: time.Millisecond},
	"io.debezium.time.MicroTime":              {Named: types.Time, Unit: time.Microsecond},
	"io.debezium.time.NanoTime":               {Named: types.Time, Unit: time.Nanosecond},
	"io.debezium.time.IsoTime":                {Named: types.Time},
	"io.debezium.time.ZonedTime":              {Named: types.Time},
	"io.debezium.time.Timestamp":              {Named: types.Timestamp, Unit: time.Millisecond},
	"io.debezium.time.MicroTimestamp":         {Named: types.Timestamp, Unit: time.Microsecond},
	"io.debezium.time.NanoTimestamp":          {Named: types.Timestamp, Unit: time.Nanosecond},
	"io.debezium.time.IsoTimestamp":           {Named: types.Timestamp},
	"io.debezium.time.ZonedTimestamp":         {Named: types.Timestamp},
	VariableDecimalName:                       {Named: VariableDecimal},
}

// ConnectEncoding returns what the name of a Connect schema says, which for most names is nothing.
// A decimal's precision and scale are its schema's parameters, or zero.
func ConnectEncoding(name string, precision, scale int) Encoding {
	if name == ConnectDecimal {
		// Some databases have a scale above the precision.
		return Encoding{Named: types.Decimal(max(cmp.Or(max(precision, 0), DefaultPrecision), scale), scale), Base64: true}
	}
	return connectTypes[name]
}
