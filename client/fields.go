package client

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"sync"

	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// structFields says how a Go struct maps to a row or a STRUCT.
type structFields struct {
	owner reflect.Type
	list  []structField
	// deleted is the index of the field tagged ",deleted", if there is one.
	deleted []int
	// found remembers the answers of find, which is asked for every column of every row.
	found sync.Map
}

type structField struct {
	name  string
	index []int
}

var fieldsByType sync.Map

// isRecord reports whether a type is a struct that stands for several values rather than one.
func isRecord(t reflect.Type) bool {
	return t.Kind() == reflect.Struct && t != timeType && !reflect.PointerTo(t).Implements(scannerType)
}

// fieldsOf lists a struct's exported fields, and those of the structs that it embeds by value.
func fieldsOf(t reflect.Type) *structFields {
	if known, ok := fieldsByType.Load(t); ok {
		return known.(*structFields)
	}
	fields := &structFields{owner: t}
	fields.collect(t, nil)
	// A field hides those of the same name in embedded structs.
	slices.SortStableFunc(fields.list, func(a, b structField) int { return cmp.Compare(len(a.index), len(b.index)) })
	seen := map[string]bool{}
	fields.list = slices.DeleteFunc(fields.list, func(f structField) bool {
		hidden := seen[f.name]
		seen[f.name] = true
		return hidden
	})
	fieldsByType.Store(t, fields)
	return fields
}

func (s *structFields) collect(t reflect.Type, path []int) {
	for f := range t.Fields() {
		index := slices.Concat(path, f.Index)
		name, option, _ := strings.Cut(f.Tag.Get("sluice"), ",")
		switch {
		case f.Anonymous && name == "" && isRecord(f.Type):
			s.collect(f.Type, index)
		case name == "-" || !f.IsExported():
		case option == "deleted" && f.Type.Kind() == reflect.Bool:
			s.deleted = index
		default:
			s.list = append(s.list, structField{cmp.Or(name, f.Name), index})
		}
	}
}

func (s *structFields) find(column string) (*structField, error) {
	if known, ok := s.found.Load(column); ok {
		return known.(*structField), nil
	}
	i := match(s.list, func(f structField) string { return f.name }, column)
	if i < 0 {
		return nil, fmt.Errorf("%s has no field for %s", s.owner, column)
	}
	s.found.Store(column, &s.list[i])
	return &s.list[i], nil
}

// FindField returns the position of the field that has this name, or else of the first that
// has it when case is ignored, or else when underscores are too. It returns -1 if there is none.
func FindField(fields []*pb.Field, name string) int { return match(fields, (*pb.Field).GetName, name) }

func match[T any](items []T, nameOf func(T) string, name string) int {
	for _, same := range []func(a, b string) bool{
		func(a, b string) bool { return a == b },
		strings.EqualFold,
		func(a, b string) bool {
			return strings.EqualFold(strings.ReplaceAll(a, "_", ""), strings.ReplaceAll(b, "_", ""))
		},
	} {
		if i := slices.IndexFunc(items, func(item T) bool { return same(nameOf(item), name) }); i >= 0 {
			return i
		}
	}
	return -1
}
