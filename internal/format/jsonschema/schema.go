// Package jsonschema maps between JSON Schema, in Kafka Connect's dialect, and SQL types, for the JSON_SR format.
package jsonschema

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/go-faster/jx"

	"github.com/sluice-sql/sluice/internal/base/limits"
	"github.com/sluice-sql/sluice/internal/data/types"
	"github.com/sluice-sql/sluice/internal/format/codec"
	"github.com/sluice-sql/sluice/internal/format/jsonfmt"
	"github.com/sluice-sql/sluice/internal/format/registry"
)

// Schema is a parsed JSON Schema. It is immutable.
type Schema struct {
	// documents has the root under "" and each reference under its name.
	documents map[string]*node
}

// node is a JSON value that keeps the order of an object's members, which is that of the columns.
type node struct {
	text    string // a string's content
	raw     []byte
	names   []string
	members map[string]*node
	items   []*node
}

var absent = &node{}

func (n *node) get(name string) *node { return cmp.Or(n.members[name], absent) }

func (n *node) integer(fallback int) int {
	if i, err := strconv.Atoi(strings.Trim(string(n.raw), `"`)); err == nil {
		return i
	}
	return fallback
}

func parseNode(text []byte, depth int) (*node, error) {
	// One level of a type takes up to four of its schema.
	if depth > 5*limits.ValueDepth {
		return nil, codec.ErrTooDeep
	}
	n := &node{raw: text}
	child := func(d *jx.Decoder) (*node, error) {
		raw, err := d.Raw()
		if err != nil {
			return nil, err
		}
		return parseNode(raw, depth+1)
	}
	var err error
	switch d := jx.DecodeBytes(text); d.Next() {
	case jx.Object:
		n.members = map[string]*node{}
		err = d.Obj(func(d *jx.Decoder, name string) (err error) {
			if n.members[name] == nil {
				n.names = append(n.names, name)
			}
			n.members[name], err = child(d)
			return err
		})
	case jx.Array:
		err = d.Arr(func(d *jx.Decoder) error {
			item, err := child(d)
			n.items = append(n.items, item)
			return err
		})
	case jx.String:
		n.text, err = d.Str()
	default:
	}
	return n, err
}

// Parse parses a schema.
func Parse(schema *registry.Schema) (*Schema, error) {
	s := &Schema{documents: map[string]*node{}}
	for _, ref := range append(schema.Imports(), registry.Reference{Schema: schema}) {
		// Marshalling checks the text and drops its white space.
		text, err := json.Marshal(json.RawMessage(ref.Schema.Text))
		if err == nil {
			s.documents[ref.Name], err = parseNode(text, 0)
		}
		if err != nil {
			return nil, fmt.Errorf("%w: %w", registry.ErrInvalid, err)
		}
	}
	return s, nil
}

// Shape returns what the schema says about a payload.
func (s *Schema) Shape() (*jsonfmt.Shape, error) {
	in := inference{schema: s}
	shape := in.shapeOf(s.documents[""], s.documents[""])
	switch {
	case in.nodes > limits.SchemaFields:
		return nil, codec.ErrTooManyFields
	case shape == nil:
		return nil, errors.New("no SQL type stands for the JSON Schema")
	case jsonfmt.IsUnion(shape.Type) && !slices.ContainsFunc(shape.Type.Fields, func(f types.Field) bool { return f.Type.Kind != types.KindStruct }):
		// A record's columns are read from its fields, so they cannot stand for a choice.
		return flatten(shape), nil
	}
	return shape, nil
}

// Infer implements [codec.Schema].
func (s *Schema) Infer(string) (*types.Type, string, error) {
	shape, err := s.Shape()
	if err != nil {
		return nil, "", err
	}
	return shape.LogicalType(), "", nil
}

// NewDecoder implements [codec.Schema]. JSON describes itself, so the schema adds only its logical types.
func (s *Schema) NewDecoder(layout codec.Layout) (codec.Decoder, error) {
	shape, _ := s.Shape() // A schema without a shape names none.
	return jsonfmt.NewShapedDecoder(layout, shape), nil
}

