// Package avrofmt is the payload of the AVRO format. A library parses schemas; this package
// compiles a schema and a set of columns into a program that moves values between bytes and vectors.
package avrofmt

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"github.com/twmb/avro"

	"github.com/sluice-sql/sluice/internal/base/limits"
	"github.com/sluice-sql/sluice/internal/data/types"
	"github.com/sluice-sql/sluice/internal/format/codec"
	"github.com/sluice-sql/sluice/internal/format/registry"
)

// Kind is one of Avro's types.
type Kind uint8

// The kinds.
const (
	Null Kind = iota
	Boolean
	Int
	Long
	Float
	Double
	Bytes
	String
	Fixed
	Enum
	Array
	Map
	Record
	Union
)

var kindNames = []string{"null", "boolean", "int", "long", "float", "double", "bytes", "string", "fixed", "enum", "array", "map", "record", "union"}

// Node is a type with its references resolved, so nodes may form a cycle. It is immutable.
type Node struct {
	Kind Kind
	// Name is a named type's full name, and otherwise the kind's.
	Name                   string
	Logical                string
	Precision, Scale, Size int
	Symbols                []string
	Items                  *Node // of an array or a map
	Fields                 []Field
	Branches               []*Node
	// Named is the type that Kafka Connect's name for the node stands for, or nil.
	Named *types.Type
	// Entry marks a record that Kafka Connect wrote as a map's entry.
	Entry bool
}

// Field is a member of a record.
type Field struct {
	*avro.SchemaField
	Node *Node
}

// Parse returns a schema's root.
func Parse(schema *registry.Schema) (*Node, error) {
	parsed, err := schema.ParseAvro()
	if err != nil {
		return nil, err
	}
	return link(parsed.Root(), "", map[string]*Node{})
}

func link(s *avro.SchemaNode, namespace string, named map[string]*Node) (*Node, error) {
	kind := slices.Index(kindNames, s.Type)
	if s.Type == "error" {
		kind = int(Record)
	}
	if kind < 0 {
		if n := cmp.Or(named[namespace+"."+s.Type], named[s.Type]); n != nil {
			return n, nil
		}
		return nil, errors.New("the Avro schema refers to the unknown type " + s.Type)
	}
	n := &Node{
		Kind: Kind(kind), Name: s.Type, Size: s.Size, Symbols: s.Symbols,
		Entry: s.Name == "MapEntry" || s.Props["connect.internal.type"] == "MapEntry",
	}
	n.readLogicalType(s)
	if n.Kind == Record || n.Kind == Enum || n.Kind == Fixed {
		if n.Name = s.Name; s.Namespace != "" && !strings.Contains(s.Name, ".") {
			n.Name = s.Namespace + "." + s.Name
		}
		namespace, named[n.Name] = n.Name[:max(0, strings.LastIndexByte(n.Name, '.'))], n
	}
	var err error
	if items := cmp.Or(s.Items, s.Values); items != nil {
		n.Items, err = link(items, namespace, named)
	}
	for i := 0; i < len(s.Fields) && err == nil; i++ {
		n.Fields = append(n.Fields, Field{SchemaField: &s.Fields[i]})
		n.Fields[i].Node, err = link(&s.Fields[i].Type, namespace, named)
	}
	n.Branches = make([]*Node, len(s.Branches))
	for i := 0; i < len(s.Branches) && err == nil; i++ {
		n.Branches[i], err = link(&s.Branches[i], namespace, named)
	}
	return n, err
}

// Member returns the name that a branch has when its union is a STRUCT.
func (n *Node) Member() string { return n.Name[strings.LastIndexByte(n.Name, '.')+1:] }

// Choices returns a union's branches other than null, or else the node itself.
func (n *Node) Choices() []*Node {
	if n.Kind != Union {
		return []*Node{n}
	}
	return slices.DeleteFunc(slices.Clone(n.Branches), func(b *Node) bool { return b.Kind == Null })
}

