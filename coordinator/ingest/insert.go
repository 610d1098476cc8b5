package ingest

import (
	"context"
	"errors"
	"io"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/sluice-sql/sluice/coordinator/metastore"
	"github.com/sluice-sql/sluice/coordinator/rpc"
	"github.com/sluice-sql/sluice/internal/base/bug"
	"github.com/sluice-sql/sluice/internal/data/vector"
	"github.com/sluice-sql/sluice/internal/kafka"
	"github.com/sluice-sql/sluice/plan"
	"github.com/sluice-sql/sluice/plan/syntax"
	"github.com/sluice-sql/sluice/proto/packed"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// insertsInFlight bounds the requests of one call that have been read but not acknowledged.
const insertsInFlight = 16

// Insert encodes later requests while earlier ones are on their way to Kafka, and acknowledges them in order.
func (s *Service) Insert(stream pb.SluiceService_InsertServer) error {
	ctx, cancel := s.Shutdown.Interrupt(stream.Context())
	defer cancel(nil)
	writes := make(chan *kafka.PendingWrite, insertsInFlight)
	var readErr error
	go func() {
		defer close(writes)
		readErr = bug.Contain(s.Logger, "insert rows", func() error { return (&inserter{service: s}).run(ctx, stream, writes) })
	}()
	for written := int64(0); ; {
		select {
		case write, more := <-writes:
			if !more {
				return rpc.Status(ctx, readErr)
			}
			if err := write.Wait(ctx); err != nil {
				return rpc.Status(ctx, err)
			}
			written += int64(write.Records())
			if err := stream.Send(&pb.InsertResponse{RowsWritten: written}); err != nil {
				return err
			}
		case <-ctx.Done():
			return rpc.Status(ctx, ctx.Err())
		}
	}
}

// inserter is the reading half of one Insert call.
type inserter struct {
	service *Service
	target  syntax.Name
	columns []syntax.Name
	// catalog is the one that layout was checked against.
	catalog *pb.Catalog
	layout  *plan.Layout
	batch   *vector.Batch
	writer  *Writer
	// rows counts those of earlier requests.
	rows int64
}

func (in *inserter) run(ctx context.Context, stream pb.SluiceService_InsertServer, writes chan<- *kafka.PendingWrite) error {
	defer func() {
		if in.writer != nil {
			in.writer.Close()
		}
	}()
	for {
		request, err := stream.Recv()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err == nil {
			err = in.prepare(ctx, request)
		}
		if err != nil {
			return err
		}
		rows, err := packed.Decode(request.PackedRows)
		if err != nil {
			return status.Errorf(codes.InvalidArgument, "packed_rows is not a RowList: %v", err)
		}
		write, err := in.write(ctx, append(request.Rows, rows...))
		if bad := (badRow{}); errors.As(err, &bad) {
			row := in.rows + int64(bad.row)
			return rpc.WithDetail(status.Errorf(codes.InvalidArgument, "row %d: %v", row, err), &pb.RowError{Row: row, Message: err.Error()})
		} else if err != nil {
			return err
		}
		in.rows += int64(write.Records())
		select {
		case writes <- write:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// prepare follows the request's target and columns, and any change to the target's definition.
func (in *inserter) prepare(ctx context.Context, request *pb.InsertRequest) (err error) {
	state := in.service.Store.State()
	if request.Target == "" && len(request.Columns) == 0 && state.Catalog == in.catalog {
		return nil
	}
	if request.Target != "" || in.layout == nil {
		if state, err = in.retarget(ctx, request.Target); err != nil {
			return err
		}
	}
	if len(request.Columns) > 0 {
		in.columns = make([]syntax.Name, len(request.Columns))
		for i, column := range request.Columns {
			if in.columns[i].Value, err = syntax.ParseName(column); err != nil {
				return status.Errorf(codes.InvalidArgument, "column %q: %v", column, err)
			}
		}
	}
	layout, err := plan.InsertLayout(state.Catalog, in.target, in.columns)
	if err != nil {
		return err
	}
	if in.layout == nil || layout.Source != in.layout.Source {
		writer, err := in.service.NewWriter(ctx, layout.Source.Topic)
		if err != nil {
			return err
		}
		if in.writer != nil {
			in.writer.Close()
		}
		in.writer = writer
	}
	in.catalog, in.layout, in.batch = state.Catalog, layout, layout.NewBatch()
	return nil
}

func (in *inserter) retarget(ctx context.Context, target string) (*metastore.State, error) {
	if target == "" {
		return nil, status.Error(codes.InvalidArgument, "the first request must name its target")
	}
	name, err := syntax.ParseName(target)
	if err != nil {
		return nil, status.Errorf(codes.InvalidArgument, "target %q: %v", target, err)
	}
	if name == in.target.Value {
		return in.service.Store.State(), nil
	}
	in.target.Value, in.columns = name, nil
	return in.service.Catalog.Read(ctx)
}

func (in *inserter) write(ctx context.Context, rows []*pb.Row) (*kafka.PendingWrite, error) {
	in.batch.Reset(0)
	now := time.Now()
	for i, row := range rows {
		if err := in.layout.Append(in.batch, row.Values, now); err != nil {
			return nil, badRow{i, err}
		}
		if row.Tombstone {
			in.batch.Meta[i].Flags |= vector.Delete
		}
	}
	return in.writer.write(ctx, in.batch)
}
