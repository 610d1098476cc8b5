package syntax

import "github.com/sluice-sql/sluice/internal/base/limits"

func (p *parser) query() *Query {
	start := p.peek(0)
	if p.queryDepth++; p.queryDepth > limits.QueryDepth {
		p.fail(start, "subqueries are nested beyond the limit of %d levels", limits.QueryDepth)
	}
	q := &Query{}
	if p.accept("WITH") {
		q.With = list(p, p.commonTable)
	}
	q.Selects = []*Select{p.selectClauses()}
	for p.accept("UNION") {
		if !p.accept("ALL") {
			p.accept("DISTINCT")
			q.Distinct = len(q.Selects) + 1
		}
		q.Selects = append(q.Selects, p.selectClauses())
	}
	if p.refuseForeign(); p.accept("ORDER", "BY") {
		q.OrderBy = list(p, p.orderItem)
	}
	if emit := p.peek(0); p.accept("EMIT") {
		final := p.choose("CHANGES", "FINAL") == "FINAL"
		q.Emit = &Emit{p.since(emit), final}
	}
	p.paging(q)
	if p.atClause() {
		p.fail(p.peek(0), "this %s is out of place", p.peek(0).text).
			suggest("the order is FROM, JOIN, WINDOW, WHERE, GROUP BY, PARTITION BY, HAVING, QUALIFY, UNION ALL, ORDER BY, EMIT, LIMIT")
	}
	p.queryDepth--
	q.Range = p.since(start)
	return q
}

var clauseOpenings = [][]string{
	{"JOIN"}, {"WINDOW"}, {"WHERE"}, {"GROUP"}, {"PARTITION", "BY"}, {"HAVING"}, {"UNION", "ALL"}, {"UNION", "SELECT"},
	{"UNION", "DISTINCT"}, {"USING", "("},
	{"ORDER", "BY"}, {"EMIT", "CHANGES"}, {"EMIT", "FINAL"}, {"LIMIT"}, {"GRACE", "PERIOD"},
}

// atClause tells the keywords that are not reserved from an alias.
func (p *parser) atClause() bool {
	for _, opening := range clauseOpenings {
		if p.at(opening...) {
			return true
		}
	}
	return p.atOffset() || p.atFetch() || p.atQualify()
}

func (p *parser) atAlias() bool {
	p.refuseForeign()
	return p.accept("AS") || p.peek(0).isName() && !p.atClause()
}

// atSubquery tells a subquery from a list of values.
func (p *parser) atSubquery() bool { return p.at("(", "SELECT") || p.at("(", "WITH") }

func (p *parser) subquery() *Query {
	p.expect("(")
	q := p.query()
	p.expect(")")
	return q
}

func (p *parser) commonTable() *CommonTable {
	name := p.sourceName()
	p.expect("AS")
	q := p.subquery()
	return &CommonTable{p.since(name), name, q}
}

func (p *parser) selectClauses() *Select {
	start := p.peek(0)
	p.expect("SELECT")
	defer func(outer windows) { p.windows = outer }(p.windows)
	p.windows = windows{}
	p.refuseForeign()
	distinct := p.at("DISTINCT") && p.accept("DISTINCT")
	s := &Select{Distinct: distinct, Items: list(p, p.selectItem)}
	if ends := p.peek(0).kind == endToken || p.at(";") || p.at(")") || p.atClause() && !p.at("JOIN"); !ends {
		p.from(s)
	}
	if window := p.peek(0); !p.atNamedWindows() && p.accept("WINDOW") {
		s.Window = p.window(window)
	}
	if p.accept("WHERE") {
		s.Where = p.expression()
	}
	if p.accept("GROUP") {
		s.GroupBy = p.keyList()
	}
	if p.accept("PARTITION") {
		s.PartitionBy = p.keyList()
	}
	if p.accept("HAVING") {
		s.Having = p.expression()
	}
	p.windowsAndQualify(s)
	s.Range = p.since(start)
	return s
}

func (p *parser) from(s *Select) {
	p.expect("FROM")
	s.From = p.relation()
	last, afterComma := s.From, false
	for {
		afterComma = afterComma || p.at(",")
		join := p.join(last)
		if join == nil {
			return
		}
		if afterComma && (join.Kind == RightJoin || join.Kind == FullJoin) {
			// The standard would have it join only what follows the comma.
			p.fail(join, "a %s JOIN cannot follow a comma in FROM", join.Kind).suggest("write CROSS JOIN for the comma, or put the outer join in a subquery")
		}
		s.Joins, last = append(s.Joins, join), join.Right
	}
}