// NewWriter implements [codec.Schema].
func (s *Schema) NewWriter(layout codec.Layout) (codec.Writer, error) {
	shape, err := s.Shape()
	if err != nil {
		return nil, err
	}
	return jsonfmt.NewWriter(layout, shape)
}

type inference struct {
	schema *Schema
	path   []*node
	nodes  int
}

// shapeOf returns nil for null and for what SQL cannot hold, such as an object inside itself.
func (in *inference) shapeOf(n, document *node) *jsonfmt.Shape {
	if in.nodes++; in.nodes > limits.SchemaFields || len(in.path) > 3*limits.ValueDepth || slices.Contains(in.path, n) {
		return nil
	}
	in.path = append(in.path, n)
	defer func() { in.path = in.path[:len(in.path)-1] }()
	if ref := n.get("$ref"); ref != absent {
		return in.shapeOf(in.resolve(ref.text, document))
	}
	var choices []*jsonfmt.Shape
	for _, name := range append([]*node{n.get("type")}, n.get("type").items...) {
		choices = append(choices, in.typed(name.text, n, document))
	}
	var branches []*jsonfmt.Shape
	for _, branch := range slices.Concat(n.get("oneOf").items, n.get("anyOf").items) {
		branches = append(branches, in.shapeOf(branch, document))
	}
	shape := withBranches(union(choices), branches)
	for _, part := range n.get("allOf").items {
		shape = merge(shape, in.shapeOf(part, document))
	}
	return shape
}

func (in *inference) resolve(ref string, document *node) (target, itsDocument *node) {
	name, pointer, _ := strings.Cut(ref, "#")
	if name != "" {
		document = cmp.Or(in.schema.documents[name], in.schema.documents[strings.TrimPrefix(name, "./")], absent)
	}
	target = document
	for _, step := range strings.Split(pointer, "/")[1:] {
		target = target.get(strings.NewReplacer("~1", "/", "~0", "~").Replace(step))
	}
	return target, document
}

// withBranches combines what a schema says itself with its oneOf and anyOf. Beside properties of
// its own, those of the branches are further members. Without any, the branches are the type.
func withBranches(own *jsonfmt.Shape, branches []*jsonfmt.Shape) *jsonfmt.Shape {
	saysNothing := func(s *jsonfmt.Shape) bool {
		return s == nil || (s.Type.Kind == types.KindStruct && len(s.Members) == 0)
	}
	switch {
	case own == nil:
		return union(branches)
	case saysNothing(own):
		return cmp.Or(union(slices.DeleteFunc(branches, saysNothing)), own)
	case jsonfmt.IsUnion(own.Type):
		return own
	}
	for _, branch := range branches {
		own = merge(own, branch)
	}
	return own
}

// union returns the choice among the shapes that are not nil.
func union(choices []*jsonfmt.Shape) *jsonfmt.Shape {
	choices = slices.DeleteFunc(choices, func(s *jsonfmt.Shape) bool { return s == nil })
	if len(choices) < 2 {
		return cmp.Or(choices...)
	}
	shape := &jsonfmt.Shape{Type: types.Struct()}
	for i, choice := range choices {
		addMember(shape, jsonfmt.UnionPrefix+strconv.Itoa(i), choice)
	}
	return shape
}

func merge(shape, part *jsonfmt.Shape) *jsonfmt.Shape {
	if shape == nil || part == nil || shape.Type.Kind != types.KindStruct {
		return cmp.Or(shape, part)
	}
	if jsonfmt.IsUnion(shape.Type) && len(part.Members) > 0 {
		shape = flatten(shape)
	}
	if jsonfmt.IsUnion(part.Type) {
		if len(shape.Members) == 0 {
			return part
		}
		part = flatten(part)
	}
	for i, field := range part.Type.Fields {
		switch known := shape.Type.FieldIndex(field.Name); {
		case known < 0:
			addMember(shape, field.Name, part.Members[i])
		case field.Type.Kind == types.KindStruct:
			shape.Members[known] = merge(shape.Members[known], part.Members[i])
			shape.Type.Fields[known].Type = shape.Members[known].Type
		}
	}
	return shape
}

