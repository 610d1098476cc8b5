package postgres

import (
	"context"
	"errors"
	"io"
	"math"
	"slices"
	"strconv"

	"github.com/jackc/pgx/v5/pgproto3"
	"github.com/jackc/pgx/v5/pgtype"
	"google.golang.org/protobuf/proto"

	"github.com/sluice-sql/sluice/coordinator/postgres/catalog"
	"github.com/sluice-sql/sluice/internal/data/display"
	"github.com/sluice-sql/sluice/internal/data/sqlvalue"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// result is a statement that has started.
type result struct {
	// columns is nil if it gives no rows.
	columns []catalog.Column
	// rows have come and are not sent yet.
	rows []*pb.Row
	// taken counts the rows before those.
	taken int64
	// refill waits for more rows, or returns io.EOF. It is nil if there are no more.
	refill func(context.Context) error
	// stop ends the query behind it, if there is one.
	stop func()
	// tag is for CommandComplete, and empty for an empty statement. If counted is set, the number of rows follows it.
	tag     string
	counted bool
}

func (r *result) close() {
	if r != nil && r.stop != nil {
		r.stop()
	}
}

// size is about the memory of the columns, and of the rows that have come.
func (r *result) size() int {
	size := tokenBytes * len(r.columns)
	for _, row := range r.rows {
		size += proto.Size(row) + tokenBytes*len(row.Values)
	}
	return size
}

// next returns at least one row and at most so many, or none at the end.
func (r *result) next(ctx context.Context, most int64) ([]*pb.Row, error) {
	for len(r.rows) == 0 && r.refill != nil {
		if err := r.refill(ctx); errors.Is(err, io.EOF) {
			r.refill = nil
		} else if err != nil {
			return nil, err
		}
	}
	n := min(most, int64(len(r.rows)))
	rows := r.rows[:n]
	r.rows, r.taken = r.rows[n:], r.taken+n
	return rows, nil
}

// each visits up to so many rows, and returns how many there were.
func (c *session) each(ctx context.Context, r *result, most int64, visit func(*pb.Row) error) (count int64, err error) {
	for count < most && c.broken == nil {
		rows, err := r.next(ctx, most-count)
		if err != nil || len(rows) == 0 {
			return count, err
		}
		for _, row := range rows {
			if err := visit(row); err != nil {
				return count, err
			}
		}
		if count += int64(len(rows)); r.refill != nil && ctx.Err() != nil {
			return count, ctx.Err()
		}
	}
	return count, c.broken
}

// sendResult sends rows and what ends them. With a limit above 0 it stops after so many, and can be called again.
func (c *session) sendResult(ctx context.Context, r *result, f formats, limit int64) error {
	if limit <= 0 {
		limit = math.MaxInt64
	}
	count, err := c.each(ctx, r, limit, func(row *pb.Row) error { return c.sendRow(row, r.columns, f) })
	switch {
	case err != nil:
		return err
	case count == limit:
		c.send(&pgproto3.PortalSuspended{})
	case r.tag == "":
		c.send(&pgproto3.EmptyQueryResponse{})
	case r.counted:
		c.send(&pgproto3.CommandComplete{CommandTag: strconv.AppendInt([]byte(r.tag+" "), count, 10)})
	default:
		c.send(&pgproto3.CommandComplete{CommandTag: []byte(r.tag)})
	}
	return nil
}

func (c *session) sendRow(row *pb.Row, columns []catalog.Column, f formats) (err error) {
	message, buffer := &c.codec.row, c.codec.buffer[:0]
	message.Values = message.Values[:0]
	for i, value := range row.Values {
		var data []byte
		if start := len(buffer); !sqlvalue.IsNull(value) {
			if buffer, err = c.codec.appendValue(buffer, value, columns[i].Type, f.of(i)); err != nil {
				return err
			}
			data = buffer[start:]
		}
		message.Values = append(message.Values, data)
	}
	if c.send(message); cap(buffer) <= flushBytes {
		c.codec.buffer = buffer
	}
	clear(message.Values)
	return nil
}

func (c *session) sendColumns(columns []catalog.Column, f formats) {
	if columns == nil {
		c.send(&pgproto3.NoData{})
		return
	}
	fields := make([]pgproto3.FieldDescription, len(columns))
	for i, column := range columns {
		if column.Type == pgtype.UnknownOID {
			column.Type = pgtype.TextOID
		}
		fields[i] = pgproto3.FieldDescription{
			Name: []byte(withoutNUL(column.Name)), DataTypeOID: column.Type, DataTypeSize: catalog.TypeSize(column.Type), TypeModifier: column.Modifier, Format: f.of(i),
		}
	}
	c.send(&pgproto3.RowDescription{Fields: fields})
}

func showsDeletes(header *pb.QueryHeader) bool { return header.Push && header.Table }

// resultColumns returns nil without a header. A column that can only be NULL has the type unknown.
func resultColumns(header *pb.QueryHeader) []catalog.Column {
	if header == nil {
		return nil
	}
	columns := make([]catalog.Column, len(header.Columns), len(header.Columns)+1)
	for i, field := range header.Columns {
		if columns[i] = columnOf(field.Name, field.Type); field.Type.GetKind() == pb.TypeKind_TYPE_KIND_UNSPECIFIED {
			columns[i].Type = pgtype.UnknownOID
		}
	}
	if showsDeletes(header) {
		columns = append(columns, catalog.Column{Name: display.DeletedColumn, Type: pgtype.BoolOID, Modifier: -1})
	}
	return columns
}

var widening = []uint32{pgtype.Int4OID, pgtype.Int8OID, pgtype.NumericOID, pgtype.Float8OID}

// columnsFit reports whether rows can go under the columns that a client was told of. Sluice types
// a parameter by its value, so a column may be narrower than it was described.
func columnsFit(actual, told []catalog.Column) bool {
	return slices.EqualFunc(actual, told, func(a, t catalog.Column) bool {
		rank := slices.Index(widening, a.Type)
		return a.Name == t.Name && (a.Type == t.Type || a.Type == pgtype.UnknownOID || rank >= 0 && rank < slices.Index(widening, t.Type))
	})
}
