package jsonfmt

import (
	"encoding/base64"
	"fmt"
	"strconv"

	"github.com/sluice-sql/sluice/internal/base/lists"
	"github.com/sluice-sql/sluice/internal/data/decimal"
	"github.com/sluice-sql/sluice/internal/data/types"
	"github.com/sluice-sql/sluice/internal/data/vector"
	"github.com/sluice-sql/sluice/internal/format/codec"
)

// Shape is what a schema says about JSON beyond the SQL type. A nil Shape says nothing.
type Shape struct {
	Type *types.Type
	// Logical is what Kafka Connect's name for the value says, if anything.
	Logical codec.Encoding
	// Entries makes a MAP an array of key and value objects.
	Entries bool
	// Element is the shape of an ARRAY's elements or a MAP's values.
	Element *Shape
	// Members parallels Type.Fields.
	Members []*Shape
	// Default is the JSON to write if no column stands for this member.
	Default []byte
}

// LogicalType returns Type with the logical types in place of what holds them.
func (s *Shape) LogicalType() *types.Type {
	switch {
	case s.Logical.Named != nil && s.Type.Kind != types.KindDecimal:
		return s.Logical.Named
	case s.Element != nil:
		return &types.Type{Kind: s.Type.Kind, Key: s.Type.Key, Elem: s.Element.LogicalType()}
	case s.Type.Kind != types.KindStruct:
		return s.Type
	}
	t := types.Struct()
	for i, member := range s.Members {
		t.Fields = append(t.Fields, types.Field{Name: s.Type.Fields[i].Name, Type: member.LogicalType()})
	}
	return t
}

func (s *Shape) names() []string {
	return lists.Map(s.Type.Fields, func(f types.Field) string { return f.Name })
}

// encoding returns how to read the shape's values as t. What the user declared counts where the schema is silent.
func (s *Shape) encoding(t *types.Type, declared codec.Encoding) codec.Encoding {
	switch {
	case s == nil:
		return declared
	case t.Kind == types.KindStruct:
		members := make([]codec.Encoding, len(t.Fields))
		for c, i := range codec.Match(t.Fields, s.names()) {
			if members[c] = declared.Member(c); i >= 0 {
				members[c] = s.Members[i].encoding(t.Fields[c].Type, members[c])
			}
		}
		return codec.Encoding{Members: members}
	case t.IsNested():
		return s.Element.encoding(t.Elem, declared)
	case s.Logical.Named != nil:
		return s.Logical
	}
	return codec.Encoding{Unit: declared.Unit}
}

// isEncodedDecimal reports whether a value that starts with the byte is a decimal in one of Kafka Connect's binary forms.
func (n *node) isEncodedDecimal(first byte) bool {
	isNumber := n.kind >= types.KindInt && n.kind <= types.KindDecimal
	switch e := n.encoding; {
	case first == '{':
		return isNumber || n.kind == types.KindString && e.Named == codec.VariableDecimal
	case first != '"' || !e.Base64:
		return false
	case e.Named != nil:
		return isNumber || n.kind == types.KindString
	}
	return n.kind == types.KindDecimal
}

// readEncodedDecimal stores a well-framed value: base64, or Debezium's object of a scale and base64.
func (n *node) readEncodedDecimal(value []byte, v *vector.Vector, row int) error {
	quoted, scale := value, v.Type.Scale
	if n.encoding.Named != nil {
		scale = n.encoding.Named.Scale
	}
	if value[0] == '{' {
		scaleText, unscaled, ok := splitPair(value, `"scale"`, `"value"`)
		stated, err := strconv.ParseInt(codec.View(scaleText), 10, 32)
		if !ok || err != nil || unscaled[0] != '"' {
			return codec.Mismatch("the JSON value "+codec.Quote(value), v.Type)
		}
		quoted, scale = unscaled, int(stated)
	}
	text := unquote(quoted, v)
	unscaled, err := base64.StdEncoding.AppendDecode(v.Arena.Tail(len(text)), text)
	if err != nil || len(unscaled) == 0 {
		return fmt.Errorf("%s is not a decimal in base64", codec.Quote(text))
	}
	if unscaled = v.Arena.Keep(unscaled); codec.TakesDecimal(v.Type) {
		return codec.SetDecimal(v, row, unscaled, scale)
	}
	number, err := codec.DecimalFrom(unscaled, scale)
	if err != nil {
		return err
	}
	return n.setWhole(number, v, row)
}

func looksLikeBase64(text []byte, t *types.Type) bool {
	_, err := base64.StdEncoding.AppendDecode(nil, text)
	return err == nil && len(text) > 0 && (t.Kind == types.KindDecimal || t.Kind == types.KindDouble)
}

// setWhole stores a number that must have no fraction.
func (n *node) setWhole(number decimal.Number, v *vector.Vector, row int) error {
	if _, exact := number.Round(0, decimal.Exact); !exact {
		return fractionError(number.Append(nil), v.Type)
	}
	whole, ok := number.Int64()
	if !ok {
		return codec.Mismatch(codec.Quote(number.Append(nil)), v.Type)
	}
	return n.encoding.SetInteger(v, row, whole)
}
