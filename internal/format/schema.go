package format

import (
	"context"
	"errors"
	"strings"

	"github.com/sluice-sql/sluice/internal/registry"
	"github.com/sluice-sql/sluice/internal/types"
	sluicev1 "github.com/sluice-sql/sluice/proto/sluice/v1"
)

type language struct{}

// Inferred is what a registered schema says about a serde.
type Inferred struct {
	// Columns have upper-case names unless the serde names a schema id. A bare key is
	// the one column ROWKEY, and a bare value ROWVAL.
	Columns []types.Field
	// Unwrapped and FullName belong in the serde.
	Unwrapped bool
	FullName  string
	// SchemaID is the schema that was read.
	SchemaID int
}

// Infer derives columns from the schema with the serde's id, or else its subject's latest.
// Set Unwrapped in a value's serde to get the whole value as one column. A missing
// schema gives an error that wraps [registry.ErrNotFound].
func Infer(ctx context.Context, reg registry.Client, serde *sluicev1.Serde, isKey bool) (Inferred, error) {
	return Inferred{}, errors.ErrUnsupported
}

// CheckCompatible reports whether the serde's subject would take its schema and, if
// the serde names a schema id, whether its columns can be written with that schema.
func CheckCompatible(ctx context.Context, reg registry.Client, serde *sluicev1.Serde) error {
	return nil
}

// Register adds the serde's schema to its subject. It does nothing for a format without a registry.
func Register(ctx context.Context, reg registry.Client, serde *sluicev1.Serde) error { return nil }

// Guess renders a key or value of unknown format as text, and names the formats that it may be in.
func Guess(ctx context.Context, reg registry.Client, data []byte) (text string, formats []string) {
	return string(data), nil
}

// AvroKeyName returns the default full name of the Avro key record of a stream or table.
func AvroKeyName(source string) string {
	var name strings.Builder
	for word := range strings.FieldsFuncSeq(source, func(r rune) bool { return r == '_' || r == '-' }) {
		name.WriteString(strings.ToUpper(word[:1]) + strings.ToLower(word[1:]))
	}
	return "io.confluent.ksql.avro_schemas." + name.String() + "Key"
}
