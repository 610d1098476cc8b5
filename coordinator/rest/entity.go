package rest

import (
	"maps"
	"slices"
	"strings"

	"github.com/sluice-sql/sluice/internal/base/lists"
	"github.com/sluice-sql/sluice/internal/base/version"
	"github.com/sluice-sql/sluice/plan/syntax"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// object is a JSON object that keeps the order of its members: a name, its value, the next name ...
type object []any

func (o object) MarshalJSON() ([]byte, error) {
	text := []byte{'{'}
	for i := 0; i < len(o); i += 2 {
		if i > 0 {
			text = append(text, ',')
		}
		text = append(append(append(text, marshal(o[i])...), ':'), marshal(o[i+1])...)
	}
	return append(text, '}'), nil
}

// entity is the reply to one statement.
type entity = object

// translator turns the results of a request's statements into entities, in order.
type translator struct {
	// variables, by upper-cased name, are those that the next statement was parsed with.
	variables map[string]string
}

func newTranslator(variables map[string]string) translator {
	t := translator{map[string]string{}}
	for name, value := range variables {
		t.variables[strings.ToUpper(name)] = value
	}
	return t
}

// parse returns nil for text that is not a statement.
func (t translator) parse(text string) syntax.Statement {
	statement, _ := syntax.Parse(text, t.variables)
	if define, ok := statement.(*syntax.Define); ok {
		t.variables[strings.ToUpper(define.Name.Value)] = define.Value
	}
	return statement
}

func (t translator) entities(results []*pb.StatementResult) []entity {
	entities := []entity{}
	for _, result := range results {
		if kind, members := describeResult(t.parse(result.Statement), result); kind != "" {
			warnings := lists.Map(result.Warnings, func(text string) object { return object{"message", text} })
			entities = append(entities, slices.Concat(object{"@type", kind, "statementText", result.Statement}, members, object{"warnings", warnings}))
		}
	}
	return entities
}

// describeResult returns an entity's type and its own members, or no type if the statement has no entity.
func describeResult(statement syntax.Statement, result *pb.StatementResult) (string, object) {
	show, _ := statement.(*syntax.Show)
	extended := show != nil && show.Extended
	switch detail := result.Detail.(type) {
	case *pb.StatementResult_Command:
		if control, ok := statement.(*syntax.ControlQuery); ok && detail.Command.Revision == 0 {
			return "terminate_query", object{"queryId", control.ID.Value, "wasTerminated", true}
		}
		return "currentStatus", object{
			"commandId", detail.Command.Id, "commandStatus", commandStatus(result.Message, result.QueryId), "commandSequenceNumber", detail.Command.Revision,
		}
	case *pb.StatementResult_Sources:
		return describeSources(statement, detail.Sources.Sources)
	case *pb.StatementResult_Views:
		return "views", object{"views", lists.Map(detail.Views.Views, describeView)}
	case *pb.StatementResult_Queries:
		return describeQueries(show, detail.Queries.Queries)
	case *pb.StatementResult_Topics:
		return describeTopics(detail.Topics.Topics, extended)
	case *pb.StatementResult_Properties:
		return "properties", describeProperties(detail.Properties.Properties)
	case *pb.StatementResult_Variables:
		variables := detail.Variables.Variables
		return "variables", object{"variables", lists.Map(slices.Sorted(maps.Keys(variables)), func(name string) object { return object{"name", name, "value", variables[name]} })}
	case *pb.StatementResult_Types:
		types := map[string]object{}
		for name, t := range detail.Types.Types {
			types[name] = schema(t)
		}
		return "type_list", object{"types", types}
	case *pb.StatementResult_Functions:
		return describeFunctions(show, detail.Functions.Functions)
	case *pb.StatementResult_Assertion:
		return describeAssertion(detail.Assertion)
	case *pb.StatementResult_Connectors:
		return describeConnectors(statement, detail.Connectors.Connectors)
	case *pb.StatementResult_ConnectorPlugins:
		return "connector_plugins_list", object{"connectorsPlugins", lists.Map(detail.ConnectorPlugins.Plugins, func(p *pb.ConnectorPlugin) object {
			return object{"className", p.ClassName, "type", p.Type, "version", p.Version}
		})}
	}
	return describeNoChange(statement, result)
}

// describeNoChange is for statements that leave the catalog as it is.
func describeNoChange(statement syntax.Statement, result *pb.StatementResult) (string, object) {
	switch statement.(type) {
	case *syntax.Set, *syntax.Unset, *syntax.Define, *syntax.Undefine, *syntax.InsertValues, *syntax.Delete:
		return "", nil
	case *syntax.DropSource, *syntax.DropView, *syntax.CreateView, *syntax.CreateFunction, *syntax.DropFunction, *syntax.DropType, *syntax.CreateType, *syntax.ControlQuery, *syntax.Rebuild:
		// Clients take anything but a status for a failure of DROP ... IF EXISTS.
		return "currentStatus", object{"commandId", syntax.CommandID(statement), "commandStatus", commandStatus(result.Message, ""), "commandSequenceNumber", 0}
	default:
		return "warning_entity", object{"message", result.Message}
	}
}

// commandStatus is always a success: a statement is answered once it has run, and one that fails is an error.
func commandStatus(message, queryID string) object {
	return object{"status", "SUCCESS", "message", message, "queryId", orNull(queryID)}
}

func describeTopics(topics []*pb.TopicDescription, extended bool) (string, object) {
	kind := "kafka_topics"
	if extended {
		kind = "kafka_topics_extended"
	}
	return kind, object{"topics", lists.Map(topics, func(t *pb.TopicDescription) object {
		topic := object{"name", t.Name, "replicaInfo", list(t.Replicas)}
		if extended {
			topic = append(topic, "consumerCount", t.Consumers, "consumerGroupCount", t.ConsumerGroups)
		}
		return topic
	})}
}

func describeProperties(properties []*pb.PropertyDescription) object {
	names := map[pb.PropertyDescription_Origin][]string{}
	described := lists.Map(properties, func(p *pb.PropertyDescription) object {
		names[p.Origin] = append(names[p.Origin], p.Name)
		level := "QUERY"
		if p.Fixed {
			level = "SERVER"
		}
		return object{"name", p.Name, "scope", "KSQL", "value", orNull(p.Value), "editable", !p.Fixed, "level", level}
	})
	return object{
		"properties", described,
		"overwrittenProperties", list(names[pb.PropertyDescription_ORIGIN_SESSION]),
		"defaultProperties", list(names[pb.PropertyDescription_ORIGIN_UNSPECIFIED]),
	}
}

func describeFunctions(show *syntax.Show, functions []*pb.FunctionDescription) (string, object) {
	if show != nil {
		return "function_names", object{"functions", lists.Map(functions, func(f *pb.FunctionDescription) object {
			return object{"name", f.Name, "type", f.Kind, "category", f.Category}
		})}
	}
	f := functions[0]
	variants := lists.Map(f.Variants, func(v *pb.FunctionDescription_Variant) object {
		arguments := []object{}
		for i, t := range v.Arguments {
			arguments = append(arguments, object{"name", "", "type", t, "description", "", "isVariadic", v.Variadic && i == len(v.Arguments)-1})
		}
		return object{"arguments", arguments, "returnType", v.Result, "description", f.Description, "argumentTypes", list(v.Arguments)}
	})
	return "describe_function", object{
		"name", f.Name, "description", f.Description, "author", "Sluice", "version", version.Number, "path", "internal", "functions", variants, "type", f.Kind,
	}
}

func describeAssertion(outcome *pb.AssertOutcome) (string, object) {
	if outcome.Topic != "" {
		return "assert_topic", object{"topicName", outcome.Topic, "exists", outcome.Exists}
	}
	var id *int32
	if outcome.SchemaId != 0 {
		id = &outcome.SchemaId
	}
	return "assert_schema", object{"subject", orNull(outcome.Subject), "id", id, "exists", outcome.Exists}
}
