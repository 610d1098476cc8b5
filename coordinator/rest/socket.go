package rest

import (
	"context"
	"net/http"
	"strings"

	"github.com/coder/websocket"
	"github.com/go-faster/jx"

	"github.com/sluice-sql/sluice/internal/base/lists"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// closeReasonBytes is what fits in a WebSocket's close frame.
const closeReasonBytes = 123

func (s *server) socketQuery(w http.ResponseWriter, r *http.Request) error {
	if !strings.EqualFold(r.Header.Get("Upgrade"), "websocket") {
		return failf(codeBadRequest, "%s is a WebSocket", r.URL.Path)
	}
	ctx, cancel := context.WithCancel(r.Context())
	defer cancel()
	// The query starts before the upgrade, while credentials can still be refused with a status.
	rows, err := s.openSocketQuery(ctx, r)
	if err != nil && (failureOf(err).Code == codeUnauthenticated || failureOf(err).Code == codeForbidden) {
		return err
	}
	conn, refusal := websocket.Accept(w, r, nil)
	if refusal != nil {
		return nil // Accept has answered.
	}
	defer func() { _ = conn.CloseNow() }()
	context.AfterFunc(conn.CloseRead(ctx), cancel)
	send := func(frame []byte) error { return conn.Write(ctx, websocket.MessageText, frame) }
	if err == nil {
		err = sendFrames(send, rows)
	}
	code, reason := websocket.StatusNormalClosure, "done"
	if err != nil {
		f := failureOf(err)
		code, reason = closeCode(f, rows != nil), f.Message
	}
	if send(marshal(object{"error", reason})) == nil {
		_ = conn.Close(code, strings.ToValidUTF8(reason[:min(len(reason), closeReasonBytes)], ""))
	}
	return nil
}

func (s *server) openSocketQuery(ctx context.Context, r *http.Request) (*result, error) {
	parameters := r.URL.Query()
	if version := parameters.Get("version"); version != "" && version != "1" {
		return nil, failf(codeBadRequest, "the only version is 1, not %q", version)
	}
	if !parameters.Has("request") {
		return nil, failf(codeBadRequest, `the URL needs the parameter "request"`)
	}
	var body request
	if err := decode([]byte(parameters.Get("request")), &body); err != nil {
		return nil, err
	}
	return s.open(ctx, body, "ksql")
}

func closeCode(f *failure, started bool) websocket.StatusCode {
	switch {
	case f.Code == codeCommandTimeout:
		return websocket.StatusTryAgainLater
	case !started && f.Code < codeServerError:
		return websocket.StatusUnsupportedData
	default:
		return websocket.StatusInternalError
	}
}

func sendFrames(send func([]byte) error, rows *result) error {
	var (
		frame jx.Writer
		p     printer
	)
	if !rows.isPrint() {
		if err := send(marshal(lists.Map(rows.Columns, describeField))); err != nil {
			return err
		}
	}
	return rows.each(func(batch []*pb.Row) error {
		for _, row := range batch {
			if frame.Reset(); rows.isPrint() {
				frame.RawStr(strings.Join(p.lines(row), "\n"))
			} else {
				_ = writeRow(&frame, row)
			}
			if err := send(frame.Buf); err != nil {
				return err
			}
		}
		return nil
	})
}
