package query

import (
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/sluice-sql/sluice/internal/base/limits"
	"github.com/sluice-sql/sluice/internal/data/sqlvalue"
	"github.com/sluice-sql/sluice/internal/data/types"
	"github.com/sluice-sql/sluice/internal/data/vector"
	"github.com/sluice-sql/sluice/internal/eval/summary"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// summarize answers a pull query that groups or orders, from the rows that read sends. The workers
// of a table have reduced those to partial rows; a stream's come as they are.
func summarize(spec *pb.Summary, partial bool, send sender, read func(sender) error) (err error) {
	finisher := summary.NewFinisher(spec, limits.PullMemoryBytes)
	defer finisher.Close()
	columns, take, flush := summary.PartialTypes(), finisher.AddBatch, func() error { return nil }
	if !partial {
		reducer, err := summary.NewReducer(spec, limits.PullMemoryBytes/4, finisher.AddBatch)
		if err != nil {
			return err
		}
		columns, take, flush = types.Of(types.FieldsFromProto(spec.Columns)), reducer.Add, reducer.Flush
	}

	var header *pb.QueryHeader
	var skipped []*pb.SkippedRecords
	batch := vector.NewBatch(columns)
	err = read(unpacking(func(response *pb.QueryResponse) error {
		if response.Header != nil {
			header = response.Header
		}
		if response.Skipped != nil {
			skipped = response.Skipped
		}
		if err := fill(batch, response.Rows); err != nil {
			return err
		}
		return permanent(take(batch))
	}))
	if err == nil {
		err = permanent(flush())
	}
	if err != nil {
		return err
	}
	err = finisher.Finish(func(b *vector.Batch) (err error) {
		response := &pb.QueryResponse{Header: header, Skipped: skipped}
		for _, row := range b.Sel {
			if response.PackedRows, err = sqlvalue.AppendPacked(response.PackedRows, b, int(row)); err != nil {
				return err
			}
		}
		header, skipped = nil, nil
		return send(response)
	})
	if err == nil && header != nil {
		return send(&pb.QueryResponse{Header: header, Skipped: skipped})
	}
	return permanent(err)
}

func fill(batch *vector.Batch, rows []*pb.Row) error {
	batch.Reset(0)
	for _, row := range rows {
		if len(row.Values) != len(batch.Columns) {
			return status.Error(codes.Internal, "a worker sent other rows than the query needs: upgrade it")
		}
		at := batch.Append(vector.Meta{})
		for c, value := range row.Values {
			if err := sqlvalue.FromProto(value, batch.Columns[c], at); err != nil {
				return err
			}
		}
	}
	return nil
}

// permanent marks a summary's own failure, such as a sum that overflows, as one that a retry would meet again.
func permanent(err error) error {
	if _, ok := status.FromError(err); ok {
		return err
	}
	return status.Error(codes.FailedPrecondition, err.Error())
}
