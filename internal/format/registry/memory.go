package registry

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"sync"
)

// Memory is a registry that lives in the process. Its compatibility rule is BACKWARD, a registry's default.
type Memory struct {
	mu       sync.Mutex
	byID     map[int]*Schema
	subjects map[string][]*Schema // by version, from 1
	lastID   int
}

// NewMemory returns an empty registry.
func NewMemory() *Memory {
	return &Memory{byID: map[int]*Schema{}, subjects: map[string][]*Schema{}}
}

// ByID implements [Client].
func (m *Memory) ByID(_ context.Context, _ string, id int) (*Schema, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if schema, ok := m.byID[id]; ok {
		return schema, nil
	}
	return nil, fmt.Errorf("schema id %d: %w", id, ErrNotFound)
}

// ByGUID implements [Client]. This registry gives out no GUIDs.
func (m *Memory) ByGUID(_ context.Context, _ string, guid GUID) (*Schema, error) {
	return nil, fmt.Errorf("schema %s: %w", guid, ErrNotFound)
}

// History implements [Client].
func (m *Memory) History(_ context.Context, subject string) ([]*Schema, error) {
	return m.Versions(subject), nil
}

// Find implements [Client].
func (m *Memory) Find(_ context.Context, subject string, schema *Schema) (int, error) {
	pinned, _ := schema.pin(func(ref Reference) (int, error) { // It cannot fail.
		return 1 + slices.IndexFunc(m.Versions(ref.Subject), ref.Schema.same), nil
	})
	versions := m.Versions(subject)
	if i := slices.IndexFunc(versions, pinned.same); i >= 0 {
		return versions[i].ID, nil
	}
	return 0, fmt.Errorf("subject %s: %w", subject, ErrNotFound)
}

// Latest implements [Client].
func (m *Memory) Latest(_ context.Context, subject string) (*Schema, error) {
	if versions := m.Versions(subject); len(versions) > 0 {
		return versions[len(versions)-1], nil
	}
	return nil, fmt.Errorf("subject %s: %w", subject, ErrNotFound)
}

// Versions returns the subject's schemas, oldest first.
func (m *Memory) Versions(subject string) []*Schema {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.Clone(m.subjects[subject])
}

// Subjects returns the subjects' names in order.
func (m *Memory) Subjects() []string {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.Sorted(maps.Keys(m.subjects))
}

// Register implements [Client].
func (m *Memory) Register(_ context.Context, subject string, schema *Schema) (int, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if err := m.check(subject, schema); err != nil {
		return 0, err
	}
	return m.add(subject, Schema{Type: schema.Type, Text: schema.Text, References: schema.References}), nil
}

// Put adds a version without checking it, under schema.ID unless that is zero, and returns the id.
func (m *Memory) Put(subject string, schema *Schema) int {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.add(subject, *schema)
}

func (m *Memory) add(subject string, schema Schema) int {
	schema, _ = schema.pin(func(ref Reference) (int, error) { // It cannot fail.
		m.add(ref.Subject, *ref.Schema)
		return 1 + slices.IndexFunc(m.subjects[ref.Subject], ref.Schema.same), nil
	})
	if i := slices.IndexFunc(m.subjects[subject], schema.same); i >= 0 && schema.ID == 0 {
		return m.subjects[subject][i].ID
	}
	for id := 1; schema.ID == 0 && id <= m.lastID; id++ {
		if schema.same(m.byID[id]) {
			schema.ID = id
		}
	}
	for schema.ID == 0 {
		if m.lastID++; m.byID[m.lastID] == nil {
			schema.ID = m.lastID
		}
	}
	m.byID[schema.ID] = &schema
	m.subjects[subject] = append(m.subjects[subject], &schema)
	return schema.ID
}

// Check implements [Client].
func (m *Memory) Check(_ context.Context, subject string, schema *Schema) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.check(subject, schema)
}

func (m *Memory) check(subject string, schema *Schema) error {
	versions := m.subjects[subject]
	if slices.ContainsFunc(versions, schema.same) {
		return nil
	}
	// Any valid schema can read itself.
	earlier := schema
	if len(versions) > 0 {
		earlier = versions[len(versions)-1]
	}
	if err := schema.canRead(earlier); err != nil {
		return fmt.Errorf("the new schema of %s: %w", subject, err)
	}
	return nil
}

// Delete implements [Client].
func (m *Memory) Delete(_ context.Context, subject string) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	delete(m.subjects, subject)
	return nil
}

func (s *Schema) same(other *Schema) bool {
	return s.Type == other.Type && compact(s.Text) == compact(other.Text) &&
		slices.EqualFunc(s.References, other.References, func(a, b Reference) bool {
			return a.Name == b.Name && a.Subject == b.Subject && a.Version == b.Version
		})
}

// compact drops the white space of a schema that is written in JSON.
func compact(text string) string {
	var out bytes.Buffer
	if json.Compact(&out, []byte(text)) != nil {
		return text
	}
	return out.String()
}
