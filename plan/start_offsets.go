package plan

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/sluice-sql/sluice/plan/syntax"
	"github.com/sluice-sql/sluice/proto/plannode"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// Positions finds places in topics. Offsets are listed by partition, and are negative where there is none.
type Positions interface {
	// Extent tells what a reader of committed records finds in a topic.
	Extent(ctx context.Context, topic string) (Extent, error)
	// AtTime returns the offset of the first record whose Kafka timestamp is at least millis.
	AtTime(ctx context.Context, topic string, millis int64) ([]int64, error)
	// Committed returns a consumer group's offsets in a topic.
	Committed(ctx context.Context, group, topic string) ([]int64, error)
	// Members counts those of a consumer group, if it exists.
	Members(ctx context.Context, group string) (int, error)
}

// Extent has the first offset of each partition of a topic, and the one after its last.
type Extent struct {
	TopicID    []byte
	First, End []int64
}

// clockSkew is how far a client's "now" may be ahead of the coordinator's.
const clockSkew = time.Minute

// internalPrefix starts the topics and the consumer groups that Sluice keeps for itself.
const internalPrefix = "_sluice-"

// startFinder turns a request into offsets.
type startFinder struct {
	*startRequest
	positions Positions
	now       time.Time
	// committed has the group's offsets by topic.
	committed map[string][]int64
	warnings  []string
}

// find starts every stream of a plan where the request says, and every table at its beginning.
func (f *startFinder) find(ctx context.Context, plan *pb.Plan) ([]*pb.StartPosition, error) {
	if f.time != nil && *f.time > f.now.Add(clockSkew).UnixMilli() {
		return nil, syntax.Errorf(f.at, "the time to start from is in the future, and a query's start is fixed when it is created").
			Suggest("check its unit, which is milliseconds, or its zone, which is UTC unless given; to leave out the records until then, write WHERE ROWTIME >= ...")
	}
	if f.time != nil && *f.time > 0 && *f.time < f.now.UnixMilli()/100 {
		f.warn("the time to start from is in 1970: a number counts milliseconds, not seconds")
	}
	if f.group != "" {
		if err := f.readGroup(ctx, streamTopics(plan)); err != nil {
			return nil, err
		}
	}
	var found []*pb.StartPosition
	streams := map[string][]int64{}
	for _, node := range plannode.Scans(plan) {
		scan := node.GetScan()
		topic := scan.GetTopic().GetName()
		extent, err := f.positions.Extent(ctx, topic)
		if err != nil {
			return nil, err
		}
		start := &pb.StartPosition{Node: node.GetId(), TopicId: extent.TopicID, Offsets: extent.First}
		if found = append(found, start); node.GetTable() {
			continue
		}
		if streams[topic] == nil {
			if streams[topic], err = f.offsets(ctx, topic, extent); err != nil {
				return nil, err
			}
			if f.time != nil && scan.GetTimestamp() != nil {
				f.warn("%s starts by the Kafka timestamps of its records, not by its TIMESTAMP column", scan.GetSource())
			}
		}
		start.Offsets = streams[topic]
	}
	return found, nil
}

func (f *startFinder) warn(format string, args ...any) {
	f.warnings = append(f.warnings, fmt.Sprintf(format, args...))
}

// readGroup counts the members first: offsets that are read after the last has left are final.
func (f *startFinder) readGroup(ctx context.Context, topics []string) error {
	members, err := f.positions.Members(ctx, f.group)
	if err != nil {
		return err
	}
	f.committed = map[string][]int64{}
	var items []string
	for _, topic := range topics {
		if f.committed[topic], err = f.positions.Committed(ctx, f.group, topic); err != nil {
			return err
		}
		items = appendOffsets(items, topic, f.committed[topic])
	}
	group := syntax.QuoteString(f.group)
	switch {
	case len(items) == 0:
		return syntax.Errorf(f.at, "there is no consumer group %s with offsets in %s", group, counted("topic", "the topics", topics)).
			Suggest("check its id with kafka-consumer-groups --list; if Kafka has let its offsets expire, write %s instead", startTimestamp)
	case members > 0:
		return syntax.Errorf(f.at, "consumer group %s still has %s, so its offsets may move on", group, plural(members, "member")).
			Suggest("stop its consumers and wait for their sessions to end, or take its present offsets with %s = '%s'", startOffsets, strings.Join(items, ", "))
	case strings.HasPrefix(f.group, internalPrefix):
		f.warn("consumer group %s follows a query of Sluice about a second behind and leaves out the rows in its shuffles, so records may be repeated or missed", group)
	}
	return nil
}

