// Package inspect runs the statements that change nothing: SHOW, DESCRIBE, EXPLAIN and ASSERT.
// It also reads the end of the processing log.
package inspect

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/sluice-sql/sluice/coordinator/cluster"
	"github.com/sluice-sql/sluice/coordinator/compile"
	"github.com/sluice-sql/sluice/coordinator/connect"
	"github.com/sluice-sql/sluice/coordinator/conns"
	"github.com/sluice-sql/sluice/coordinator/metastore"
	"github.com/sluice-sql/sluice/coordinator/tabular"
	"github.com/sluice-sql/sluice/internal/data/types"
	"github.com/sluice-sql/sluice/internal/format/registry"
	"github.com/sluice-sql/sluice/internal/kafka"
	"github.com/sluice-sql/sluice/plan"
	"github.com/sluice-sql/sluice/plan/syntax"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// Inspector is safe to share.
type Inspector struct {
	Leadership *cluster.Leadership
	Pushes     *cluster.PushQueries
	Conns      *conns.Pool
	Compiler   *compile.Compiler
	Kafka      *kafka.Admin
	Settings   kafka.Settings
	// Registry and Connect are nil if they are not configured.
	Registry registry.Client
	Connect  *connect.Client
	// ServiceID, Brokers and RegistryURL are for SHOW PROPERTIES.
	ServiceID, Brokers, RegistryURL string
}

// Run runs a statement that changes nothing.
func (in *Inspector) Run(ctx context.Context, s *compile.Statement, state *metastore.State) (*pb.StatementResult, error) {
	switch parsed := s.Statement.(type) {
	case *syntax.Show:
		return in.show(ctx, parsed, s.Session, state.Catalog)
	case *syntax.DescribeSource:
		if state.Catalog.Views[parsed.Name.Value] != nil {
			return describeView(state.Catalog, parsed.Name.Value), nil
		}
		source, err := plan.FindSource(state.Catalog, parsed.Name)
		if err != nil {
			return nil, err
		}
		return in.describeSources(ctx, state.Catalog, []*pb.Source{source}, parsed.Extended)
	case *syntax.DescribeSources:
		return in.describeSources(ctx, state.Catalog, sourcesOfKind(state.Catalog, parsed.Kind), parsed.Extended)
	case *syntax.DescribeTopic:
		return in.describeTopic(ctx, parsed, s.Session, state)
	case *syntax.DescribeFunction:
		return describeFunction(state.Catalog, parsed.Name)
	case *syntax.AssertTopic:
		return in.assertTopic(ctx, parsed)
	case *syntax.AssertSchema:
		return in.assertSchema(ctx, parsed)
	case *syntax.DescribeConnector:
		return connect.Execute(ctx, in.Connect, parsed, state.Catalog)
	default:
		return nil, syntax.Errorf(parsed, "this statement belongs in a test script").Suggest("run it with sluice test")
	}
}

func (in *Inspector) show(ctx context.Context, s *syntax.Show, session *pb.Session, catalog *pb.Catalog) (*pb.StatementResult, error) {
	switch s.What {
	case syntax.Streams, syntax.Tables:
		kind := syntax.Stream
		if s.What == syntax.Tables {
			kind = syntax.Table
		}
		if s.Extended {
			return in.describeSources(ctx, catalog, sourcesOfKind(catalog, kind), true)
		}
		return showSources(sourcesOfKind(catalog, kind)), nil
	case syntax.Views:
		return showViews(catalog), nil
	case syntax.Queries:
		return in.showQueries(ctx, catalog, s.Extended)
	case syntax.Topics, syntax.AllTopics:
		return in.showTopics(ctx, s.What == syntax.AllTopics, s.Extended)
	case syntax.Functions:
		return showFunctions(catalog), nil
	case syntax.Types:
		return showTypes(catalog), nil
	case syntax.Properties:
		return in.showProperties(catalog, session)
	case syntax.Variables:
		return showVariables(session), nil
	default:
		return connect.Execute(ctx, in.Connect, s, catalog)
	}
}

// hiddenTopic says whether a topic is Kafka's, Sluice's or a neighbouring service's own.
func hiddenTopic(name string) bool {
	return slices.Contains([]string{"_schemas", "connect-configs", "connect-offsets", "connect-status", "connect-statuses"}, name) ||
		strings.HasPrefix(name, "__") || strings.HasPrefix(name, "_confluent") || strings.HasPrefix(name, "_sluice-")
}

