package pipeline

import (
	"context"

	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// LookupBytes bounds a request that shares a stream of lookups.
const LookupBytes = 16 << 10

// NewLookups returns a caller of a coordinator's Lookup, whose streams last no longer than ctx.
func NewLookups(ctx context.Context, sluice pb.SluiceServiceClient) *Caller[*pb.LookupRequest_Call, *pb.LookupResponse_Answer] {
	return NewCaller(ctx, func(ctx context.Context) (s Stream[*pb.LookupRequest_Call, *pb.LookupResponse_Answer], err error) {
		stream, err := sluice.Lookup(ctx)
		s.Send = func(calls []*pb.LookupRequest_Call) error { return stream.Send(&pb.LookupRequest{Calls: calls}) }
		s.Recv = func() ([]*pb.LookupResponse_Answer, error) {
			response, err := stream.Recv()
			return response.GetAnswers(), err
		}
		return s, err
	})
}
