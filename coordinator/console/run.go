package console

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/sluice-sql/sluice/client"
	"github.com/sluice-sql/sluice/coordinator/rest"
	"github.com/sluice-sql/sluice/internal/base/limits"
	"github.com/sluice-sql/sluice/internal/base/lists"
	"github.com/sluice-sql/sluice/internal/data/display"
	"github.com/sluice-sql/sluice/internal/data/sqlvalue"
	"github.com/sluice-sql/sluice/internal/data/types"
	"github.com/sluice-sql/sluice/plan/sqlerror"
	"github.com/sluice-sql/sluice/plan/syntax"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// eventRows keeps a line of the reply quick to parse.
const eventRows = 500

// event is a line of the reply to a run. It has one field set.
type event struct {
	// Table starts a result, to which the Rows that follow belong.
	Table   *table      `json:"table,omitempty"`
	Rows    []row       `json:"rows,omitempty"`
	Message string      `json:"message,omitempty"`
	Warning string      `json:"warning,omitempty"`
	Error   string      `json:"error,omitempty"`
	Session *pb.Session `json:"session,omitempty"`
}

type table struct {
	Title   string   `json:"title"`
	Columns []column `json:"columns"`
	Push    bool     `json:"push"`
}

type column struct {
	Name string `json:"name"`
	Type string `json:"type"`
}

// row has its values as text, since JavaScript's numbers would round a BIGINT or a DECIMAL.
type row struct {
	Cells []*string `json:"cells"`
	// Key is set if the row takes the place of the last with the same one.
	Key     string `json:"key,omitempty"`
	Deleted bool   `json:"deleted,omitempty"`
}

// script is one run of the editor's text.
type script struct {
	client  *client.Client
	w       http.ResponseWriter
	started bool
}

// run runs statements in order, as the shell does, and stops at the first that fails.
func (s *console) run(w http.ResponseWriter, r *http.Request) error {
	var request struct {
		SQL     string
		Session *pb.Session
	}
	if err := rest.ReadBody(w, r, &request); err != nil {
		return err
	}
	w.Header().Set("Content-Type", "application/x-ndjson")
	run := &script{client: s.client.ResumeSession(request.Session), w: w}
	pieces := syntax.Split(request.SQL).Statements
	ctx := client.WithJoinedTables(r.Context(), syntax.JoinedTables(pieces, run.client.Variables())...)
	for _, piece := range pieces {
		err := run.statement(ctx, piece)
		if code := status.Code(err); !run.started && (code == codes.Unauthenticated || code == codes.PermissionDenied) {
			return err
		} else if err != nil {
			run.send(event{Error: sqlerror.Locate(err, "", request.SQL, piece).Error()})
			break
		}
	}
	return nil
}

// send ignores a failed write, which ends the request's context and so the run.
func (s *script) send(e event) {
	s.started = true
	_ = json.NewEncoder(s.w).Encode(e)
	_ = http.NewResponseController(s.w).Flush()
}

func (s *script) statement(ctx context.Context, piece syntax.Piece) error {
	parsed, err := piece.Parse(s.client.Variables())
	if err != nil {
		return err
	}
	switch parsed.(type) {
	case *syntax.Query, *syntax.Print:
		return s.query(ctx, piece.SourceText())
	}
	results, err := s.client.Exec(ctx, piece.SourceText())
	for _, result := range results {
		s.send(event{Session: s.client.Session()})
		for _, t := range result.Tables {
			s.send(event{Table: &table{Title: t.Title, Columns: lists.Map(t.Columns, columnOf)}})
			s.sendRows(t.Rows, nil)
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
	header, room := rows.Header, limits.ConsolePullRows
	s.send(event{Table: &table{Columns: lists.Map(header.Columns, columnOf), Push: header.Push}})
	var keys []int32
	// With a LIMIT, each change was asked for and must stay in view.
	if header.Push && header.Table && header.Limit == nil {
		keys = header.KeyColumns
	}
	// A push query may never end, so it warns at the first record of each reason.
	warned := 0
	warn := func() {
		for _, warning := range rows.Warnings()[warned:] {
			s.send(event{Warning: warning})
			warned++
		}
	}
	if header.Push {
		rows.OnSkipped = warn
	}
	defer warn()
	for batch, err := range rows.Batches() {
		if err != nil {
			return err
		}
		if !header.Push && len(batch) > room {
			s.sendRows(batch[:room], nil)
			s.send(event{Warning: fmt.Sprintf("These are the first %d rows. Narrow the query, or run it with sluice sql.", limits.ConsolePullRows)})
			break
		}
		room -= len(batch)
		s.sendRows(batch, keys)
	}
	return nil
}

func (s *script) sendRows(rows []*pb.Row, keys []int32) {
	for chunk := range slices.Chunk(rows, eventRows) {
		s.send(event{Rows: lists.Map(chunk, func(r *pb.Row) row {
			return row{Cells: lists.Map(r.Values, cellOf), Key: display.KeyText(r, keys), Deleted: r.Tombstone}
		})})
	}
}

func columnOf(field *pb.Field) column {
	return column{field.Name, types.FromProto(field.Type).String()}
}

func cellOf(value *pb.Value) *string {
	if sqlvalue.IsNull(value) {
		return nil
	}
	return new(shorten(display.PlainText(value)))
}

// shorten also spells out the characters that would hide or reorder the text around them.
func shorten(text string) string {
	if len(text) > limits.ConsoleValueBytes {
		text = strings.ToValidUTF8(text[:limits.ConsoleValueBytes], "") + "…"
	}
	return display.Printable(text)
}
