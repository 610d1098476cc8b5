package registry

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/bufbuild/protocompile"
	"github.com/bufbuild/protocompile/linker"
	"github.com/bufbuild/protocompile/options"
	"github.com/bufbuild/protocompile/parser"
	"github.com/bufbuild/protocompile/reporter"
	"github.com/confluentinc/confluent-kafka-go/v2/schemaregistry/confluent"
	confluenttypes "github.com/confluentinc/confluent-kafka-go/v2/schemaregistry/confluent/types"
	"google.golang.org/genproto/googleapis/type/calendarperiod"
	"google.golang.org/genproto/googleapis/type/color"
	"google.golang.org/genproto/googleapis/type/date"
	"google.golang.org/genproto/googleapis/type/datetime"
	"google.golang.org/genproto/googleapis/type/dayofweek"
	"google.golang.org/genproto/googleapis/type/decimal"
	"google.golang.org/genproto/googleapis/type/expr"
	"google.golang.org/genproto/googleapis/type/fraction"
	"google.golang.org/genproto/googleapis/type/interval"
	"google.golang.org/genproto/googleapis/type/latlng"
	"google.golang.org/genproto/googleapis/type/money"
	"google.golang.org/genproto/googleapis/type/month"
	"google.golang.org/genproto/googleapis/type/phone_number"
	"google.golang.org/genproto/googleapis/type/postaladdress"
	"google.golang.org/genproto/googleapis/type/quaternion"
	"google.golang.org/genproto/googleapis/type/timeofday"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/descriptorpb"
)

// builtinFiles are what a registry lets a schema import without a reference, beside google/protobuf.
var builtinFiles = func() map[string]protoreflect.FileDescriptor {
	files := map[string]protoreflect.FileDescriptor{
		"confluent/type/decimal.proto": confluenttypes.File_confluent_types_decimal_proto,
	}
	for _, file := range []protoreflect.FileDescriptor{
		confluent.File_confluent_meta_proto, confluenttypes.File_confluent_types_decimal_proto,
		calendarperiod.File_google_type_calendar_period_proto, color.File_google_type_color_proto,
		date.File_google_type_date_proto, datetime.File_google_type_datetime_proto,
		dayofweek.File_google_type_dayofweek_proto, decimal.File_google_type_decimal_proto,
		expr.File_google_type_expr_proto, fraction.File_google_type_fraction_proto,
		interval.File_google_type_interval_proto, latlng.File_google_type_latlng_proto,
		money.File_google_type_money_proto, month.File_google_type_month_proto,
		phone_number.File_google_type_phone_number_proto, postaladdress.File_google_type_postal_address_proto,
		quaternion.File_google_type_quaternion_proto, timeofday.File_google_type_timeofday_proto,
	} {
		files[file.Path()] = file
	}
	return files
}()

// ParseProtobuf compiles a Protobuf schema. Like a registry it is more lenient than protoc: what has no
// bearing on the bytes, such as custom options or a clash of JSON names, is not checked.
func (s *Schema) ParseProtobuf() (protoreflect.FileDescriptor, error) {
	const root = "<schema>"
	c := protoCompiler{sources: map[string]string{root: s.Text}, files: map[string]linker.File{}}
	for _, ref := range s.Imports() {
		c.sources[ref.Name] = ref.Schema.Text
	}
	file, err := c.compile(root)
	switch {
	case err == nil:
		return file, nil
	case len(c.missing) > 0:
		return nil, fmt.Errorf("%w: %w (the schema has no reference named %s)", ErrInvalid, err, strings.Join(c.missing, " or "))
	}
	return nil, fmt.Errorf("%w: %w", ErrInvalid, err)
}

// protoCompiler compiles a file and those that it imports.
type protoCompiler struct {
	sources map[string]string
	// files has nil for a file whose imports are being compiled.
	files   map[string]linker.File
	symbols linker.Symbols
	// missing lists the imports that were not found. They matter only if a field's type is in one.
	missing []string
}

