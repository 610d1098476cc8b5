package rest

import (
	"context"
	"errors"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/sluice-sql/sluice/internal/base/lists"
	"github.com/sluice-sql/sluice/internal/data/types"
	"github.com/sluice-sql/sluice/proto/packed"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// result is a query whose header has come. It runs until its context ends.
type result struct {
	*pb.QueryHeader
	stream pb.SluiceService_QueryClient
	// first came with the header.
	first *pb.QueryResponse
	count int64
	// warnings describes the records that the query has left out so far, and told counts those that a row has carried.
	warnings []string
	told     int
}

func (s *server) open(ctx context.Context, body request, sqlField string) (*result, error) {
	session, err := s.session(ctx, body, sqlField)
	if err != nil {
		return nil, err
	}
	stream, err := s.sql.Query(ctx, &pb.QueryRequest{Sql: body.SQL, Session: session, Packed: true})
	if err != nil {
		return nil, err
	}
	response, err := stream.Recv()
	if errors.Is(err, io.EOF) {
		return nil, failf(codeBadRequest, "the query was terminated before it started")
	} else if err != nil {
		return nil, err
	}
	return &result{QueryHeader: response.Header, stream: stream, first: response}, nil
}

// each passes the rows on as they come, starting with the header's, of which there may be none.
func (r *result) each(deliver func([]*pb.Row) error) error {
	for response := r.first; ; {
		rows, err := packed.Decode(response.PackedRows)
		if err != nil {
			return err
		}
		rows = append(rows, response.Rows...)
		r.count += int64(len(rows))
		if response.Skipped != nil {
			r.warnings = pb.SkippedWarnings(response.Skipped)
		}
		if err := deliver(rows); err != nil {
			return err
		}
		if response, err = r.stream.Recv(); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
	}
}

// warningTrailer is the only place for warnings in a reply of bare rows.
const warningTrailer = "Sluice-Warning"

// setTrailer follows the end of the body.
func (r *result) setTrailer(w http.ResponseWriter) {
	for _, warning := range r.warnings {
		w.Header().Add(http.TrailerPrefix+warningTrailer, strconv.QuoteToASCII(warning))
	}
	if r.warnings != nil {
		// A short reply that has not been flushed would be sent with a length, and so without trailers.
		_ = http.NewResponseController(w).Flush()
	}
}

func (r *result) lastWord(message string) object {
	if r.warnings == nil {
		return object{"finalMessage", message}
	}
	return object{"finalMessage", message, "warnings", r.warnings}
}

func (r *result) isPrint() bool { return r.QueryId == "" }

func (r *result) isTablePull() bool { return r.Table && !r.Push }

// schema spells the columns as SQL. Only a pull query of a table marks its keys.
func (r *result) schema() string {
	var columns []string
	for i, column := range types.FieldsFromProto(r.Columns) {
		if columns = append(columns, column.String()); r.isTablePull() && slices.Contains(r.KeyColumns, int32(i)) {
			columns[i] += " KEY"
		}
	}
	return strings.Join(columns, ", ")
}

func (s *server) query(w http.ResponseWriter, r *http.Request) error {
	media, err := negotiate(r, mediaV1, mediaJSON, mediaDelimited, mediaProtobuf)
	if err != nil {
		return err
	}
	var body request
	if err := ReadBody(w, r, &body); err != nil {
		return err
	}
	rows, err := s.open(r.Context(), body, "ksql")
	switch {
	case err != nil:
		return err
	case rows.isPrint():
		servePrint(startReply(w, mediaText), rows)
		return nil
	default:
		return serveElements(w, media, rows)
	}
}

func (s *server) queryStream(w http.ResponseWriter, r *http.Request) error {
	media, err := negotiate(r, mediaDelimited, mediaJSON, mediaV1, mediaProtobuf)
	if err != nil {
		return err
	}
	var body struct {
		SQL        string   `json:"sql"`
		Properties settings `json:"properties"`
		Variables  settings `json:"sessionVariables"`
	}
	if err := ReadBody(w, r, &body); err != nil {
		return err
	}
	rows, err := s.open(r.Context(), request{SQL: body.SQL, Properties: body.Properties, Variables: body.Variables}, "sql")
	switch {
	case err != nil:
		return err
	case rows.isPrint() && media != mediaDelimited:
		return failf(codeNotAcceptable, "PRINT answers in %s", mediaDelimited)
	case rows.isPrint():
		servePrint(startReply(w, media), rows)
		return nil
	case media == mediaV1 || media == mediaProtobuf:
		return serveElements(w, media, rows)
	default:
		// Some HTTP/2 clients parse each frame of a push query as one row.
		serveBare(startReply(w, media), rows, rows.Push && media == mediaDelimited && r.ProtoMajor == 2)
		return nil
	}
}

// serveElements writes a header, rows and a final message, each as an object whose member names its kind.
func serveElements(w http.ResponseWriter, media string, rows *result) error {
	header, write := object{"queryId", rows.QueryId, "schema", rows.schema()}, writeRow
	if media == mediaProtobuf {
		schema, writeProtobuf, err := newProtobufRows(rows.Columns)
		if err != nil {
			return failf(codeNotAcceptable, "the columns do not fit Protobuf: %v", err)
		}
		header, write = append(header, "protoSchema", schema), writeProtobuf
	}
	out := startReply(w, media)
	defer rows.setTrailer(w)
	defer out.end()
	out.element(object{"header", header})
	err := rows.each(func(batch []*pb.Row) error {
		for _, row := range batch {
			out.next()
			if err := write(&out.Writer, row); err != nil {
				out.open = false
				return err
			}
			if rows.Push && len(rows.warnings) > rows.told {
				// A push query may never end. ksqlDB's clients ignore a field that they do not know, but not an element.
				out.Buf = append(append(append(out.Buf[:len(out.Buf)-1], `,"warnings":`...), marshal(rows.warnings)...), '}')
				rows.told = len(rows.warnings)
			}
		}
		if !rows.Push {
			return out.write()
		}
		// A client that reads lines must get the last row now, and not when the next one comes.
		out.endLine()
		return out.flush()
	})
	switch {
	case err != nil:
		out.element(object{"errorMessage", failureOf(err)})
	case rows.isTablePull():
	case rows.Limit != nil && rows.count >= *rows.Limit:
		out.element(rows.lastWord("Limit Reached"))
	default:
		out.element(rows.lastWord("Query Completed"))
	}
	return nil
}

// serveBare writes a header and then rows as plain arrays, a form that cannot show a delete.
func serveBare(out *reply, rows *result, flushEachRow bool) {
	defer rows.setTrailer(out.w)
	defer out.end()
	out.element(object{
		"queryId", rows.QueryId,
		"columnNames", lists.Map(rows.Columns, (*pb.Field).GetName),
		"columnTypes", lists.Map(rows.Columns, func(column *pb.Field) string { return types.FromProto(column.Type).String() }),
	})
	err := rows.each(func(batch []*pb.Row) error {
		for _, row := range batch {
			if row.Tombstone {
				continue
			}
			if flushEachRow && len(out.Buf) > 0 {
				if err := out.flush(); err != nil {
					return err
				}
			}
			out.next()
			ksqlJSON.WriteArray(&out.Writer, row.Values)
		}
		if !rows.Push {
			return out.write()
		}
		return out.flush()
	})
	if err != nil {
		out.element(failureOf(err))
	}
}
