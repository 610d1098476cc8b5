package postgres

import (
	"context"
	"slices"

	"github.com/sluice-sql/sluice/coordinator/postgres/catalog"
	"github.com/sluice-sql/sluice/coordinator/postgres/pgsql"
)

// source is one statement as a client has sent it.
type source struct {
	// text is the client's whole message, to which the tokens point.
	text   string
	tokens []pgsql.Token
	// prepared is set in the extended protocol, where declared has the types that the client has given to parameters, or 0.
	prepared bool
	declared []uint32
}

// with returns the source of a statement inside this one.
func (s source) with(tokens []pgsql.Token) source {
	s.tokens = tokens
	return s
}

// statement can run any number of times.
type statement struct {
	parameters []uint32
	// columns are those that the client is told of before it runs. They are nil if it gives no rows.
	columns []catalog.Column
	// lateColumns is set if they are only known from running it, which then changes nothing.
	lateColumns bool
	// undescribed says why a query cannot be described without the values of its parameters, if so.
	undescribed error
	// run takes PostgreSQL's text for each parameter, or nil for NULL.
	run  func(ctx context.Context, arguments []*string) (*result, error)
	size int
}

// command returns a statement that gives no rows.
func command(tag string, do func(context.Context) error) *statement {
	return &statement{run: func(ctx context.Context, _ []*string) (*result, error) { return &result{tag: tag}, do(ctx) }}
}

// route says who answers a statement.
type route uint8

const (
	toExecute route = iota
	toQuery
	toCatalog
	toSession
)

func routeOf(tokens []pgsql.Token) route {
	first := tokens[0]
	switch {
	case first.Is("select"), first.Is("with"), first.Is("("):
		if catalog.Claims(tokens) {
			return toCatalog
		}
		return toQuery
	case first.Is("print"):
		return toQuery
	case first.Is("set") && !isSluiceSet(tokens), first.Is("show") && isSettingShow(tokens):
		return toSession
	case slices.ContainsFunc(sessionVerbs, first.Is):
		return toSession
	}
	return toExecute
}

func (c *session) prepare(ctx context.Context, from source) (*statement, error) {
	if i := slices.IndexFunc(from.tokens, isParameter); i >= 0 && !from.prepared {
		return nil, errNoValue(from.tokens[i])
	}
	switch routeOf(from.tokens) {
	case toCatalog:
		return c.prepareCatalog(ctx, from)
	case toSession:
		return c.prepareCommand(ctx, from)
	}
	return c.prepareSluice(ctx, from)
}

func isParameter(t pgsql.Token) bool { return t.Kind == pgsql.Parameter }

func errNoValue(parameter pgsql.Token) error {
	return pgsql.Errorf(pgsql.UndefinedParameter, "there is no value for the parameter $%.20s", parameter.Text).At(parameter)
}
