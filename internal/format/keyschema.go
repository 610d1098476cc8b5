package format

import (
	"context"
	"errors"
	"strings"

	"github.com/sluice-sql/sluice/internal/format/avrofmt"
	"github.com/sluice-sql/sluice/internal/format/codec"
	"github.com/sluice-sql/sluice/internal/format/registry"
)

// reuseKeySchema returns the version of a key's subject to write with, or else the derived schema.
// The id is part of a key's bytes, so a new one would set equal keys apart and move them to other
// partitions. The oldest equivalent version is taken, as that choice outlasts later versions.
func (l *language) reuseKeySchema(ctx context.Context, reg registry.Client, subject string, derived *registry.Schema, layout codec.Layout) (*registry.Schema, error) {
	// If the derived schema is registered, a query may already have written with it.
	if _, err := reg.Find(ctx, subject, derived); !errors.Is(err, registry.ErrNotFound) {
		return derived, err
	}
	versions, err := reg.History(ctx, subject)
	for _, version := range versions {
		if l.equivalent(version, layout) {
			return version, nil
		}
	}
	return derived, err
}

// equivalent reports whether a schema has just the layout's fields and types.
func (l *language) equivalent(schema *registry.Schema, layout codec.Layout) bool {
	parsed, err := l.parseOwn(schema)
	if err != nil {
		return false
	}
	theirs, name, err := parsed.Infer(layout.FullName)
	if err != nil {
		return false
	}
	chosenByUser := layout.FullName != "" && !strings.HasPrefix(layout.FullName, avrofmt.Namespace+".")
	if chosenByUser && name != layout.FullName {
		return false
	}
	// Names may differ in case, but a Protobuf sink's fields are spelled as ksqlDB spells them.
	if l.typ == registry.Protobuf && theirs.String() != layout.Type().String() {
		return false
	}
	_, err = parsed.NewWriter(layout)
	return err == nil && strings.EqualFold(theirs.String(), layout.Type().String())
}
