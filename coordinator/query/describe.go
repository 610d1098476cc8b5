package query

import (
	"context"

	"github.com/sluice-sql/sluice/coordinator/metastore"
	"github.com/sluice-sql/sluice/coordinator/rpc"
	"github.com/sluice-sql/sluice/internal/data/types"
	"github.com/sluice-sql/sluice/plan"
	"github.com/sluice-sql/sluice/plan/syntax"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// Describe gives the types of a statement's parameters and columns. Like a pull query, it
// asks Raft only if this replica's own catalog does not do.
func (s *Service) Describe(ctx context.Context, request *pb.DescribeRequest) (*pb.DescribeResponse, error) {
	pieces := syntax.Split(request.Sql).Statements
	if len(pieces) != 1 {
		return nil, rpc.Status(ctx, syntax.Errorf(nil, "Describe takes one statement, not %d", len(pieces)))
	}
	response, err := describe(request, pieces[0], s.store.State())
	if err != nil {
		var latest *metastore.State
		if latest, err = s.catalog.Read(ctx); err == nil {
			response, err = describe(request, pieces[0], latest)
		}
	}
	return response, rpc.StatementStatus(ctx, err, pieces[0].Range)
}

func describe(request *pb.DescribeRequest, piece syntax.Piece, state *metastore.State) (*pb.DescribeResponse, error) {
	parsed, err := piece.Parse(plan.Variables(state.Catalog, request.Session))
	if err != nil {
		return nil, err
	}
	parameters := make([]*types.Type, syntax.CountParameters(piece))
	if len(request.Parameters) > len(parameters) {
		return nil, syntax.Errorf(nil, "there are %d parameters, but the SQL has %d ?", len(request.Parameters), len(parameters))
	}
	for i, given := range request.Parameters {
		if t := types.FromProto(given); t != types.Null {
			parameters[i] = t
		}
	}
	response := &pb.DescribeResponse{}
	if response.Header, err = plan.Signature(parsed, state.Catalog, request.Session, parameters); err != nil {
		return nil, err
	}
	if _, prints := parsed.(*syntax.Print); prints {
		response.Header = printHeader()
	}
	for _, t := range parameters {
		if t == nil {
			t = types.Null
		}
		response.Parameters = append(response.Parameters, t.Proto())
	}
	return response, nil
}
