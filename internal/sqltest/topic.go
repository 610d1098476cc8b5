package sqltest

import (
	"encoding/json"
	"errors"

	"github.com/sluice-sql/sluice/internal/format/fixture"
	"github.com/sluice-sql/sluice/internal/registry"
)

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
