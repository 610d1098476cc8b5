package client

import (
	"context"
	"strings"

	"google.golang.org/grpc/metadata"
	"google.golang.org/protobuf/proto"

	"github.com/sluice-sql/sluice/proto/pipeline"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// maxLookupBytes bounds a request that shares the stream of lookups.
const maxLookupBytes = 16 << 10

type lookups = pipeline.Caller[*pb.LookupRequest_Call, *pb.LookupResponse_Answer]

// newLookups returns a pipeline whose stream ends with the connection.
func newLookups(sluice pb.SluiceServiceClient) *lookups {
	return pipeline.NewCaller(context.Background(),
		func(ctx context.Context) (s pipeline.Stream[*pb.LookupRequest_Call, *pb.LookupResponse_Answer], err error) {
			stream, err := sluice.Lookup(ctx)
			s.Send = func(calls []*pb.LookupRequest_Call) error { return stream.Send(&pb.LookupRequest{Calls: calls}) }
			s.Recv = func() ([]*pb.LookupResponse_Answer, error) {
				response, err := stream.Recv()
				return response.GetAnswers(), err
			}
			return s, err
		})
}

// lookUp returns a key lookup's whole result, or nil if the query needs a call of its own.
func (c *Client) lookUp(ctx context.Context, request *pb.QueryRequest) *pb.QueryResponse {
	// The server decides what is a lookup. This only spares most other queries a round trip.
	sql := strings.ToUpper(request.Sql)
	if !strings.Contains(sql, "WHERE") || strings.Contains(sql, "EMIT CHANGES") || proto.Size(request) > maxLookupBytes {
		return nil
	}
	// A shared stream cannot carry one call's headers.
	if _, hasHeaders := metadata.FromOutgoingContext(ctx); hasHeaders || ctx.Err() != nil {
		return nil
	}
	return c.lookups.Call(ctx, func(id uint64) *pb.LookupRequest_Call {
		return &pb.LookupRequest_Call{Id: id, Query: request}
	}).GetResult()
}
