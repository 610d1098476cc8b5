package rest

import (
	"strings"

	"github.com/sluice-sql/sluice/internal/base/lists"
	"github.com/sluice-sql/sluice/internal/data/types"
	"github.com/sluice-sql/sluice/internal/format"
	"github.com/sluice-sql/sluice/plan"
	"github.com/sluice-sql/sluice/plan/syntax"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

func describeSources(statement syntax.Statement, sources []*pb.SourceDescription) (string, object) {
	extended := true
	switch s := statement.(type) {
	case *syntax.DescribeSource:
		return "sourceDescription", object{"sourceDescription", describeSource(sources[0], s.Extended)}
	case *syntax.DescribeSources:
		extended = s.Extended
	case *syntax.Show:
		if kind := strings.ToLower(string(s.What)); !s.Extended {
			return kind, object{kind, lists.Map(sources, listSource)}
		}
	}
	return "source_descriptions", object{"sourceDescriptions", lists.Map(sources, func(d *pb.SourceDescription) object { return describeSource(d, extended) })}
}

func describeView(d *pb.ViewDescription) object {
	return object{
		"name", d.View.Name, "type", plan.KindOf(&pb.Source{Table: d.Table}), "fields", lists.Map(d.Columns, describeColumn),
		"reads", list(d.Reads), "statement", plan.ViewStatement(d.View),
	}
}

func listSource(d *pb.SourceDescription) object {
	topic := d.Source.Topic
	return object{
		"type", plan.KindOf(d.Source), "name", d.Source.Name, "topic", topic.Name,
		"keyFormat", format.Name(topic.Key.GetFormat()), "valueFormat", format.Name(topic.Value.GetFormat()), "isWindowed", topic.Window != nil,
	}
}

func describeSource(d *pb.SourceDescription, extended bool) object {
	source, topic, replicas := d.Source, d.Source.Topic, d.Topic.GetReplicas()
	partitions, replication := int(topic.Partitions), int32(0)
	if len(replicas) > 0 {
		partitions, replication = len(replicas), replicas[0]
	}
	dependents, offsets := []string{}, []object{}
	for _, query := range d.Readers {
		if query.Sink != "" {
			dependents = append(dependents, query.Sink)
		}
		if d.Topic != nil {
			offsets = append(offsets, offsetSummary(query, d.Topic))
		}
	}
	return object{
		"name", source.Name, "windowType", windowType(topic.Window), "readQueries", lists.Map(d.Readers, listQuery), "writeQueries", lists.Map(d.Writers, listQuery),
		"fields", lists.Map(source.Columns, describeColumn), "type", plan.KindOf(source), "timestamp", plan.TimestampName(source),
		"statistics", "", "errorStats", "", "extended", extended,
		"keyFormat", format.Name(topic.Key.GetFormat()), "valueFormat", format.Name(topic.Value.GetFormat()),
		"topic", topic.Name, "partitions", partitions, "replication", replication, "statement", source.Statement,
		"queryOffsetSummaries", offsets, "sourceConstraints", dependents, "clusterStatistics", none{}, "clusterErrorStats", none{},
	}
}

// offsetSummary says how far a query has read a topic.
func offsetSummary(query *pb.QueryDescription, topic *pb.TopicDescription) object {
	committed := map[int]int64{}
	for _, task := range query.Tasks {
		for _, at := range task.Report.GetPositions() {
			if at.Topic == topic.Name {
				committed[int(at.Partition)] = at.Offset
			}
		}
	}
	offsets := []object{}
	for partition, end := range topic.EndOffsets {
		offsets = append(offsets, object{"partition", partition, "logStartOffset", topic.StartOffsets[partition], "logEndOffset", end, "consumerOffset", committed[partition]})
	}
	return object{"groupId", query.ConsumerGroup, "topicSummaries", []object{{"kafkaTopic", topic.Name, "offsets", offsets}}}
}

func windowType(window *pb.Window) *string {
	if window == nil {
		return nil
	}
	return orNull(strings.TrimPrefix(window.Kind.String(), "WINDOW_KIND_"))
}

func describeColumn(column *pb.Column) object {
	described := describeField(&pb.Field{Name: column.Name, Type: column.Type})
	switch column.Role {
	case pb.Column_ROLE_KEY:
		return append(described, "type", "KEY")
	case pb.Column_ROLE_HEADERS:
		return append(described, "type", "HEADER")
	case pb.Column_ROLE_HEADER:
		return append(described, "type", "HEADER", "headerKey", column.Header)
	default:
		return described
	}
}

func describeField(field *pb.Field) object {
	return object{"name", field.Name, "schema", schema(field.Type)}
}

func schema(t *pb.Type) object {
	var fields []object
	var member *object
	if t.Kind == pb.TypeKind_TYPE_KIND_STRUCT {
		fields = lists.Map(t.Fields, describeField)
	}
	if t.Element != nil {
		member = new(schema(t.Element))
	}
	described := object{"type", types.FromProto(t).Kind.String(), "fields", fields, "memberSchema", member}
	if t.Kind == pb.TypeKind_TYPE_KIND_DECIMAL {
		return append(described, "parameters", object{"precision", t.Precision, "scale", t.Scale})
	}
	return described
}
