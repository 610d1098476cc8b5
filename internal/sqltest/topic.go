package sqltest

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/sluice-sql/sluice/internal/format/fixture"
	"github.com/sluice-sql/sluice/internal/registry"
	"github.com/sluice-sql/sluice/plan"
	"github.com/sluice-sql/sluice/plan/syntax"
)

// Partition counts are only metadata here: every record goes through partition 0.
const defaultPartitions = 4

// caseTopic is a topic that exists, with its schemas, before a case's statements run.
type caseTopic struct {
	Name                 string
	Partitions, Replicas int32

	KeyFormat, ValueFormat                     string
	KeySchema, ValueSchema                     json.RawMessage
	KeySchemaID, ValueSchemaID                 int
	KeySchemaReferences, ValueSchemaReferences []fixture.Schema

	// ksqlDB's cases have these too, and its runner ignores them.
	Format, Schema json.RawMessage
}

func (t *caseTopic) register(reg *registry.Memory) error {
	key := fixture.Schema{Format: t.KeyFormat, Schema: t.KeySchema, ID: t.KeySchemaID, References: t.KeySchemaReferences}
	value := fixture.Schema{Format: t.ValueFormat, Schema: t.ValueSchema, ID: t.ValueSchemaID, References: t.ValueSchemaReferences}
	return errors.Join(key.Register(reg, t.Name+"-key"), value.Register(reg, t.Name+"-value"))
}

// prepareTopics makes the topic of a plain CREATE exist, as it would on a broker. The case's
// other topics come before its first query, so schemas get their ids in the order of use.
func (e *engine) prepareTopics(statement syntax.Statement) (err error) {
	var (
		name       string
		partitions int32
		needsAll   = true
	)
	if create, ok := statement.(*syntax.CreateSource); ok && create.As == nil {
		needsAll = false
		for _, property := range create.With {
			switch property.Name.Value {
			case "KAFKA_TOPIC":
				name = property.Value.Text
			case "PARTITIONS":
				partitions = int32(property.Value.Int)
			case "KEY_SCHEMA_ID", "VALUE_SCHEMA_ID":
				needsAll = true
			}
		}
	}
	e.listed = slices.DeleteFunc(e.listed, func(t caseTopic) bool {
		if t.Name != name && !needsAll && t.KeySchemaID == 0 && t.ValueSchemaID == 0 {
			return false
		}
		e.topics[t.Name] = &topic{info: plan.TopicInfo{Partitions: t.Partitions, Replicas: t.Replicas}}
		if problem := t.register(e.registry.Memory); problem != nil {
			err = fmt.Errorf("topic %s: %w", t.Name, problem)
		}
		return true
	})
	if t := e.topics[name]; t != nil {
		t.info.Partitions = cmp.Or(t.info.Partitions, partitions, 1)
	} else if name != "" && partitions == 0 {
		e.topics[name] = &topic{info: plan.TopicInfo{Partitions: defaultPartitions}}
	}
	return err
}

// lenientRegistry has the compatibility rule NONE, since a case cannot give its subjects one.
type lenientRegistry struct{ *registry.Memory }

func (r lenientRegistry) Check(ctx context.Context, subject string, schema *registry.Schema) error {
	if err := r.Memory.Check(ctx, subject, schema); !errors.Is(err, registry.ErrIncompatible) {
		return err
	}
	return nil
}

func (r lenientRegistry) Register(ctx context.Context, subject string, schema *registry.Schema) (int, error) {
	if err := r.Check(ctx, subject, schema); err != nil {
		return 0, err
	}
	return r.Put(subject, &registry.Schema{Type: schema.Type, Text: schema.Text, References: schema.References}), nil
}
