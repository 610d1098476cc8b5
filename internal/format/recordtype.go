package format

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/sluice-sql/sluice/internal/data/vector"
	"github.com/sluice-sql/sluice/internal/format/codec"
	"github.com/sluice-sql/sluice/internal/format/registry"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// NewTypeFilter returns a decoder that fills no column, and gives [ErrNoRow] for a value
// that is not of the serde's record type. It returns nil if the serde selects none.
func NewTypeFilter(serde *pb.Serde, reg registry.Client) Decoder {
	language := definitions[serde.GetFormat()].language
	if serde.GetRecordType() == "" || language == nil {
		return nil
	}
	filtering := *language
	filtering.parse = func(s *registry.Schema) (codec.Schema, error) {
		parsed, err := language.parse(s)
		return typeFilter{parsed, serde.RecordType}, err
	}
	return &framedDecoder{language: &filtering, subject: serde.Subject, registry: reg, programs: map[schemaName]program{}}
}

// typeFilter is a schema whose decoder only looks at the type of a payload.
type typeFilter struct {
	codec.Schema
	wanted string
}

func (f typeFilter) NewDecoder(codec.Layout) (Decoder, error) {
	return typeCheck{f.TypeNamer(), f.wanted}, nil
}

type typeCheck struct {
	nameOf codec.TypeNamer
	wanted string
}

func (c typeCheck) Decode(payload []byte, _ []*vector.Vector, _ int) error {
	name, err := c.nameOf(payload)
	if errors.Is(err, ErrNull) {
		return nil // Like a tombstone, it has no type.
	} else if err == nil && name != c.wanted {
		return ErrNoRow
	}
	return err
}

// FindRecordType returns the subject that has a schema of the serde's record type, under any of the
// three ways in which serializers name subjects. If none has, it returns the one to add the type to.
func FindRecordType(ctx context.Context, reg registry.Client, topic string, serde *pb.Serde) (subject string, found bool, err error) {
	subjects := []string{topic + "-" + serde.RecordType, serde.RecordType, topic + "-value"}
	for _, subject := range subjects {
		if _, err := latestOfType(ctx, reg, subject, serde); !errors.Is(err, registry.ErrNotFound) {
			return subject, err == nil, err
		}
	}
	return subjects[0], false, nil
}

// latestOfType returns a subject's newest schema that defines the serde's record type.
func latestOfType(ctx context.Context, reg registry.Client, subject string, serde *pb.Serde) (*registry.Schema, error) {
	history, err := reg.History(ctx, subject)
	if err != nil {
		return nil, err
	}
	for _, schema := range slices.Backward(history) {
		parsed, err := definitions[serde.Format].language.parseOwn(schema)
		if err != nil {
			continue // It is no schema of this format.
		}
		if defines, err := parsed.Defines(serde.RecordType); defines || err != nil {
			return schema, err
		}
	}
	return nil, fmt.Errorf("record type %s: %w", serde.RecordType, registry.ErrNotFound)
}