// flatten turns a choice of objects into one object with the properties of all.
func flatten(choice *jsonfmt.Shape) *jsonfmt.Shape {
	flat := &jsonfmt.Shape{Type: types.Struct(), Default: choice.Default}
	for _, member := range choice.Members {
		if jsonfmt.IsUnion(member.Type) {
			member = flatten(member)
		}
		flat = merge(flat, member)
	}
	return flat
}

func addMember(shape *jsonfmt.Shape, name string, member *jsonfmt.Shape) {
	if member.Default == nil {
		member.Default = []byte("null")
	}
	shape.Type.Fields = append(shape.Type.Fields, types.Field{Name: name, Type: member.Type})
	shape.Members = append(shape.Members, member)
}

// typed returns the shape of n as a value of the named JSON type.
func (in *inference) typed(name string, n, document *node) *jsonfmt.Shape {
	isMap := n.get("connect.type").text == "map"
	switch {
	case name == "array" && isMap:
		return in.collection(n.get("items").get("properties").get("value"), document, true, true)
	case name == "array":
		return in.collection(n.get("items"), document, false, false)
	case name == "object" && n.get("properties").names == nil && n.get("additionalProperties").names != nil:
		return in.collection(n.get("additionalProperties"), document, true, false)
	case name == "object", name == "" && n.get("type") == absent && n.get("properties") != absent:
		shape := in.object(n.get("properties"), document)
		if n.get("title").text == codec.VariableDecimalName {
			shape.Logical = n.logical()
		}
		return shape
	}
	if t := scalarOf(name, n); t != nil {
		return &jsonfmt.Shape{Type: t, Logical: n.logical()}
	}
	return nil
}

// logical reads the name of a Connect schema, which Confluent's converter writes as the title.
func (n *node) logical() codec.Encoding {
	parameters := n.get("connect.parameters")
	return codec.ConnectEncoding(n.get("title").text, parameters.get("connect.decimal.precision").integer(0), parameters.get("scale").integer(0))
}

func (in *inference) collection(items, document *node, isMap, entries bool) *jsonfmt.Shape {
	switch element := in.shapeOf(items, document); {
	case element == nil:
		return nil
	case isMap:
		return &jsonfmt.Shape{Type: types.Map(types.String, element.Type), Element: element, Entries: entries}
	default:
		return &jsonfmt.Shape{Type: types.Array(element.Type), Element: element}
	}
}

func (in *inference) object(properties, document *node) *jsonfmt.Shape {
	index := func(name string) int { return properties.get(name).get("connect.index").integer(math.MaxInt) }
	shape := &jsonfmt.Shape{Type: types.Struct()}
	for _, name := range slices.SortedStableFunc(slices.Values(properties.names), func(a, b string) int { return cmp.Compare(index(a), index(b)) }) {
		if member := in.shapeOf(properties.get(name), document); member != nil {
			member.Default = properties.get(name).get("default").raw
			addMember(shape, name, member)
		}
	}
	return shape
}

var titled = map[string]*types.Type{connectPrefix + "Date": types.Date, connectPrefix + "Time": types.Time, connectPrefix + "Timestamp": types.Timestamp}

func scalarOf(name string, n *node) *types.Type {
	title, connect := n.get("title").text, n.get("connect.type").text
	switch {
	case name == "boolean":
		return types.Boolean
	case name == "string" && connect == "bytes":
		return types.Bytes
	case name == "string", name == "" && n.get("type") == absent && (n.get("enum") != absent || n.get("const") != absent):
		return types.String
	case name != "integer" && name != "number":
		return nil
	case title == connectPrefix+"Decimal":
		stated := n.logical().Named
		t, _ := codec.DecimalType(stated.Precision, stated.Scale) // One out of range is left out.
		return t
	case titled[title] != nil:
		return titled[title]
	case connect == "int8" || connect == "int16" || connect == "int32":
		return types.Int
	case name == "integer" || connect == "int64":
		return types.BigInt
	}
	return types.Double
}
