package plan

import (
	"bytes"
	"context"
	"slices"

	"github.com/sluice-sql/sluice/plan/syntax"
	"github.com/sluice-sql/sluice/proto/plannode"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// A table's topic has one writer, which decides what becomes of the rows that it finds there.

const existingRows = "EXISTING_ROWS"

const unplacedRows = "its key does not tell which task has a row, so the rows of its topic cannot be compared with its own"

// firstMark is the id of the mark at which a new table has read what its sources held when it was created.
const firstMark = 1

// newTakeover returns nil if the plan writes a table whose tasks cannot tell their own keys in its topic.
func newTakeover(plan *pb.Plan) *pb.Takeover {
	fragment, sink := plannode.SinkOf(plan)
	if !sink.GetTable() || fragment.Partitions == 1 {
		return &pb.Takeover{}
	}
	origin := plannode.SinkOrigin(plan, fragment)
	if len(origin.Keys) == 0 || origin.Serde != nil {
		return nil
	}
	takeover := &pb.Takeover{KafkaHash: origin.KafkaHash}
	for _, key := range origin.Keys {
		takeover.HashedKeys = append(takeover.HashedKeys, int32(key))
	}
	return takeover
}

// checkTopicWriter refuses a query that would share a topic with one that writes it under another name, if either is a table.
func (c *compiler) checkTopicWriter(at syntax.Node, sink *pb.Source) error {
	topic := sink.GetTopic().GetName()
	others := c.queriesWhere(func(q *pb.Query) bool {
		written := c.catalog.GetSources()[q.GetSink()]
		return q.GetSink() != sink.GetName() && written.GetTopic().GetName() == topic && (written.GetTable() || sink.GetTable())
	})
	if len(others) == 0 {
		return nil
	}
	return syntax.Errorf(at, "query %s already writes topic %s, and a table's topic can have only one writer", others[0].GetId(), topic).
		Suggest("drop %s first, or name another KAFKA_TOPIC", describe(c.catalog.GetSources()[others[0].GetSink()]))
}

// takeOverRows has a new table's query keep or delete the rows of its topic that it does not produce.
func (d *definition) takeOverRows(ctx context.Context, query *pb.Query) error {
	topic, positions := d.source.GetTopic().GetName(), d.env.Positions()
	if !d.source.GetTable() || positions == nil || slices.ContainsFunc(d.change.CreateTopics, func(t NewTopic) bool { return t.Name == topic }) {
		return nil
	}
	extent, err := positions.Extent(ctx, topic)
	if err != nil || slices.Equal(extent.First, extent.End) {
		return err
	}
	at := d.with.at(d.statement.Name, existingRows, "KAFKA_TOPIC")
	id, written := d.catalog.GetWrittenTopics()[topic]
	switch choice := d.with.text(existingRows); {
	case choice == "keep":
		query.KeepsRows = true
		return nil
	case choice == "" && (!written || len(id) > 0 && !bytes.Equal(id, extent.TopicID)):
		return syntax.Errorf(at, "topic %s already has rows, which no table of this cluster wrote", topic).
			Suggest("add %s = 'keep' or 'delete' to WITH, for those that the query does not produce; or name another KAFKA_TOPIC", existingRows)
	}
	if query.Takeover = newTakeover(query.GetPlan()); query.Takeover == nil {
		return syntax.Errorf(at, "the query cannot delete the rows of topic %s: %s", topic, unplacedRows).
			Suggest("write %s = 'keep', or name another KAFKA_TOPIC", existingRows)
	}
	query.Mark = &pb.Mark{Id: firstMark}
	for _, node := range plannode.Scans(query.GetPlan()) {
		source, err := positions.Extent(ctx, node.GetScan().GetTopic().GetName())
		if err != nil {
			return err
		}
		query.Mark.Scans = append(query.Mark.Scans, &pb.Mark_Scan{Node: node.GetId(), Offsets: source.End})
	}
	d.change.Message += ". Once it has caught up, it deletes the rows of topic " + topic + " that it does not produce"
	return nil
}

// writtenTopics returns Catalog.written_topics as it is after a change.
func writtenTopics(catalog *pb.Catalog, change *pb.CatalogChange) map[string][]byte {
	written := without(catalog.GetWrittenTopics(), nil)
	for _, id := range change.GetDropQueries() {
		query := catalog.GetQueries()[id]
		if _, sink := plannode.SinkOf(query.GetPlan()); sink.GetTable() && !query.GetKeepsRows() {
			written[sink.GetSink().GetTopic().GetName()] = query.GetSinkTopicId()
		}
	}
	for _, query := range change.GetPutQueries() {
		_, sink := plannode.SinkOf(query.GetPlan())
		delete(written, sink.GetSink().GetTopic().GetName())
	}
	return written
}
