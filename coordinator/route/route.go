// Package route says which partitions of a table to ask for a key.
//
// Behind a shuffle, that shuffle's hash decides where a key is. Where a version 1 plan keeps the partitions
// of its source topic, the topic's producers do, and the Java client's choice is only the first
// place to look. Get a Router from a Cache. Both are safe to share.
package route

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/sluice-sql/sluice/internal/data/rowcodec"
	"github.com/sluice-sql/sluice/internal/data/sqlvalue"
	"github.com/sluice-sql/sluice/internal/data/types"
	"github.com/sluice-sql/sluice/internal/data/vector"
	"github.com/sluice-sql/sluice/internal/format"
	"github.com/sluice-sql/sluice/internal/format/registry"
	"github.com/sluice-sql/sluice/proto/plannode"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// registryWait is how long a new router waits for the key's schema. Without it, every partition is asked.
const registryWait = 500 * time.Millisecond

// Router places the keys of one table.
type Router struct {
	// hashed lists the key columns that decide the partition. Without any, every partition is asked.
	hashed []int
	// provisional says that the key's schema could not be had, so a later router may do better.
	provisional bool
	kafkaHash   bool

	mu      sync.Mutex
	columns []*vector.Vector
	// producer encodes keys as the topic has them. It is nil behind a shuffle.
	producer format.Encoder
	scratch  []byte
}

// newRouter returns the router for the result of a plan.
func newRouter(ctx context.Context, plan *pb.Plan, schemas registry.Client) *Router {
	origin := plannode.TableOrigin(plan)
	r := &Router{hashed: origin.Keys, kafkaHash: origin.KafkaHash, columns: vector.NewColumns(types.Of(types.FieldsFromProto(origin.Fields)))}
	if origin.Serde == nil {
		return r
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), registryWait)
	defer cancel()
	serde, err := format.Adopt(ctx, schemas, origin.Serde)
	// Encoding without an adopted schema would register one.
	if err != nil || format.UsesRegistry(serde.Format) && serde.SchemaId == 0 {
		return &Router{provisional: true}
	}
	if r.producer, err = format.NewEncoder(serde, schemas); err != nil {
		return &Router{provisional: true}
	}
	return r
}

// First returns the reads to start with. If they are guessed, follow them with Others for the keys that they do not find.
func (r *Router) First(keys []*pb.ValueList, partitions int) (reads []*pb.PartitionRead, guessed bool) {
	if len(keys) == 0 {
		return nil, false
	}
	for _, key := range keys {
		partition, ok := r.place(key, partitions)
		if !ok {
			return Everywhere(keys, partitions), false
		}
		i := slices.IndexFunc(reads, func(read *pb.PartitionRead) bool { return read.Partition == partition })
		if i < 0 {
			i, reads = len(reads), append(reads, &pb.PartitionRead{Partition: partition})
		}
		reads[i].Keys = append(reads[i].Keys, key)
	}
	return reads, r.producer != nil
}

// Others returns the reads that look for the keys wherever First did not.
func (r *Router) Others(keys []*pb.ValueList, partitions int) []*pb.PartitionRead {
	reads := Everywhere(nil, partitions)
	for _, key := range keys {
		asked, ok := r.place(key, partitions)
		for _, read := range reads {
			if !ok || read.Partition != asked {
				read.Keys = append(read.Keys, key)
			}
		}
	}
	return slices.DeleteFunc(reads, func(read *pb.PartitionRead) bool { return len(read.Keys) == 0 })
}

// Everywhere returns a read of each partition.
func Everywhere(keys []*pb.ValueList, partitions int) []*pb.PartitionRead {
	reads := make([]*pb.PartitionRead, partitions)
	for i := range reads {
		reads[i] = &pb.PartitionRead{Partition: int32(i), Keys: keys}
	}
	return reads
}

func (r *Router) place(key *pb.ValueList, partitions int) (partition int32, ok bool) {
	if len(r.hashed) == 0 || partitions <= 1 {
		return 0, partitions == 1
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	for i, column := range r.columns {
		column.Reset(1)
		if r.hashed[i] >= len(key.Values) || sqlvalue.FromProto(key.Values[r.hashed[i]], column, 0) != nil {
			return 0, false
		}
	}
	if r.kafkaHash {
		return format.KafkaPartition(r.columns[0], 0, int32(partitions)), true
	}
	if r.producer == nil {
		r.scratch = rowcodec.Append(r.scratch[:0], r.columns, 0)
		return rowcodec.Partition(r.scratch, partitions), true
	}
	encoded, null, err := r.producer.Encode(r.scratch[:0], r.columns, 0)
	if null || err != nil {
		return 0, false
	}
	r.scratch = encoded
	return format.Partition(encoded, int32(partitions)), true
}
