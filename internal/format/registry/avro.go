package registry

import (
	"encoding/json"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/twmb/avro"

	"github.com/sluice-sql/sluice/internal/base/limits"
)

// AnyAvroName makes the Avro library take every name. Java takes any namespace, and letters that are not ASCII.
var AnyAvroName = avro.WithLaxNames(func(string) error { return nil })

// ParseAvro parses an Avro schema. The library keeps to the specification and Java does not,
// so what Java lets through is first rewritten to a schema with the same bytes.
func (s *Schema) ParseAvro() (*avro.Schema, error) {
	var documents avroDocuments
	for _, ref := range append(s.Imports(), Reference{Schema: s}) {
		if err := documents.add(ref.Schema.Text); err != nil {
			return nil, fmt.Errorf("%w: %w", ErrInvalid, err)
		}
	}
	parsed, err := documents.parse()
	if err != nil {
		parsed, err = documents.parseWithoutBadDefaults()
	}
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrInvalid, err)
	}
	return parsed, nil
}

// avroDocuments holds the JSON of a schema's references and, last, of the schema itself.
type avroDocuments struct {
	trees []any
	// defaulted has the fields that have a default.
	defaulted []map[string]any
}

var stringOrComment = regexp.MustCompile(`(?s)"(?:[^"\\]|\\.)*"|//[^\n]*|/\*.*?\*/`)

func (d *avroDocuments) add(text string) error {
	text = stringOrComment.ReplaceAllStringFunc(text, func(match string) string {
		if match[0] == '"' {
			return match
		}
		return " "
	})
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.UseNumber()
	var tree any
	if err := decoder.Decode(&tree); err != nil {
		return err
	}
	d.repair(tree)
	d.trees = append(d.trees, tree)
	return nil
}

func (d *avroDocuments) parse() (parsed *avro.Schema, err error) {
	var cache avro.SchemaCache
	for _, tree := range d.trees {
		text, err := json.Marshal(tree)
		if err != nil {
			return nil, err
		}
		if parsed, err = cache.Parse(string(text), AnyAvroName); err != nil {
			return nil, err
		}
	}
	return parsed, nil
}

// repair removes from a type the attributes that only the library would refuse.
func (d *avroDocuments) repair(tree any) {
	switch t := tree.(type) {
	case []any:
		for _, branch := range t {
			d.repair(branch)
		}
	case map[string]any:
		delete(t, "doc")
		if t["namespace"] == nil {
			delete(t, "namespace")
		}
		symbols, _ := t["symbols"].([]any)
		if symbol, ok := t["default"].(string); !ok || !slices.Contains(symbols, any(symbol)) {
			delete(t, "default")
		}
		if t["logicalType"] == "decimal" {
			repairDecimal(t)
		}
		d.repair(t["items"])
		d.repair(t["values"])
		fields, _ := t["fields"].([]any)
		d.repairFields(fields)
	}
}

func (d *avroDocuments) repairFields(fields []any) {
	taken := map[string]bool{}
	isTaken := func(name any) bool {
		text, _ := name.(string)
		before := taken[text]
		taken[text] = true
		return before
	}
	for _, item := range fields {
		field, _ := item.(map[string]any)
		isTaken(field["name"])
	}
	for _, item := range fields {
		field, _ := item.(map[string]any)
		// Java ignores a logical type that is on the field and not on its type.
		for _, attribute := range []string{"doc", "order", "logicalType"} {
			delete(field, attribute)
		}
		if aliases, ok := field["aliases"].([]any); ok {
			field["aliases"] = slices.DeleteFunc(aliases, isTaken)
		}
		if _, ok := field["default"]; ok {
			d.defaulted = append(d.defaulted, field)
		}
		d.repair(field["type"])
	}
}

// repairDecimal respells a decimal that breaks Avro's rules as Kafka Connect's Decimal, which has none.
func repairDecimal(t map[string]any) {
	parameters, _ := t["connect.parameters"].(map[string]any)
	precision, scale := firstInteger(t["precision"], parameters["connect.decimal.precision"]), firstInteger(t["scale"], parameters["scale"])
	t["precision"], t["scale"] = precision, scale
	fits := t["type"] != "fixed" || float64(precision) <= math.Log10(2)*float64(8*firstInteger(t["size"])-1)
	if precision > 0 && precision <= limits.DecimalDigits && scale >= 0 && scale <= precision && fits {
		return
	}
	delete(t, "logicalType")
	t["connect.name"] = "org.apache.kafka.connect.data.Decimal"
	t["connect.parameters"] = map[string]string{"connect.decimal.precision": strconv.Itoa(precision), "scale": strconv.Itoa(scale)}
}

// firstInteger returns the first of the JSON values that is an integer or the text of one, or else 0.
func firstInteger(values ...any) int {
	for _, value := range values {
		if n, err := strconv.ParseInt(fmt.Sprint(value), 10, 32); err == nil {
			return int(n)
		}
	}
	return 0
}

// parseWithoutBadDefaults parses the schema with no defaults, to learn each field's type, and then again with
// those that fit. One that does not becomes null if the type allows it, so that the field stays optional.
func (d *avroDocuments) parseWithoutBadDefaults() (*avro.Schema, error) {
	const position = "sluice.default"
	defaults := make([]any, len(d.defaulted))
	for i, field := range d.defaulted {
		defaults[i], field[position] = field["default"], strconv.Itoa(i)
		delete(field, "default")
	}
	bare, err := d.parse()
	if err != nil {
		return nil, err
	}
	eachAvroField(bare.Root(), func(field *avro.SchemaField) {
		i, err := strconv.Atoi(fmt.Sprint(field.Props[position]))
		if err != nil || i < 0 || i >= len(defaults) {
			return
		}
		for _, value := range []any{defaults[i], nil} {
			if isAvroDefault(&field.Type, value) {
				d.defaulted[i]["default"] = value
				break
			}
		}
	})
	return d.parse()
}

func eachAvroField(n *avro.SchemaNode, visit func(*avro.SchemaField)) {
	if n == nil {
		return
	}
	for i := range n.Fields {
		visit(&n.Fields[i])
		eachAvroField(&n.Fields[i].Type, visit)
	}
	for i := range n.Branches {
		eachAvroField(&n.Branches[i], visit)
	}
	eachAvroField(n.Items, visit)
	eachAvroField(n.Values, visit)
}

// isAvroDefault asks the library whether a field of the type may have the default.
func isAvroDefault(t *avro.SchemaNode, value any) bool {
	if value == nil {
		return t.Type == "null" || slices.ContainsFunc(t.Branches, func(b avro.SchemaNode) bool { return b.Type == "null" })
	}
	schema, err := t.Schema(AnyAvroName)
	if err != nil {
		return false
	}
	text, _ := json.Marshal(value) // It was read from JSON.
	_, err = avro.Parse(fmt.Sprintf(`{"type":"record","name":"_Probe","fields":[{"name":"f","type":%s,"default":%s}]}`, schema, text), AnyAvroName)
	return err == nil
}
