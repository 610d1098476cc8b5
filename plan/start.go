package plan

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/sluice-sql/sluice/internal/data/sqlvalue"
	"github.com/sluice-sql/sluice/plan/bind"
	"github.com/sluice-sql/sluice/plan/syntax"
	"github.com/sluice-sql/sluice/proto/plannode"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// The WITH properties that say where a query's streams start.
const (
	startTimestamp = "START_TIMESTAMP"
	startOffsets   = "START_OFFSETS"
	startGroup     = "START_GROUP"
)

var startProperties = []string{startTimestamp, startGroup, startOffsets}

// These stand in an offsetEntry for the words of START_OFFSETS.
const (
	otherPartitions = -1
	earliestOffset  = -2
	latestOffset    = -3
)

// offsetEntry is one item of START_OFFSETS. Its topic may be empty.
type offsetEntry struct {
	topic     string
	partition int
	offset    int64
}

// startRequest is where a statement asks its streams to start. For each partition, an entry
// that names it comes first, then the time or the group, and then an entry for other partitions.
type startRequest struct {
	// at is where errors point.
	at      syntax.Node
	time    *int64
	group   string
	entries []offsetEntry
}

func instant(text string) (string, error) {
	if text = strings.TrimSpace(text); millisOf(text) == nil {
		return "", errors.New("it takes a time since 1970, such as '2026-05-01T08:00:00Z', or epoch milliseconds")
	}
	return text, nil
}

func resetPolicy(text string) (string, error) {
	if policy, err := oneOf("earliest", "latest")(text); err == nil {
		return policy, nil
	}
	if at, err := instant(text); err == nil {
		return at, nil
	}
	return "", errors.New("it takes earliest, latest or a time such as '2026-05-01T08:00:00Z'")
}

// millisOf reads epoch milliseconds or an ISO timestamp, and returns nil for any other text.
func millisOf(text string) *int64 {
	millis, err := strconv.ParseInt(text, 10, 64)
	if err != nil {
		millis, err = sqlvalue.ParseTimestamp([]byte(text))
	}
	if err != nil || millis < 0 {
		return nil
	}
	return &millis
}

func (w withList) hasStart() bool {
	return slices.ContainsFunc(startProperties, func(name string) bool { return w[name] != nil })
}

// startRequest returns nil if the query starts at one end of its topics, which Scan.from_latest says.
func (c *compiler) startRequest(q *syntax.Query, with withList) (*startRequest, error) {
	if !with.hasStart() {
		if millis := millisOf(c.settings.text(offsetReset)); millis != nil {
			return &startRequest{at: q, time: millis}, nil
		}
		return nil, nil
	}
	if err := with.exclude(startTimestamp, startGroup, "each says where every partition starts"); err != nil {
		return nil, err
	}
	r := &startRequest{at: with.at(q, startProperties...), time: millisOf(with.text(startTimestamp)), group: with.text(startGroup)}
	if p := with[startGroup]; p != nil && r.group == "" {
		return nil, syntax.Errorf(p.Value, "%s is empty", startGroup).Suggest("write the id of a consumer group")
	}
	if p := with[startOffsets]; p != nil {
		for item := range strings.SplitSeq(p.Value.Text, ",") {
			entry, ok := parseOffsetEntry(item)
			if !ok {
				return nil, syntax.Errorf(p.Value, "cannot read %s in %s", syntax.QuoteString(strings.TrimSpace(item)), startOffsets).
					Suggest("write partition:offset or topic:partition:offset, as in '0:120, 1:98'; an offset may be earliest or latest, and * is every other partition")
			}
			r.entries = append(r.entries, entry)
		}
	}
	return r, nil
}

func parseOffsetEntry(item string) (entry offsetEntry, ok bool) {
	parts := strings.Split(item, ":")
	for i := range parts {
		parts[i] = strings.TrimSpace(parts[i])
	}
	if len(parts) == 3 {
		entry.topic, parts = parts[0], parts[1:]
	}
	if len(parts) != 2 {
		return entry, false
	}
	partition, partitionOK := numberOrWord(parts[0], 31, map[string]int64{"*": otherPartitions})
	entry.partition = int(partition)
	entry.offset, ok = numberOrWord(parts[1], 63, map[string]int64{"earliest": earliestOffset, "latest": latestOffset})
	return entry, ok && partitionOK
}

func numberOrWord(text string, bits int, words map[string]int64) (int64, bool) {
	if n, ok := words[strings.ToLower(text)]; ok {
		return n, true
	}
	n, err := strconv.ParseUint(text, 10, bits)
	return int64(n), err == nil
}

// check gives each entry its topic, which must be one of the query's streams.
func (r *startRequest) check(streams []string) error {
	var entries []offsetEntry
	for _, entry := range r.entries {
		topics := streams
		switch {
		case entry.topic != "" && !slices.Contains(streams, entry.topic):
			return syntax.Errorf(r.at, "%s names topic %s, which the query does not read as a stream", startOffsets, entry.topic).
				Suggest("it takes %s; tables are always read whole", counted("the topic", "the topics", streams))
		case entry.topic != "":
			topics = []string{entry.topic}
		case entry.partition != otherPartitions && len(streams) > 1:
			return syntax.Errorf(r.at, "the query reads the topics %s, so %s must say whose partition %d it means", strings.Join(streams, ", "), startOffsets, entry.partition).
				Suggest("write topic:partition:offset, as in '%s:%d:0'", streams[0], entry.partition)
		}
		for _, entry.topic = range topics {
			if slices.ContainsFunc(entries, func(e offsetEntry) bool { return e.topic == entry.topic && e.partition == entry.partition }) {
				return syntax.Errorf(r.at, "%s has two offsets for one partition of topic %s", startOffsets, entry.topic).Suggest("remove one")
			}
			entries = append(entries, entry)
		}
	}
	r.entries = entries
	return nil
}

