package console

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	"github.com/coder/websocket"
	"github.com/coder/websocket/wsjson"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/sluice-sql/sluice/client"
	"github.com/sluice-sql/sluice/internal/base/limits"
	"github.com/sluice-sql/sluice/internal/base/wake"
	"github.com/sluice-sql/sluice/plan/sqlerror"
	"github.com/sluice-sql/sluice/plan/syntax"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

var errStopped = errors.New("the run was stopped")

// script is one run of the editor's text.
//
// It has a WebSocket, because a browser opens only six plain connections to a host, and because the page must
// hear the end of a run that it stops. The page sends a request, and then only "more" and "stop". Each statement
// waits for a "more", so a page that loses its connection is unsure of one statement at most. So does each
// batch of rows, since a browser reads a WebSocket however far behind the page is.
type script struct {
	client *client.Client
	conn   *websocket.Conn
	more   wake.Signal
	// connected ends when the page goes, and wanted also when it says "stop".
	connected, wanted context.Context
}

type runRequest struct {
	SQL     string
	Session *pb.Session
}

func (s *console) run(w http.ResponseWriter, r *http.Request) error {
	conn, err := websocket.Accept(w, r, nil)
	if err != nil {
		return nil // Accept has answered.
	}
	defer func() { _ = conn.CloseNow() }()
	conn.SetReadLimit(limits.RequestBytes)
	reading, cancel := context.WithTimeout(r.Context(), limits.RequestTime)
	defer cancel()
	var request runRequest
	if wsjson.Read(reading, conn, &request) != nil {
		return nil // Read has closed the socket.
	}

	connected, disconnect := context.WithCancel(r.Context())
	wanted, stop := context.WithCancel(connected)
	defer stop()
	run := &script{client: s.client.ResumeSession(request.Session), conn: conn, more: wake.NewSignal(), connected: connected, wanted: wanted}
	go func() {
		defer disconnect()
		run.listen(stop)
	}()
	run.send(event{End: run.statements(request.SQL)})
	_ = conn.Close(websocket.StatusNormalClosure, "")
	return nil
}

// listen returns when the socket closes.
func (s *script) listen(stop func()) {
	for {
		_, word, err := s.conn.Read(s.connected)
		switch {
		case err != nil:
			return
		case string(word) == "more":
			s.more.Notify()
		default:
			stop()
		}
	}
}

// send ignores a failed write, which closes the socket and so ends the run.
func (s *script) send(e event) { _ = wsjson.Write(s.connected, s.conn, e) }

// ask sends an event and waits for the page's answer. The error is errStopped.
func (s *script) ask(e event) error {
	s.send(e)
	select {
	case <-s.more:
	case <-s.wanted.Done():
	}
	if s.wanted.Err() != nil {
		return errStopped
	}
	return nil
}

// statements runs them in order, as the shell does, and stops at the first that fails.
func (s *script) statements(sql string) *ending {
	pieces := syntax.Split(sql).Statements
	joined := syntax.JoinedTables(pieces, s.client.Variables())
	end := &ending{progress: progress{Total: len(pieces)}}
	for _, piece := range pieces {
		var parsed syntax.Statement
		err := s.ask(event{Next: &end.progress})
		if err == nil {
			parsed, err = piece.Parse(s.client.Variables())
		}
		if err == nil {
			err = s.statement(parsed, piece.SourceText(), joined)
		}
		if end.Stopped = errors.Is(err, errStopped); end.Stopped {
			break
		}
		if err != nil {
			end.InDoubt = !onlyReads(parsed) && status.Code(err) == codes.Unavailable
			err = sqlerror.Locate(err, "", sql, piece)
			end.Error = err.Error()
			end.Line, end.Column = sqlerror.Position(err)
			break
		}
		end.Done++
	}
	return end
}

// statement lets a change finish after a stop: only its outcome tells whether it was made.
func (s *script) statement(parsed syntax.Statement, sql string, joined []string) error {
	if !onlyReads(parsed) {
		return s.execute(client.WithJoinedTables(s.connected, joined...), sql)
	}
	var err error
	switch parsed.(type) {
	case *syntax.Query, *syntax.Print:
		err = s.query(s.wanted, sql)
	default:
		err = s.execute(client.WithJoinedTables(s.wanted, joined...), sql)
	}
	if err != nil && s.wanted.Err() != nil {
		return errStopped
	}
	return err
}

