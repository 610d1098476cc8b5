package plan

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/sluice-sql/sluice/internal/data/types"
	"github.com/sluice-sql/sluice/internal/format"
	"github.com/sluice-sql/sluice/internal/format/debezium"
	"github.com/sluice-sql/sluice/plan/syntax"
	"github.com/sluice-sql/sluice/proto/plannode"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// The properties that say how a database's rows are encoded in a topic.
const (
	envelope        = "ENVELOPE"
	timeUnit        = "TIME_UNIT"
	decimalEncoding = "DECIMAL_ENCODING"
)

func (d *definition) hasEnvelope() bool { return d.with[envelope] != nil }

// readEnvelope applies ENVELOPE to a side whose columns are known.
func (d *definition) readEnvelope(s side, serde *pb.Serde) error {
	f := serde.GetFormat()
	namesFields := f == pb.Format_FORMAT_JSON || format.UsesRegistry(f)
	serde.Unwrapped = serde.GetUnwrapped() && !namesFields
	switch {
	case s == keySide:
		serde.ExactFields = namesFields && d.source.GetTable()
	case !namesFields:
		return syntax.Errorf(d.with[envelope], "ENVELOPE is only for JSON, JSON_SR, AVRO and PROTOBUF, but the value format is %s", format.Name(f))
	case !d.source.GetTable() && !debezium.HasOperation(types.FieldsFromProto(serde.GetColumns())):
		return syntax.Errorf(d.with[envelope], "a stream of change events needs their operation, or a delete would look like an insert").
			Suggest("add the column %s STRING, or write CREATE TABLE for the current rows", debezium.OpColumn)
	case d.source.GetTable():
		serde.Envelope = pb.Envelope_ENVELOPE_DEBEZIUM_TABLE
	default:
		serde.Envelope = pb.Envelope_ENVELOPE_DEBEZIUM_STREAM
	}
	return d.with.exclude(envelope, "WRAP_SINGLE_VALUE", "a change event is always a record")
}

// openEnvelope takes the columns that were inferred for a side, and returns those of the database's table.
func (d *definition) openEnvelope(s side, inferred []types.Field, known []*pb.Column) ([]types.Field, error) {
	if s == keySide {
		if !s.of(d.source.GetTopic()).GetUnwrapped() {
			return inferred, nil
		}
		if inferred[0].Type.Kind != types.KindStruct {
			return nil, syntax.Errorf(d.with[envelope], "the key's schema is a bare %s, where Debezium writes a record", inferred[0].Type)
		}
		return inferred[0].Type.Fields, nil
	}
	columns, err := debezium.Columns(inferred, !d.source.GetTable())
	if err != nil {
		return nil, syntax.Errorf(d.with[envelope], "cannot take the value columns from the topic's schema: %w", err)
	}
	// The row has the key's columns too.
	return slices.DeleteFunc(columns, func(c types.Field) bool {
		return slices.ContainsFunc(known, func(k *pb.Column) bool { return isKey(k) && strings.EqualFold(k.GetName(), c.Name) })
	}), nil
}

var timeUnits = map[string]time.Duration{
	"SECONDS": time.Second, "MILLISECONDS": time.Millisecond, "MICROSECONDS": time.Microsecond, "NANOSECONDS": time.Nanosecond,
}

// readEncodings applies TIME_UNIT and DECIMAL_ENCODING to the key and the value.
func (d *definition) readEncodings() error {
	units, err := d.readTimeUnits()
	if err != nil {
		return err
	}
	base64, topic := d.with.text(decimalEncoding) == "base64", d.source.GetTopic()
	if f := topic.GetValue().GetFormat(); base64 && f != pb.Format_FORMAT_JSON {
		return syntax.Errorf(d.with[decimalEncoding], "%s is only for JSON, but the value format is %s", decimalEncoding, format.Name(f))
	}
	for _, s := range sides {
		serde := s.of(topic)
		serde.TimeUnits, serde.Base64Decimals = units, base64 && serde.GetFormat() == pb.Format_FORMAT_JSON
	}
	return nil
}

// readTimeUnits parses a list such as 'MICROSECONDS, paid_at MILLISECONDS'.
func (d *definition) readTimeUnits() (units []*pb.TimeUnit, _ error) {
	p := d.with[timeUnit]
	if p == nil {
		return nil, nil
	}
	names := columnNames(d.source.GetColumns())
	for entry := range strings.SplitSeq(p.Value.Text, ",") {
		entry = strings.TrimSpace(entry)
		cut := strings.LastIndexAny(entry, " \t\n") + 1
		unit := &pb.TimeUnit{Column: nameInString(entry[:cut]), Nanoseconds: int64(timeUnits[strings.ToUpper(entry[cut:])])}
		switch name := unit.GetColumn(); {
		case unit.GetNanoseconds() == 0:
			return nil, syntax.Errorf(p.Value, "%s takes SECONDS, MILLISECONDS, MICROSECONDS or NANOSECONDS, not %s", timeUnit, syntax.QuoteString(entry[cut:])).
				Suggest("write one for all columns, or a list such as 'MICROSECONDS, paid_at MILLISECONDS'")
		case slices.ContainsFunc(units, func(u *pb.TimeUnit) bool { return u.GetColumn() == name }):
			return nil, syntax.Errorf(p.Value, "%s gives two units for %s", timeUnit, cmp.Or(name, "all columns"))
		case name == "":
		case !slices.Contains(names, name):
			return nil, suggestName(syntax.Errorf(p.Value, "%s names %s, which is not a column of %s", timeUnit, syntax.QuoteName(name), describe(d.source)), name, names)
		default:
			if t := fieldOf(d.source.GetColumns()[slices.Index(names, name)]).Type; !t.Contains(types.KindTime) && !t.Contains(types.KindTimestamp) {
				return nil, syntax.Errorf(p.Value, "%s is for TIME and TIMESTAMP columns, and %s is a %s", timeUnit, syntax.QuoteName(name), t)
			}
		}
		units = append(units, unit)
	}
	return units, nil
}

// hasCurrentEncodings reports whether a plan reads its declared sources with the TIME_UNIT and DECIMAL_ENCODING that they have now.
func (c *compiler) hasCurrentEncodings(plan *pb.Plan) bool {
	encodings := func(topic *pb.Topic) *pb.Serde {
		return &pb.Serde{TimeUnits: topic.GetValue().GetTimeUnits(), Base64Decimals: topic.GetValue().GetBase64Decimals()}
	}
	for _, node := range plannode.Scans(plan) {
		source := c.catalog.GetSources()[node.GetScan().GetSource()]
		declared := source != nil && source.GetQueryId() == ""
		if declared && !proto.Equal(encodings(node.GetScan().GetTopic()), encodings(source.GetTopic())) {
			return false
		}
	}
	return true
}

// checkEncodable refuses to write records, worded as "insert into", in a form that only their producer writes.
func checkEncodable(source *pb.Source, at syntax.Node, what string) error {
	if property := format.ReadOnlyProperty(source.GetTopic().GetValue()); property != "" {
		return syntax.Errorf(at, "cannot %s %s: Sluice does not write records as its %s describes them", what, describe(source), property).
			Suggest("make the change where the topic's records come from")
	}
	return checkWritable(source, at, what)
}
