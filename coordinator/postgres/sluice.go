package postgres

import (
	"cmp"
	"context"
	"errors"
	"io"
	"slices"
	"strings"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/sluice-sql/sluice/coordinator/postgres/pgsql"
	"github.com/sluice-sql/sluice/coordinator/rpc"
	"github.com/sluice-sql/sluice/internal/base/lists"
	"github.com/sluice-sql/sluice/internal/data/sqlvalue"
	"github.com/sluice-sql/sluice/proto/packed"
	"github.com/sluice-sql/sluice/proto/pipeline"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// prepareSluice prepares a statement that the gRPC API runs.
func (c *session) prepareSluice(ctx context.Context, from source) (*statement, error) {
	t, err := translate(from)
	if err != nil {
		return nil, err
	}
	run := c.executeOne
	if routeOf(from.tokens) == toQuery {
		run = c.query
	}
	s := &statement{lateColumns: t.inspects()}
	var parameters []parameter
	if from.prepared {
		var header *pb.QueryHeader
		if parameters, header, err = c.describe(ctx, t, from.declared); err != nil {
			if typed, changed := c.typeConstants(ctx, from, t, err); changed {
				return c.prepareSluice(ctx, typed)
			}
			return nil, err
		}
		s.parameters, s.columns = lists.Map(parameters, func(p parameter) uint32 { return p.oid }), resultColumns(header)
	}
	s.run = func(ctx context.Context, arguments []*string) (*result, error) {
		values := make([]*pb.Value, len(t.order))
		for i, index := range t.order {
			var err error
			if values[i], err = parameters[index].value(arguments[index]); err != nil {
				return nil, inParameter(index, err)
			}
		}
		r, err := run(ctx, t, values)
		if err == nil {
			return r, nil
		}
		typed, changed := c.typeConstants(ctx, from, t, err)
		if !changed {
			return nil, err
		}
		retry, err := translate(typed)
		if err != nil {
			return nil, err
		}
		return run(ctx, retry, values)
	}
	return s, nil
}

// describe settles the type of each of the client's parameters.
func (c *session) describe(ctx context.Context, t *translation, declared []uint32) ([]parameter, *pb.QueryHeader, error) {
	parameters := make([]parameter, t.parameterCount(declared))
	for i, oid := range declared {
		parameters[i] = declaredParameter(oid)
	}
	for {
		given := lists.Map(t.order, func(index int) *pb.Type { return cmp.Or(parameters[index].typ, &pb.Type{}) })
		response, err := c.server.sluice.Describe(ctx, &pb.DescribeRequest{Sql: t.sql, Session: c.sluice, Parameters: given})
		if err != nil {
			return nil, nil, placed(err, t)
		}
		if len(response.Parameters) != len(t.order) {
			return nil, nil, pgsql.Errorf(pgsql.SyntaxError, "a parameter cannot stand there")
		}
		for i, index := range t.order {
			if found := response.Parameters[i]; found.Kind != given[i].Kind {
				parameters[index].typ = found
			}
		}
		// A parameter that is used twice has one type, which its other place must then be described with.
		settled := true
		for i, index := range t.order {
			settled = settled && (given[i].Kind != pb.TypeKind_TYPE_KIND_UNSPECIFIED || parameters[index].typ.GetKind() == response.Parameters[i].Kind)
		}
		if settled {
			for i, p := range parameters {
				parameters[i].oid = cmp.Or(p.oid, oidOf(p.typ))
			}
			return parameters, response.Header, nil
		}
	}
}

// query starts a SELECT or a PRINT, and returns once its header has come.
func (c *session) query(ctx context.Context, t *translation, parameters []*pb.Value) (*result, error) {
	request := &pb.QueryRequest{Sql: t.sql, Session: c.sluice, Parameters: parameters, Packed: true}
	r := &result{tag: "SELECT", counted: true}
	if t.mayLookUp && proto.Size(request) <= pipeline.LookupBytes {
		answer := c.lookups.Call(ctx, func(id uint64) *pb.LookupRequest_Call { return &pb.LookupRequest_Call{Id: id, Query: request} })
		if response := answer.GetResult(); response != nil {
			r.columns = resultColumns(response.Header)
			return r, c.take(r, response, false)
		}
	}
	// The query outlasts this message if it is a cursor's.
	running, stop := context.WithCancel(c.ctx)
	stream, err := c.server.sluice.Query(running, request)
	receive := func(ctx context.Context) (*pb.QueryResponse, error) {
		defer context.AfterFunc(ctx, stop)()
		defer c.watch(stop)()
		return stream.Recv()
	}
	var first *pb.QueryResponse
	if err == nil {
		first, err = receive(ctx)
	}
	if err != nil {
		stop()
		if errors.Is(err, io.EOF) {
			return nil, pgsql.Errorf(pgsql.OperatorIntervention, "the query was terminated before it started")
		}
		return nil, placed(err, t)
	}
	header := first.Header
	r.columns, r.stop = resultColumns(header), stop
	r.refill = func(ctx context.Context) error {
		if header.Push {
			c.flush()
		}
		response, err := receive(ctx)
		if err != nil {
			return placed(err, t)
		}
		return c.take(r, response, showsDeletes(header))
	}
	if err := c.take(r, first, showsDeletes(header)); err != nil {
		stop()
		return nil, err
	}
	return r, nil
}

var deletedValues = map[bool]*pb.Value{false: {Kind: &pb.Value_Boolean{}}, true: {Kind: &pb.Value_Boolean{Boolean: true}}}

// take gives a result the rows of a response, and passes its warnings on.
func (c *session) take(r *result, response *pb.QueryResponse, markDeletes bool) (err error) {
	if r.rows, err = packed.Decode(response.PackedRows); err != nil {
		return err
	}
	if r.rows = append(r.rows, response.Rows...); markDeletes {
		for _, row := range r.rows {
			row.Values = append(slices.Clip(row.Values), deletedValues[row.Tombstone])
		}
	}
	if response.Skipped != nil {
		c.warn(pb.SkippedWarnings(response.Skipped)...)
	}
	return nil
}

// execute runs statements that are not queries. With an error, it returns the outcomes of those before the one that failed.
func (c *session) execute(ctx context.Context, script []*translation, parameters []*pb.Value) ([]*pb.StatementResult, error) {
	if i := slices.IndexFunc(script, (*translation).writes); i >= 0 && c.isReadOnly() {
		return nil, &pgsql.Error{Code: pgsql.ReadOnlyTransaction, Message: "cannot run " + script[i].verb + " in a read-only transaction", Position: script[i].position}
	}
	response, err := c.server.sluice.Execute(ctx, &pb.ExecuteRequest{Sql: joinSQL(script), Session: c.sluice, Parameters: parameters})
	if err != nil {
		response = rpc.DetailOf[pb.ExecuteResponse](err)
	}
	c.sluice = cmp.Or(response.GetSession(), c.sluice)
	outcomes := response.GetResults()
	if len(outcomes) > len(script) {
		return nil, pgsql.Errorf(pgsql.SyntaxError, "each statement must end with a semicolon")
	}
	mayHaveRun := script
	switch status.Code(err) {
	case codes.InvalidArgument, codes.PermissionDenied, codes.Unauthenticated, codes.ResourceExhausted:
		mayHaveRun = script[:len(outcomes)]
	}
	if slices.ContainsFunc(mayHaveRun, (*translation).writes) {
		c.countWrite()
	}
	return outcomes, placed(err, script...)
}

// executeOne is for the extended protocol, where a statement has one result. Any further tables go as notices.
func (c *session) executeOne(ctx context.Context, t *translation, parameters []*pb.Value) (*result, error) {
	outcomes, err := c.execute(ctx, []*translation{t}, parameters)
	if err != nil {
		return nil, err
	}
	c.sendMessages(t, outcomes[0])
	r, tables := &result{tag: t.tag(outcomes[0].Records)}, outcomes[0].Tables
	if t.inspects() && len(tables) > 0 {
		r, tables = tableResult(tables[0]), tables[1:]
	}
	for _, table := range tables {
		c.notify(c.tableText(table))
	}
	return r, nil
}

// sendMessages passes on what a statement has to say beyond its tag.
func (c *session) sendMessages(t *translation, outcome *pb.StatementResult) {
	if outcome.Message != "" && outcome.Records == 0 && (t.writes() || t.inspects()) {
		c.notify(outcome.Message)
	}
	c.warn(outcome.Warnings...)
}

func tableResult(table *pb.ResultTable) *result {
	return &result{columns: resultColumns(&pb.QueryHeader{Columns: table.Columns}), rows: table.Rows, tag: "SELECT", counted: true}
}

func (c *session) tableText(table *pb.ResultTable) string {
	lines := []string{table.Title, strings.Join(lists.Map(table.Columns, (*pb.Field).GetName), " | ")}
	for _, row := range table.Rows {
		lines = append(lines, strings.Join(lists.Map(row.Values, func(v *pb.Value) string {
			if sqlvalue.IsNull(v) {
				return ""
			}
			return string(c.codec.appendText(nil, v))
		}), " | "))
	}
	return strings.TrimSpace(strings.Join(lines, "\n"))
}
