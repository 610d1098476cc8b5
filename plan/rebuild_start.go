package plan

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/sluice-sql/sluice/plan/syntax"
	"github.com/sluice-sql/sluice/proto/plannode"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

var errInputRemoved = errors.New("input that the running version has counted is gone")

func isStartProperty(name string) bool { return slices.Contains(startProperties, name) }

// rebuildStart fixes where a query's next version starts: where the old one did, unless the statement names another place.
func (c *compiler) rebuildStart(ctx context.Context, change *Change, old, next *pb.Query, r rebuildRequest) error {
	before, err := storedWith(old)
	if err != nil {
		return err
	}
	moved := r.with.hasStart() && slices.ContainsFunc(startProperties, func(name string) bool { return r.with.text(name) != before.text(name) })
	if !moved {
		keepOffsetReset(old, next)
	}
	if c.env.Positions() == nil {
		return nil
	}
	request, err := c.startRequest(r.query, r.with)
	if err != nil {
		return err
	}
	removed, err := c.startAsBefore(ctx, old, next)
	switch {
	case err != nil:
		return err
	case moved || removed != "" && r.with.hasStart() && request.staysPut():
		if !moved { // A start that has stood in a file for long would otherwise accept the loss unnoticed.
			change.warn("the new version is built without input that the running one has counted: %s", removed)
		}
		if len(streamTopics(next.GetPlan())) == 0 {
			break // Tables are read whole. To name a start only accepts that.
		}
		next.Start = nil
		warnings, err := c.fixStart(ctx, next, r.query, r.with)
		if change.Warnings = append(change.Warnings, warnings...); err != nil {
			return err
		}
	case removed != "":
		return syntax.Errorf(r.at, "cannot rebuild query %s, since %w: %s", old.GetId(), errInputRemoved, removed).
			Suggest("to build it from the records that are left, add %s = '*:earliest' or a %s to WITH", startOffsets, startTimestamp)
	}
	change.Reads, err = c.unread(ctx, next)
	return err
}

// storedWith returns the WITH list of a query's statement.
func storedWith(query *pb.Query) (withList, error) {
	switch stored, _ := syntax.Parse(query.GetStatement(), nil); stored := stored.(type) {
	case *syntax.CreateSource:
		return checkWith(stored.With, anyCreate)
	case *syntax.InsertSelect:
		return checkWith(stored.With, insertInto)
	}
	return nil, fmt.Errorf("the stored statement of query %s cannot be read", query.GetId())
}

// staysPut reports whether a request means the same whenever it is looked up.
func (r *startRequest) staysPut() bool {
	return r.group == "" && !slices.ContainsFunc(r.entries, func(e offsetEntry) bool { return e.offset == latestOffset })
}

// startAsBefore starts each Scan of next where old started in the same topic. It says what has been removed since, if that matters.
func (c *compiler) startAsBefore(ctx context.Context, old, next *pb.Query) (removed string, err error) {
	for _, node := range plannode.Scans(next.GetPlan()) {
		topic := node.GetScan().GetTopic().GetName()
		extent, err := c.env.Positions().Extent(ctx, topic)
		if err != nil {
			return "", err
		}
		start := &pb.StartPosition{Node: node.GetId(), TopicId: extent.TopicID, Offsets: slices.Clone(extent.First)}
		next.Start = append(next.Start, start)
		before := startIn(old, node)
		if before == nil {
			if node.GetScan().GetFromLatest() {
				start.Offsets = extent.End
			}
			continue
		}
		info, err := c.describeTopic(ctx, topic)
		if err != nil {
			return "", err
		}
		// Compaction removes only the rows that no longer count.
		matters := needsHistory(next.GetPlan(), node) && (!node.GetTable() || !info.Compacted)
		if len(before.TopicId) > 0 && !bytes.Equal(before.TopicId, extent.TopicID) {
			if matters {
				removed = fmt.Sprintf("topic %s has been deleted and created again", topic)
			}
			continue
		}
		for partition, first := range extent.First {
			var began int64
			if partition < len(before.Offsets) {
				began = max(before.Offsets[partition], 0)
			}
			if start.Offsets[partition] = max(first, began); first > began && matters {
				removed = fmt.Sprintf("it read partition %d of topic %s from offset %d, and retention has removed all before %d", partition, topic, began, first)
			}
		}
	}
	return removed, nil
}

// startIn returns where a query started in the topic of another plan's Scan, or nil if it does not read it as that does.
func startIn(query *pb.Query, like *pb.Node) *pb.StartPosition {
	for _, node := range plannode.Scans(query.GetPlan()) {
		if node.GetTable() != like.GetTable() || node.GetScan().GetTopic().GetName() != like.GetScan().GetTopic().GetName() {
			continue
		}
		if i := slices.IndexFunc(query.GetStart(), func(s *pb.StartPosition) bool { return s.Node == node.GetId() }); i >= 0 {
			return query.GetStart()[i]
		}
	}
	return nil
}

// needsHistory reports whether a plan's results from now on depend on a Scan's earlier records.
func needsHistory(plan *pb.Plan, scan *pb.Node) bool {
	return plannode.RemembersEvents(plan) || !slices.Contains(plannode.EventPath(plan), scan)
}

// unread counts the offsets that a new version must read to catch up.
func (c *compiler) unread(ctx context.Context, next *pb.Query) (offsets int64, err error) {
	for i, node := range plannode.Scans(next.GetPlan()) {
		if !needsHistory(next.GetPlan(), node) {
			continue
		}
		extent, err := c.env.Positions().Extent(ctx, node.GetScan().GetTopic().GetName())
		if err != nil {
			return 0, err
		}
		for partition, start := range next.GetStart()[i].GetOffsets() {
			offsets += max(extent.End[partition]-start, 0)
		}
	}
	return offsets, nil
}
