package syntax

import "slices"

// arguments reads the rest of a call after its opening parenthesis, with the clauses that an aggregate may have.
func (p *parser) arguments(call *Call) {
	call.Distinct = p.at("DISTINCT") && p.accept("DISTINCT")
	if call.Distinct || !p.accept("*", ")") && !p.accept(")") {
		call.Args = list(p, p.argument)
		if p.at("ORDER", "BY") {
			p.expect("ORDER", "BY")
			call.OrderBy = list(p, p.orderItem)
		}
		p.closeList(")")
	}
	// Without the parenthesis, FILTER is an alias like any other.
	if p.at("FILTER", "(") {
		p.expect("FILTER", "(", "WHERE")
		call.Filter = p.expression()
		p.expect(")")
	}
}

// arguments writes what follows a call's name.
func (w *writer) arguments(call *Call) {
	w.write("(")
	w.writeIf(call.Distinct, "DISTINCT ")
	w.writeIf(call.Name.Value == "COUNT" && len(call.Args) == 0, "*")
	writeList(w, "", call.Args, "")
	writeOptionalList(w, " ORDER BY ", call.OrderBy, "")
	w.write(")")
	w.writeIf(call.Filter != nil, " FILTER (WHERE ", call.Filter, ")")
}

// operands returns the arguments, the keys of ORDER BY and the condition of FILTER.
func (c *Call) operands() []Expr {
	all := slices.Clip(c.Args)
	for _, key := range c.OrderBy {
		all = append(all, key.Expr)
	}
	if c.Filter != nil {
		all = append(all, c.Filter)
	}
	return all
}

// AggregateClause names the first clause of the call that only an aggregate can have. It is empty if there is none.
func (c *Call) AggregateClause() string {
	switch {
	case c.Distinct:
		return "DISTINCT"
	case len(c.OrderBy) > 0:
		return "ORDER BY"
	case c.Filter != nil:
		return "FILTER"
	}
	return ""
}
