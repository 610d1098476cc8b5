package testcase

import (
	"context"
	"encoding/json"
	"errors"
	"strconv"

	"github.com/sluice-sql/sluice/internal/format/fixture"
	"github.com/sluice-sql/sluice/internal/format/registry"
	"github.com/sluice-sql/sluice/plan/syntax"
)

// DefaultPartitions is for a source topic that neither the case nor its statement gives a count.
const DefaultPartitions = 4

// Topic is a topic that exists, with its schemas, before a case's statements run.
type Topic struct {
	Name                 string
	Partitions, Replicas int32

	KeyFormat, ValueFormat                     string
	KeySchema, ValueSchema                     json.RawMessage
	KeySchemaID, ValueSchemaID                 int
	KeySchemaReferences, ValueSchemaReferences []fixture.Schema

	// ksqlDB's cases have these too, and its runner ignores them.
	Format, Schema json.RawMessage
}

// Register puts the topic's schemas under its subjects.
func (t *Topic) Register(reg *registry.Memory) error {
	key := fixture.Schema{Format: t.KeyFormat, Schema: t.KeySchema, ID: t.KeySchemaID, References: t.KeySchemaReferences}
	value := fixture.Schema{Format: t.ValueFormat, Schema: t.ValueSchema, ID: t.ValueSchemaID, References: t.ValueSchemaReferences}
	return errors.Join(key.Register(reg, t.Name+"-key"), value.Register(reg, t.Name+"-value"))
}

// Declared is what a statement says of the topic that it needs.
type Declared struct {
	// Name is empty unless the statement is a CREATE over a topic.
	Name       string
	Partitions int32
	// SchemaIDs says that it names schemas by their ids.
	SchemaIDs bool
}

// DeclaredBy reads the WITH list of a statement, which may be nil.
func DeclaredBy(statement syntax.Statement) (d Declared) {
	if create, ok := statement.(*syntax.CreateSource); ok {
		for _, property := range create.With {
			switch property.Name.Value {
			case "KAFKA_TOPIC":
				if create.As == nil {
					d.Name = property.Value.Text
				}
			case "PARTITIONS":
				// The planner refuses what is not a count.
				count, _ := strconv.ParseInt(property.Value.Text, 10, 32)
				d.Partitions = int32(count)
			case "KEY_SCHEMA_ID", "VALUE_SCHEMA_ID":
				d.SchemaIDs = true
			}
		}
	}
	return d
}

// LenientRegistry has the compatibility rule NONE, since a case cannot give its subjects one.
type LenientRegistry struct{ *registry.Memory }

func (r LenientRegistry) Check(ctx context.Context, subject string, schema *registry.Schema) error {
	if err := r.Memory.Check(ctx, subject, schema); !errors.Is(err, registry.ErrIncompatible) {
		return err
	}
	return nil
}

func (r LenientRegistry) Register(ctx context.Context, subject string, schema *registry.Schema) (int, error) {
	if err := r.Check(ctx, subject, schema); err != nil {
		return 0, err
	}
	return r.Put(subject, &registry.Schema{Type: schema.Type, Text: schema.Text, References: schema.References}), nil
}
