package executor

import (
	"fmt"
	"strings"

	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
	"github.com/sluice-sql/sluice/worker/local"
)

// taskKey is a TaskId that can be a map's key.
type taskKey struct {
	query     string
	fragment  uint32
	partition int32
}

func (k taskKey) String() string { return local.TaskName(k.query, k.fragment, k.partition) }

func (k taskKey) proto() *pb.TaskId {
	return &pb.TaskId{QueryUid: k.query, Fragment: k.fragment, Partition: k.partition}
}

// parseTaskKey reads the name of stored state. It reports false for that of a push query.
func parseTaskKey(name string) (key taskKey, ok bool) {
	var numbers string
	key.query, numbers, _ = strings.Cut(name, "/")
	_, err := fmt.Sscanf(numbers, "%d/%d", &key.fragment, &key.partition)
	return key, err == nil && !strings.HasPrefix(name, local.TransientPrefix)
}
