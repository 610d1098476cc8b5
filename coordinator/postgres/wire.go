package postgres

import (
	"bufio"
	"errors"
	"io"
	"net"
	"os"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/sluice-sql/sluice/coordinator/postgres/pgsql"
)

// flushBytes is how much output gathers before it is written, unless the client is waiting for it.
const flushBytes = 32 << 10

// wire is the two directions of a connection.
type wire struct {
	conn    net.Conn
	input   *bufio.Reader
	backend *pgproto3.Backend
	output  []byte
	// broken is the first failure to write. Later output is dropped.
	broken error
}

func (w *wire) attach(conn net.Conn) {
	w.conn, w.input = conn, bufio.NewReader(conn)
	w.backend = pgproto3.NewBackend(w.input, nil)
	w.backend.SetMaxBodyLen(strangerBytes)
}

// peekedConn is a connection whose first bytes are in a buffer.
type peekedConn struct {
	net.Conn
	input io.Reader
}

func (c peekedConn) Read(p []byte) (int, error) { return c.input.Read(p) }

// send blocks while the client is behind, and that is all the flow control: the query's own stream then fills up in turn.
func (w *wire) send(message pgproto3.BackendMessage) {
	if w.broken == nil {
		w.output, w.broken = message.Encode(w.output)
	}
	if len(w.output) > flushBytes {
		w.flush()
	}
}

func (w *wire) flush() {
	if w.broken == nil && len(w.output) > 0 {
		_, w.broken = w.conn.Write(w.output)
	}
	if w.output = w.output[:0]; cap(w.output) > 4*flushBytes {
		w.output = nil
	}
}

// watch calls gone if the client hangs up before stop is called. What the client sends meanwhile stays unread.
func (w *wire) watch(gone func()) (stop func()) {
	done := make(chan struct{})
	go func() {
		defer close(done)
		var err error
		for err == nil {
			_, err = w.input.Peek(w.input.Buffered() + 1)
		}
		if !errors.Is(err, os.ErrDeadlineExceeded) && !errors.Is(err, bufio.ErrBufferFull) {
			gone()
		}
	}()
	return func() {
		_ = w.conn.SetReadDeadline(time.Unix(1, 0))
		<-done
		_ = w.conn.SetReadDeadline(time.Time{})
	}
}

// withoutNUL makes text fit for a field that a zero byte ends.
func withoutNUL(text string) string { return strings.ReplaceAll(text, "\x00", "\uFFFD") }

func (w *wire) sendNotice(severity string, code pgsql.Code, message string) {
	w.send(&pgproto3.NoticeResponse{Severity: severity, SeverityUnlocalized: severity, Code: string(code), Message: withoutNUL(message)})
}

func (w *wire) notify(message string) { w.sendNotice("NOTICE", pgsql.Success, message) }

func (w *wire) warn(messages ...string) {
	for _, message := range messages {
		w.sendNotice("WARNING", pgsql.Warning, message)
	}
}

func (w *wire) sendError(severity string, err error, detail string) {
	e := clientError(err)
	w.send(&pgproto3.ErrorResponse{
		Severity: severity, SeverityUnlocalized: severity, Code: string(e.Code),
		Message: withoutNUL(e.Message), Detail: detail, Hint: withoutNUL(e.Hint), Position: int32(e.Position),
	})
	w.flush()
}

// sendFatal says why the connection is about to close.
func (w *wire) sendFatal(err error) {
	_ = w.conn.SetWriteDeadline(time.Now().Add(time.Second))
	w.sendError("FATAL", err, "")
}