func streamTopics(plan *pb.Plan) (topics []string) {
	for _, node := range plannode.Scans(plan) {
		if name := node.GetScan().GetTopic().GetName(); !node.GetTable() && !slices.Contains(topics, name) {
			topics = append(topics, name)
		}
	}
	return topics
}

// startOption keeps auto.offset.reset from applying to a statement that says where it starts.
func (c *compiler) startOption(with withList) bind.Start {
	if policy := c.settings.text(offsetReset); !with.hasStart() && millisOf(policy) == nil {
		return starts[policy]
	}
	return bind.StartEarliest
}

// fixStart fills in a new query's Start if its statement or session asks for more than one end of its topics.
func (c *compiler) fixStart(ctx context.Context, query *pb.Query, q *syntax.Query, with withList) (warnings []string, err error) {
	request, err := c.startRequest(q, with)
	if request == nil {
		return nil, err
	}
	streams := streamTopics(query.GetPlan())
	if len(streams) == 0 && with.hasStart() {
		return nil, syntax.Errorf(request.at, "the query reads only tables, and a table is always read whole").
			Suggest("remove the property, or declare a stream over the topic and read that")
	}
	if err := request.check(streams); err != nil {
		return nil, err
	}
	if request.group != "" && dependsOnEarlierEvents(query.GetPlan()) {
		warnings = append(warnings, "the query starts with empty state, so its aggregates and joins of streams lack the records that the group has already read")
	}
	if c.env.Positions() == nil {
		return warnings, nil
	}
	finder := &startFinder{startRequest: request, positions: c.env.Positions(), now: c.env.Now(), warnings: warnings}
	query.Start, err = finder.find(ctx, query.GetPlan())
	return finder.warnings, err
}

func dependsOnEarlierEvents(plan *pb.Plan) bool {
	return plannode.Any(plan, func(n *pb.Node) bool {
		return n.GetAggregate() != nil || n.GetStreamStreamJoin() != nil || n.GetOver().GetOfStream()
	})
}

// keepStart refuses a replacement in place that asks for a new start.
func (d *definition) keepStart(old *pb.Query) error {
	before, err := storedWith(old)
	if err != nil {
		return err
	}
	if moved := d.with.inheritStart(before); moved != "" && d.replacing == inPlace {
		return d.cannotReplace("its query keeps its position, so %s cannot change", moved).
			Suggest("remove the START_ properties, or TERMINATE %s first to start again from there with empty state", old.GetId())
	}
	return nil
}

// inheritStart names the property by which a replacement asks for a new start. One that asks for none
// takes over the old properties, so that the stored statement still says where the query started.
func (w withList) inheritStart(before withList) (moved string) {
	asked := w.hasStart()
	for _, name := range startProperties {
		switch {
		case w.text(name) == before.text(name):
		case asked:
			return name
		default:
			w[name] = before[name]
		}
	}
	return ""
}

// keepStartOf makes a replacement say where the query started, and not where a new one would, so that an export does too.
func keepStartOf(old, next *pb.Query) {
	keepOffsetReset(old, next)
	before := plannode.Scans(old.GetPlan())
	for i, node := range plannode.Scans(next.GetPlan()) {
		node.GetScan().FromLatest = before[i].GetScan().GetFromLatest()
	}
}

func keepOffsetReset(old, next *pb.Query) {
	next.Properties = without(next.GetProperties(), []string{offsetReset.name})
	if policy, ok := old.GetProperties()[offsetReset.name]; ok {
		next.Properties[offsetReset.name] = policy
	}
}

// SkippedStreams returns the Scans of the streams that a query starts to read at their end, one for each topic.
func SkippedStreams(query *pb.Query) (nodes []*pb.Node) {
	seen := map[string]bool{}
	for _, node := range plannode.Scans(query.GetPlan()) {
		if topic := node.GetScan().GetTopic().GetName(); node.GetScan().GetFromLatest() && !node.GetTable() && !seen[topic] {
			nodes, seen[topic] = append(nodes, node), true
		}
	}
	return nodes
}

// StartOffsets spells where a query's streams started, as a value of START_OFFSETS.
func StartOffsets(query *pb.Query) string {
	var topics, items []string
	for _, node := range plannode.Scans(query.GetPlan()) {
		topic := node.GetScan().GetTopic().GetName()
		for _, start := range query.GetStart() {
			if start.GetNode() == node.GetId() && !node.GetTable() && !slices.Contains(topics, topic) {
				topics, items = append(topics, topic), appendOffsets(items, topic, start.GetOffsets())
			}
		}
	}
	return strings.Join(items, ", ")
}

func appendOffsets(items []string, topic string, offsets []int64) []string {
	for partition, offset := range offsets {
		if offset >= 0 {
			items = append(items, fmt.Sprintf("%s:%d:%d", topic, partition, offset))
		}
	}
	return items
}
