package rest

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"

	"github.com/sluice-sql/sluice/coordinator/rpc"
	"github.com/sluice-sql/sluice/internal/base/limits"
	"github.com/sluice-sql/sluice/internal/base/textfile"
	"github.com/sluice-sql/sluice/plan/syntax"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// insertBatchBytes is how much of the body is read at once. The lines that have arrived while
// one batch was on its way to Kafka are the next, so a quick client gets large batches.
const insertBatchBytes = 256 << 10

// wholeLines is a bufio.SplitFunc that gives all the complete lines at hand.
func wholeLines(data []byte, atEOF bool) (int, []byte, error) {
	end := bytes.LastIndexByte(data, '\n') + 1
	if atEOF && end == 0 {
		end = len(data)
	}
	if end == 0 {
		return 0, nil, nil
	}
	return end, data[:end], nil
}

func (s *server) insertsStream(w http.ResponseWriter, r *http.Request) error {
	media, err := negotiate(r, mediaDelimited, mediaJSON)
	if err != nil {
		return err
	}
	if r.ProtoMajor == 1 {
		_ = http.NewResponseController(w).EnableFullDuplex()
		// After a bad row, the rest of the body is not read.
		w.Header().Set("Connection", "close")
	}
	body := bufio.NewScanner(r.Body)
	body.Buffer(make([]byte, insertBatchBytes), limits.RequestBytes)
	body.Split(wholeLines)
	if !body.Scan() {
		return readFailure(body.Err())
	}
	first, lines, _ := bytes.Cut(body.Bytes(), []byte("\n"))
	in, err := s.newInsertion(r.Context(), first)
	if err != nil {
		return err
	}
	in.out = startReply(w, media)
	defer in.out.end()
	for err = in.insertLines(lines); err == nil && body.Scan(); {
		err = in.insertLines(body.Bytes())
	}
	if err == nil && body.Err() != nil {
		err = readFailure(body.Err())
	}
	if err != nil {
		f := failureOf(err)
		in.out.element(object{"status", "error", "seq", in.acknowledged, "@type", f.Type, "error_code", f.Code, "message", f.Message})
	}
	return nil
}

func readFailure(err error) error {
	switch {
	case err == nil:
		return failf(codeBadRequest, "the request is empty")
	case errors.Is(err, bufio.ErrTooLong):
		return failf(codeTooLarge, "a line is longer than the limit of %d bytes", limits.RequestBytes)
	default:
		return failf(codeBadRequest, "cannot read the request: %v", err)
	}
}

// insertion is one call of /inserts-stream.
type insertion struct {
	rows *rowReader
	// open starts an Insert call that knows the target and its columns.
	open         func() (pb.SluiceService_InsertClient, error)
	stream       pb.SluiceService_InsertClient
	out          *reply
	acknowledged int64
}

func (s *server) newInsertion(ctx context.Context, firstLine []byte) (*insertion, error) {
	var arguments struct {
		Target string `json:"target"`
	}
	text, err := io.ReadAll(textfile.NewReader(bytes.NewReader(firstLine)))
	if err != nil {
		return nil, readFailure(err)
	}
	if err := decode(text, &arguments); err != nil {
		return nil, err
	}
	if arguments.Target == "" {
		return nil, failf(codeBadRequest, `the first line needs the stream or table in the field "target"`)
	}
	described, err := s.run(ctx, &syntax.DescribeSource{Name: syntax.Name{Value: foldName(arguments.Target)}})
	if err != nil {
		return nil, err
	}
	if described.GetViews() != nil {
		return nil, failf(codeBadRequest, "%s is a view, which has no topic to insert into", arguments.Target)
	}
	source := described.GetSources().Sources[0].Source
	in := &insertion{rows: newRowReader(source)}
	in.open = func() (pb.SluiceService_InsertClient, error) {
		stream, err := s.sql.Insert(ctx)
		if err != nil {
			return nil, err
		}
		return stream, roundTrip(stream, &pb.InsertRequest{Target: syntax.QuoteName(source.Name), Columns: in.rows.columnNames()})
	}
	in.stream, err = in.open()
	return in, err
}

func roundTrip(stream pb.SluiceService_InsertClient, request *pb.InsertRequest) error {
	_ = stream.Send(request) // A failure shows in Recv, with its reason.
	_, err := stream.Recv()
	return err
}

// insertLines writes and acknowledges the rows up to the first bad one, whose error it returns.
func (in *insertion) insertLines(lines []byte) error {
	var rows []*pb.Row
	var bad error
	for line := range bytes.Lines(lines) {
		if len(bytes.TrimSpace(line)) == 0 {
			continue
		}
		row, err := in.rows.read(line)
		if err != nil {
			bad = failf(codeBadRequest, "%v", err)
			break
		}
		if rows = append(rows, row); len(rows)*len(row.Values) >= insertBatchBytes {
			// The batch is bounded too, since a short line becomes a large row if the target has many columns.
			if err := in.insert(rows); err != nil {
				return err
			}
			rows = nil
		}
	}
	if err := in.insert(rows); err != nil {
		return err
	}
	return bad
}

func (in *insertion) insert(rows []*pb.Row) (err error) {
	if len(rows) > 0 {
		err = roundTrip(in.stream, &pb.InsertRequest{Rows: rows})
	}
	if bad := rpc.DetailOf[pb.RowError](err); bad != nil {
		// The call has ended without writing any of the batch. The rows before the bad one go in another.
		rows = rows[:bad.Row-in.acknowledged]
		stream, err := in.open()
		if err == nil {
			err = roundTrip(stream, &pb.InsertRequest{Rows: rows})
		}
		if err != nil {
			return err
		}
		in.acknowledge(len(rows))
		return failf(codeBadRequest, "%s", bad.Message)
	} else if err != nil {
		return err
	}
	in.acknowledge(len(rows))
	return in.out.flush()
}

func (in *insertion) acknowledge(rows int) {
	for range rows {
		in.out.next()
		in.out.RawStr(`{"status":"ok","seq":`)
		in.out.Int64(in.acknowledged)
		in.out.ObjEnd()
		in.acknowledged++
	}
}
