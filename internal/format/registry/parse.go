package registry

import (
	"context"
	"fmt"
	"strings"

	"github.com/bufbuild/protocompile"
	"github.com/confluentinc/confluent-kafka-go/v2/schemaregistry/confluent"
	confluenttypes "github.com/confluentinc/confluent-kafka-go/v2/schemaregistry/confluent/types"
	"github.com/twmb/avro"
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
)

// ParseAvro parses an Avro schema.
func (s *Schema) ParseAvro() (*avro.Schema, error) {
	var cache avro.SchemaCache
	for _, ref := range s.Imports() {
		if _, err := cache.Parse(ref.Schema.Text); err != nil {
			return nil, fmt.Errorf("%w: reference %s: %w", ErrInvalid, ref.Name, err)
		}
	}
	parsed, err := cache.Parse(s.Text)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrInvalid, err)
	}
	return parsed, nil
}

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

// ParseProtobuf compiles a Protobuf schema.
func (s *Schema) ParseProtobuf() (protoreflect.FileDescriptor, error) {
	const root, meta = "<schema>", "confluent/meta.proto"
	sources := map[string]string{root: s.Text}
	for _, ref := range s.Imports() {
		sources[ref.Name] = ref.Schema.Text
	}
	resolve := func(path string) (protocompile.SearchResult, error) {
		if file, ok := builtinFiles[path]; ok {
			descriptor := protodesc.ToFileDescriptorProto(file)
			descriptor.Name = &path
			return protocompile.SearchResult{Proto: descriptor}, nil
		}
		text, ok := sources[path]
		if !ok {
			return protocompile.SearchResult{}, fmt.Errorf("the schema has no reference named %s", path)
		}
		// Confluent's Java tools write its options without the import that declares them.
		if strings.Contains(text, "_meta)") && !strings.Contains(text, meta) {
			text += "\nimport \"" + meta + "\";"
		}
		return protocompile.SearchResult{Source: strings.NewReader(text)}, nil
	}
	compiler := protocompile.Compiler{Resolver: protocompile.WithStandardImports(protocompile.ResolverFunc(resolve))}
	files, err := compiler.Compile(context.Background(), root)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrInvalid, err)
	}
	return files[0], nil
}