func onlyReads(statement syntax.Statement) bool {
	switch statement.(type) {
	case *syntax.Query, *syntax.Print, *syntax.Show, *syntax.Explain, *syntax.AssertTopic, *syntax.AssertSchema,
		*syntax.DescribeSource, *syntax.DescribeSources, *syntax.DescribeTopic, *syntax.DescribeFunction, *syntax.DescribeConnector:
		return true
	default:
		return false
	}
}

func (s *script) execute(ctx context.Context, sql string) error {
	results, err := s.client.Exec(ctx, sql)
	for _, result := range results {
		s.send(event{Session: s.client.Session()})
		for _, t := range result.Tables {
			s.send(event{Table: &table{Title: t.Title, Columns: columnsOf(t.Columns), Kind: "report"}})
			// The statement has run, even if its rows are no longer wanted.
			_, _ = s.sendRows(t.Rows, nil, nil)
		}
		if result.Message != "" {
			s.send(event{Message: result.Message})
		}
		for _, warning := range result.Warnings {
			s.send(event{Warning: warning})
		}
	}
	return err
}

func (s *script) query(ctx context.Context, sql string) error {
	rows, err := s.client.Query(ctx, sql)
	if err != nil {
		return err
	}
	header := rows.Header
	result := &table{Columns: columnsOf(header.Columns), Kind: "pull"}
	for _, i := range header.KeyColumns {
		result.Columns[i].Key = true
	}
	if header.Push {
		result.Kind, result.Changes = "push", header.Table
	}
	s.send(event{Table: result})
	if header.Push {
		return s.follow(rows)
	}
	return s.pull(rows)
}

func (s *script) pull(rows *client.Rows) error {
	defer s.warner(rows)()
	left := &allowance{rows: limits.ConsolePullRows, bytes: limits.ConsoleResultBytes}
	for batch, err := range rows.Batches() {
		if err != nil {
			return err
		}
		sent, err := s.sendRows(batch, nil, left)
		if err != nil {
			return err
		}
		if sent < len(batch) {
			s.send(event{Warning: fmt.Sprintf("These are the first %d rows. Narrow the query, or run it with sluice sql.", limits.ConsolePullRows-left.rows)})
			break
		}
	}
	return nil
}

func (s *script) follow(rows *client.Rows) error {
	header, count := rows.Header, int64(0)
	var keys []int32
	// With a LIMIT, each change was asked for and must stay in view.
	if header.Table && header.Limit == nil {
		keys = header.KeyColumns
	}
	// A push query may never end, so it warns at the first record of each reason.
	rows.OnSkipped = s.warner(rows)
	for batch, err := range rows.Batches() {
		if err == nil {
			_, err = s.sendRows(batch, keys, nil)
		}
		if err != nil {
			return err
		}
		count += int64(len(batch))
	}
	if header.Terminated(count) {
		return pb.ErrTerminated
	}
	s.send(event{Message: "The query has reached its LIMIT."})
	return nil
}

// warner returns a function that sends those of a query's warnings that it has not yet sent.
func (s *script) warner(rows *client.Rows) func() {
	warned := 0
	return func() {
		for _, warning := range rows.Warnings()[warned:] {
			s.send(event{Warning: warning})
			warned++
		}
	}
}

// allowance is what a pull query may still send.
type allowance struct{ rows, bytes int }

// take reports whether there was room for a row. A nil allowance has no end.
func (a *allowance) take(size int) bool {
	if a == nil {
		return true
	}
	if a.rows == 0 || a.bytes <= 0 {
		return false
	}
	a.rows, a.bytes = a.rows-1, a.bytes-size
	return true
}

// sendRows returns how many of the rows there was room for.
func (s *script) sendRows(batch []*pb.Row, keys []int32, left *allowance) (int, error) {
	var rows []row
	for _, r := range batch {
		converted, size := rowOf(r, keys)
		if !left.take(size) {
			break
		}
		rows = append(rows, converted)
	}
	if len(rows) == 0 {
		return 0, nil
	}
	return len(rows), s.ask(event{Rows: rows})
}
