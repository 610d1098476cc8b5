package coordinator

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/sluice-sql/sluice/coordinator/metastore"
	"github.com/sluice-sql/sluice/internal/data/types"
	"github.com/sluice-sql/sluice/internal/eval/function"
	"github.com/sluice-sql/sluice/internal/eval/function/builtin"
	"github.com/sluice-sql/sluice/internal/kafka"
	"github.com/sluice-sql/sluice/plan"
	"github.com/sluice-sql/sluice/plan/syntax"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// inspect runs a statement that changes nothing.
func (c *Coordinator) inspect(ctx context.Context, s *statement, state *metastore.State) (*pb.StatementResult, error) {
	switch parsed := s.Statement.(type) {
	case *syntax.Show:
		return c.show(ctx, parsed, s.session, state.Catalog)
	case *syntax.DescribeSource:
		source, err := plan.FindSource(state.Catalog, parsed.Name)
		if err != nil {
			return nil, err
		}
		return c.describeSources(ctx, state.Catalog, []*pb.Source{source}, parsed.Extended)
	case *syntax.DescribeSources:
		return c.describeSources(ctx, state.Catalog, sourcesOfKind(state.Catalog, parsed.Kind), parsed.Extended)
	case *syntax.DescribeFunction:
		return describeFunction(parsed.Name)
	case *syntax.AssertTopic:
		return c.assertTopic(ctx, parsed)
	case *syntax.AssertSchema:
		return c.assertSchema(ctx, parsed)
	case *syntax.CreateConnector, *syntax.DropConnector, *syntax.DescribeConnector:
		return c.connector(ctx, parsed, state.Catalog)
	default:
		return nil, syntax.Errorf(parsed, "this statement belongs in a test script").Suggest("run it with sluice test")
	}
}

func (c *Coordinator) show(ctx context.Context, s *syntax.Show, session *pb.Session, catalog *pb.Catalog) (*pb.StatementResult, error) {
	switch s.What {
	case syntax.Streams, syntax.Tables:
		kind := syntax.Stream
		if s.What == syntax.Tables {
			kind = syntax.Table
		}
		if s.Extended {
			return c.describeSources(ctx, catalog, sourcesOfKind(catalog, kind), true)
		}
		return showSources(sourcesOfKind(catalog, kind)), nil
	case syntax.Queries:
		return c.showQueries(ctx, catalog, s.Extended)
	case syntax.Topics, syntax.AllTopics:
		return c.showTopics(ctx, s.What == syntax.AllTopics, s.Extended)
	case syntax.Functions:
		return showFunctions(), nil
	case syntax.Types:
		return showTypes(catalog), nil
	case syntax.Properties:
		return c.showProperties(catalog, session)
	case syntax.Variables:
		return showVariables(session), nil
	default:
		return c.connector(ctx, s, catalog)
	}
}

// hiddenTopic says whether a topic is Kafka's, Sluice's or a neighbouring service's own.
func hiddenTopic(name string) bool {
	return slices.Contains([]string{"_schemas", "connect-configs", "connect-offsets", "connect-status", "connect-statuses"}, name) ||
		strings.HasPrefix(name, "__") || strings.HasPrefix(name, "_confluent") || strings.HasPrefix(name, "_sluice-")
}

func (c *Coordinator) showTopics(ctx context.Context, all, extended bool) (*pb.StatementResult, error) {
	topics, err := c.kafka.Topics(ctx)
	if err != nil {
		return nil, err
	}
	table := newTable("", textColumn("Kafka Topic"), countColumn("Partitions"), countColumn("Replicas"))
	var readers map[string]kafka.Readers
	if extended {
		table.Columns = append(table.Columns, countColumn("Consumers"), countColumn("Consumer Groups"))
		if readers, err = c.kafka.Readers(ctx); err != nil {
			return nil, err
		}
	}
	found := &pb.TopicList{}
	for _, topic := range topics {
		if all || !hiddenTopic(topic.Name) {
			r := readers[topic.Name]
			found.Topics = append(found.Topics, &pb.TopicDescription{Name: topic.Name, Replicas: topic.Replicas, Consumers: r.Consumers, ConsumerGroups: r.Groups})
			row := []*pb.Value{text(topic.Name), count(int64(topic.Partitions())), count(int64(replication(topic.Replicas))), count(int64(r.Consumers)), count(int64(r.Groups))}
			addRow(table, row[:len(table.Columns)]...)
		}
	}
	return &pb.StatementResult{Tables: []*pb.ResultTable{table}, Detail: &pb.StatementResult_Topics{Topics: found}}, nil
}

