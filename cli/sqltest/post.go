package sqltest

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/sluice-sql/sluice/cli/sqltest/testcase"
	"github.com/sluice-sql/sluice/internal/format"
	"github.com/sluice-sql/sluice/internal/format/fixture"
	"github.com/sluice-sql/sluice/plan/syntax"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// postConditions are what a case expects of the catalog, the topics and the registry at its end.
type postConditions struct {
	Sources []postSource
	Topics  postTopics
}

type postSource struct {
	Name, Type, Schema         string
	IsSource                   *bool
	KeyFormat, ValueFormat     *postFormat
	KeyFeatures, ValueFeatures *[]string
}

type postTopic struct {
	Name                   string
	Partitions, Replicas   int32
	KeyFormat, ValueFormat *postFormat
	KeySchema, ValueSchema json.RawMessage
}

// postTopics is a list, or an object with that list under "topics".
type postTopics []postTopic

func (t *postTopics) UnmarshalJSON(data []byte) error {
	if strings.HasPrefix(string(data), "[") {
		return testcase.DecodeStrictly(string(data), (*[]postTopic)(t))
	}
	return testcase.DecodeStrictly(string(data), &struct {
		Topics *[]postTopic
		// Blacklist is ksqlDB's pattern for its own internal topics.
		Blacklist string
	}{Topics: (*[]postTopic)(t)})
}

// postFormat is a format's name, or an object with details.
type postFormat struct {
	Format     string
	Features   *[]string
	Properties map[string]string
	WindowType string
	WindowSize int64
}

func (f *postFormat) UnmarshalJSON(data []byte) error {
	type plain postFormat
	if strings.HasPrefix(string(data), `"`) {
		return json.Unmarshal(data, &f.Format)
	}
	return testcase.DecodeStrictly(string(data), (*plain)(f))
}

func (p *postConditions) check(ctx context.Context, e *engine) error {
	for _, want := range p.Sources {
		if err := want.check(e); err != nil {
			return fmt.Errorf("post: source %s: %w", want.Name, err)
		}
	}
	for _, want := range p.Topics {
		if err := want.check(ctx, e); err != nil {
			return fmt.Errorf("post: topic %s: %w", want.Name, err)
		}
	}
	return nil
}

func differs[T comparable](what string, want, got T) error {
	if want == got {
		return nil
	}
	return fmt.Errorf("%s is %v, not %v", what, got, want)
}

func (want *postSource) check(e *engine) error {
	source := e.catalog.Sources[want.Name]
	if source == nil {
		return errors.New("it does not exist")
	}
	kind := syntax.Stream
	if source.Table {
		kind = syntax.Table
	}
	problems := []error{
		want.KeyFormat.checkKey(source.Topic), want.ValueFormat.check("the value", source.Topic.Value),
		checkFeatures("the key", want.KeyFeatures, source.Topic.Key), checkFeatures("the value", want.ValueFeatures, source.Topic.Value),
	}
	if want.Type != "" {
		problems = append(problems, differs("the type", strings.ToUpper(want.Type), string(kind)))
	}
	if want.IsSource != nil {
		problems = append(problems, differs("isSource", *want.IsSource, source.ReadOnly))
	}
	if want.Schema != "" {
		statement, err := syntax.Parse("ASSERT STREAM S ("+want.Schema+");", nil)
		if err == nil {
			err = e.compareColumns(source, statement.(*syntax.AssertSource).Columns)
		}
		problems = append(problems, err)
	}
	return errors.Join(problems...)
}

func (want *postTopic) check(ctx context.Context, e *engine) error {
	t := e.topics[want.Name]
	if t == nil || t.layout == nil {
		return errors.New("no stream or table has it")
	}
	problems := []error{want.KeyFormat.checkKey(t.layout), want.ValueFormat.check("the value", t.layout.Value)}
	if want.Partitions != 0 {
		problems = append(problems, differs("the number of partitions", want.Partitions, t.layout.Partitions))
	}
	if want.Replicas != 0 {
		problems = append(problems, differs("the number of replicas", want.Replicas, max(t.info.Replicas, 1)))
	}
	for subject, schema := range map[string]json.RawMessage{want.Name + "-key": want.KeySchema, want.Name + "-value": want.ValueSchema} {
		if schema != nil {
			problems = append(problems, fixture.CompareSchema(ctx, e.registry, subject, schema))
		}
	}
	return errors.Join(problems...)
}

func (want *postFormat) checkKey(topic *pb.Topic) error {
	if want == nil {
		return nil
	}
	size := topic.Window.GetSizeMs()
	if topic.Window.GetKind() == pb.WindowKind_WINDOW_KIND_SESSION {
		size = 0
	}
	return errors.Join(
		want.check("the key", topic.Key),
		differs("the window type", strings.ToUpper(want.WindowType), windowType(topic.Window)),
		differs("the window size", want.WindowSize, size),
	)
}

func (want *postFormat) check(part string, serde *pb.Serde) error {
	if want == nil {
		return nil
	}
	problems := []error{
		differs(part+"'s format", strings.ToUpper(want.Format), format.Name(serde.Format)),
		checkFeatures(part, want.Features, serde),
	}
	delimiter := serde.Delimiter
	if delimiter == "" {
		delimiter = ","
	}
	properties := map[string]string{
		"fullSchemaName":         serde.FullName,
		"schemaId":               fmt.Sprint(serde.SchemaId),
		"delimiter":              delimiter,
		"unwrapPrimitives":       fmt.Sprint(serde.Format == pb.Format_FORMAT_PROTOBUF),
		"nullableRepresentation": strings.ToLower(strings.TrimPrefix(serde.ProtobufNulls.String(), "PROTOBUF_NULLS_")),
	}
	for name, value := range want.Properties {
		problems = append(problems, differs(part+"'s "+name, value, properties[name]))
	}
	return errors.Join(problems...)
}

// checkFeatures compares what matters of a serde's features: whether a single column is bare.
func checkFeatures(part string, want *[]string, serde *pb.Serde) error {
	if want == nil {
		return nil
	}
	for _, feature := range *want {
		if feature != "UNWRAP_SINGLES" && feature != "WRAP_SINGLES" {
			return fmt.Errorf("unknown feature %s", feature)
		}
	}
	return differs(part+"'s UNWRAP_SINGLES", slices.Contains(*want, "UNWRAP_SINGLES"), serde.Unwrapped && format.CanWrap(serde.Format))
}