func (p *parser) selectItem() *SelectItem {
	start := p.peek(0)
	item := &SelectItem{}
	switch {
	case p.accept("*"):
		item.Star = true
	case p.peek(1).is(".") && p.peek(2).is("*"):
		item.Star, item.Source = true, p.sourceName()
		p.expect(".", "*")
	default:
		item.Expr = p.expression()
		if levelOf(item.Expr) == primaryLevel && p.accept("->", "*") {
			item.Star = true
		} else if item.Header = p.header(); item.Header == nil && p.atAlias() {
			item.Alias = p.name("an alias")
		}
	}
	item.Range = p.since(start)
	return item
}

// header reads an optional "AS HEADER(...)". Without the parenthesis, HEADER is an alias like any other.
func (p *parser) header() *Header {
	if !p.at("AS", "HEADER", "(") {
		return nil
	}
	start := p.peek(1)
	p.expect("AS", "HEADER", "(")
	h := &Header{All: p.accept("*")}
	if !h.All {
		h.Key = p.stringLiteral("the key of a header").Text
	}
	p.expect(")")
	h.Range = p.since(start)
	return h
}

func (p *parser) relation() *Relation {
	start := p.peek(0)
	if p.relations++; p.relations > limits.QueryRelations {
		p.fail(start, "the statement reads more than the limit of %d sources", limits.QueryRelations)
	}
	r := &Relation{}
	switch p.refuseForeign(); {
	case p.at("CHANGES", "("):
		p.changes(r)
	case p.at("("):
		r.Subquery = p.subquery()
	default:
		r.Name = p.sourceName()
	}
	if p.atAlias() {
		r.Alias = p.name("the name of a stream or table")
	}
	r.Range = p.since(start)
	return r
}

// join reads a join that follows a relation, or returns nil.
func (p *parser) join(previous *Relation) *Join {
	start := p.peek(0)
	j := &Join{Kind: InnerJoin}
	// CROSS is not reserved, so it has been read as an alias if it could be one. It is one if a condition follows.
	aliasIsCross := p.peek(-1).is("CROSS") && !p.peek(-2).is("AS") && previous.Alias.Value == "CROSS" && start.is("JOIN")
	cross := start.is(",") || start.is("CROSS")
	switch {
	case start.is(","):
		p.advance()
	case cross:
		p.expect("CROSS", "JOIN")
	case p.accept("LEFT"), p.accept("RIGHT"), p.accept("FULL"):
		j.Kind = JoinKind(start.text)
		p.accept("OUTER")
		p.expect("JOIN")
	case p.accept("INNER"):
		p.expect("JOIN")
	case !p.accept("JOIN"):
		return nil
	}
	j.Right = p.relation()
	if within := p.peek(0); p.accept("WITHIN") {
		j.Within = p.within(within)
	} else if p.at("GRACE") {
		p.fail(within, "GRACE PERIOD needs a WITHIN clause before it")
	}
	switch {
	case cross:
	case p.accept("USING"):
		j.Using = parenthesized(p, func() Name { return p.name("the name of a column") })
	case aliasIsCross && !p.at("ON"):
		previous.Alias = Name{}
	default:
		p.expect("ON")
		j.On = p.expression()
	}
	j.Range = p.since(start)
	return j
}

func (p *parser) within(start Node) *Within {
	w := &Within{}
	if p.accept("(") {
		w.Before = p.duration()
		p.expect(",")
		w.After = p.duration()
		p.expect(")")
	} else {
		w.Before = p.duration()
		w.After = w.Before
	}
	if p.accept("GRACE") {
		p.expect("PERIOD")
		w.Grace = p.duration()
	}
	w.Range = p.since(start)
	return w
}

// keyList reads the rest of GROUP BY or PARTITION BY.
func (p *parser) keyList() []Expr {
	p.expect("BY")
	if p.atParenthesizedList() {
		return parenthesized(p, p.expression)
	}
	return list(p, func() Expr {
		key := p.expressionAt(concatLevel)
		if t := p.peek(0); p.at("AND") || p.at("OR") || p.predicate(key, key) != nil {
			p.fail(t, "a key ends before %s", t.describe()).suggest("separate keys with commas, or put a condition in parentheses")
		}
		return key
	})
}

// atParenthesizedList tells "(a, b)" from "(a + b) * c".
func (p *parser) atParenthesizedList() bool {
	if !p.at("(") {
		return false
	}
	for i, depth := 1, 1; depth > 0 && p.peek(i).kind != endToken; i++ {
		switch t := p.peek(i); {
		case t.is("(") || t.is("["):
			depth++
		case t.is(")") || t.is("]"):
			depth--
		case t.is(",") && depth == 1:
			return true
		}
	}
	return false
}

func (p *parser) orderItem() *OrderItem {
	start := p.peek(0)
	e := p.expression()
	descending := !p.accept("ASC") && p.accept("DESC")
	nullsFirst := p.accept("NULLS") && p.choose("FIRST", "LAST") == "FIRST"
	return &OrderItem{p.since(start), e, descending, nullsFirst}
}
