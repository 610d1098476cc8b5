package jsonfmt

import (
	"strings"

	"github.com/sluice-sql/sluice/internal/data/types"
	"github.com/sluice-sql/sluice/internal/data/vector"
	"github.com/sluice-sql/sluice/internal/format/codec"
)

// UnionPrefix, followed by a number, names the members of a STRUCT that stands for a choice of types.
const UnionPrefix = "connect_union_field_"

// IsUnion reports whether a STRUCT stands for a choice of types, in either of Kafka Connect's spellings.
func IsUnion(t *types.Type) bool {
	if len(t.Fields) == 0 {
		return false
	}
	name := strings.ToLower(t.Fields[0].Name)
	return name == UnionPrefix+"0" || name == "io.confluent.connect.json.oneof.field.0"
}

// readUnion stores a value in the member that keeps the most of it, and among equals in the first that takes it.
func (n *node) readUnion(data []byte, i int, v *vector.Vector, row int) (int, error) {
	end, err := skipValue(data, i, n.depth)
	if err != nil {
		return end, err
	}
	chosen, best := -1, 0
	for c, member := range v.Children {
		choice := &n.object.members[c].node
		fit := choice.fit(data[i:end])
		if fit <= best {
			continue
		}
		if _, err := choice.read(data, i, member, row); err != nil {
			member.Clear(row)
			continue
		}
		if chosen >= 0 {
			v.Children[chosen].Clear(row)
		}
		chosen, best = c, fit
	}
	if chosen < 0 {
		return end, codec.Mismatch("the JSON value "+codec.Quote(data[i:end]), v.Type)
	}
	v.SetValid(row)
	return end, nil
}

// fit is 0 if a well-framed value is not of the node's type. Otherwise it grows with the number of fields that the node keeps.
func (n *node) fit(value []byte) int {
	var owns bool
	switch c := value[0]; n.kind {
	case types.KindString, types.KindBytes:
		owns = c == '"'
	case types.KindDouble, types.KindDecimal:
		owns = c != '"'
	case types.KindStruct, types.KindMap:
		if c == '{' {
			return n.keptFields(value)
		}
		owns = n.kind == types.KindMap
	case types.KindBoolean, types.KindArray:
		owns = true
	default:
		owns = skipDigits(value, 1) == len(value)
	}
	if owns {
		return 1
	}
	return 0
}

// keptFields counts the fields of a well-framed object that a STRUCT or MAP has a place for. An empty object counts as 1.
func (n *node) keptFields(object []byte) (kept int) {
	i, more := enter(object, 0, '}')
	if !more {
		return 1
	}
	for more {
		nameEnd, value, _ := skipName(object, i)
		n.object.name = appendUnescaped(n.object.name[:0], object[i+1:nameEnd-1])
		if n.kind == types.KindMap || n.hasField(codec.View(n.object.name)) {
			kept++
		}
		i, _ = skipValue(object, value, n.depth)
		i, more, _ = advance(object, i, '}')
	}
	return kept
}

func (n *node) hasField(name string) bool {
	if n.union {
		for i := range n.object.members {
			if choice := &n.object.members[i].node; choice.kind == types.KindStruct && choice.hasField(name) {
				return true
			}
		}
		return false
	}
	return n.object.hasMember(name)
}
