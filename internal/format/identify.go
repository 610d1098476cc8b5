package format

import (
	"context"
	"errors"

	"github.com/sluice-sql/sluice/internal/data/types"
	"github.com/sluice-sql/sluice/internal/data/vector"
	"github.com/sluice-sql/sluice/internal/format/codec"
	"github.com/sluice-sql/sluice/internal/format/registry"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// Identity is what the registry says of a key or value.
type Identity struct {
	Format pb.Format
	// RecordType is empty for a JSON Schema without a title.
	RecordType string
	// Type has the schema's spelling of names. Equal schemas and record types share one.
	Type     *types.Type
	SchemaID int
}

// Identifier finds the schemas of one subject's keys or values. It belongs to one goroutine.
type Identifier struct {
	registry registry.Client
	subject  string
	header   SchemaHeader
	// schemas has nil for a name that is no usable schema.
	schemas map[schemaName]*identifiedSchema
}

type identifiedSchema struct {
	codec.Schema
	format pb.Format
	id     int
	nameOf codec.TypeNamer
	types  map[string]*types.Type
}

// NewIdentifier returns an identifier of the keys or the values, as the header says, of a subject.
func NewIdentifier(reg registry.Client, subject string, header SchemaHeader) *Identifier {
	return &Identifier{reg, subject, header, map[schemaName]*identifiedSchema{}}
}

// Identify returns nil if no registry's serializer wrote the data. An error is the registry's.
func (in *Identifier) Identify(ctx context.Context, headers vector.Headers, data []byte) (*Identity, error) {
	name, payload, ok := splitSchemaName(in.header.last(headers), data)
	if !ok || in.registry == nil {
		return nil, nil
	}
	schema, known := in.schemas[name]
	if !known {
		fetched, err := name.fetch(ctx, in.registry, in.subject)
		if err == nil {
			schema = identify(fetched)
		} else if !errors.Is(err, registry.ErrNotFound) {
			return nil, err
		}
		in.schemas[name] = schema
	}
	if schema == nil {
		return nil, nil
	}
	return schema.identityOf(payload), nil
}

func identify(schema *registry.Schema) *identifiedSchema {
	if format, ok := formatOf(schema.Type); ok {
		if parsed, err := definitions[format].language.parse(schema); err == nil {
			return &identifiedSchema{parsed, format, schema.ID, parsed.TypeNamer(), map[string]*types.Type{}}
		}
	}
	return nil
}

func (s *identifiedSchema) identityOf(payload []byte) *Identity {
	name, _ := s.nameOf(payload) // A payload that names no type has the whole schema's.
	t, known := s.types[name]
	if !known {
		t, _, _ = selected(s.Schema, &pb.Serde{RecordType: name}).Infer(name) // An error gives no type.
		s.types[name] = t
	}
	if t == nil {
		return nil
	}
	return &Identity{s.format, name, t, s.id}
}
