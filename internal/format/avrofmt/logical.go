package avrofmt

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/avro"

	"github.com/sluice-sql/sluice/internal/data/types"
	"github.com/sluice-sql/sluice/internal/data/vector"
	"github.com/sluice-sql/sluice/internal/format/codec"
)

// logicalBases has the kinds that each logical type can annotate.
var logicalBases = map[string][]Kind{
	"decimal": {Bytes, Fixed}, "date": {Int}, "time-millis": {Int}, "time-micros": {Long}, "time-nanos": {Long},
	"timestamp-millis": {Long}, "timestamp-micros": {Long}, "timestamp-nanos": {Long},
	"local-timestamp-millis": {Long}, "local-timestamp-micros": {Long}, "local-timestamp-nanos": {Long},
}

var unitSuffixes = map[time.Duration]string{time.Millisecond: "-millis", time.Microsecond: "-micros", time.Nanosecond: "-nanos"}

// readLogicalType takes Avro's logical type, or else Kafka Connect's or Debezium's. One on the wrong kind is ignored, as Avro asks.
func (n *Node) readLogicalType(s *avro.SchemaNode) {
	if slices.Contains(logicalBases[s.LogicalType], n.Kind) {
		n.Logical, n.Precision, n.Scale = s.LogicalType, s.Precision, s.Scale
		return
	}
	connectName, _ := s.Props["connect.name"].(string)
	parameters, _ := s.Props["connect.parameters"].(map[string]any)
	parameter := func(name string) int {
		value, _ := strconv.ParseInt(fmt.Sprint(parameters[name]), 10, 32) // One that is missing is 0.
		return int(value)
	}
	connect := codec.ConnectEncoding(connectName, parameter("connect.decimal.precision"), parameter("scale"))
	if connect.Named == nil || connect.Named == codec.VariableDecimal {
		return
	}
	switch logical := strings.ToLower(connect.Named.Kind.String()) + unitSuffixes[connect.Unit]; {
	case slices.Contains(logicalBases[logical], n.Kind):
		n.Logical, n.Precision, n.Scale, n.Named = logical, connect.Named.Precision, connect.Named.Scale, connect.Named
	case n.Kind == String && connect.Named.IsTemporal() && connect.Unit == 0:
		n.Named = connect.Named
	}
}

// encoding returns how to read an integer as t. What the user declared counts where the schema is silent.
func (n *Node) encoding(t *types.Type, declared codec.Encoding) *codec.Encoding {
	if n.Logical == "" {
		return &declared
	}
	return &codec.Encoding{Named: cmp.Or(n.Named, t), Unit: time.Millisecond / time.Duration(n.unitsPerMilli(t))}
}

// isVariableDecimal reports whether n is Debezium's record of a scale and an unscaled value.
func (n *Node) isVariableDecimal() bool {
	return n.Name == codec.VariableDecimalName && len(n.Fields) == 2 && n.Fields[0].Node.Kind == Int && n.Fields[1].Node.Kind == Bytes
}

func readVariableDecimal(c *cursor, v *vector.Vector, row int) {
	scale := c.long()
	c.fail(codec.SetDecimal(v, row, c.take(c.long()), int(scale)))
}
