package restcases

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"google.golang.org/protobuf/encoding/prototext"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/dynamicpb"

	"github.com/sluice-sql/sluice/cli/sqltest/testcase"
	"github.com/sluice-sql/sluice/internal/data/types"
	"github.com/sluice-sql/sluice/internal/format/protofmt"
	"github.com/sluice-sql/sluice/internal/format/registry"
	"github.com/sluice-sql/sluice/plan/syntax"
)

// element is an entity of /ksql, or one object of a query's reply.
type element = map[string]any

// response has one field set.
type response struct {
	Admin      element   `json:"admin,omitempty"`
	Query      []element `json:"query,omitempty"`
	QueryProto []element `json:"queryProto,omitempty"`
}

// reply is what the server answered, and for a query to which SQL.
type reply struct {
	response
	sql string
}

func show(value any) string {
	text, _ := json.Marshal(value)
	return string(text)
}

func (c *restCase) checkResponses(ctx context.Context, s *sandbox, replies []reply) error {
	if len(replies) < len(c.Responses) {
		return fmt.Errorf("%d responses are expected, but there were %d", len(c.Responses), len(replies))
	}
	for i, want := range c.Responses {
		if err := s.checkResponse(ctx, want, replies[i]); err != nil {
			return fmt.Errorf("response %d: %w\n  %s\n  - %s\n  + %s", i+1, err, replies[i].sql, show(want), show(replies[i].response))
		}
	}
	return nil
}

func (s *sandbox) checkResponse(ctx context.Context, want response, got reply) error {
	switch {
	case want.Admin != nil && got.Admin != nil:
		if !covers(want.Admin, got.Admin) {
			return errors.New("the entity differs")
		}
		return nil
	case want.Query != nil && got.Query != nil:
		return s.checkQuery(ctx, want.Query, got)
	case want.QueryProto != nil && got.QueryProto != nil:
		return checkProtobuf(want.QueryProto, got.QueryProto)
	default:
		return errors.New("it is of another kind")
	}
}

// covers says whether got has all that want gives. A name such as "queryId|starts_with" is about ksqlDB's own ids.
func covers(want, got any) bool {
	switch want := want.(type) {
	case element:
		got, ok := got.(element)
		for name, member := range want {
			ok = ok && (strings.HasPrefix(name, "queryId|") || covers(member, got[name]))
		}
		return ok
	case []any:
		got, ok := got.([]any)
		return ok && slices.EqualFunc(want, got, covers)
	default:
		return reflect.DeepEqual(want, got)
	}
}

// splitRows parts the rows of a reply from its other elements.
func splitRows(elements []element) (rows, frame []any) {
	for _, e := range elements {
		if row, ok := e["row"]; ok {
			rows = append(rows, row)
		} else {
			frame = append(frame, e)
		}
	}
	return rows, frame
}

// rowsOf checks all but the content of the rows, which it returns.
func rowsOf(want, got []element) (wantRows, gotRows []any, err error) {
	wantRows, wantFrame := splitRows(want)
	gotRows, gotFrame := splitRows(got)
	if !covers(wantFrame, gotFrame) {
		return nil, nil, errors.New("the header or the ending differs")
	} else if len(wantRows) != len(gotRows) {
		return nil, nil, fmt.Errorf("%d rows are expected, but there were %d", len(wantRows), len(gotRows))
	}
	return wantRows, gotRows, nil
}

// pairUp finds a different one of pool for each of the rows.
func pairUp(rows, pool []any, same func(row, candidate any) bool) error {
	pool = slices.Clone(pool)
	for _, row := range rows {
		i := slices.IndexFunc(pool, func(candidate any) bool { return same(row, candidate) })
		if i < 0 {
			return fmt.Errorf("nothing matches the row %s", show(row))
		}
		pool = slices.Delete(pool, i, i+1)
	}
	return nil
}

func (s *sandbox) checkQuery(ctx context.Context, want []element, got reply) error {
	wantRows, gotRows, err := rowsOf(want, got.Query)
	if err != nil {
		return err
	}
	// A LIMIT leaves open which rows of a table come. Only such a reply has no final message.
	if query, ok := s.parse(got.sql)[0].(*syntax.Query); ok && query.Limit != nil && got.Query[len(got.Query)-1]["finalMessage"] == nil {
		query.Limit = nil
		unlimited, err := s.query(ctx, syntax.Format(query), nil)
		if err != nil {
			return err
		}
		all, _ := splitRows(unlimited)
		return pairUp(gotRows, all, reflect.DeepEqual)
	}
	explained, err := s.inspect(ctx, "EXPLAIN "+got.sql)
	if err != nil {
		return err
	}
	columns := types.FieldsFromProto(explained.GetQueries().Queries[0].Columns)
	return pairUp(wantRows, gotRows, func(want, got any) bool { return sameRow(columns, want, got) })
}

func sameRow(columns []types.Field, want, got any) bool {
	w, _ := want.(element)
	g, _ := got.(element)
	wantValues, _ := w["columns"].([]any)
	gotValues, _ := g["columns"].([]any)
	same := len(wantValues) == len(columns) && len(gotValues) == len(columns) && (w["tombstone"] == true) == (g["tombstone"] == true)
	for i, column := range columns {
		same = same && testcase.Matcher{}.Value(column.Name, column.Type, wantValues[i], gotValues[i]) == nil
	}
	return same
}

// checkProtobuf reads rows, expected in the text format, by the schema that the header gives.
func checkProtobuf(want, got []element) error {
	wantRows, gotRows, err := rowsOf(want, got)
	if err != nil {
		return err
	}
	header, _ := got[0]["header"].(element)
	schema, err := protofmt.Parse(&registry.Schema{Type: registry.Protobuf, Text: fmt.Sprint(header["protoSchema"])})
	if err != nil {
		return err
	}
	message, err := schema.Message("")
	if err != nil {
		return err
	}
	return pairUp(wantRows, gotRows, func(want, got any) bool {
		row, _ := got.(element)
		data, err := base64.StdEncoding.DecodeString(fmt.Sprint(row["protobufBytes"]))
		w, g := dynamicpb.NewMessage(message), dynamicpb.NewMessage(message)
		return errors.Join(err, prototext.Unmarshal([]byte(fmt.Sprint(want)), w), proto.Unmarshal(data, g)) == nil && proto.Equal(sortMaps(w), sortMaps(g))
	})
}

// sortMaps orders the entries of each MAP, which these schemas give as a list of keys and values.
func sortMaps(m protoreflect.Message) proto.Message {
	m.Range(func(field protoreflect.FieldDescriptor, value protoreflect.Value) bool {
		switch {
		case field.Message() == nil:
		case !field.IsList():
			sortMaps(value.Message())
		default:
			items := make([]proto.Message, value.List().Len())
			for i := range items {
				items[i] = sortMaps(value.List().Get(i).Message())
			}
			if strings.HasSuffix(string(field.Message().Name()), "Entry") {
				slices.SortFunc(items, func(a, b proto.Message) int { return strings.Compare(prototext.Format(a), prototext.Format(b)) })
			}
			for i, item := range items {
				value.List().Set(i, protoreflect.ValueOfMessage(item.ProtoReflect()))
			}
		}
		return true
	})
	return m.Interface()
}
