package pgsql

import "slices"

func operator(at Token, name string, args ...*Expr) *Expr {
	return &Expr{Form: Call, At: at, Name: name, Args: args}
}

func negated(not bool, e *Expr) *Expr {
	if not {
		return operator(e.At, "not", e)
	}
	return e
}

func keyword(text string) *Expr { return &Expr{Form: Literal, At: Token{Kind: Word, Text: text}} }

// chain reads operands with any of some operators between them.
func (p parser) chain(operand func() *Expr, operators ...string) *Expr {
	e := operand()
	for at := p.Peek(0); p.Choose(operators...) != ""; at = p.Peek(0) {
		e = operator(at, at.Text, e, operand())
	}
	return e
}

func (p parser) expression() *Expr { return p.chain(p.conjunction, "or") }

func (p parser) conjunction() *Expr { return p.chain(p.negation, "and") }

func (p parser) negation() *Expr {
	if p.Accept("not") {
		return negated(true, p.negation())
	}
	e := p.membership()
	if at := p.Peek(0); p.Choose("=", "<>", "!=", "<", "<=", ">", ">=") != "" {
		e = p.rightSide(at, at.Text, e, p.membership)
	}
	for at := p.Peek(0); p.Choose("is", "isnull", "notnull") != ""; at = p.Peek(0) {
		not, other := at.Is("notnull") || p.Accept("not"), keyword("null")
		switch {
		case !at.Is("is"), p.Choose("null", "unknown") != "":
		case p.Accept("distinct", "from"):
			not, other = !not, p.membership()
		case p.At("true"), p.At("false"):
			other = p.primary()
		default:
			p.Expected("NULL, TRUE, FALSE or DISTINCT FROM")
		}
		e = negated(not, operator(at, "is", e, other))
	}
	return e
}

// rightSide reads what follows an operator: an operand, or ANY or ALL of several.
func (p parser) rightSide(at Token, name string, left *Expr, operand func() *Expr) *Expr {
	quantifier := p.Choose("any", "some", "all")
	if quantifier == "" {
		return operator(at, name, left, operand())
	}
	e := &Expr{Form: Quantified, At: at, Name: name, All: quantifier == "all"}
	if p.atSubquery() {
		e.Args = []*Expr{left, {Form: Collected, Query: p.subquery()}}
	} else {
		e.Args = []*Expr{left, parenthesized(p, p.expression)}
	}
	return e
}

var likeOperators = map[string]string{"like": "~~", "ilike": "~~*"}

func (p parser) membership() *Expr {
	e, at := p.operation(), p.Peek(0)
	not := slices.ContainsFunc([]string{"in", "between", "like", "ilike", "similar"}, p.Peek(1).Is) && p.Accept("not")
	switch name := p.Choose("in", "between", "like", "ilike", "similar"); name {
	case "in":
		values := &Expr{Form: Collected, At: at}
		if p.atSubquery() {
			values.Query = p.subquery()
		} else {
			values.Form, values.Args = Array, parenthesized(p, p.expressions)
		}
		e = &Expr{Form: Quantified, At: at, Name: "=", Args: []*Expr{e, values}}
	case "between":
		low := p.operation()
		p.Expect("and")
		e = operator(at, "and", operator(at, ">=", e, low), operator(at, "<=", e, p.operation()))
	case "like", "ilike":
		if e = p.rightSide(at, likeOperators[name], e, p.operation); p.Accept("escape") {
			e.Args = append(e.Args, p.primary())
		}
	case "similar":
		p.Expect("to")
		e = operator(at, "similar to", e, p.operation())
	}
	return negated(not, e)
}

func (p parser) operation() *Expr {
	for e := p.sum(); ; {
		at := p.Peek(0)
		name := p.Choose("||", "~", "!~", "~*", "!~*", "~~", "!~~", "~~*", "!~~*", "&", "|", "@>", "<@", "&&", "->", "->>")
		if p.Accept("operator", "(") {
			p.Accept("pg_catalog", ".")
			name = p.Next().Text
			p.Expect(")")
		}
		if name == "" {
			return e
		}
		e = p.rightSide(at, name, e, p.sum)
	}
}

func (p parser) sum() *Expr { return p.chain(p.product, "+", "-") }

func (p parser) product() *Expr { return p.chain(p.signed, "*", "/", "%") }

func (p parser) signed() *Expr {
	if at := p.Peek(0); p.Choose("-", "+") != "" {
		return operator(at, at.Text, &Expr{Form: Literal, At: Token{Kind: Number, Text: "0"}}, p.signed())
	}
	for e := p.primary(); ; {
		switch at := p.Peek(0); {
		case p.Accept("::"):
			e = &Expr{Form: Cast, At: at, Name: p.typeName(), Args: []*Expr{e}}
		case p.Accept("["):
			e = operator(at, "[]", e, p.expression())
			p.Expect("]")
		case p.Accept("."):
			e = &Expr{Form: Field, At: at, Name: p.Name(), Args: []*Expr{e}}
		case p.Accept("collate"):
			p.Accept("pg_catalog", ".")
			p.Name()
		default:
			return e
		}
	}
}

