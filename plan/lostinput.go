package plan

import (
	"bytes"
	"context"
	"slices"

	"github.com/sluice-sql/sluice/plan/syntax"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// skipLostInput completes the change of RESUME ... SKIP LOST INPUT, which owns the queries that it puts.
// It records where their topics begin now. Each task then finds out for itself whether it stands before that.
func (c *compiler) skipLostInput(ctx context.Context, at syntax.Node, change *Change) error {
	if c.env.Positions() == nil {
		return nil
	}
	change.SkippedAt = c.env.Now().UnixMilli()
	for _, query := range change.Catalog.PutQueries {
		// Another coordinator's clock may have been ahead.
		change.SkippedAt = max(change.SkippedAt, query.GetSkip().GetTime()+1)
	}
	for _, query := range change.Catalog.PutQueries {
		for _, version := range Versions(query) {
			recreated, err := c.skipInVersion(ctx, at, version, change.SkippedAt)
			if err != nil {
				return err
			}
			if recreated != "" && query.Rebuild != nil {
				query.Rebuild = nil
				change.warn("this cancels the rebuild of query %s, since topic %s has been created again", query.GetId(), recreated)
				break
			}
		}
	}
	return nil
}

// skipInVersion gives one version of a query its InputSkip. It names a topic that has been created again, if there is one.
func (c *compiler) skipInVersion(ctx context.Context, at syntax.Node, query *pb.Query, time int64) (recreated string, err error) {
	known := slices.Concat(query.GetSkip().GetFirst(), query.GetStart())
	query.Skip = &pb.InputSkip{Time: time}
	query.Generation++
	for _, fragment := range query.GetPlan().GetFragments() {
		for _, node := range fragment.GetNodes() {
			topic := node.GetScan().GetTopic()
			if topic == nil {
				continue
			}
			extent, err := c.env.Positions().Extent(ctx, topic.GetName())
			if err != nil {
				return "", err
			}
			query.Skip.First = append(query.Skip.First, &pb.StartPosition{Node: node.GetId(), TopicId: extent.TopicID, Offsets: extent.First})
			i := slices.IndexFunc(known, func(p *pb.StartPosition) bool { return p.Node == node.GetId() })
			if i < 0 || bytes.Equal(known[i].TopicId, extent.TopicID) {
				continue
			}
			partitions := int32(len(extent.First))
			if partitions != topic.Partitions && fragment.GetDependsOnPartitioning() {
				return "", syntax.Errorf(at, "topic %s had %d partitions and now has %d, and query %s keeps its state by them",
					topic.GetName(), topic.Partitions, partitions, query.GetId()).
					Suggest("create the topic with as many as it had, or write REBUILD %s WITH (%s = '*:earliest')", query.GetId(), startOffsets)
			}
			// The tasks of partitions that are gone stay, with nothing to read. The leader adds those of new ones.
			recreated, topic.Partitions = topic.GetName(), min(topic.Partitions, partitions)
			for _, marked := range query.GetMark().GetScans() {
				if marked.Node == node.GetId() {
					marked.Offsets = extent.End
				}
			}
		}
	}
	return recreated, nil
}
