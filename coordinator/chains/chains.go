// Package chains works out from the catalog how queries feed each other through topics, and so
// what each must know to read and write in order: see worker/chain. It does no I/O.
package chains

import (
	"fmt"
	"maps"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/sluice-sql/sluice/internal/base/message"
	"github.com/sluice-sql/sluice/plan"
	"github.com/sluice-sql/sluice/proto/plannode"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// firstVersion is that of the first plans whose tasks write and read progress topics.
const firstVersion = 2

// Graph is the queries of one catalog. It never changes, and is safe to share.
type Graph struct {
	progress map[string]*pb.ProgressTopic
	// writers has the queries that record their progress, by the topic that they write.
	writers map[string][]*pb.Query
	// joined has the topics whose every update a stream-table join or CHANGES must see.
	joined map[string]bool
	// timed has the topics that feed a window or a join of streams.
	timed map[string]int32
}

// New takes the progress topics by the names of their sinks.
func New(catalog *pb.Catalog, progress map[string]*pb.ProgressTopic) *Graph {
	g := &Graph{progress: progress, writers: map[string][]*pb.Query{}, joined: map[string]bool{}, timed: map[string]int32{}}
	for _, id := range slices.Sorted(maps.Keys(catalog.GetQueries())) {
		query := catalog.Queries[id]
		if topic := SinkOf(query); progress[topic] != nil {
			g.writers[topic] = append(g.writers[topic], query)
		}
	}
	for _, query := range catalog.GetQueries() {
		for _, version := range plan.Versions(query) {
			eachJoinedTable(version.Plan, func(scan *pb.Node, _ bool) { g.markJoined(topicOf(scan)) })
			if version.Plan.GetVersion() >= firstVersion && closesByTime(version.Plan) {
				g.addUpstream(version, g.timed)
			}
		}
	}
	return g
}

// SinkOf returns the topic that a query writes with a record of its progress, or "" if there is none.
func SinkOf(query *pb.Query) string {
	_, sink := plannode.SinkOf(query.GetPlan())
	if query.GetPlan().GetVersion() < firstVersion {
		return ""
	}
	return sink.GetSink().GetTopic().GetName()
}

func (g *Graph) markJoined(topic string) {
	if g.joined[topic] {
		return
	}
	g.joined[topic] = true
	for _, writer := range g.writers[topic] {
		for _, scan := range plannode.Scans(writer.Plan) {
			if scan.Table {
				g.markJoined(topicOf(scan))
			}
		}
	}
}

// Link returns a copy of a query with its Chain, or the query itself if it needs none.
func (g *Graph) Link(query *pb.Query) *pb.Query {
	if query.Plan.GetVersion() < firstVersion {
		return query
	}
	sink := SinkOf(query)
	_, written := plannode.SinkOf(query.Plan)
	chain := &pb.Chain{ProgressTopic: g.progress[sink].GetName(), EveryUpdate: g.joined[sink] && written.GetTable()}
	if _, timed := g.timed[sink]; timed {
		chain.HoldsReaders = plannode.Any(query.Plan, func(n *pb.Node) bool { return n.GetAggregate().GetEmitFinal() })
	}
	backdated := map[*pb.Node]bool{}
	eachJoinedTable(query.Plan, func(scan *pb.Node, usesTime bool) { backdated[scan] = !usesTime })
	for _, scan := range plannode.Scans(query.Plan) {
		if input := g.input(topicOf(scan), sink); input != nil {
			input.Node, input.Backdate = scan.Id, backdated[scan]
			chain.Inputs = append(chain.Inputs, input)
		}
	}
	if chain.ProgressTopic == "" && len(chain.Inputs) == 0 {
		return query
	}
	linked := message.ShallowCopy(query)
	if linked.Chain = chain; chain.EveryUpdate {
		linked.Plan = proto.CloneOf(query.Plan)
		for node := range plannode.All(linked.Plan) {
			node.EveryUpdate = true
		}
	}
	return linked
}

// Outdated says why a reader cannot go on with the chain that it has, now that it would be given another. It is "" if it can.
func Outdated(has, now *pb.Chain) string {
	writers, partitions := map[string]bool{}, map[string]int32{}
	for _, input := range now.GetInputs() {
		maps.Copy(partitions, input.Upstream)
		for _, writer := range input.Writers {
			writers[writer.Uid] = true
		}
	}
	for _, input := range has.GetInputs() {
		for _, writer := range input.Writers {
			if !writers[writer.Uid] {
				return fmt.Sprintf("query %s, which wrote a source, has ended", writer.Id)
			}
		}
		for topic, known := range input.Upstream {
			if partitions[topic] > known {
				return fmt.Sprintf("topic %s, which feeds a source, has grown from %d to %d partitions", topic, known, partitions[topic])
			}
		}
	}
	return ""
}

// input describes the writers of a topic for a reader that writes sink. It returns nil if there have been none.
func (g *Graph) input(topic, sink string) *pb.ChainInput {
	if len(g.writers[topic]) == 0 && !g.progress[topic].GetCreated() {
		return nil
	}
	input := &pb.ChainInput{ProgressTopic: g.progress[topic].Name, Upstream: map[string]int32{}}
	for _, writer := range g.writers[topic] {
		upstream := map[string]int32{}
		g.addUpstream(writer, upstream)
		if _, inCycle := upstream[sink]; inCycle {
			continue
		}
		fragment, _ := plannode.SinkOf(writer.Plan)
		input.Writers = append(input.Writers, &pb.ChainWriter{Id: writer.Id, Uid: writer.Uid, Tasks: fragment.Partitions})
		for topic, partitions := range upstream {
			input.Upstream[topic] = max(input.Upstream[topic], partitions)
		}
	}
	return input
}

// addUpstream adds the topics from which records can reach a query, with their numbers of partitions.
func (g *Graph) addUpstream(query *pb.Query, topics map[string]int32) {
	for _, scan := range plannode.Scans(query.Plan) {
		topic := scan.GetScan().Topic
		known, seen := topics[topic.Name]
		if topics[topic.Name] = max(known, topic.Partitions); !seen {
			for _, writer := range g.writers[topic.Name] {
				g.addUpstream(writer, topics)
			}
		}
	}
}
