package plan

import (
	"context"
	"strings"

	"github.com/sluice-sql/sluice/internal/format"
	"github.com/sluice-sql/sluice/plan/syntax"
)

// recordType is the WITH property by which a source reads one of its topic's types of record.
const recordType = "RECORD_TYPE"

// readRecordType gives the value's serde its type, and the subject that has that type's schema.
func (d *definition) readRecordType(ctx context.Context) error {
	p, topic := d.with[recordType], d.source.GetTopic()
	if p == nil {
		return nil
	}
	serde := topic.GetValue()
	if !format.UsesRegistry(serde.GetFormat()) {
		return syntax.Errorf(p, "RECORD_TYPE is only for AVRO, PROTOBUF and JSON_SR, since a record in %s names no schema", format.Name(serde.GetFormat())).
			Suggest("select by a field with WHERE")
	}
	for _, other := range []string{"VALUE_SCHEMA_ID", "VALUE_SCHEMA_FULL_NAME", "VALUE_AVRO_SCHEMA_FULL_NAME", "WRAP_SINGLE_VALUE"} {
		if err := d.with.exclude(recordType, other, "the type's name decides the value's schema"); err != nil {
			return err
		}
	}
	if serde.RecordType = strings.TrimSpace(p.Value.Text); serde.GetRecordType() == "" {
		return syntax.Errorf(p.Value, "the record type is empty").Suggest("write a schema's full name, such as 'com.example.Order'")
	}
	client, err := d.registryFor(p, serde)
	if err != nil {
		return err
	}
	subject, found, err := format.FindRecordType(ctx, client, topic.GetName(), serde)
	if err != nil {
		return blame(p, err, "cannot find the record type %s", serde.GetRecordType())
	}
	if serde.Subject, serde.FullName = subject, serde.GetRecordType(); !found {
		d.change.warn("the registry has no schema named %s for topic %s yet, and records of any other are passed over: check its namespace and case",
			serde.GetRecordType(), topic.GetName())
	}
	return nil
}
