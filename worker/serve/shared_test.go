package serve

import (
	"testing"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
	"github.com/sluice-sql/sluice/worker/internal/plantest"
)

func TestASharedReaderHasAllOfItsQuerysSettings(t *testing.T) {
	query := new(plantest.Planner).Query(t, `
		CREATE STREAM events (kind STRING) WITH (kafka_topic='events', value_format='JSON', partitions=1);
		SELECT kind FROM events EMIT CHANGES`)
	query.Start = []*pb.StartPosition{{Offsets: []int64{0}}}
	query.Plan.Settings = &pb.QuerySettings{MaxIdleMs: 5, FailOnBadRecord: true, Expressions: &pb.ExprSettings{NestedErrorsFail: true}}
	require.True(t, proto.Equal(query.Plan.Settings, sharedQuery(query).Plan.Settings))
}
