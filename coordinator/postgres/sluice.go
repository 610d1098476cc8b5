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

	"github.com/sluice-sql/sluice/coordinator/postgres/catalog"
	"github.com/sluice-sql/sluice/coordinator/postgres/pgsql"
	"github.com/sluice-sql/sluice/coordinator/rpc"
	"github.com/sluice-sql/sluice/internal/base/limits"
	"github.com/sluice-sql/sluice/internal/base/lists"
	"github.com/sluice-sql/sluice/internal/data/sqlvalue"
	"github.com/sluice-sql/sluice/internal/data/types"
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
	run, isQuery := c.executeOne, routeOf(from.tokens) == toQuery
	if isQuery {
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
			if !isQuery || len(t.uses) == 0 || clientError(err).Code != pgsql.SyntaxOrAccessRule {
				return nil, err
			}
			// Planning may need a parameter's value, as for the unit of DATE_TRUNC. Many drivers only ask for columns once they have sent it.
			s.lateColumns, s.undescribed = true, err
		}
		s.parameters, s.columns = lists.Map(parameters, func(p parameter) uint32 { return p.oid }), resultColumns(header)
	}
	s.run = func(ctx context.Context, arguments []*string) (*result, error) {
		bound, values, err := bindArguments(from, t, parameters, arguments)
		if err != nil {
			return nil, err
		}
		r, err := run(ctx, bound, values)
		if err == nil || from.prepared {
			return r, err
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

// bindArguments returns the value for each ?, and the SQL to go with them. That is t unless there is a list, which
// needs a ? for each element, or a NULL, which Sluice would take for a bare one without a type.
func bindArguments(from source, t *translation, parameters []parameter, arguments []*string) (_ *translation, values []*pb.Value, err error) {
	given, plain := make([]*pb.Value, len(parameters)), true
	size := 0
	for _, u := range t.uses {
		// Sluice gets a copy for each use.
		if argument := arguments[u.index]; argument != nil {
			if size += len(*argument); size > limits.PostgresMessageBytes {
				return nil, nil, pgsql.Errorf(pgsql.ProgramLimitExceeded, "the parameters, counted at each use, are longer than the limit of %d bytes", limits.PostgresMessageBytes)
			}
		}
		if given[u.index], err = parameters[u.index].value(arguments[u.index]); err != nil {
			return nil, nil, inParameter(u.index, err)
		}
		values = append(values, given[u.index])
		plain = plain && !u.list && (arguments[u.index] != nil || t.verb == "INSERT")
	}
	if plain {
		return t, values, nil
	}
	values = nil
	t, err = translateWith(from, func(u use) string {
		elements := []*pb.Value{given[u.index]}
		if u.list {
			elements = given[u.index].GetArray().GetValues()
		}
		if elements = slices.DeleteFunc(slices.Clone(elements), sqlvalue.IsNull); len(elements) == 0 {
			typ := parameters[u.index].typeIn(u)
			if typ.GetKind() == pb.TypeKind_TYPE_KIND_UNSPECIFIED {
				typ = types.String.Proto()
			}
			return "CAST(NULL AS " + types.FromProto(typ).String() + ")"
		}
		values = append(values, elements...)
		return "?" + strings.Repeat(", ?", len(elements)-1)
	})
	return t, values, err
}

// describe settles the type of each of the client's parameters.
func (c *session) describe(ctx context.Context, t *translation, declared []uint32) ([]parameter, *pb.QueryHeader, error) {
	parameters := make([]parameter, t.parameterCount(declared))
	for i, oid := range declared {
		parameters[i] = declaredParameter(oid)
	}
	response, err := c.inferTypes(ctx, t, parameters)
	// A parameter has one type in all its places, and the columns may depend on that.
	if err == nil && slices.ContainsFunc(t.uses, repeatedUse()) {
		response, err = c.inferTypes(ctx, t, parameters)
	}
	for i, p := range parameters {
		parameters[i].oid = cmp.Or(p.oid, oidOf(p.typ))
	}
	return parameters, response.GetHeader(), err
}

func repeatedUse() func(use) bool {
	seen := map[int]int{}
	return func(u use) bool { seen[u.index]++; return seen[u.index] > 1 }
}

func (c *session) inferTypes(ctx context.Context, t *translation, parameters []parameter) (*pb.DescribeResponse, error) {
	given := lists.Map(t.uses, func(u use) *pb.Type { return cmp.Or(parameters[u.index].typeIn(u), &pb.Type{}) })
	response, err := c.server.sluice.Describe(ctx, &pb.DescribeRequest{Sql: t.sql, Session: c.sluice, Parameters: given})
	if err != nil {
		return nil, placed(err, t)
	}
	if len(response.Parameters) != len(t.uses) {
		return nil, pgsql.Errorf(pgsql.SyntaxError, "a parameter cannot stand there")
	}
	for i, u := range t.uses {
		switch p, found := &parameters[u.index], response.Parameters[i]; {
		case u.list && p.typ == nil:
			p.oid, p.typ = cmp.Or(p.oid, catalog.ArrayType(oidOf(found))), &pb.Type{Kind: pb.TypeKind_TYPE_KIND_ARRAY, Element: found}
		case u.list && p.typ.Element == nil:
			return nil, pgsql.Errorf(pgsql.SyntaxOrAccessRule, "ANY needs an array, and parameter $%d is not one", u.index+1)
		case found.Kind != given[i].Kind:
			p.typ = found
		}
	}
	return response, nil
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
		if errors.Is(err, io.EOF) && header.Terminated(r.taken) {
			return pgsql.Errorf(pgsql.OperatorIntervention, "%v", pb.ErrTerminated)
		} else if err != nil {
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
