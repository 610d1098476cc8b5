package client

import (
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"reflect"
	"slices"
	"strings"
	"sync/atomic"
	"unicode/utf8"

	"google.golang.org/grpc"

	"github.com/sluice-sql/sluice/proto/packed"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// A request is sent when it reaches either size.
const (
	batchRows  = 2048
	batchBytes = 512 << 10
)

// Inserter writes rows to one stream or table, in order. It sends them in batches and does
// not wait for one batch before the next, so an error may be about an earlier row: Error.Row
// says which. Rows are never sent twice. Use it from one goroutine, and Close it.
type Inserter struct {
	columns []*pb.Field
	stream  pb.SluiceService_InsertClient
	// batch holds the packed rows that are queued, and sent counts those before them.
	batch        []byte
	queued, sent int64

	written atomic.Int64
	// acknowledged is signalled when written rises.
	acknowledged chan struct{}
	// ended is closed when the call is over, with its outcome in err.
	ended chan struct{}
	err   error
}

// NewInserter starts to insert into a stream or table, whose name is spelled as in SQL. Columns
// are matched as by FindField and may include ROWTIME; by default they are the keys, then the values.
func (c *Client) NewInserter(ctx context.Context, target string, columns ...string) (*Inserter, error) {
	source, err := c.Describe(ctx, target)
	if err != nil {
		return nil, err
	}
	in := &Inserter{acknowledged: make(chan struct{}, 1), ended: make(chan struct{})}
	if in.columns, err = InsertColumns(source, columns); err != nil {
		return nil, fmt.Errorf("sluice: %w", err)
	}
	opening := &pb.InsertRequest{Target: quoteName(source.GetName())}
	for _, column := range in.columns {
		opening.Columns = append(opening.Columns, quoteName(column.GetName()))
	}
	err = c.retry(ctx, true, func(grpc.CallOption) (err error) {
		if in.stream, err = c.sluice.Insert(ctx); err == nil {
			_ = in.stream.Send(opening) // Recv gives the cause of a failure.
			_, err = in.stream.Recv()
		}
		return err
	})
	if err != nil {
		return nil, asError(err)
	}
	go in.receive()
	return in, nil
}

// InsertColumns returns the columns of a source that NewInserter takes these names for.
func InsertColumns(source *pb.Source, names []string) ([]*pb.Field, error) {
	var all []*pb.Field
	var known []string
	for _, role := range []pb.Column_Role{pb.Column_ROLE_KEY, pb.Column_ROLE_UNSPECIFIED} {
		for _, column := range source.GetColumns() {
			if column.GetRole() == role {
				all, known = append(all, &pb.Field{Name: column.GetName(), Type: column.GetType()}), append(known, column.GetName())
			}
		}
	}
	if len(names) == 0 {
		return all, nil
	}
	all = append(all, &pb.Field{Name: "ROWTIME", Type: &pb.Type{Kind: pb.TypeKind_TYPE_KIND_BIGINT}})
	var chosen []*pb.Field
	for _, name := range names {
		i := FindField(all, name)
		if i < 0 {
			return nil, fmt.Errorf("%s has no column %.64q: its columns are %s", source.GetName(), name, strings.Join(known, ", "))
		}
		if slices.Contains(chosen, all[i]) {
			return nil, fmt.Errorf("the column %s is given twice", all[i].GetName())
		}
		chosen = append(chosen, all[i])
	}
	return chosen, nil
}

func (in *Inserter) receive() {
	defer close(in.ended)
	for {
		response, err := in.stream.Recv()
		if err != nil {
			if !errors.Is(err, io.EOF) {
				in.err = asError(err)
			}
			return
		}
		in.written.Store(response.GetRowsWritten())
		select {
		case in.acknowledged <- struct{}{}:
		default:
		}
	}
}

// Add queues a row, with one value for each column. It blocks while the server is behind.
func (in *Inserter) Add(values ...any) error { return in.add(values, false) }

// Delete queues the deletion of a table's key. It takes a value for each column, and ignores those of non-key columns.
func (in *Inserter) Delete(values ...any) error { return in.add(values, true) }

func (in *Inserter) add(values []any, deleted bool) error {
	number := in.sent + in.queued
	if len(values) != len(in.columns) {
		return fmt.Errorf("sluice: row %d has %d values for %d columns", number, len(values), len(in.columns))
	}
	batch, start := packed.BeginRow(in.batch)
	for i, value := range values {
		var err error
		if batch, err = appendValue(batch, value, in.columns[i].GetType()); err != nil {
			return fmt.Errorf("sluice: row %d: column %s: %w", number, in.columns[i].GetName(), err)
		}
	}
	return in.queue(packed.EndRow(batch, start, deleted))
}

// appendValue packs what toValue gives, and allocates nothing for the commonest types.
func appendValue(row []byte, value any, t *pb.Type) ([]byte, error) {
	switch x := value.(type) {
	case int:
		return packed.AppendInteger(row, int64(x)), nil
	case int64:
		return packed.AppendInteger(row, x), nil
	case float64:
		return packed.AppendDouble(row, x), nil
	case string:
		if utf8.ValidString(x) {
			return packed.AppendString(row, x), nil
		}
	}
	converted, err := toValue(value, t, 0)
	if err != nil {
		return nil, err
	}
	return packed.AppendValue(row, converted)
}

// AddRow queues a row that is already in the API's form.
func (in *Inserter) AddRow(row *pb.Row) error {
	batch, err := packed.AppendRow(in.batch, row)
	if err != nil {
		return fmt.Errorf("sluice: row %d: %w", in.sent+in.queued, err)
	}
	return in.queue(batch)
}

// queue takes the batch with one more row.
func (in *Inserter) queue(batch []byte) error {
	in.batch, in.queued = batch, in.queued+1
	if in.queued < batchRows && len(in.batch) < batchBytes {
		return nil
	}
	return in.send()
}

func (in *Inserter) send() error {
	if in.queued == 0 {
		return nil
	}
	request := &pb.InsertRequest{PackedRows: in.batch}
	in.batch, in.queued, in.sent = make([]byte, 0, len(in.batch)+len(in.batch)/8), 0, in.sent+in.queued
	if in.stream.Send(request) != nil {
		return in.failure()
	}
	return nil
}

// failure waits for the end of a call that takes no more rows, and says why it does not.
func (in *Inserter) failure() error {
	if <-in.ended; in.err != nil {
		return in.err
	}
	return errors.New("sluice: the inserter is closed")
}

// Flush returns once Kafka has every row that was queued.
func (in *Inserter) Flush() error {
	if err := in.send(); err != nil {
		return err
	}
	for in.Written() < in.sent {
		select {
		case <-in.acknowledged:
		case <-in.ended:
			if in.Written() < in.sent {
				return in.failure()
			}
		}
	}
	return nil
}

// Written returns how many rows Kafka has acknowledged, and may be called from any goroutine.
// After a bad row no later one has been written; after another failure some may have been.
func (in *Inserter) Written() int64 { return in.written.Load() }

// Close flushes and ends the call.
func (in *Inserter) Close() error {
	err := in.Flush()
	_ = in.stream.CloseSend() // It never fails.
	<-in.ended
	return err
}

// Insert writes structs to a stream or table, one column for each field, as Row.ScanStruct
// matches them. A row whose ",deleted" field is true deletes its key. It returns the rows written.
func Insert[T any](ctx context.Context, c *Client, target string, rows iter.Seq[T]) (int64, error) {
	t := reflect.TypeFor[T]()
	if !isRecord(t) || len(fieldsOf(t).list) == 0 {
		return 0, fmt.Errorf("sluice: Insert needs structs with exported fields, not %s", t)
	}
	fields := fieldsOf(t)
	names, values := make([]string, len(fields.list)), make([]any, len(fields.list))
	for i, field := range fields.list {
		names[i] = field.name
	}
	in, err := c.NewInserter(ctx, target, names...)
	if err != nil {
		return 0, err
	}
	for row := range rows {
		record := reflect.ValueOf(row)
		for i, field := range fields.list {
			values[i] = record.FieldByIndex(field.index).Interface()
		}
		if err = in.add(values, fields.deleted != nil && record.FieldByIndex(fields.deleted).Bool()); err != nil {
			break
		}
	}
	if closeErr := in.Close(); closeErr != nil {
		err = closeErr
	}
	return in.Written(), err
}