// typeName returns a type as format_type spells it or as pg_type names it, without its length or precision.
func (p parser) typeName() string {
	quoted, name := p.Peek(0).Kind == Quoted, p.Name()
	if p.Accept(".") {
		name = p.Name()
	} else if name == "char" && !quoted {
		name = "character"
	}
	if word := p.Choose("precision", "varying"); word != "" {
		name += " " + word
	}
	if p.At("(") {
		parenthesized(p, p.expressions)
	}
	if p.Accept("with", "time", "zone") {
		name += "tz"
	}
	p.Accept("without", "time", "zone")
	if p.Accept("[", "]") {
		name += "[]"
	}
	return name
}

// BareFunctions are called without parentheses.
var BareFunctions = []string{"current_user", "session_user", "current_role", "user", "current_schema", "current_catalog"}

func (p parser) primary() *Expr {
	at := p.Peek(0)
	switch {
	case at.Kind == String, at.Kind == Number, at.Is("null"), at.Is("true"), at.Is("false"):
		return &Expr{Form: Literal, At: p.Next()}
	case at.Kind == Parameter:
		return &Expr{Form: Bound, At: p.Next()}
	case p.Accept("*"):
		return &Expr{Form: Star, At: at}
	case p.atSubquery():
		return &Expr{Form: Subquery, At: at, Query: p.subquery()}
	case p.At("("):
		members := parenthesized(p, p.expressions)
		if len(members) > 1 {
			return operator(at, "row", members...)
		}
		return members[0]
	case p.Accept("exists"):
		return &Expr{Form: Exists, At: at, Name: "exists", Query: p.subquery()}
	case p.Accept("array", "[", "]"):
		return &Expr{Form: Array, At: at, Name: "array"}
	case p.Accept("array", "["):
		defer p.Expect("]")
		return &Expr{Form: Array, At: at, Name: "array", Args: p.expressions()}
	case p.Accept("array"):
		return &Expr{Form: Collected, At: at, Name: "array", Query: p.subquery()}
	case p.Accept("cast", "("):
		defer p.Expect(")")
		value := p.expression()
		p.Expect("as")
		return &Expr{Form: Cast, At: at, Name: p.typeName(), Args: []*Expr{value}}
	case p.Accept("case"):
		return p.caseExpression(at)
	case p.atName() && p.Peek(1).Kind == String:
		return &Expr{Form: Cast, At: at, Name: p.Name(), Args: []*Expr{p.primary()}}
	case !p.atName() && !p.At("left", "(") && !p.At("right", "("):
		p.Expected("an expression")
		return keyword("null")
	}
	return p.named()
}

func (p parser) named() *Expr {
	e := &Expr{Form: Column, At: p.Peek(0), Name: p.Name()}
	for p.Accept(".") {
		if e.Qualifier = e.Name; p.Accept("*") {
			e.Form = Star
			return e
		}
		e.Name = p.Name()
	}
	if p.At("(") {
		return p.call(e.At, e.Name)
	}
	if e.Qualifier == "" && (slices.ContainsFunc(BareFunctions, e.At.Is) || e.At.Is("current_timestamp")) {
		e.Form = Call
	}
	return e
}

func (p parser) caseExpression(at Token) *Expr {
	e := &Expr{Form: Case, At: at, Name: "case"}
	var operand *Expr
	if !p.At("when") {
		operand = p.expression()
	}
	for p.Accept("when") {
		condition := p.expression()
		if operand != nil {
			condition = operator(at, "=", operand, condition)
		}
		p.Expect("then")
		e.Args = append(e.Args, condition, p.expression())
	}
	otherwise := keyword("null")
	if p.Accept("else") {
		otherwise = p.expression()
	}
	p.Expect("end")
	e.Args = append(e.Args, otherwise)
	return e
}

var trimFunctions = map[string]string{"": "btrim", "both": "btrim", "leading": "ltrim", "trailing": "rtrim"}

func (p parser) call(at Token, name string) *Expr {
	e := operator(at, name)
	p.Expect("(")
	switch {
	case p.At(")"), p.Accept("*"):
	case name == "position":
		e.Args = p.separated(p.operation, "in")
		slices.Reverse(e.Args)
	case name == "trim":
		e.Name = trimFunctions[p.Choose("both", "leading", "trailing")]
		p.Accept("from")
		if e.Args = p.separated(p.expression, ","); p.Accept("from") {
			e.Args = slices.Insert(e.Args, 0, p.expression())
		}
	default:
		e.Distinct = p.Choose("distinct", "all") == "distinct"
		e.Args, e.OrderBy = p.separated(p.expression, ",", "from", "for"), p.orderBy()
	}
	p.Expect(")")
	if p.Accept("filter", "(", "where") {
		e.Filter = p.expression()
		p.Expect(")")
	}
	if e.Over = p.Accept("over", "("); e.Over {
		if p.Accept("partition", "by") {
			e.PartitionBy = p.expressions()
		}
		e.OrderBy = p.orderBy()
		p.Expect(")")
	}
	return e
}

func (p parser) separated(operand func() *Expr, separators ...string) []*Expr {
	operands := []*Expr{operand()}
	for p.Choose(separators...) != "" {
		operands = append(operands, operand())
	}
	return operands
}
