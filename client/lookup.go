package client

import (
	"context"
	"strings"

	"google.golang.org/grpc/metadata"
	"google.golang.org/protobuf/proto"

	"github.com/sluice-sql/sluice/proto/pipeline"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

type lookups = pipeline.Caller[*pb.LookupRequest_Call, *pb.LookupResponse_Answer]

// lookUp returns a key lookup's whole result, or nil if the query needs a call of its own.
func (c *Client) lookUp(ctx context.Context, request *pb.QueryRequest) *pb.QueryResponse {
	// The server decides what is a lookup. This only spares most other queries a round trip.
	sql := strings.ToUpper(request.Sql)
	if !strings.Contains(sql, "WHERE") || strings.Contains(sql, "EMIT CHANGES") || proto.Size(request) > pipeline.LookupBytes {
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
