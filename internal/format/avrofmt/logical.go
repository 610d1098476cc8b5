package avrofmt

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"

	"github.com/twmb/avro"

	"github.com/sluice-sql/sluice/internal/format/codec"
)

// logicalBases has the kinds that each logical type can annotate.
var logicalBases = map[string][]Kind{
	"decimal": {Bytes, Fixed}, "date": {Int}, "time-millis": {Int}, "time-micros": {Long},
	"timestamp-millis": {Long}, "timestamp-micros": {Long}, "timestamp-nanos": {Long},
	"local-timestamp-millis": {Long}, "local-timestamp-micros": {Long}, "local-timestamp-nanos": {Long},
}

var connectLogical = map[string]string{
	connectPrefix + "Date": "date", connectPrefix + "Time": "time-millis", connectPrefix + "Timestamp": "timestamp-millis",
	connectPrefix + "Decimal": "decimal",
}

// readLogicalType takes Avro's logical type, or else Kafka Connect's. One on the wrong kind is ignored, as Avro asks.
func (n *Node) readLogicalType(s *avro.SchemaNode) {
	connectName, _ := s.Props["connect.name"].(string)
	switch {
	case slices.Contains(logicalBases[s.LogicalType], n.Kind):
		n.Logical, n.Precision, n.Scale = s.LogicalType, s.Precision, s.Scale
	case slices.Contains(logicalBases[connectLogical[connectName]], n.Kind):
		parameters, _ := s.Props["connect.parameters"].(map[string]any)
		parameter := func(name string) int {
			value, _ := strconv.ParseInt(fmt.Sprint(parameters[name]), 10, 32) // One that is missing is 0.
			return int(value)
		}
		n.Logical, n.Scale = connectLogical[connectName], parameter("scale")
		// Some databases have a scale above the precision.
		n.Precision = max(cmp.Or(max(parameter("connect.decimal.precision"), 0), codec.DefaultPrecision), n.Scale)
	}
}