func (in *Inspector) showTopics(ctx context.Context, all, extended bool) (*pb.StatementResult, error) {
	topics, err := in.Kafka.Topics(ctx)
	if err != nil {
		return nil, err
	}
	table := tabular.New("", tabular.TextColumn("Kafka Topic"), tabular.CountColumn("Partitions"), tabular.CountColumn("Replicas"))
	var readers map[string]kafka.Readers
	if extended {
		table.Columns = append(table.Columns, tabular.CountColumn("Consumers"), tabular.CountColumn("Consumer Groups"))
		if readers, err = in.Kafka.Readers(ctx); err != nil {
			return nil, err
		}
	}
	found := &pb.TopicList{}
	for _, topic := range topics {
		if all || !hiddenTopic(topic.Name) {
			r := readers[topic.Name]
			found.Topics = append(found.Topics, &pb.TopicDescription{Name: topic.Name, Replicas: topic.Replicas, Consumers: r.Consumers, ConsumerGroups: r.Groups})
			row := []*pb.Value{tabular.Text(topic.Name), tabular.Count(int64(topic.Partitions())), tabular.Count(int64(replication(topic.Replicas))), tabular.Count(int64(r.Consumers)), tabular.Count(int64(r.Groups))}
			tabular.AddRow(table, row[:len(table.Columns)]...)
		}
	}
	return &pb.StatementResult{Tables: []*pb.ResultTable{table}, Detail: &pb.StatementResult_Topics{Topics: found}}, nil
}

func showTypes(catalog *pb.Catalog) *pb.StatementResult {
	table := tabular.New("", tabular.TextColumn("Name"), tabular.TextColumn("Type"))
	for _, name := range slices.Sorted(maps.Keys(catalog.Types)) {
		tabular.AddRow(table, tabular.Text(name), tabular.Text(types.FromProto(catalog.Types[name]).String()))
	}
	return &pb.StatementResult{Tables: []*pb.ResultTable{table}, Detail: &pb.StatementResult_Types{Types: &pb.TypeList{Types: catalog.Types}}}
}

func showVariables(session *pb.Session) *pb.StatementResult {
	table, variables := tabular.New("", tabular.TextColumn("Name"), tabular.TextColumn("Value")), session.GetVariables()
	for _, name := range slices.Sorted(maps.Keys(variables)) {
		tabular.AddRow(table, tabular.Text(name), tabular.Text(variables[name]))
	}
	return &pb.StatementResult{Tables: []*pb.ResultTable{table}, Detail: &pb.StatementResult_Variables{Variables: &pb.VariableList{Variables: variables}}}
}

var propertyOrigins = map[plan.Scope]pb.PropertyDescription_Origin{
	plan.SystemScope:  pb.PropertyDescription_ORIGIN_SYSTEM,
	plan.SessionScope: pb.PropertyDescription_ORIGIN_SESSION,
}

func (in *Inspector) showProperties(catalog *pb.Catalog, session *pb.Session) (*pb.StatementResult, error) {
	properties, err := plan.Properties(catalog, session)
	if err != nil {
		return nil, err
	}
	const serverScope = "SERVER"
	properties = append(properties,
		plan.Property{Name: "bootstrap.servers", Value: in.Brokers, Scope: serverScope},
		plan.Property{Name: "ksql.schema.registry.url", Value: in.RegistryURL, Scope: serverScope},
		plan.Property{Name: "ksql.service.id", Value: in.ServiceID, Scope: serverScope})
	slices.SortFunc(properties, func(a, b plan.Property) int { return strings.Compare(a.Name, b.Name) })
	table, found := tabular.New("", tabular.TextColumn("Property"), tabular.TextColumn("Value"), tabular.TextColumn("Scope")), &pb.PropertyList{}
	for _, p := range properties {
		tabular.AddRow(table, tabular.Text(p.Name), tabular.Text(p.Value), tabular.Text(string(p.Scope)))
		found.Properties = append(found.Properties, &pb.PropertyDescription{Name: p.Name, Value: p.Value, Origin: propertyOrigins[p.Scope], Fixed: p.Scope == serverScope})
	}
	return &pb.StatementResult{Tables: []*pb.ResultTable{table}, Detail: &pb.StatementResult_Properties{Properties: found}}, nil
}
