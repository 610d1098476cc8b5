package connect

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/sluice-sql/sluice/coordinator/tabular"
	"github.com/sluice-sql/sluice/plan/syntax"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// Execute runs a statement about connectors, with a nil client if none is configured.
// Kafka Connect holds them: nothing of it enters the metastore.
func Execute(ctx context.Context, client *Client, s syntax.Statement, catalog *pb.Catalog) (*pb.StatementResult, error) {
	if client == nil {
		return nil, status.Error(codes.FailedPrecondition, "no Kafka Connect is configured: start the server with --connect")
	}
	switch s := s.(type) {
	case *syntax.CreateConnector:
		return createConnector(ctx, client, s)
	case *syntax.DropConnector:
		return dropConnector(ctx, client, s)
	case *syntax.DescribeConnector:
		return describeConnector(ctx, client, s.Name, catalog)
	}
	if what := s.(*syntax.Show).What; what != syntax.ConnectorPlugins {
		return showConnectors(ctx, client, what)
	}
	return showPlugins(ctx, client)
}

// ShownText returns a statement as a result repeats it: with the secrets of a connector hidden.
func ShownText(s syntax.Statement) string {
	create, ok := s.(*syntax.CreateConnector)
	if !ok {
		return s.Span().SourceText()
	}
	shown := *create
	shown.With = nil
	for _, p := range create.With {
		value := &syntax.Literal{Kind: syntax.StringLiteral, Text: Shown(p.Name.Value, p.Value.Text)}
		shown.With = append(shown.With, &syntax.Property{Name: p.Name, Value: value})
	}
	return syntax.Format(&shown)
}

func connectorsResult(message string, connectors []*pb.ConnectorDescription, tables ...*pb.ResultTable) *pb.StatementResult {
	return &pb.StatementResult{Message: message, Tables: tables, Detail: &pb.StatementResult_Connectors{Connectors: &pb.ConnectorList{Connectors: connectors}}}
}

func createConnector(ctx context.Context, client *Client, s *syntax.CreateConnector) (*pb.StatementResult, error) {
	settings := map[string]string{}
	for _, p := range s.With {
		if _, twice := settings[p.Name.Value]; twice {
			return nil, syntax.Errorf(p.Name, "the setting %s is given twice", p.Name.Value)
		}
		settings[p.Name.Value] = p.Value.Text
	}
	if err := checkClass(ctx, client, s, settings[ClassSetting]); err != nil {
		return nil, err
	}
	created, err := client.Create(ctx, s.Name.Value, settings)
	switch name := syntax.Format(s.Name); {
	case status.Code(err) == codes.AlreadyExists && s.IfNotExists:
		return &pb.StatementResult{Message: "Connector " + name + " already exists; nothing changed"}, nil
	case status.Code(err) == codes.AlreadyExists:
		return nil, syntax.Errorf(s.Name, "connector %s already exists", name).Suggest("drop it first, or write IF NOT EXISTS")
	default:
		return connectorsResult("Created connector "+name, []*pb.ConnectorDescription{created}), err
	}
}

// checkClass refuses a SOURCE that is a sink, and the other way round. Connect goes by the class alone.
func checkClass(ctx context.Context, client *Client, s *syntax.CreateConnector, class string) error {
	if class == "" {
		return syntax.Errorf(s.Name, "a connector needs the setting '%s'", ClassSetting).Suggest("SHOW CONNECTOR PLUGINS lists the classes")
	}
	plugins, err := client.Plugins(ctx)
	for _, p := range plugins {
		simple := p.ClassName[strings.LastIndexByte(p.ClassName, '.')+1:]
		if slices.Contains([]string{p.ClassName, simple, strings.TrimSuffix(simple, "Connector")}, class) && (p.Type == "sink") != s.Sink {
			return syntax.Errorf(s.Name, "%s is a %s connector", class, p.Type).Suggest("write CREATE %s CONNECTOR", strings.ToUpper(p.Type))
		}
	}
	return err
}

