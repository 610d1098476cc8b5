package syntax

import "strings"

// This file reads the standard's forms that put keywords among a function's arguments. Each becomes an ordinary call or operator.

// specialForm reads the rest of such a form after its opening parenthesis. It returns nil, and reads nothing, for any other call.
func (p *parser) specialForm(name Name) Expr {
	var function string
	var args []Expr
	switch name.Value {
	case "TRY_CAST":
		return p.cast(name, TryCast)
	case "MOD":
		left := p.expression()
		p.expect(",")
		right := p.expression()
		p.expect(")")
		return &Binary{p.since(name), Modulo, left, right}
	case "EXTRACT":
		function, args = "EXTRACT", p.extractArguments()
	case "POSITION":
		part := p.nested(concatLevel)
		p.expect("IN")
		function, args = "STRPOS", []Expr{p.expression(), part}
	case "SUBSTRING":
		function, args = "SUBSTR", p.substringArguments()
	case "FLOOR":
		function, args = "DATE_TRUNC", p.floorArguments()
	case "TRIM":
		function, args = p.trimArguments()
	}
	if args == nil {
		return nil
	}
	p.expect(")")
	return &Call{Range: p.since(name), Name: Name{name.Range, function}, Args: args}
}

// keywordAhead reports whether a keyword follows the first argument of a call, whose parenthesis is open.
func (p *parser) keywordAhead(keyword string) bool {
	for i, depth := 0, 0; depth >= 0 && p.peek(i).kind != endToken; i++ {
		switch t := p.peek(i); {
		case t.is("(") || t.is("["):
			depth++
		case t.is(")") || t.is("]"):
			depth--
		case depth > 0:
		case t.is(","):
			return false
		case t.is(keyword) && !p.peek(i-1).is("DISTINCT"):
			return true
		}
	}
	return false
}

func (p *parser) extractArguments() []Expr {
	if field := p.peek(0); !p.peek(1).is("FROM") || field.kind != wordToken && field.kind != stringToken {
		return nil
	}
	field := p.advance()
	p.expect("FROM")
	return []Expr{&Literal{Range: field.Range, Kind: StringLiteral, Text: strings.ToUpper(field.text)}, p.expression()}
}

func (p *parser) substringArguments() []Expr {
	// FOR is not reserved, so it may be the name of the text.
	if !p.keywordAhead("FROM") && (p.at("FOR") || !p.keywordAhead("FOR")) {
		return nil
	}
	args := []Expr{p.expression(), &Literal{Range: p.peek(0).Range, Kind: IntegerLiteral, Text: "1", Int: 1}}
	if p.accept("FROM") {
		args[1] = p.expression()
	}
	if p.accept("FOR") {
		args = append(args, p.expression())
	}
	return args
}

// floorArguments reads Flink's FLOOR(time TO unit).
func (p *parser) floorArguments() []Expr {
	if !p.keywordAhead("TO") {
		return nil
	}
	time := p.expression()
	p.expect("TO")
	at := p.peek(0).Range
	unit := p.calendarUnit()
	if unit == "" {
		p.expected("a unit from MILLISECOND to YEAR")
	}
	return []Expr{&Literal{Range: at, Kind: StringLiteral, Text: unit}, time}
}

var trimFunctions = map[string]string{"BOTH": "BTRIM", "LEADING": "LTRIM", "TRAILING": "RTRIM"}

func (p *parser) trimArguments() (function string, args []Expr) {
	if !p.keywordAhead("FROM") {
		return "", nil
	}
	function = "BTRIM"
	if side := p.peek(0); side.kind == wordToken && trimFunctions[side.text] != "" {
		function = trimFunctions[p.advance().text]
	}
	if p.accept("FROM") {
		return function, []Expr{p.expression()}
	}
	characters := p.expression()
	p.expect("FROM")
	return function, []Expr{p.expression(), characters}
}

// cast reads the rest of CAST or TRY_CAST after its opening parenthesis.
func (p *parser) cast(start Node, kind CastKind) Expr {
	x := p.expression()
	p.expect("AS")
	to := p.dataType()
	p.expect(")")
	return p.castOf(start, x, to, kind)
}

// castOf also reads '1 day'::INTERVAL, since INTERVAL is no type that a value could have.
func (p *parser) castOf(start Node, x Expr, to *Type, kind CastKind) Expr {
	if text, ok := x.(*Literal); ok && text.Kind == StringLiteral && to.Kind == NamedType && to.Name == "INTERVAL" {
		var sum intervalSum
		return p.intervalOf(start, &sum, sum.addTerms(text.Text))
	}
	return &Cast{p.since(start), x, to, kind}
}

// atTypedLiteral tells the names of the time types from columns.
func (p *parser) atTypedLiteral() bool {
	next := p.peek(1)
	follows := next.kind == stringToken || (next.is("WITH") || next.is("WITHOUT")) && p.peek(2).is("TIME")
	return follows && (p.at("DATE") || p.at("TIME") || p.at("TIMESTAMP") || p.at("TIMESTAMPTZ"))
}

func (p *parser) typedLiteral() Expr {
	to := p.dataType()
	text := p.stringLiteral("a time")
	return &Cast{p.since(to), text, to, TypedLiteral}
}

func (w *writer) cast(e *Cast) {
	if e.Kind == TypedLiteral {
		w.write(e.Type, " ", e.X)
		return
	}
	w.writeIf(e.Kind == TryCast, "TRY_")
	w.write("CAST(", e.X, " AS ", e.Type, ")")
}
