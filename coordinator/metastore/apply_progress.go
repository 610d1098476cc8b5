package metastore

import (
	"cmp"
	"maps"
	"slices"

	"github.com/sluice-sql/sluice/coordinator/chains"
	"github.com/sluice-sql/sluice/internal/kafka"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// syncProgressTopics names a progress topic for each sink that lacks one. It returns
// the progress topics to delete, since no source has their sinks any more.
func (u update) syncProgressTopics() (unused []string) {
	kept := map[string]*pb.ProgressTopic{}
	for _, source := range u.Catalog.Sources {
		if topic := source.Topic.GetName(); u.ProgressTopics[topic] != nil {
			kept[topic] = u.ProgressTopics[topic]
		}
	}
	for _, id := range slices.Sorted(maps.Keys(u.Catalog.Queries)) {
		// A next version may be the sink's first writer that records its progress.
		query := cmp.Or(u.Catalog.Queries[id].Rebuild.GetNext(), u.Catalog.Queries[id])
		if sink := chains.SinkOf(query); sink != "" && kept[sink] == nil {
			if kept[sink] = u.ProgressTopics[sink]; kept[sink] == nil {
				kept[sink] = &pb.ProgressTopic{Name: kafka.Names{ServiceID: u.ServiceId}.Progress(query.Uid)}
			}
		}
	}
	for sink, topic := range u.ProgressTopics {
		if kept[sink] == nil {
			unused = append(unused, topic.Name)
		}
	}
	u.ProgressTopics = kept
	return slices.Sorted(slices.Values(unused))
}

// noteProgressTopic records that the progress topic of a query's sink exists, as all its topics do.
func (u update) noteProgressTopic(uid string) {
	sink := chains.SinkOf(queriesByUID(u.Catalog)[uid])
	if topic := u.ProgressTopics[sink]; topic != nil && !topic.Created {
		u.ProgressTopics = maps.Clone(u.ProgressTopics)
		u.ProgressTopics[sink] = &pb.ProgressTopic{Name: topic.Name, Created: true}
	}
}
