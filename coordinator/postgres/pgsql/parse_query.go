package pgsql

import (
	"slices"
	"strings"

	"github.com/sluice-sql/sluice/internal/base/limits"
)

// Parse returns the tree of a query.
func Parse(tokens []Token) (*Query, error) {
	p := parser{NewReader(tokens)}
	// Each level of the tree takes a token, so this also bounds its depth.
	if len(tokens) > limits.CatalogQueryTokens {
		p.Fail(Errorf(ProgramLimitExceeded, "the catalog query is longer than the limit of %d tokens", limits.CatalogQueryTokens))
	}
	q := p.query()
	return q, p.Finish()
}

type parser struct{ *Reader }

// reserved are the words that end an expression or a relation, and so are no alias without AS.
var reserved = strings.Fields(`all and as asc case cross desc distinct else end except fetch for from full group having in inner
	intersect into join left limit natural not offset on or order right select then union using when where window with`)

// IsReserved reports whether a word in lower case is a name only in quotes.
func IsReserved(word string) bool { return slices.Contains(reserved, word) }

func (p parser) atName() bool {
	t := p.Peek(0)
	return t.Kind == Quoted || t.Kind == Word && !IsReserved(t.Text)
}

func list[T any](p parser, item func() T) []T {
	items := []T{item()}
	for p.Accept(",") {
		items = append(items, item())
	}
	return items
}

func parenthesized[T any](p parser, inside func() T) T {
	p.Expect("(")
	defer p.Expect(")")
	return inside()
}

func (p parser) expressions() []*Expr { return list(p, p.expression) }

// columnNames reads names in parentheses, if any come.
func (p parser) columnNames() []string {
	if !p.At("(") {
		return nil
	}
	return parenthesized(p, func() []string { return list(p, p.Name) })
}

func (p parser) atSubquery() bool {
	if !p.At("(", "(", "select") {
		return p.At("(", "select") || p.At("(", "with") || p.At("(", "values")
	}
	// What follows the inner query tells ((SELECT ...) UNION ...) from a join or an expression in parentheses.
	after := 2
	for depth := 1; depth > 0 && p.Peek(after).Kind != End; after++ {
		if p.Peek(after).Is("(") {
			depth++
		} else if p.Peek(after).Is(")") {
			depth--
		}
	}
	return slices.ContainsFunc([]string{"union", "except", "intersect"}, p.Peek(after).Is)
}

func (p parser) subquery() *Query { return parenthesized(p, p.query) }

func (p parser) query() *Query {
	var with []CommonTable
	if p.Accept("with") {
		recursive := p.Accept("recursive")
		with = list(p, func() CommonTable {
			table := CommonTable{Name: p.Name(), Columns: p.columnNames(), Recursive: recursive}
			p.Expect("as")
			p.Accept("not")
			p.Accept("materialized")
			table.Query = p.subquery()
			return table
		})
	}
	q := p.operations(func() *Query { return p.operations(p.simpleQuery, "intersect") }, "union", "except")
	q.With, q.OrderBy = with, p.orderBy()
	for {
		switch {
		case p.Accept("limit", "all"):
		case p.Accept("limit"):
			q.Limit = p.expression()
		case p.Accept("offset"):
			q.Offset = p.expression()
			p.Choose("row", "rows")
		case p.Accept("fetch", "first"), p.Accept("fetch", "next"):
			q.Limit = p.primary()
			p.Choose("row", "rows")
			p.Expect("only")
		default:
			return q
		}
	}
}

func (p parser) operations(operand func() *Query, names ...string) *Query {
	q := operand()
	for name := p.Choose(names...); name != ""; name = p.Choose(names...) {
		q = &Query{Operation: name, All: p.Choose("all", "distinct") == "all", Left: q, Right: operand()}
	}
	return q
}

func (p parser) simpleQuery() *Query {
	switch {
	case p.At("("):
		return &Query{Operation: "nested", Left: p.subquery()}
	case p.Accept("values"):
		return &Query{Values: list(p, func() []*Expr { return parenthesized(p, p.expressions) })}
	}
	p.Expect("select")
	s := &Select{}
	if p.Accept("distinct", "on") {
		s.DistinctOn = parenthesized(p, p.expressions)
	} else {
		s.Distinct = p.Choose("distinct", "all") == "distinct"
	}
	s.Items = list(p, func() Item { return Item{p.expression(), p.alias()} })
	if p.Accept("from") {
		for s.From = p.joins(); p.Accept(","); {
			s.From = &From{Join: "inner", Left: s.From, Right: p.joins()}
		}
	}
	if p.Accept("where") {
		s.Where = p.expression()
	}
	if p.Accept("group", "by") {
		s.GroupBy = p.expressions()
	}
	if p.Accept("having") {
		s.Having = p.expression()
	}
	return &Query{Select: s}
}

func (p parser) alias() string {
	if p.Accept("as") || p.atName() {
		return p.Name()
	}
	return ""
}

func (p parser) orderBy() []Order {
	if !p.Accept("order", "by") {
		return nil
	}
	return list(p, func() Order {
		o := Order{Expr: p.expression(), Descending: p.Choose("asc", "desc") == "desc"}
		o.NullsFirst = p.Accept("nulls", "first") || !p.Accept("nulls", "last") && o.Descending
		return o
	})
}

func (p parser) joins() *From {
	from := p.relation()
	for {
		join := &From{At: p.Peek(0), Left: from, Join: p.Choose("inner", "left", "right", "full", "cross")}
		if join.Join == "" && !p.At("join") {
			return from
		}
		p.Accept("outer")
		p.Expect("join")
		join.Right = p.relation()
		switch {
		case join.Join == "cross":
		case p.Accept("using"):
			join.Using = p.columnNames()
		default:
			p.Expect("on")
			join.On = p.expression()
		}
		if join.Join == "" || join.Join == "cross" {
			join.Join = "inner"
		}
		from = join
	}
}

func (p parser) relation() *From {
	p.Choose("lateral", "only")
	from := &From{At: p.Peek(0)}
	switch {
	case p.atSubquery():
		from.Query = p.subquery()
	case p.At("("):
		if from = parenthesized(p, p.joins); from.Join != "" {
			return from
		}
	default:
		for from.Name = p.Name(); p.Accept("."); {
			from.Schema, from.Name = from.Name, p.Name()
		}
		if p.At("(") {
			from.Function = p.call(from.At, from.Name)
			from.Ordinality = p.Accept("with", "ordinality")
		}
	}
	if alias := p.alias(); alias != "" {
		from.Alias, from.Columns = alias, p.columnNames()
	}
	return from
}