func noConnector(name syntax.Name) error {
	return syntax.Errorf(name, "there is no connector named %s", syntax.Format(name)).Suggest("SHOW CONNECTORS lists them; a name in lower case needs backquotes")
}

func dropConnector(ctx context.Context, client *Client, s *syntax.DropConnector) (*pb.StatementResult, error) {
	switch err := client.Drop(ctx, s.Name.Value); {
	case status.Code(err) == codes.NotFound && s.IfExists:
		return &pb.StatementResult{Message: "Connector " + syntax.Format(s.Name) + " does not exist; nothing changed"}, nil
	case status.Code(err) == codes.NotFound:
		return nil, noConnector(s.Name)
	default:
		return connectorsResult("Dropped connector "+syntax.Format(s.Name), []*pb.ConnectorDescription{{Name: s.Name.Value}}), err
	}
}

func describeConnector(ctx context.Context, client *Client, name syntax.Name, catalog *pb.Catalog) (*pb.StatementResult, error) {
	d, err := client.Describe(ctx, name.Value)
	if status.Code(err) == codes.NotFound {
		return nil, noConnector(name)
	} else if err != nil {
		return nil, err
	}
	var sources []string
	for _, name := range slices.Sorted(maps.Keys(catalog.Sources)) {
		if source := catalog.Sources[name]; slices.Contains(d.Topics, source.Topic.Name) {
			sources, d.Sources = append(sources, name), append(d.Sources, &pb.SourceDescription{Source: source})
		}
	}
	about := tabular.NewFacts(fmt.Sprintf("%s CONNECTOR %s", strings.ToUpper(d.Type), d.Name))
	about.Add("Class", d.ClassName)
	about.Add("State", Summary(d))
	about.Add("Worker", d.Status.Worker)
	about.Add("Error", d.Status.Trace)
	about.Add("Topics", strings.Join(d.Topics, ", "))
	about.Add("Streams and tables", strings.Join(sources, ", "))
	tasks := tabular.New("Tasks", tabular.TextColumn("Task"), tabular.TextColumn("State"), tabular.TextColumn("Worker"), tabular.TextColumn("Error"))
	for _, task := range d.Tasks {
		tabular.AddRow(tasks, tabular.Text(strconv.Itoa(int(task.Task))), tabular.Text(task.State), tabular.Text(task.Worker), tabular.Text(task.Trace))
	}
	return connectorsResult("", []*pb.ConnectorDescription{d}, about.ResultTable, tasks), nil
}

func showConnectors(ctx context.Context, client *Client, what syntax.Listing) (*pb.StatementResult, error) {
	connectors, err := client.List(ctx)
	connectors = slices.DeleteFunc(connectors, func(d *pb.ConnectorDescription) bool {
		return what != syntax.Connectors && (d.Type == "sink") != (what == syntax.SinkConnectors)
	})
	table := tabular.New("", tabular.TextColumn("Name"), tabular.TextColumn("Type"), tabular.TextColumn("Class"), tabular.TextColumn("State"))
	for _, d := range connectors {
		tabular.AddRow(table, tabular.Text(d.Name), tabular.Text(strings.ToUpper(d.Type)), tabular.Text(d.ClassName), tabular.Text(Summary(d)))
	}
	return connectorsResult("", connectors, table), err
}

func showPlugins(ctx context.Context, client *Client) (*pb.StatementResult, error) {
	plugins, err := client.Plugins(ctx)
	table := tabular.New("", tabular.TextColumn("Class"), tabular.TextColumn("Type"), tabular.TextColumn("Version"))
	for _, p := range plugins {
		tabular.AddRow(table, tabular.Text(p.ClassName), tabular.Text(strings.ToUpper(p.Type)), tabular.Text(p.Version))
	}
	detail := &pb.StatementResult_ConnectorPlugins{ConnectorPlugins: &pb.ConnectorPluginList{Plugins: plugins}}
	return &pb.StatementResult{Tables: []*pb.ResultTable{table}, Detail: detail}, err
}
