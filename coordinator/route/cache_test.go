package route_test

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/sluice-sql/sluice/coordinator/route"
	"github.com/sluice-sql/sluice/internal/data/types"
	"github.com/sluice-sql/sluice/internal/format"
	"github.com/sluice-sql/sluice/internal/format/registry"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// slowRegistry does not answer for a subject's latest schema while slow is set.
type slowRegistry struct {
	registry.Client
	slow  bool
	calls int
}

func (r *slowRegistry) Latest(ctx context.Context, subject string) (*registry.Schema, error) {
	r.calls++
	if r.slow {
		<-ctx.Done()
		return nil, registry.ErrUnavailable
	}
	return r.Client.Latest(ctx, subject)
}

// tableOver returns a query that materializes a topic with this key.
func tableOver(key *pb.Serde) *pb.Query {
	scan := &pb.Scan{Topic: &pb.Topic{Key: key}, Columns: []*pb.ScanColumn{{Part: pb.ScanColumn_PART_KEY}}}
	return &pb.Query{Plan: &pb.Plan{
		Materialization: &pb.Materialization{Node: 2},
		Fragments: []*pb.Fragment{{Nodes: []*pb.Node{
			{Id: 1, Columns: key.Columns, Operator: &pb.Node_Scan{Scan: scan}},
			{Id: 2, Columns: key.Columns, Inputs: []*pb.Port{{Node: 1}}, Operator: &pb.Node_Materialize{Materialize: &pb.Materialize{Keys: []int32{0}}}},
		}}},
	}}
}

func TestARouterWithoutItsSchemaIsMadeAgain(t *testing.T) {
	for name, slow := range map[string]bool{"the registry is slow": true, "the subject does not exist yet": false} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				key := &pb.Serde{Format: pb.Format_FORMAT_AVRO, Subject: "t-key", Unwrapped: true, Columns: []*pb.Field{{Name: "ID", Type: types.BigInt.Proto()}}}
				schemas := &slowRegistry{Client: registry.NewMemory(), slow: slow}
				cache, query := route.NewCache(schemas, 8), tableOver(key)
				partitionsAsked := func() int {
					keys := []*pb.ValueList{{Values: []*pb.Value{{Kind: &pb.Value_Integer{Integer: 7}}}}}
					reads, _ := cache.Get(t.Context(), query).First(keys, 4)
					return len(reads)
				}
				require.Equal(t, 4, partitionsAsked())
				require.Equal(t, 4, partitionsAsked())
				require.Equal(t, 1, schemas.calls, "not every lookup waits for the registry")

				schemas.slow = false
				require.NoError(t, format.Register(t.Context(), schemas.Client, key))
				time.Sleep(time.Minute)
				require.Equal(t, 1, partitionsAsked())
				time.Sleep(time.Minute)
				require.Equal(t, 1, partitionsAsked())
				require.Equal(t, 2, schemas.calls, "a router that has its schema is kept")
			})
		})
	}
}
