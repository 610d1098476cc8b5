// Package types describes SQL types. A *Type is immutable and safe to share.
package types

import (
	"fmt"
	"slices"
	"strings"
)

// Kind is a family of types. Its values equal those of pb.TypeKind.
type Kind uint8

// The kinds. KindNull is the type of a bare NULL, which fits any other.
const (
	KindNull Kind = iota
	KindBoolean
	KindInt
	KindBigInt
	KindDouble
	KindDecimal
	KindString
	KindBytes
	KindDate
	KindTime
	KindTimestamp
	KindArray
	KindMap
	KindStruct
)

var kindNames = [...]string{
	"NULL", "BOOLEAN", "INTEGER", "BIGINT", "DOUBLE", "DECIMAL", "STRING",
	"BYTES", "DATE", "TIME", "TIMESTAMP", "ARRAY", "MAP", "STRUCT",
}

func (k Kind) String() string { return kindNames[k] }

// Type is a SQL type. Every type is nullable.
type Type struct {
	Kind             Kind
	Precision, Scale int     // DECIMAL
	Elem             *Type   // an ARRAY's element or a MAP's value
	Key              *Type   // MAP
	Fields           []Field // STRUCT
}

// Field is a member of a struct or a column of a row.
type Field struct {
	Name string
	Type *Type
}

// The types without parameters. Each has this one instance, so == compares them.
var (
	Null      = &Type{Kind: KindNull}
	Boolean   = &Type{Kind: KindBoolean}
	Int       = &Type{Kind: KindInt}
	BigInt    = &Type{Kind: KindBigInt}
	Double    = &Type{Kind: KindDouble}
	String    = &Type{Kind: KindString}
	Bytes     = &Type{Kind: KindBytes}
	Date      = &Type{Kind: KindDate}
	Time      = &Type{Kind: KindTime}
	Timestamp = &Type{Kind: KindTimestamp}
)

// Headers is the type of a HEADERS column.
var Headers = Array(Struct(Field{"KEY", String}, Field{"VALUE", Bytes}))

// Decimal returns DECIMAL(precision, scale).
func Decimal(precision, scale int) *Type {
	return &Type{Kind: KindDecimal, Precision: precision, Scale: scale}
}

// Array returns ARRAY<elem>.
func Array(elem *Type) *Type { return &Type{Kind: KindArray, Elem: elem} }

// Map returns MAP<key, value>.
func Map(key, value *Type) *Type { return &Type{Kind: KindMap, Key: key, Elem: value} }

// Struct returns STRUCT<fields...>.
func Struct(fields ...Field) *Type { return &Type{Kind: KindStruct, Fields: fields} }

// IsNumber reports whether t is INT, BIGINT, DOUBLE or DECIMAL.
func (t *Type) IsNumber() bool { return t.Kind >= KindInt && t.Kind <= KindDecimal }

// IsInteger reports whether the type is INT or BIGINT.
func (t *Type) IsInteger() bool { return t.Kind == KindInt || t.Kind == KindBigInt }

// IsTemporal reports whether t is DATE, TIME or TIMESTAMP.
func (t *Type) IsTemporal() bool { return t.Kind >= KindDate && t.Kind <= KindTimestamp }

// IsNested reports whether t is an ARRAY, MAP or STRUCT.
func (t *Type) IsNested() bool { return t.Kind >= KindArray }

// Children returns the types inside t: an array's element, a map's key and value, or a struct's members.
func (t *Type) Children() []*Type {
	switch t.Kind {
	case KindArray:
		return []*Type{t.Elem}
	case KindMap:
		return []*Type{t.Key, t.Elem}
	default:
		return Of(t.Fields)
	}
}

// Contains reports whether t or any type inside it is of the given kind.
func (t *Type) Contains(kind Kind) bool {
	return t.Kind == kind || slices.ContainsFunc(t.Children(), func(c *Type) bool { return c.Contains(kind) })
}

// FieldIndex returns the position of a struct's member, or -1.
func (t *Type) FieldIndex(name string) int {
	return slices.IndexFunc(t.Fields, func(f Field) bool { return f.Name == name })
}

// Equal reports whether the types are the same, member names included.
func (t *Type) Equal(u *Type) bool {
	if t == u || t == nil || u == nil {
		return t == u
	}
	return t.Kind == u.Kind && t.Precision == u.Precision && t.Scale == u.Scale &&
		t.Elem.Equal(u.Elem) && t.Key.Equal(u.Key) &&
		slices.EqualFunc(t.Fields, u.Fields, func(a, b Field) bool { return a.Name == b.Name && a.Type.Equal(b.Type) })
}

// String spells the type as SQL.
func (t *Type) String() string {
	switch t.Kind {
	case KindDecimal:
		return fmt.Sprintf("DECIMAL(%d, %d)", t.Precision, t.Scale)
	case KindArray:
		return fmt.Sprintf("ARRAY<%s>", t.Elem)
	case KindMap:
		return fmt.Sprintf("MAP<%s, %s>", t.Key, t.Elem)
	case KindStruct:
		members := make([]string, len(t.Fields))
		for i, f := range t.Fields {
			members[i] = f.String()
		}
		return "STRUCT<" + strings.Join(members, ", ") + ">"
	default:
		return t.Kind.String()
	}
}

// String spells the field as SQL, with its name quoted.
func (f Field) String() string {
	return "`" + strings.ReplaceAll(f.Name, "`", "``") + "` " + f.Type.String()
}

// Of returns the fields' types.
func Of(fields []Field) []*Type {
	var ts []*Type
	for _, f := range fields {
		ts = append(ts, f.Type)
	}
	return ts
}
