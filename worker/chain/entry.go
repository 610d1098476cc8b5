package chain

import (
	"fmt"

	"google.golang.org/protobuf/proto"

	"github.com/sluice-sql/sluice/internal/base/message"
	"github.com/sluice-sql/sluice/internal/kafka/record"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// version is that of the entries which this build writes, and the newest that it reads.
const version = 1

// Encode completes an entry with where its task's records went, and returns it as a record's value.
func Encode(entry *pb.ProgressEntry, topicID []byte, written []record.Range) ([]byte, error) {
	entry.Version, entry.TopicId = version, topicID
	for _, w := range written {
		entry.Written = append(entry.Written, int64(w.Partition), w.From, w.To-w.From)
	}
	return proto.Marshal(entry)
}

// entries saves parsing an entry for each task that reads the sink.
var entries message.Cache[pb.ProgressEntry, *pb.ProgressEntry]

func decode(value []byte) (*pb.ProgressEntry, error) {
	entry, err := entries.Parse(value)
	if err != nil {
		return nil, fmt.Errorf("the entry is corrupt: %w", err)
	}
	if entry.Version > version {
		return nil, fmt.Errorf("the entry has version %d and this Sluice reads version %d: upgrade this worker", entry.Version, version)
	}
	return entry, nil
}