func (f *startFinder) offsets(ctx context.Context, topic string, extent Extent) ([]int64, error) {
	offsets := slices.Repeat([]int64{-1}, len(extent.First))
	copy(offsets, f.committed[topic])
	if f.time != nil {
		if err := f.seek(ctx, topic, extent, offsets); err != nil {
			return nil, err
		}
	}
	if err := f.applyEntries(topic, extent, offsets); err != nil {
		return nil, err
	}
	var unplaced []string
	for partition, offset := range offsets {
		switch first, end := extent.First[partition], extent.End[partition]; {
		case offset < 0 && first == end:
			offsets[partition] = first
		case offset < 0:
			unplaced = append(unplaced, strconv.Itoa(partition))
		case offset < first:
			return nil, syntax.Errorf(f.at, "topic %s no longer has offset %d of partition %d, which now begins at %d", topic, offset, partition, first).
				Suggest("to go on without the records in between, write '%s:%d:earliest' in %s", topic, partition, startOffsets)
		case offset > end:
			return nil, syntax.Errorf(f.at, "offset %d is past the end of partition %d of topic %s, which is %d", offset, partition, topic, end).
				Suggest("to read only new records, write '%s:%d:latest' in %s", topic, partition, startOffsets)
		}
	}
	if len(unplaced) > 0 {
		giver := startOffsets
		if f.group != "" {
			giver = "consumer group " + syntax.QuoteString(f.group)
		}
		return nil, syntax.Errorf(f.at, "%s has no offset for %s of topic %s", giver, counted("partition", "the partitions", unplaced), topic).
			Suggest("write '*:earliest' in %s to read the records there, or '*:latest' to leave them out", startOffsets)
	}
	return offsets, nil
}

// seek relies on an extent that was taken before it, so that a record which arrives meanwhile is read.
func (f *startFinder) seek(ctx context.Context, topic string, extent Extent, offsets []int64) error {
	found, err := f.positions.AtTime(ctx, topic, *f.time)
	if err != nil {
		return err
	}
	copy(offsets, found)
	var trimmed []string
	for partition, offset := range offsets {
		if end := extent.End[partition]; offset < 0 || offset > end {
			offsets[partition] = end
		} else if offset > 0 && offset == extent.First[partition] {
			trimmed = append(trimmed, strconv.Itoa(partition))
		}
	}
	if len(trimmed) > 0 {
		f.warn("retention may have removed records since that time from %s of topic %s", counted("partition", "the partitions", trimmed), topic)
	}
	return nil
}

func (f *startFinder) applyEntries(topic string, extent Extent, offsets []int64) error {
	for _, entry := range f.entries {
		if entry.topic != topic {
			continue
		}
		if entry.partition >= len(offsets) {
			return syntax.Errorf(f.at, "topic %s has no partition %d", topic, entry.partition).Suggest("its partitions are 0 to %d", len(offsets)-1)
		}
		for partition, offset := range offsets {
			if entry.partition == partition || entry.partition == otherPartitions && offset < 0 {
				offsets[partition] = entry.in(extent, partition)
			}
		}
	}
	return nil
}

func (e offsetEntry) in(extent Extent, partition int) int64 {
	switch e.offset {
	case earliestOffset:
		return extent.First[partition]
	case latestOffset:
		return extent.End[partition]
	default:
		return e.offset
	}
}
