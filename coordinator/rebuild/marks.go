package rebuild

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/sluice-sql/sluice/internal/base/lists"
	"github.com/sluice-sql/sluice/internal/base/message"
	"github.com/sluice-sql/sluice/internal/kafka/record"
	"github.com/sluice-sql/sluice/proto/plannode"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// offsets has a place in each partition of some topics.
type offsets map[string][]int64

func topicOf(scan *pb.Node) string { return scan.GetScan().GetTopic().GetName() }

// eventScans returns the Scans whose records bring out those of a query's stream.
func eventScans(query *pb.Query) []*pb.Node {
	return slices.DeleteFunc(plannode.EventPath(query.Plan), func(n *pb.Node) bool { return n.GetScan() == nil })
}

var errSlowListing = errors.New("the brokers are slow to say where the streams end")

// endsOf returns where the topics of some of a query's Scans end. For a stream they are all of one moment.
func (d *Driver) endsOf(ctx context.Context, f Facts, scans []*pb.Node) (offsets, error) {
	topics := slices.Compact(slices.Sorted(slices.Values(lists.Map(scans, topicOf))))
	ends, spread, err := d.Ends(ctx, topics)
	if err == nil && spread > oneMoment && writesStream(f.Query) {
		return nil, errSlowListing
	}
	return ends, err
}

// positions returns where the old version stands in its eventScans, or nil if that is not known. A partition
// that it reads twice has two positions: low is one that it has passed, and high one that it has not.
func positions(f Facts) (low, high offsets) {
	low, high = offsets{}, offsets{}
	for _, scan := range eventScans(f.Query) {
		topic := scan.GetScan().Topic
		low[topic.Name], high[topic.Name] = slices.Repeat([]int64{record.Unknown}, int(topic.Partitions)), make([]int64, topic.Partitions)
	}
	for _, report := range f.Old.Tasks {
		for _, p := range report.GetPositions() {
			if int(p.Partition) < len(low[p.Topic]) {
				low[p.Topic][p.Partition] = min(low[p.Topic][p.Partition], p.Offset)
				high[p.Topic][p.Partition] = max(high[p.Topic][p.Partition], p.UntouchedFrom)
			}
		}
	}
	unknown := f.Old.any(func(r *pb.TaskReport) bool { return r == nil })
	for _, known := range low {
		unknown = unknown || slices.Contains(known, record.Unknown)
	}
	if unknown {
		return nil, nil
	}
	return low, high
}

// markAt returns a mark for some of a query's Scans. Those of its events may not read past it.
func markAt(query *pb.Query, scans []*pb.Node, at offsets, kind pb.Mark_Kind) *pb.Mark {
	mark, events := &pb.Mark{Id: newID(), Kind: kind}, eventScans(query)
	for _, scan := range scans {
		mark.Scans = append(mark.Scans, &pb.Mark_Scan{Node: scan.Id, Offsets: at[topicOf(scan)], Limit: slices.Contains(events, scan)})
	}
	return mark
}

// nextMark returns the next version's mark for one round, or nil while it must wait for the old version.
// A limit is where the topics ended at one moment if that can be, since any other would upset the order of their records.
func (d *Driver) nextMark(ctx context.Context, f Facts) (mark *pb.Mark, err error) {
	next := f.Query.Rebuild.Next
	if d.wanted == nil {
		if d.wanted, err = d.endsOf(ctx, f, plannode.Scans(next.Plan)); err != nil {
			return nil, err
		}
	}
	at, marked := maps.Clone(d.wanted), plannode.Scans(next.Plan)
	if writesStream(next) {
		passed, _ := positions(f)
		if passed == nil {
			return nil, nil
		}
		for topic, offsets := range passed {
			ends := d.wanted[topic]
			for partition := range min(len(offsets), len(ends)) {
				if offsets[partition] < ends[partition] && !stuck(f) {
					return nil, nil
				}
				offsets[partition] = min(offsets[partition], ends[partition])
			}
			at[topic] = offsets
		}
		if stuck(f) {
			marked = eventScans(next) // The tables must not be driven past the time of the streams.
		}
	}
	d.wanted = nil
	return markAt(next, marked, at, pb.Mark_KIND_UNSPECIFIED), nil
}

// startBefore returns a next version's start, given its first mark. It starts no later than a limit,
// and no earlier either unless it remembers the records.
func startBefore(next *pb.Query, mark *pb.Mark) []*pb.StartPosition {
	starts, remembers := slices.Clone(next.Start), plannode.RemembersEvents(next.Plan)
	for _, scan := range mark.Scans {
		i := slices.IndexFunc(starts, func(s *pb.StartPosition) bool { return s.Node == scan.Node })
		if !scan.Limit || i < 0 {
			continue
		}
		start := message.ShallowCopy(starts[i])
		start.Offsets = slices.Clone(scan.Offsets)
		for partition, offset := range start.Offsets {
			if remembers && partition < len(starts[i].Offsets) {
				offset = min(offset, starts[i].Offsets[partition])
			}
			if start.Offsets[partition] = offset; offset == 0 {
				start.Offsets[partition] = record.Earliest // A task that has read nothing reports zero.
			}
		}
		starts[i] = start
	}
	return starts
}

// cut returns the old version's last mark, once it stands still.
func (d *Driver) cut(ctx context.Context, f Facts) (*pb.Mark, error) {
	events := eventScans(f.Query)
	_, at := positions(f)
	if !stuck(f) {
		ends, err := d.endsOf(ctx, f, events)
		if err != nil {
			return nil, err
		}
		for topic, offsets := range at {
			for partition := range min(len(offsets), len(ends[topic])) {
				offsets[partition] = max(offsets[partition], ends[topic][partition])
			}
		}
	}
	return markAt(f.Query, events, at, pb.Mark_KIND_FINAL), nil
}

// atOneTime returns the cut again, with the latest time that the old version has reached there. How far a task's own time
// follows the others' depends on its plan, and both versions must have given the same results of those that wait for it.
func atOneTime(f Facts) *pb.Mark {
	cut := message.ShallowCopy(f.Query.Rebuild.Cut)
	cut.Id, cut.Time = newID(), 1
	remembered := plannode.RememberedPath(f.Query.Plan)
	for id, report := range f.Old.Tasks {
		// A later task's time may be that of a table, which the kept events have not seen.
		if slices.ContainsFunc(f.Query.Plan.Fragments[id.Fragment].Nodes, func(n *pb.Node) bool { return slices.Contains(remembered, n) }) {
			cut.Time = max(cut.Time, report.FinalTime)
		}
	}
	return cut
}

// lastMark returns the mark from which the next version is to write.
func (d *Driver) lastMark(ctx context.Context, f Facts) (*pb.Mark, error) {
	next := f.Query.Rebuild.Next
	if !writesStream(next) {
		ends, err := d.endsOf(ctx, f, plannode.Scans(next.Plan))
		return markAt(next, plannode.Scans(next.Plan), ends, pb.Mark_KIND_UNSPECIFIED), err
	}
	// A stream that only the next version reads counts from now on.
	at, err := d.endsOf(ctx, f, eventScans(next))
	if err != nil {
		return nil, err
	}
	for _, scan := range eventScans(f.Query) {
		i := slices.IndexFunc(f.Query.Rebuild.Cut.Scans, func(s *pb.Mark_Scan) bool { return s.Node == scan.Id })
		at[topicOf(scan)] = f.Query.Rebuild.Cut.Scans[i].Offsets
	}
	mark := markAt(next, eventScans(next), at, pb.Mark_KIND_FINAL)
	mark.Time = f.Query.Rebuild.Cut.Time
	return mark, nil
}