// HoldsEntries reports whether n is an array of records with a key and a value.
func (n *Node) HoldsEntries() bool {
	return n.Kind == Array && slices.Equal(n.Items.names(), []string{"key", "value"})
}

// names returns the names of a record's fields or of a union's branches.
func (n *Node) names() []string {
	var names []string
	for _, field := range n.Fields {
		names = append(names, field.Name)
	}
	for _, branch := range n.Branches {
		names = append(names, branch.Member())
	}
	return names
}

// scalar returns the SQL type of a scalar, or nil.
func (n *Node) scalar() *types.Type {
	switch n.Logical {
	case "date":
		return types.Date
	case "time-millis":
		return types.Time
	case "timestamp-millis":
		return types.Timestamp
	case "decimal":
		return types.Decimal(n.Precision, n.Scale)
	}
	return scalars[n.Kind]
}

var scalars = map[Kind]*types.Type{
	Boolean: types.Boolean, Int: types.Int, Long: types.BigInt, Float: types.Double, Double: types.Double,
	Bytes: types.Bytes, Fixed: types.Bytes, String: types.String, Enum: types.String,
}

// unitsPerMilli is the resolution of a long that a TIME or TIMESTAMP column stands for.
func (n *Node) unitsPerMilli(t *types.Type) int64 {
	switch {
	case t.IsTemporal() && strings.HasSuffix(n.Logical, "-micros"):
		return 1e3
	case t.IsTemporal() && strings.HasSuffix(n.Logical, "-nanos"):
		return 1e6
	}
	return 1
}

// Infer implements [codec.Schema].
func (n *Node) Infer(string) (*types.Type, string, error) {
	var in inference
	t := in.typeOf(n)
	switch {
	case in.fields > limits.SchemaFields:
		return nil, "", codec.ErrTooManyFields
	case t == nil:
		return nil, "", errors.New("no SQL type stands for the Avro type " + n.Name)
	case n.Choices()[0].Kind == Record:
		return t, n.Choices()[0].Name, nil
	}
	return t, "", nil
}

type inference struct {
	path   []*Node
	fields int
}

// typeOf returns nil for what SQL cannot hold, such as a record inside itself.
func (in *inference) typeOf(n *Node) *types.Type {
	if in.fields++; in.fields > limits.SchemaFields || len(in.path) > limits.ValueDepth || slices.Contains(in.path, n) {
		return nil
	}
	in.path = append(in.path, n)
	defer func() { in.path = in.path[:len(in.path)-1] }()
	var fields []types.Field
	add := func(name string, member *Node) {
		if t := in.typeOf(member); t != nil {
			fields = append(fields, types.Field{Name: name, Type: t})
		}
	}
	switch choices := n.Choices(); {
	case n.Logical == "decimal":
		// A negative scale adds zeros to the digits.
		t, _ := codec.DecimalType(n.Precision-min(n.Scale, 0), max(n.Scale, 0)) // One out of range is left out.
		return t
	case n.Named != nil:
		return n.Named
	case n.isVariableDecimal():
		return codec.VariableDecimal
	case n.Kind == Union && len(choices) == 1:
		return in.typeOf(choices[0])
	case n.Kind == Union:
		for _, choice := range choices {
			add(choice.Member(), choice)
		}
	case n.Kind == Record:
		for _, field := range n.Fields {
			add(field.Name, field.Node)
		}
		if len(n.Fields) == 0 {
			return types.Struct()
		}
	case n.Items != nil:
		return in.collectionOf(n)
	default:
		return n.scalar()
	}
	if fields == nil {
		return nil
	}
	return types.Struct(fields...)
}

func (in *inference) collectionOf(n *Node) *types.Type {
	items, isMap := n.Items, n.Kind == Map
	if n.HoldsEntries() && items.Entry {
		items, isMap = items.Fields[1].Node, true
	}
	switch element := in.typeOf(items); {
	case element == nil:
		return nil
	case isMap:
		return types.Map(types.String, element)
	default:
		return types.Array(element)
	}
}
