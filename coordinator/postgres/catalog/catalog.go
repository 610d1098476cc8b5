// Package catalog answers queries of pg_catalog and information_schema, as PostgreSQL 15 would if
// Sluice's streams, tables and views were its own.
//
// Each client asks in its own words, with correlated subqueries, arrays and functions that Sluice's
// SQL lacks. So this is a small interpreter of PostgreSQL's SELECT. It knows every system relation,
// and most of them are empty. A function that it does not know fails only if a row reaches it.
//
// Use [Claims] to tell such a query from one of Sluice's, [Prepare] to learn its types, and
// [Query.Run] for its rows. Values come and go as PostgreSQL's text. A Query is safe to share.
package catalog

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/sluice-sql/sluice/coordinator/postgres/pgsql"
	"github.com/sluice-sql/sluice/internal/base/lists"
)

// Version is the release of PostgreSQL whose catalog this is. Clients word their queries by it.
const Version, VersionNumber = "15.0", "150000"

// Schema is the one schema, which holds all of Sluice's streams, tables and views.
const Schema = "public"

// Session is what a query can learn of the connection that it runs in.
type Session interface {
	User() string
	Database() string
	ProcessID() uint32
	// Settings returns each setting's value by its name, in the usual spelling of that.
	Settings() map[string]string
	Set(ctx context.Context, name, value string, local bool) error
	Relations(context.Context) ([]Relation, error)
}

// Relation is a stream, a table or a view.
type Relation struct {
	Name, Comment string
	// Definition is the SELECT of a view, and is empty for any other.
	Definition string
	Writable   bool
	Columns    []Column
}

// Column is a column of a relation or of a result.
type Column struct {
	Name string
	Type uint32
	// Modifier is a numeric's precision and scale as PostgreSQL packs them, and otherwise -1.
	Modifier int32
	// Key is set in a relation's primary key.
	Key     bool
	Comment string
}

// Claims reports whether a query is about the catalog or the session: it reads a system
// relation, or it reads nothing and calls one of PostgreSQL's functions that Sluice does not have.
func Claims(tokens []pgsql.Token) bool {
	readsSource, callsSystem := false, false
	for r, previous := pgsql.NewReader(tokens), (pgsql.Token{}); r.Peek(0).Kind != pgsql.End; {
		t := r.Next()
		if !t.IsName() {
			previous = t
			continue
		}
		startsRelation := previous.Is("from") || previous.Is("join")
		switch {
		case r.At(".") && (t.Text == systemSchema || t.Text == standardSchema):
			return true
		case startsRelation && strings.HasPrefix(t.Text, "pg_") && systemRelations()[systemSchema+"."+t.Text] != nil:
			return true
		case r.At("("):
			callsSystem = callsSystem || strings.HasPrefix(t.Text, "pg_") || sessionFunctions[t.Text].call != nil || objectFunctions[t.Text].call != nil
		case startsRelation:
			readsSource = true
		case previous.Is("::"):
			callsSystem = callsSystem || strings.HasPrefix(t.Text, "reg")
		case !previous.Is("as"):
			callsSystem = callsSystem || slices.ContainsFunc(pgsql.BareFunctions, t.Is)
		}
		previous = t
	}
	return callsSystem && !readsSource
}

// Query is a catalog query whose names and types are checked.
type Query struct {
	Columns []Column
	// Parameters has the type of each.
	Parameters []uint32

	tree *pgsql.Query
}

// Prepare checks a query. It is given the types of the first parameters, with 0 for one that it is to work out.
func Prepare(ctx context.Context, tokens []pgsql.Token, parameters []uint32) (*Query, error) {
	tree, err := pgsql.Parse(tokens)
	if err != nil {
		return nil, err
	}
	r := newRun(ctx, parameters)
	q := &Query{tree: tree}
	for _, f := range r.query(tree, &scope{}).fields {
		q.Columns = append(q.Columns, Column{Name: f.name, Type: resultType(f.typ), Modifier: -1})
	}
	q.Parameters = lists.Map(r.parameterTypes, func(t uint32) uint32 { return resultType(cmp.Or(t, pgtype.TextOID)) })
	return q, r.err
}

// Run returns the rows. Among their values and the parameters, nil is NULL.
func (q *Query) Run(ctx context.Context, session Session, parameters []*string) ([][]*string, error) {
	r := newRun(ctx, q.Parameters)
	r.session, r.parameters = session, parameters
	result := r.query(q.tree, &scope{})
	var rows [][]*string
	for _, values := range result.rows() {
		texts := make([]*string, len(values))
		for i, v := range values {
			if v != nil {
				texts[i] = new(r.text(v, result.fields[i].typ))
			}
		}
		rows = append(rows, texts)
	}
	return rows, r.err
}
