package inspect

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/sluice-sql/sluice/coordinator/tabular"
	"github.com/sluice-sql/sluice/internal/data/types"
	"github.com/sluice-sql/sluice/internal/format"
	"github.com/sluice-sql/sluice/plan"
	"github.com/sluice-sql/sluice/plan/bind"
	"github.com/sluice-sql/sluice/plan/syntax"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

func sourcesOfKind(catalog *pb.Catalog, kind syntax.SourceKind) []*pb.Source {
	var sources []*pb.Source
	for _, name := range slices.Sorted(maps.Keys(catalog.Sources)) {
		if source := catalog.Sources[name]; plan.KindOf(source) == kind {
			sources = append(sources, source)
		}
	}
	return sources
}

func showSources(sources []*pb.Source) *pb.StatementResult {
	table := tabular.New("", tabular.TextColumn("Name"), tabular.TextColumn("Kafka Topic"), tabular.TextColumn("Key Format"), tabular.TextColumn("Value Format"), tabular.TextColumn("Window"))
	found := &pb.SourceList{}
	for _, source := range sources {
		topic := source.Topic
		tabular.AddRow(table, tabular.Text(source.Name), tabular.Text(topic.Name), tabular.Text(format.Name(topic.Key.GetFormat())), tabular.Text(format.Name(topic.Value.GetFormat())), tabular.Text(windowText(topic.Window)))
		found.Sources = append(found.Sources, &pb.SourceDescription{Source: source})
	}
	return &pb.StatementResult{Tables: []*pb.ResultTable{table}, Detail: &pb.StatementResult_Sources{Sources: found}}
}

func windowText(window *pb.Window) string {
	if window == nil {
		return ""
	}
	kind := strings.TrimPrefix(window.Kind.String(), "WINDOW_KIND_")
	if window.SizeMs == 0 {
		return kind
	}
	return kind + " " + bind.WindowLength(window)
}

func (in *Inspector) describeSources(ctx context.Context, catalog *pb.Catalog, sources []*pb.Source, extended bool) (*pb.StatementResult, error) {
	uses := func(query *pb.Query) bool {
		return slices.ContainsFunc(sources, func(s *pb.Source) bool { return s.Name == query.Sink || slices.Contains(query.Sources, s.Name) })
	}
	ids := slices.DeleteFunc(slices.Sorted(maps.Keys(catalog.Queries)), func(id string) bool { return !uses(catalog.Queries[id]) })
	queries, err := in.observe(ctx, catalog, ids, extended)
	if err != nil {
		return nil, err
	}
	found := &pb.SourceList{}
	result := &pb.StatementResult{Detail: &pb.StatementResult_Sources{Sources: found}, Warnings: queryWarnings(queries)}
	for _, source := range sources {
		description := &pb.SourceDescription{Source: source}
		for _, query := range queries {
			if query.Sink == source.Name {
				description.Writers = append(description.Writers, query)
			}
			if slices.Contains(query.Sources, source.Name) {
				description.Readers = append(description.Readers, query)
			}
		}
		found.Sources, result.Tables = append(found.Sources, description), append(result.Tables, columnsTable(source))
		if extended {
			if description.Topic, err = in.topicWithOffsets(ctx, source.Topic.Name); err != nil {
				return nil, err
			}
			result.Tables = append(result.Tables, extendedTables(description)...)
			for _, query := range slices.Concat(description.Writers, description.Readers) {
				result.Tables = append(result.Tables, stepTables(query, catalog.Queries[query.Id])...)
			}
		}
	}
	return result, nil
}

func (in *Inspector) topicWithOffsets(ctx context.Context, name string) (*pb.TopicDescription, error) {
	topic, err := in.Kafka.Topic(ctx, name)
	if topic == nil {
		return nil, err
	}
	description := &pb.TopicDescription{Name: name, Replicas: topic.Replicas}
	description.StartOffsets, description.EndOffsets, err = in.Kafka.OffsetRange(ctx, topic)
	return description, err
}

func columnsTable(source *pb.Source) *pb.ResultTable {
	table := tabular.New(fmt.Sprintf("%s %s", plan.KindOf(source), source.Name), tabular.TextColumn("Column"), tabular.TextColumn("Type"), tabular.TextColumn("Role"))
	for _, column := range source.Columns {
		role := ""
		switch column.Role {
		case pb.Column_ROLE_KEY:
			if role = "KEY"; source.Table {
				role = "PRIMARY KEY"
			}
		case pb.Column_ROLE_HEADERS:
			role = "HEADERS"
		case pb.Column_ROLE_HEADER:
			role = "HEADER(" + syntax.QuoteString(column.Header) + ")"
		}
		tabular.AddRow(table, tabular.Text(column.Name), tabular.Text(types.FromProto(column.Type).String()), tabular.Text(role))
	}
	return table
}

func extendedTables(d *pb.SourceDescription) []*pb.ResultTable {
	source, about := d.Source, tabular.NewFacts("")
	if about.Add("Kafka topic", source.Topic.Name); d.Topic == nil {
		about.Add("Problem", "the topic does not exist")
	} else {
		about.Add("Partitions", strconv.Itoa(len(d.Topic.Replicas)))
		about.Add("Replicas", strconv.Itoa(int(replication(d.Topic.Replicas))))
	}
	about.Add("Key format", format.Name(source.Topic.Key.GetFormat()))
	about.Add("Value format", format.Name(source.Topic.Value.GetFormat()))
	about.Add("Window", windowText(source.Topic.Window))
	about.Add("Timestamp column", plan.TimestampName(source))
	about.Add("Statement", source.Statement)
	tables := []*pb.ResultTable{about.ResultTable}
	if len(d.Writers) > 0 {
		tables = append(tables, queriesTable("Queries that write it", d.Writers))
	}
	if len(d.Readers) > 0 {
		tables = append(tables, queriesTable("Queries that read it", d.Readers))
	}
	return tables
}