func showTypes(catalog *pb.Catalog) *pb.StatementResult {
	table := newTable("", textColumn("Name"), textColumn("Type"))
	for _, name := range slices.Sorted(maps.Keys(catalog.Types)) {
		addRow(table, text(name), text(types.FromProto(catalog.Types[name]).String()))
	}
	return &pb.StatementResult{Tables: []*pb.ResultTable{table}, Detail: &pb.StatementResult_Types{Types: &pb.TypeList{Types: catalog.Types}}}
}

func showVariables(session *pb.Session) *pb.StatementResult {
	table, variables := newTable("", textColumn("Name"), textColumn("Value")), session.GetVariables()
	for _, name := range slices.Sorted(maps.Keys(variables)) {
		addRow(table, text(name), text(variables[name]))
	}
	return &pb.StatementResult{Tables: []*pb.ResultTable{table}, Detail: &pb.StatementResult_Variables{Variables: &pb.VariableList{Variables: variables}}}
}

var propertyOrigins = map[plan.Scope]pb.PropertyDescription_Origin{
	plan.SystemScope:  pb.PropertyDescription_ORIGIN_SYSTEM,
	plan.SessionScope: pb.PropertyDescription_ORIGIN_SESSION,
}

func (c *Coordinator) showProperties(catalog *pb.Catalog, session *pb.Session) (*pb.StatementResult, error) {
	properties, err := plan.Properties(catalog, session)
	if err != nil {
		return nil, err
	}
	const serverScope = "SERVER"
	properties = append(properties,
		plan.Property{Name: "bootstrap.servers", Value: c.config.Kafka.Address(), Scope: serverScope},
		plan.Property{Name: "ksql.schema.registry.url", Value: c.config.RegistryURL, Scope: serverScope},
		plan.Property{Name: "ksql.service.id", Value: c.config.ServiceID, Scope: serverScope})
	slices.SortFunc(properties, func(a, b plan.Property) int { return strings.Compare(a.Name, b.Name) })
	table, found := newTable("", textColumn("Property"), textColumn("Value"), textColumn("Scope")), &pb.PropertyList{}
	for _, p := range properties {
		addRow(table, text(p.Name), text(p.Value), text(string(p.Scope)))
		found.Properties = append(found.Properties, &pb.PropertyDescription{Name: p.Name, Value: p.Value, Origin: propertyOrigins[p.Scope], Fixed: p.Scope == serverScope})
	}
	return &pb.StatementResult{Tables: []*pb.ResultTable{table}, Detail: &pb.StatementResult_Properties{Properties: found}}, nil
}

func functionDescription(f *function.Function) *pb.FunctionDescription {
	return &pb.FunctionDescription{Name: f.Name, Kind: f.Kind.String(), Category: f.Category, Description: f.Description}
}

func showFunctions() *pb.StatementResult {
	table, found := newTable("", textColumn("Name"), textColumn("Kind"), textColumn("Category")), &pb.FunctionList{}
	for _, f := range builtin.Table().All() {
		addRow(table, text(f.Name), text(f.Kind.String()), text(f.Category))
		found.Functions = append(found.Functions, functionDescription(f))
	}
	return &pb.StatementResult{Tables: []*pb.ResultTable{table}, Detail: &pb.StatementResult_Functions{Functions: found}}
}

func describeFunction(name syntax.Name) (*pb.StatementResult, error) {
	f := builtin.Table().Lookup(name.Value)
	if f == nil {
		var names []string
		for _, f := range builtin.Table().All() {
			names = append(names, f.Name)
		}
		return nil, syntax.Errorf(name, "there is no function named %s", name.Value).SuggestNearest(name.Value, names)
	}
	table, description := newTable("", textColumn("Signature")), functionDescription(f)
	for _, overload := range f.Overloads {
		addRow(table, text(f.Name+overload.String()))
		variant := &pb.FunctionDescription_Variant{Result: overload.Result.String()}
		for _, param := range overload.Params {
			variant.Arguments, variant.Variadic = append(variant.Arguments, param.Type.String()), param.Repeated
		}
		description.Variants = append(description.Variants, variant)
	}
	found := &pb.FunctionList{Functions: []*pb.FunctionDescription{description}}
	return &pb.StatementResult{Message: f.Description, Tables: []*pb.ResultTable{table}, Detail: &pb.StatementResult_Functions{Functions: found}}, nil
}
