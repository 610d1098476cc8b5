package client

import (
	"context"
	"errors"
	"io"
	"iter"

	"google.golang.org/grpc"

	"github.com/sluice-sql/sluice/proto/packed"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// Rows is a running query. Read it once, from one goroutine, or Close it.
type Rows struct {
	// Header gives the query's id and columns, and says whether it is a push query.
	Header *pb.QueryHeader
	// Skipped counts the records that the query has left out so far, such as those that cannot be decoded.
	// It changes as the rows are read.
	Skipped []*pb.SkippedRecords
	// OnSkipped, if set before the rows are read, is called after each such change.
	OnSkipped func()

	first  *pb.QueryResponse
	next   func() (*pb.QueryResponse, error)
	cancel context.CancelFunc
}

// Query starts a SELECT or PRINT, and returns once it is reading: a push query
// then sees every later record. It stops when ctx ends. Key lookups share one stream, and
// are quickest when their keys are arguments.
func (c *Client) Query(ctx context.Context, sql string, args ...any) (*Rows, error) {
	parameters, err := toValues(args)
	if err != nil {
		return nil, err
	}
	request := &pb.QueryRequest{Sql: sql, Session: c.session.Load(), Parameters: parameters, Packed: true}
	if result := c.lookUp(ctx, request); result != nil {
		return &Rows{Header: result.Header, first: result, next: noMore, cancel: func() {}}, nil
	}
	ctx, cancel := context.WithCancel(ctx)
	rows := &Rows{cancel: cancel}
	err = c.retry(ctx, true, func(grpc.CallOption) error {
		stream, err := c.sluice.Query(ctx, request)
		if err != nil {
			return err
		}
		response, err := stream.Recv()
		rows.Header, rows.first, rows.next = response.GetHeader(), response, stream.Recv
		return err
	})
	if err != nil {
		cancel()
		return nil, asError(err)
	}
	return rows, nil
}

// Warnings describes Skipped, in a sentence for each reason.
func (r *Rows) Warnings() []string { return pb.SkippedWarnings(r.Skipped) }

func noMore() (*pb.QueryResponse, error) { return nil, io.EOF }

// Close stops the query. Reading the rows to their end, or breaking out of the loop, does too.
func (r *Rows) Close() { r.cancel() }

// Batches yields the rows as they arrive together. An error is the last thing yielded.
func (r *Rows) Batches() iter.Seq2[[]*pb.Row, error] {
	return func(yield func([]*pb.Row, error) bool) {
		defer r.Close()
		var err error
		for response := r.first; err == nil; response, err = r.next() {
			if skipped := response.GetSkipped(); skipped != nil {
				if r.Skipped = skipped; r.OnSkipped != nil {
					r.OnSkipped()
				}
			}
			batch, err := packed.Decode(response.GetPackedRows())
			if err != nil {
				yield(nil, asError(err))
				return
			}
			if len(response.GetRows()) > 0 {
				batch = append(response.Rows, batch...)
			}
			if len(batch) > 0 && !yield(batch, nil) {
				return
			}
		}
		if !errors.Is(err, io.EOF) {
			yield(nil, asError(err))
		}
	}
}

// All yields each row. An error is the last thing yielded.
func (r *Rows) All() iter.Seq2[Row, error] {
	return func(yield func(Row, error) bool) {
		for batch, err := range r.Batches() {
			if err != nil {
				yield(Row{}, err)
			}
			for _, row := range batch {
				if !yield(Row{r.Header.GetColumns(), row}, nil) {
					return
				}
			}
		}
	}
}

// Select runs a query and yields each row as a T: a struct, filled as by
// Row.ScanStruct, or for a query of one column that column's value.
func Select[T any](ctx context.Context, c *Client, sql string, args ...any) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		var zero T
		rows, err := c.Query(ctx, sql, args...)
		if err != nil {
			yield(zero, err)
			return
		}
		defer rows.Close()
		var value T
		fill, err := filler(rows.Header.GetColumns(), &value)
		if err != nil {
			yield(zero, err)
			return
		}
		for row, err := range rows.All() {
			if value = zero; err == nil {
				err = fill(row)
			}
			if !yield(value, err) || err != nil {
				return
			}
		}
	}
}
