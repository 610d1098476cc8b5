package postgres

import (
	"context"
	"io"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/sluice-sql/sluice/coordinator/postgres/pgsql"
	"github.com/sluice-sql/sluice/internal/data/sqlvalue"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// sessionVerbs start the statements of PostgreSQL's that are answered here. Some of SET and SHOW are too.
var sessionVerbs = strings.Fields(`begin start commit end rollback abort savepoint release
	declare fetch move close copy reset discard deallocate unlisten`)

func (c *session) prepareCommand(ctx context.Context, from source) (s *statement, err error) {
	r := pgsql.NewReader(from.tokens)
	switch verb := r.Next().Text; verb {
	case "begin", "start", "commit", "end", "rollback", "abort", "savepoint", "release":
		s = c.prepareTransaction(verb, r)
	case "declare":
		s, err = c.prepareDeclare(ctx, from, r)
	case "fetch", "move":
		s = c.prepareFetch(verb == "move", r)
	case "close":
		s = c.prepareClose(r)
	case "copy":
		s, err = c.prepareCopy(ctx, from, r)
	case "set":
		s = c.prepareSet(r)
	case "show":
		s = c.prepareShow(r)
	case "reset":
		s = c.prepareReset(r)
	case "discard":
		s = c.prepareDiscard(r)
	case "deallocate":
		s = c.prepareDeallocate(r)
	case "unlisten": // Pools send it to reset a connection.
		r.Next()
		s = command("UNLISTEN", func(context.Context) error { return nil })
	}
	if err != nil {
		return nil, err
	}
	return s, r.Finish()
}

// prepareRows prepares the query inside DECLARE or COPY.
func (c *session) prepareRows(ctx context.Context, from source) (*statement, error) {
	if len(from.tokens) == 0 || routeOf(from.tokens) != toQuery && routeOf(from.tokens) != toCatalog {
		return nil, pgsql.Errorf(pgsql.SyntaxError, "expected a SELECT or a PRINT").At(pgsql.NewReader(from.tokens).Peek(0))
	}
	return c.prepare(ctx, from)
}

func (c *session) prepareDeclare(ctx context.Context, from source, r *pgsql.Reader) (*statement, error) {
	name := r.Name()
	r.Choose("asensitive", "insensitive")
	if r.At("scroll") || r.At("binary") {
		r.Fail(pgsql.Errorf(pgsql.FeatureNotSupported, "a cursor cannot be SCROLL or BINARY"))
	}
	r.Accept("no", "scroll")
	r.Expect("cursor")
	held := r.Accept("with", "hold")
	r.Accept("without", "hold")
	r.Expect("for")
	rest := r.Rest()
	if err := r.Finish(); err != nil {
		return nil, err
	}
	query, err := c.prepareRows(ctx, from.with(rest))
	if err != nil {
		return nil, err
	}
	query.size = len(from.text) + tokenBytes*len(rest)
	return &statement{parameters: query.parameters, run: func(ctx context.Context, arguments []*string) (*result, error) {
		cursor := &portal{statement: query, arguments: arguments, held: held || !c.transaction.open}
		if err := c.addPortal(name, cursor); err != nil {
			return nil, err
		}
		// It starts now, so a push query sees all that is written after DECLARE.
		if err := c.startPortal(ctx, cursor); err != nil {
			c.dropPortal(name)
			return nil, err
		}
		return &result{tag: "DECLARE CURSOR"}, nil
	}}, nil
}

func (c *session) prepareFetch(move bool, r *pgsql.Reader) *statement {
	count := int64(1)
	r.Choose("next", "forward")
	if r.Accept("all") {
		count = math.MaxInt64
	} else if r.Peek(0).Kind == pgsql.Number {
		count, _ = strconv.ParseInt(r.Next().Text, 10, 64)
	}
	if count == 0 || slices.ContainsFunc([]string{"-", "prior", "first", "last", "absolute", "relative", "backward"}, r.Peek(0).Is) && r.Peek(1).Kind != pgsql.End {
		r.Fail(pgsql.Errorf(pgsql.FeatureNotSupported, "a cursor only moves forward, by a whole number of rows"))
	}
	r.Choose("from", "in")
	name := r.Name()
	return &statement{lateColumns: !move, run: func(ctx context.Context, _ []*string) (*result, error) {
		fetched, err := c.fetch(ctx, name, count)
		if err != nil || !move {
			return fetched, err
		}
		skipped, err := c.each(ctx, fetched, math.MaxInt64, func(*pb.Row) error { return nil })
		return &result{tag: "MOVE " + strconv.FormatInt(skipped, 10)}, err
	}}
}

// fetch returns a result that takes its rows from a cursor as it is read.
func (c *session) fetch(ctx context.Context, name string, count int64) (*result, error) {
	cursor, err := c.findPortal(name)
	if err != nil {
		return nil, err
	}
	if cursor.statement.columns == nil && cursor.result == nil {
		return nil, pgsql.Errorf(pgsql.InvalidCursorName, "the portal %q is not that of a query", name)
	}
	if err := c.startPortal(ctx, cursor); err != nil {
		return nil, err
	}
	r := &result{columns: cursor.result.columns, tag: "FETCH", counted: true}
	r.refill = func(ctx context.Context) (err error) {
		if count == 0 {
			return io.EOF
		}
		if r.rows, err = cursor.result.next(ctx, count); err != nil {
			c.dropPortal(name)
			return err
		} else if len(r.rows) == 0 {
			return io.EOF
		}
		count -= int64(len(r.rows))
		return nil
	}
	return r, nil
}

func (c *session) prepareClose(r *pgsql.Reader) *statement {
	if r.Accept("all") {
		return command("CLOSE CURSOR ALL", func(context.Context) error { c.dropPortals(true); return nil })
	}
	name := r.Name()
	return command("CLOSE CURSOR", func(context.Context) error {
		_, err := c.findPortal(name)
		c.dropPortal(name)
		return err
	})
}

var copyEscapes = strings.NewReplacer(`\`, `\\`, "\t", `\t`, "\n", `\n`, "\r", `\r`)

// prepareCopy takes COPY (query) TO STDOUT, which is the one way to have psql print each row as it comes.
func (c *session) prepareCopy(ctx context.Context, from source, r *pgsql.Reader) (*statement, error) {
	opens, rest := r.Accept("("), r.Rest()
	end := len(rest) - 3
	if !opens || end < 0 || !pgsql.NewReader(rest[end:]).At(")", "to", "stdout") {
		return nil, pgsql.Errorf(pgsql.FeatureNotSupported, "the only COPY is COPY (query) TO STDOUT, without options").Suggest("load a file with sluice load")
	}
	query, err := c.prepareRows(ctx, from.with(rest[:end]))
	if err != nil {
		return nil, err
	}
	return &statement{parameters: query.parameters, run: func(ctx context.Context, arguments []*string) (*result, error) {
		rows, err := query.run(ctx, arguments)
		if err != nil {
			return nil, err
		}
		defer rows.close()
		count, err := c.copyOut(ctx, rows)
		return &result{tag: "COPY " + strconv.FormatInt(count, 10)}, err
	}}, nil
}

func (c *session) copyOut(ctx context.Context, rows *result) (int64, error) {
	c.send(&pgproto3.CopyOutResponse{ColumnFormatCodes: make([]uint16, len(rows.columns))})
	var line pgproto3.CopyData
	count, err := c.each(ctx, rows, math.MaxInt64, func(row *pb.Row) error {
		line.Data = line.Data[:0]
		for _, value := range row.Values {
			text := `\N`
			if !sqlvalue.IsNull(value) {
				text = copyEscapes.Replace(string(c.codec.appendText(c.codec.buffer[:0], value)))
			}
			line.Data = append(append(line.Data, text...), '\t')
		}
		line.Data[len(line.Data)-1] = '\n'
		c.send(&line)
		return nil
	})
	if err == nil {
		c.send(&pgproto3.CopyDone{})
	}
	return count, err
}

func (c *session) dropStatements() {
	for name := range c.statements {
		if name != "" {
			c.dropStatement(name)
		}
	}
}

func (c *session) prepareDeallocate(r *pgsql.Reader) *statement {
	if r.Accept("prepare"); r.Accept("all") {
		return command("DEALLOCATE ALL", func(context.Context) error { c.dropStatements(); return nil })
	}
	name := r.Name()
	return command("DEALLOCATE", func(context.Context) error {
		_, err := c.findStatement(name)
		c.dropStatement(name)
		return err
	})
}

func (c *session) prepareDiscard(r *pgsql.Reader) *statement {
	what := r.Choose("all", "plans", "sequences", "temp", "temporary")
	if what == "" {
		r.Expected("ALL")
	}
	return command("DISCARD "+strings.ToUpper(what), func(context.Context) error {
		if what == "all" {
			c.dropPortals(true)
			c.dropStatements()
			c.resetAll()
		}
		return nil
	})
}
