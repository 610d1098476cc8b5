package coordinator

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/sluice-sql/sluice/coordinator/connect"
	"github.com/sluice-sql/sluice/plan/syntax"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// connector runs a statement about connectors. Kafka Connect holds them: nothing of it enters the metastore.
func (c *Coordinator) connector(ctx context.Context, s syntax.Statement, catalog *pb.Catalog) (*pb.StatementResult, error) {
	client := c.config.Connect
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

// shownText is a statement as a result repeats it.
func shownText(s syntax.Statement) string {
	create, ok := s.(*syntax.CreateConnector)
	if !ok {
		return s.Span().SourceText()
	}
	shown := *create
	shown.With = nil
	for _, p := range create.With {
		value := &syntax.Literal{Kind: syntax.StringLiteral, Text: connect.Shown(p.Name.Value, p.Value.Text)}
		shown.With = append(shown.With, &syntax.Property{Name: p.Name, Value: value})
	}
	return syntax.Format(&shown)
}

func connectorsResult(message string, connectors []*pb.ConnectorDescription, tables ...*pb.ResultTable) *pb.StatementResult {
	return &pb.StatementResult{Message: message, Tables: tables, Detail: &pb.StatementResult_Connectors{Connectors: &pb.ConnectorList{Connectors: connectors}}}
}

func createConnector(ctx context.Context, client *connect.Client, s *syntax.CreateConnector) (*pb.StatementResult, error) {
	settings := map[string]string{}
	for _, p := range s.With {
		if _, twice := settings[p.Name.Value]; twice {
			return nil, syntax.Errorf(p.Name, "the setting %s is given twice", p.Name.Value)
		}
		settings[p.Name.Value] = p.Value.Text
	}
	if err := checkClass(ctx, client, s, settings[connect.ClassSetting]); err != nil {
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
func checkClass(ctx context.Context, client *connect.Client, s *syntax.CreateConnector, class string) error {
	if class == "" {
		return syntax.Errorf(s.Name, "a connector needs the setting '%s'", connect.ClassSetting).Suggest("SHOW CONNECTOR PLUGINS lists the classes")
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

func dropConnector(ctx context.Context, client *connect.Client, s *syntax.DropConnector) (*pb.StatementResult, error) {
	switch err := client.Drop(ctx, s.Name.Value); {
	case status.Code(err) == codes.NotFound && s.IfExists:
		return &pb.StatementResult{Message: "Connector " + syntax.Format(s.Name) + " does not exist; nothing changed"}, nil
	case status.Code(err) == codes.NotFound:
		return nil, noConnector(s.Name)
	default:
		return connectorsResult("Dropped connector "+syntax.Format(s.Name), []*pb.ConnectorDescription{{Name: s.Name.Value}}), err
	}
}

func describeConnector(ctx context.Context, client *connect.Client, name syntax.Name, catalog *pb.Catalog) (*pb.StatementResult, error) {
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
	about := newFacts(fmt.Sprintf("%s CONNECTOR %s", strings.ToUpper(d.Type), d.Name))
	about.add("Class", d.ClassName)
	about.add("State", connect.Summary(d))
	about.add("Worker", d.Status.Worker)
	about.add("Error", d.Status.Trace)
	about.add("Topics", strings.Join(d.Topics, ", "))
	about.add("Streams and tables", strings.Join(sources, ", "))
	tasks := newTable("Tasks", textColumn("Task"), textColumn("State"), textColumn("Worker"), textColumn("Error"))
	for _, task := range d.Tasks {
		addRow(tasks, text(strconv.Itoa(int(task.Task))), text(task.State), text(task.Worker), text(task.Trace))
	}
	return connectorsResult("", []*pb.ConnectorDescription{d}, about.ResultTable, tasks), nil
}

func showConnectors(ctx context.Context, client *connect.Client, what syntax.Listing) (*pb.StatementResult, error) {
	connectors, err := client.List(ctx)
	connectors = slices.DeleteFunc(connectors, func(d *pb.ConnectorDescription) bool {
		return what != syntax.Connectors && (d.Type == "sink") != (what == syntax.SinkConnectors)
	})
	table := newTable("", textColumn("Name"), textColumn("Type"), textColumn("Class"), textColumn("State"))
	for _, d := range connectors {
		addRow(table, text(d.Name), text(strings.ToUpper(d.Type)), text(d.ClassName), text(connect.Summary(d)))
	}
	return connectorsResult("", connectors, table), err
}

func showPlugins(ctx context.Context, client *connect.Client) (*pb.StatementResult, error) {
	plugins, err := client.Plugins(ctx)
	table := newTable("", textColumn("Class"), textColumn("Type"), textColumn("Version"))
	for _, p := range plugins {
		addRow(table, text(p.ClassName), text(strings.ToUpper(p.Type)), text(p.Version))
	}
	detail := &pb.StatementResult_ConnectorPlugins{ConnectorPlugins: &pb.ConnectorPluginList{Plugins: plugins}}
	return &pb.StatementResult{Tables: []*pb.ResultTable{table}, Detail: detail}, err
}
