package syntax

// paging reads LIMIT or FETCH, and OFFSET, in either order.
func (p *parser) paging(q *Query) {
	q.Offset = p.offset()
	switch start := p.peek(0); {
	case p.accept("LIMIT", "ALL"):
	case p.accept("LIMIT"):
		q.Limit = p.rowCount(start, "the LIMIT")
	case p.atFetch():
		p.skip(2)
		if q.Limit = (&Limit{Count: 1}); !p.at("ROW") && !p.at("ROWS") {
			q.Limit = p.rowCount(start, "the number of rows")
		}
		p.choose("ROW", "ROWS")
		p.expect("ONLY")
		q.Limit.Range = p.since(start)
	}
	if q.Offset == nil {
		q.Offset = p.offset()
	}
}

func (p *parser) atFetch() bool { return p.at("FETCH", "FIRST") || p.at("FETCH", "NEXT") }

// atOffset tells the keyword from an alias.
func (p *parser) atOffset() bool {
	return p.at("OFFSET") && (p.peek(1).kind == numberToken || p.peek(1).is("?") || p.peek(1).is("-"))
}

// offset reads an OFFSET clause, or returns nil.
func (p *parser) offset() *Limit {
	if !p.atOffset() {
		return nil
	}
	offset := p.rowCount(p.advance(), "the OFFSET")
	if p.at("ROW") || p.at("ROWS") {
		p.advance()
	}
	return offset
}

func (p *parser) rowCount(start Node, what string) *Limit {
	if p.at("?") {
		parameter := p.parameter()
		return &Limit{Range: p.since(start), Parameter: parameter}
	}
	count := p.count(what)
	return &Limit{Range: p.since(start), Count: count.Int}
}

// limit reads the LIMIT clause of a statement that takes no parameters, or returns nil.
func (p *parser) limit() *Limit {
	start := p.peek(0)
	if !p.accept("LIMIT") {
		return nil
	}
	count := p.count("the LIMIT")
	return &Limit{Range: p.since(start), Count: count.Int}
}

func (w *writer) rowCount(keyword string, l *Limit) {
	if l.Parameter != nil {
		w.write(keyword, " ?")
	} else {
		w.write(keyword, " ", l.Count)
	}
}

// paging keeps the order of the text, which numbers the parameters.
func (w *writer) paging(q *Query) {
	offsetFirst := q.Offset != nil && q.Limit != nil && q.Offset.Parameter != nil && q.Offset.Start < q.Limit.Start
	w.writeIf(q.Limit != nil && !offsetFirst, " ", q.Limit)
	if q.Offset != nil {
		w.rowCount(" OFFSET", q.Offset)
	}
	w.writeIf(offsetFirst, " ", q.Limit)
}
