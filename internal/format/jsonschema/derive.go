package jsonschema

import (
	"encoding/json"
	"fmt"
	"strings"

	"github.com/sluice-sql/sluice/internal/data/types"
	"github.com/sluice-sql/sluice/internal/format/codec"
	"github.com/sluice-sql/sluice/internal/format/jsonfmt"
	"github.com/sluice-sql/sluice/internal/format/registry"
)

const connectPrefix = "org.apache.kafka.connect.data."

var plain = map[types.Kind]string{
	types.KindBoolean:   `{"type":"boolean"}`,
	types.KindInt:       `{"type":"integer","connect.type":"int32"}`,
	types.KindBigInt:    `{"type":"integer","connect.type":"int64"}`,
	types.KindDouble:    `{"type":"number","connect.type":"float64"}`,
	types.KindString:    `{"type":"string"}`,
	types.KindBytes:     `{"type":"string","connect.type":"bytes"}`,
	types.KindDate:      `{"type":"integer","title":"` + connectPrefix + `Date","connect.version":1,"connect.type":"int32"}`,
	types.KindTime:      `{"type":"integer","title":"` + connectPrefix + `Time","connect.version":1,"connect.type":"int32"}`,
	types.KindTimestamp: `{"type":"integer","title":"` + connectPrefix + `Timestamp","connect.version":1,"connect.type":"int64"}`,
	types.KindNull:      `{}`,
}

// Derive returns the schema that ksqlDB gives to the columns.
func Derive(layout codec.Layout) (*registry.Schema, error) {
	text := define(layout.Type())
	if layout.Unwrapped {
		text = "{" + nullable(layout.Type()) + "}"
	}
	if layout.RecordType != "" {
		title, _ := json.Marshal(layout.RecordType) // A string cannot fail.
		text = `{"title":` + string(title) + "," + text[1:]
	}
	return &registry.Schema{Type: registry.JSON, Text: text}, nil
}

func nullable(t *types.Type) string {
	choices := []string{`{"type":"null"}`}
	if !jsonfmt.IsUnion(t) {
		choices = append(choices, define(t))
	} else {
		for _, member := range t.Fields {
			choices = append(choices, define(member.Type))
		}
	}
	return `"oneOf":[` + strings.Join(choices, ",") + `]`
}

func define(t *types.Type) string {
	switch t.Kind {
	case types.KindDecimal:
		return fmt.Sprintf(`{"type":"number","title":"%sDecimal","connect.version":1,"connect.type":"bytes",`+
			`"connect.parameters":{"scale":"%d","connect.decimal.precision":"%d"}}`, connectPrefix, t.Scale, t.Precision)
	case types.KindArray:
		return `{"type":"array","items":{` + nullable(t.Elem) + `}}`
	case types.KindMap:
		entry := types.Struct(types.Field{Name: "key", Type: t.Key}, types.Field{Name: "value", Type: t.Elem})
		return `{"type":"array","connect.type":"map","items":` + define(entry) + `}`
	case types.KindStruct:
		properties := make([]string, len(t.Fields))
		for i, field := range t.Fields {
			properties[i] = fmt.Sprintf(`%s:{"connect.index":%d,%s}`, jsonfmt.AppendString(nil, []byte(field.Name)), i, nullable(field.Type))
		}
		return `{"type":"object","properties":{` + strings.Join(properties, ",") + `}}`
	default:
		return plain[t.Kind]
	}
}
