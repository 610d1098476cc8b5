package jsonschema

import (
	"errors"
	"slices"

	"github.com/sluice-sql/sluice/internal/format/codec"
)

var errChoice = errors.New("the JSON Schema is a choice of types, and a record does not say which it is: leave RECORD_TYPE out, and select by a field with WHERE")

// titleOf returns a schema's title, or else that of the one that it refers to.
func (s *Schema) titleOf(n *node) string {
	if ref := n.get("$ref"); ref != absent && n.get("title") == absent {
		n, _ = (&inference{schema: s}).resolve(ref.text, s.documents[""])
	}
	return n.get("title").text
}

// choices returns the titles of the types among which the schema is only a choice.
func (s *Schema) choices() (titles []string) {
	root := s.documents[""]
	for _, branch := range slices.Concat(root.get("oneOf").items, root.get("anyOf").items) {
		if title := s.titleOf(branch); title != "" && root.get("properties") == absent {
			titles = append(titles, title)
		}
	}
	return titles
}

// Defines implements [codec.Schema]. A type's name is its title.
func (s *Schema) Defines(recordType string) (bool, error) {
	if slices.Contains(s.choices(), recordType) {
		return false, errChoice
	}
	return s.titleOf(s.documents[""]) == recordType, nil
}

// TypeNamer implements [codec.Schema].
func (s *Schema) TypeNamer() codec.TypeNamer {
	title := s.titleOf(s.documents[""])
	var err error
	if title == "" && len(s.choices()) > 0 {
		err = errChoice
	}
	return func([]byte) (string, error) { return title, err }
}