func (c *protoCompiler) compile(path string) (file linker.File, err error) {
	file, started := c.files[path]
	switch {
	case file != nil:
		return file, nil
	case started:
		return nil, fmt.Errorf("%s imports itself", path)
	}
	c.files[path] = nil
	found, err := protocompile.WithStandardImports(protocompile.ResolverFunc(c.find)).FindFileByPath(path)
	switch {
	case found.Desc != nil:
		file, err = linker.NewFileRecursive(found.Desc)
	case err == nil:
		file, err = c.link(found.ParseResult)
	case c.sources[path] == "":
		c.missing = append(c.missing, path)
		file, err = c.link(parser.ResultWithoutAST(&descriptorpb.FileDescriptorProto{Name: &path}))
	}
	c.files[path] = file
	return file, err
}

func (c *protoCompiler) find(path string) (protocompile.SearchResult, error) {
	if file, ok := builtinFiles[path]; ok {
		descriptor := protodesc.ToFileDescriptorProto(file)
		descriptor.Name = &path
		return protocompile.SearchResult{ParseResult: parser.ResultWithoutAST(descriptor)}, nil
	}
	text, ok := c.sources[path]
	if !ok {
		return protocompile.SearchResult{}, ErrNotFound
	}
	parsed, err := parseProtoFile(path, text)
	return protocompile.SearchResult{ParseResult: parsed}, err
}

func (c *protoCompiler) link(parsed parser.Result) (linker.File, error) {
	var imports linker.Files
	for _, path := range parsed.FileDescriptorProto().GetDependency() {
		file, err := c.compile(path)
		if err != nil {
			return nil, err
		}
		imports = append(imports, file)
	}
	linked, err := linker.Link(parsed, imports, &c.symbols, reporter.NewHandler(nil))
	if err != nil {
		return nil, err
	}
	_, err = options.InterpretOptionsLenient(linked)
	return linked, err
}

// The parser knows edition 2023. Edition 2024 writes the same bytes, and adds only these words.
var (
	edition2024 = regexp.MustCompile(`(\bedition\s*=\s*["'])2024`)
	visibility  = regexp.MustCompile(`\b(?:export|local)\s+((?:message|enum)\s+\w+\s*[{/])`)
	optionsOnly = regexp.MustCompile(`\bimport\s+option\b`)
)

func parseProtoFile(path, text string) (parser.Result, error) {
	if edition2024.MatchString(text) {
		text = edition2024.ReplaceAllString(text, "${1}2023")
		text = optionsOnly.ReplaceAllString(visibility.ReplaceAllString(text, "$1"), "import")
	}
	// Confluent's Java tools write its options without the import that declares them.
	if meta := "confluent/meta.proto"; strings.Contains(text, "_meta)") && !strings.Contains(text, meta) {
		text += "\nimport \"" + meta + "\";"
	}
	handler := reporter.NewHandler(nil)
	tree, err := parser.Parse(path, strings.NewReader(text), handler)
	if err != nil {
		return nil, err
	}
	parsed, err := parser.ResultFromAST(tree, true, handler)
	if err != nil {
		return nil, err
	}
	simplify(parsed.FileDescriptorProto().ProtoReflect())
	return parsed, nil
}

// simplify removes from a descriptor what says nothing about a column: services, extensions,
// custom options other than Confluent's field_meta, and JSON names, which may clash.
func simplify(descriptor protoreflect.Message) {
	if field, ok := descriptor.Interface().(*descriptorpb.FieldDescriptorProto); ok {
		field.JsonName = field.Name
	}
	descriptor.Range(func(field protoreflect.FieldDescriptor, value protoreflect.Value) bool {
		switch {
		case field.Message() == nil:
		case field.Name() == "extension" || field.Name() == "service":
			descriptor.Clear(field)
		case field.Name() == "uninterpreted_option":
			list, kept := value.List(), 0
			for i := range list.Len() {
				if !slices.ContainsFunc(list.Get(i).Message().Interface().(*descriptorpb.UninterpretedOption).GetName(), isIrrelevant) {
					list.Set(kept, list.Get(i))
					kept++
				}
			}
			list.Truncate(kept)
		case field.IsList():
			for i := range value.List().Len() {
				simplify(value.List().Get(i).Message())
			}
		default:
			simplify(value.Message())
		}
		return true
	})
}

func isIrrelevant(part *descriptorpb.UninterpretedOption_NamePart) bool {
	name := strings.TrimPrefix(part.GetNamePart(), ".")
	if part.GetIsExtension() {
		return name != "confluent.field_meta"
	}
	// The last two are features of edition 2024.
	return name == "json_name" || name == "enforce_naming_style" || name == "default_symbol_visibility"
}
