// Package registry reaches a Schema Registry: a remote one through [Connect], or
// one held in memory through [NewMemory], which [Handler] serves over HTTP.
//
// Every Client is safe for concurrent use. A Schema is immutable once it is returned.
package registry

import (
	"context"
	"errors"
	"fmt"
	"slices"
)

var (
	// ErrUnavailable means that the registry gave no answer about the schema: it is down,
	// slow or refuses the credentials. The caller pauses and tries again.
	ErrUnavailable = errors.New("the schema registry is unavailable")
	// ErrNotFound means that the registry has no such subject or schema id.
	ErrNotFound = errors.New("not found in the schema registry")
	// ErrNotFoundYet is an ErrNotFound from a server that may lag behind the one that gave the id out.
	// Asking on gives the schema or, after a while, a plain ErrNotFound.
	ErrNotFoundYet = fmt.Errorf("%w so far", ErrNotFound)
	// ErrIncompatible means that a schema breaks its subject's compatibility rule.
	ErrIncompatible = errors.New("incompatible with the subject's earlier schema")
	// ErrInvalid means that a schema does not parse.
	ErrInvalid = errors.New("invalid schema")
)

// Type is a schema language, spelled as the registry spells it.
type Type string

// The schema languages.
const (
	Avro     Type = "AVRO"
	Protobuf Type = "PROTOBUF"
	JSON     Type = "JSON"
)

// typeNamed reads the registry's schemaType, which is left out for Avro.
func typeNamed(name string) Type {
	if name == "" {
		return Avro
	}
	return Type(name)
}

// Schema is a schema's text with all that it refers to.
type Schema struct {
	// ID is zero until the schema is registered.
	ID         int
	Type       Type
	Text       string
	References []Reference
	Rules      RuleSet
}

// GUID names a schema in every context and registry.
type GUID [16]byte

func (g GUID) String() string {
	return fmt.Sprintf("%x-%x-%x-%x-%x", g[:4], g[4:6], g[6:8], g[8:10], g[10:])
}

// Reference is a schema that another one imports.
type Reference struct {
	// Name is an Avro full name, a Protobuf import path or a JSON Schema URL.
	Name    string `json:"name"`
	Subject string `json:"subject"`
	// Version is zero for a file that every registry knows. Register adds it to Subject all the same.
	Version int     `json:"version"`
	Schema  *Schema `json:"-"`
}

// Client is what Sluice needs of a registry.
type Client interface {
	// ByID returns the schema with the id. The subject, which may be empty, picks the registry's context.
	ByID(ctx context.Context, subject string, id int) (*Schema, error)
	// ByGUID returns the schema with the GUID, for a record of the subject.
	ByGUID(ctx context.Context, subject string, guid GUID) (*Schema, error)
	// History returns the subject's schemas, oldest first. A missing subject has none.
	History(ctx context.Context, subject string) ([]*Schema, error)
	// Find returns the id of the schema if the subject has it.
	Find(ctx context.Context, subject string, schema *Schema) (int, error)
	// Latest returns the subject's newest schema.
	Latest(ctx context.Context, subject string) (*Schema, error)
	// Register adds the schema to the subject, unless it is there, and returns its id.
	Register(ctx context.Context, subject string, schema *Schema) (int, error)
	// Check returns ErrIncompatible if the subject would refuse the schema.
	Check(ctx context.Context, subject string, schema *Schema) error
	// Delete removes the subject. Its schemas stay readable by id. A missing subject is no error.
	Delete(ctx context.Context, subject string) error
}

// Imports returns all that s refers to, directly or not: each name once, after its own imports.
func (s *Schema) Imports() []Reference {
	var ordered []Reference
	seen := map[string]bool{}
	var visit func(*Schema)
	visit = func(s *Schema) {
		for _, ref := range s.References {
			if !seen[ref.Name] {
				seen[ref.Name] = true
				visit(ref.Schema)
				ordered = append(ordered, ref)
			}
		}
	}
	visit(s)
	return ordered
}

// pin returns a copy of s in which each reference without a version has the one that register gives it.
func (s *Schema) pin(register func(Reference) (version int, err error)) (pinned Schema, err error) {
	pinned = *s
	pinned.References = slices.Clone(s.References)
	for i, ref := range s.References {
		if ref.Version == 0 && err == nil {
			pinned.References[i].Version, err = register(ref)
		}
	}
	return pinned, err
}
