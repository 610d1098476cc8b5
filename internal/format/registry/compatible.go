package registry

import (
	"encoding/json"
	"fmt"
	"slices"

	"github.com/twmb/avro"
	"google.golang.org/protobuf/reflect/protoreflect"
)

// canRead checks backward compatibility: that s reads what was written with earlier.
func (s *Schema) canRead(earlier *Schema) error {
	if s.Type != earlier.Type {
		return fmt.Errorf("%w: that one is %s, not %s", ErrIncompatible, earlier.Type, s.Type)
	}
	switch s.Type {
	case Avro:
		return compare(earlier, s, (*Schema).ParseAvro, avro.CheckCompatibility)
	case Protobuf:
		return compare(earlier, s, (*Schema).ParseProtobuf, func(writer, reader protoreflect.FileDescriptor) error {
			return compareMessages(writer.Messages(), reader.Messages())
		})
	case JSON:
		return compare(earlier, s, (*Schema).ParseJSON, func(writer, reader any) error { return compareJSON("$", writer, reader) })
	}
	return fmt.Errorf("%w: unknown schema type %q", ErrInvalid, s.Type)
}

func compare[T any](writer, reader *Schema, parse func(*Schema) (T, error), check func(writer, reader T) error) error {
	r, err := parse(reader)
	if err != nil {
		return err
	}
	w, err := parse(writer)
	if err == nil {
		err = check(w, r)
	}
	if err != nil {
		return fmt.Errorf("%w: %v", ErrIncompatible, err) //nolint:errorlint // A fault of the earlier schema is not ErrInvalid.
	}
	return nil
}

func compareMessages(writers, readers protoreflect.MessageDescriptors) error {
	for i := range writers.Len() {
		writer := writers.Get(i)
		reader := readers.ByName(writer.Name())
		if reader == nil {
			continue
		}
		for j := range writer.Fields().Len() {
			was := writer.Fields().Get(j)
			if now := reader.Fields().ByNumber(was.Number()); now != nil && wireFamily(now.Kind()) != wireFamily(was.Kind()) {
				return fmt.Errorf("field %d of %s changes from %s to %s", was.Number(), writer.Name(), was.Kind(), now.Kind())
			}
		}
		if err := compareMessages(writer.Messages(), reader.Messages()); err != nil {
			return err
		}
	}
	return nil
}

// wireFamily maps the kinds that can replace one another to one of them.
func wireFamily(kind protoreflect.Kind) protoreflect.Kind {
	switch kind {
	case protoreflect.Int32Kind, protoreflect.Uint32Kind, protoreflect.Uint64Kind, protoreflect.BoolKind, protoreflect.EnumKind:
		return protoreflect.Int64Kind
	case protoreflect.Sint32Kind:
		return protoreflect.Sint64Kind
	case protoreflect.Sfixed32Kind:
		return protoreflect.Fixed32Kind
	case protoreflect.Sfixed64Kind:
		return protoreflect.Fixed64Kind
	case protoreflect.StringKind:
		return protoreflect.BytesKind
	default:
		return kind
	}
}

// ParseJSON parses a JSON Schema into a generic tree.
func (s *Schema) ParseJSON() (any, error) {
	var tree any
	if err := json.Unmarshal([]byte(s.Text), &tree); err != nil {
		return nil, fmt.Errorf("%w: %w", ErrInvalid, err)
	}
	return tree, nil
}

// compareJSON checks that every type that the writer allows, the reader allows too.
// It leaves the finer rules of JSON Schema, such as ranges and content models, aside.
func compareJSON(path string, writer, reader any) error {
	readers := alternatives(reader)
	for _, w := range alternatives(writer) {
		kind, typed := w["type"].(string)
		i := slices.IndexFunc(readers, func(r map[string]any) bool {
			name, _ := r["type"].(string)
			return !typed || name == "" || name == kind || (name == "number" && kind == "integer")
		})
		if i < 0 {
			return fmt.Errorf("%s can no longer be of type %s", path, kind)
		}
		was, _ := w["properties"].(map[string]any)
		now, _ := readers[i]["properties"].(map[string]any)
		for name, property := range was {
			if err := compareJSON(path+"."+name, property, now[name]); err != nil {
				return err
			}
		}
		if items, ok := w["items"]; ok {
			if err := compareJSON(path+"[]", items, readers[i]["items"]); err != nil {
				return err
			}
		}
	}
	return nil
}

func alternatives(schema any) []map[string]any {
	object, _ := schema.(map[string]any)
	var all []map[string]any
	for _, keyword := range []string{"oneOf", "anyOf"} {
		branches, _ := object[keyword].([]any)
		for _, branch := range branches {
			all = append(all, alternatives(branch)...)
		}
	}
	if len(all) == 0 {
		return []map[string]any{object}
	}
	return all
}
