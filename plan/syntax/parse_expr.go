package syntax

import (
	"math"
	"strconv"
	"strings"

	"github.com/sluice-sql/sluice/internal/base/limits"
)

// precedence orders operators from the loosest to the tightest.
type precedence uint8

const (
	orLevel precedence = iota + 1
	andLevel
	notLevel
	comparisonLevel
	concatLevel
	sumLevel
	productLevel
	signLevel
	primaryLevel
)

var binaryLevels = map[Operator]precedence{
	Or: orLevel, And: andLevel,
	Equal: comparisonLevel, NotEqual: comparisonLevel, Distinct: comparisonLevel, NotDistinct: comparisonLevel,
	Less: comparisonLevel, LessOrEqual: comparisonLevel, Greater: comparisonLevel, GreaterOrEqual: comparisonLevel,
	Concat: concatLevel, Plus: sumLevel, Minus: sumLevel,
	Times: productLevel, Divide: productLevel, Modulo: productLevel,
}

func (p *parser) expression() Expr { return p.expressionAt(orLevel) }

// expressionAt is operand with bounds on the tree's height.
func (p *parser) expressionAt(level precedence) Expr {
	e := p.nested(level)
	// Chains grow the tree without recursion in the parser, so only the finished tree tells its height.
	if p.depth == 0 && p.err == nil && tallerThan(e, limits.ExpressionDepth) {
		p.tooDeep(e)
	}
	return e
}

func tallerThan(e Expr, height int) bool {
	if height == 0 {
		return true
	}
	for _, child := range Children(e) {
		if tallerThan(child, height-1) {
			return true
		}
	}
	return false
}

func (p *parser) tooDeep(at Node) {
	p.fail(at, "the expression is nested or chained beyond the limit of %d levels", limits.ExpressionDepth).
		suggest("use IN for a long list of alternatives, or group a long chain with parentheses")
}

// nested is operand with a bound on recursion.
func (p *parser) nested(level precedence) Expr {
	if p.depth++; p.depth > limits.ExpressionDepth {
		p.tooDeep(p.peek(0))
	}
	e := p.operand(level)
	p.depth--
	return e
}

// operand reads an expression whose operators bind at least as tightly as level.
func (p *parser) operand(level precedence) Expr {
	start := p.peek(0)
	switch {
	case level == notLevel && p.accept("NOT"):
		x := p.nested(notLevel)
		return &Unary{p.since(start), Not, x}
	case level == comparisonLevel:
		return p.comparison()
	case level == signLevel && (p.at("+") || p.at("-") && !p.atSignedNumber()):
		p.advance()
		x := p.nested(signLevel)
		return &Unary{p.since(start), Operator(start.text), x}
	case level == signLevel:
		return p.postfix()
	}
	left := p.operand(level + 1)
	for op := p.binaryOperator(level); op != ""; op = p.binaryOperator(level) {
		right := p.operand(level + 1)
		left = &Binary{p.since(start), op, left, right}
	}
	return left
}

// binaryOperator reads an operator of the given level, or returns "".
func (p *parser) binaryOperator(level precedence) Operator {
	t := p.peek(0)
	op := Operator(t.text)
	if op == "!=" {
		op = NotEqual
	}
	if !t.is(t.text) || binaryLevels[op] != level {
		return ""
	}
	p.advance()
	return op
}

func (p *parser) comparison() Expr {
	start := p.peek(0)
	x := p.operand(concatLevel)
	e := p.predicate(start, x)
	if e == nil {
		return x
	}
	if p.atTruthTest() {
		e = p.predicate(start, e)
	}
	if next := p.peek(0); p.predicate(start, e) != nil {
		p.fail(next, "comparisons cannot be chained").suggest("join them with AND, or add parentheses")
	}
	return e
}

// atTruthTest reports whether IS TRUE or the like comes next, which may follow a comparison.
func (p *parser) atTruthTest() bool {
	return p.at("IS", "TRUE") || p.at("IS", "FALSE") || p.at("IS", "NOT", "TRUE") || p.at("IS", "NOT", "FALSE")
}

// predicate reads the comparison that follows x, or returns nil.
func (p *parser) predicate(start Node, x Expr) Expr {
	if p.at("=", "=") {
		p.fail(p.peek(0), "there is no == operator").suggest("write =")
	}
	if op := p.binaryOperator(comparisonLevel); op != "" {
		right := p.operand(concatLevel)
		return &Binary{p.since(start), op, x, right}
	}
	if p.accept("IS") {
		return p.isPredicate(start, x)
	}
	not := p.accept("NOT")
	switch {
	case p.accept("BETWEEN"):
		low := p.operand(concatLevel)
		p.expect("AND")
		high := p.operand(concatLevel)
		return &Between{p.since(start), x, low, high, not}
	case p.accept("IN"):
		if p.atSubquery() {
			query := p.subquery()
			return &SubqueryTest{p.since(start), x, query, not}
		}
		values := parenthesized(p, p.expression)
		return &In{p.since(start), x, values, not}
	case p.at("LIKE"), p.at("ILIKE") && (not || p.startsOperand(1)):
		ignoreCase := p.advance().is("ILIKE")
		pattern, escape := p.operand(concatLevel), p.escape()
		return &Like{p.since(start), x, pattern, escape, not, ignoreCase}
	case not:
		p.expected("BETWEEN, IN or LIKE")
	}
	return nil
}

// startsOperand reports whether an operand starts so many tokens ahead. That tells a keyword which is not reserved from an alias.
func (p *parser) startsOperand(offset int) bool {
	switch t := p.peek(offset); t.kind {
	case wordToken:
		called := (t.is("LEFT") || t.is("RIGHT")) && p.peek(offset+1).is("(")
		return t.isName() || called || t.is("CASE") || t.is("CAST") || t.is("NULL")
	case symbolToken:
		return t.is("(") || t.is("?")
	default:
		return t.kind != endToken
	}
}

func (p *parser) isPredicate(start Node, x Expr) Expr {
	not := p.accept("NOT")
	var right Expr
	if p.at("TRUE") || p.at("FALSE") {
		// x IS TRUE is x IS NOT DISTINCT FROM TRUE.
		right, not = p.literal(), !not
	} else if p.accept("UNKNOWN") || p.choose("NULL", "TRUE", "FALSE", "DISTINCT") == "NULL" {
		return &IsNull{p.since(start), x, not}
	} else {
		p.expect("FROM")
		right = p.operand(concatLevel)
	}
	op := Distinct
	if not {
		op = NotDistinct
	}
	return &Binary{p.since(start), op, x, right}
}

func (p *parser) escape() string {
	if !p.at("ESCAPE") || p.peek(1).kind != stringToken {
		return ""
	}
	p.advance()
	escape := p.advance()
	if len([]rune(escape.text)) != 1 {
		p.fail(escape, "ESCAPE takes exactly one character")
	}
	return escape.text
}

func (p *parser) postfix() Expr {
	start := p.peek(0)
	e := p.primary()
	for {
		switch {
		case p.accept("["):
			index := p.expression()
			p.expect("]")
			e = &Subscript{p.since(start), e, index}
		case !p.at("->", "*") && p.accept("->"):
			name := p.fieldName()
			e = &Field{p.since(start), e, name}
		case p.accept("::"):
			e = p.castOf(start, e, p.dataType(), PlainCast)
		case p.at("."):
			p.fail(p.peek(0), "a dot can only stand between a source and its column").suggest("read a field of a STRUCT with ->")
		case p.at("AT", "TIME"):
			p.fail(p.peek(0), "AT TIME ZONE is not part of this SQL").suggest("for the time on a zone's clocks write CONVERT_TZ(timestamp, 'UTC', zone), and for the start of its day DATE_TRUNC('day', timestamp, zone)")
		default:
			return e
		}
	}
}

func (p *parser) primary() Expr {
	if literal := p.literal(); literal != nil {
		return literal
	}
	start := p.peek(0)
	switch {
	case p.at("?"):
		return p.parameter()
	case p.accept("("):
		e := p.expression()
		p.expect(")")
		return e
	case p.accept("CAST"):
		p.expect("(")
		return p.cast(start, PlainCast)
	case p.atTypedLiteral():
		return p.typedLiteral()
	case p.at("LEFT", "("), p.at("RIGHT", "("):
		name := Name{p.advance().Range, start.text}
		p.expect("(")
		return p.call(name)
	case p.atInterval():
		return p.interval()
	case p.accept("CASE"):
		return p.caseExpression(start)
	case p.accept("ARRAY", "["):
		elements := listUntil(p, "]", p.expression)
		return &Array{p.since(start), elements}
	case p.accept("MAP", "("):
		entries := listUntil(p, ")", p.mapEntry)
		return &Map{p.since(start), entries}
	case p.accept("STRUCT", "("):
		fields := listUntil(p, ")", p.structField)
		return &Struct{p.since(start), fields}
	case p.at("EXISTS", "("):
		p.advance()
		query := p.subquery()
		return &SubqueryTest{Range: p.since(start), Query: query}
	case p.at("SELECT"):
		p.fail(start, "a subquery cannot be used as a value").suggest("put it in FROM and join it, or test it with IN or EXISTS")
	case p.at("DISTINCT"):
		p.fail(start, "DISTINCT is out of place").suggest("it follows SELECT, or opens an aggregate's arguments, as in COUNT(DISTINCT x)")
	case start.isName():
		return p.named()
	case start.is("FROM") || start.kind != wordToken:
		p.expected("an expression")
	default:
		p.expectedName("an expression")
	}
	return &Literal{}
}

func (p *parser) parameter() *Parameter {
	p.parameters++
	return &Parameter{p.advance().Range, p.parameters - 1}
}

// named reads a column or a call.
func (p *parser) named() Expr {
	name := p.name("a name")
	switch {
	case p.accept("("):
		return p.call(name)
	case p.accept("."):
		column := p.name("the name of a column")
		return &ColumnRef{p.since(name), name.Value, column.Value}
	case p.peek(0).kind == stringToken:
		p.advance()
		p.fail(p.since(name), "a string cannot follow the name %s", name.Value).
			suggest("for a typed value write CAST('...' AS type); for an alias use backquotes")
	}
	return &ColumnRef{Range: name.Range, Name: name.Value}
}

func (p *parser) call(name Name) Expr {
	name.Value = strings.ToUpper(name.Value)
	if e := p.specialForm(name); e != nil {
		return e
	}
	call := &Call{Name: name}
	p.arguments(call)
	afterLambda := false
	for _, arg := range call.Args {
		_, lambda := arg.(*Lambda)
		if afterLambda && !lambda {
			p.fail(arg, "lambdas must be the last arguments of %s", name.Value)
		}
		afterLambda = lambda
	}
	call.Range = p.since(name)
	p.overClauses(call)
	return call
}

func (p *parser) argument() Expr {
	start := p.peek(0)
	if unit := CalendarUnit(start.text); unit != "" && start.kind == wordToken && !start.isName() {
		return &TimeUnit{p.advance().Range, unit + "S"}
	}
	if !p.atLambda() {
		return p.expression()
	}
	param := func() Name { return p.name("the name of a lambda's parameter") }
	var params []Name
	if p.at("(") {
		params = parenthesized(p, param)
	} else {
		params = []Name{param()}
	}
	p.expect("=>")
	body := p.expression()
	return &Lambda{p.since(start), params, body}
}

func (p *parser) atLambda() bool {
	if !p.at("(") {
		return p.peek(1).is("=>")
	}
	i := 2
	for p.peek(i-1).isName() && p.peek(i).is(",") {
		i += 2
	}
	return p.peek(i).is(")") && p.peek(i+1).is("=>")
}

func (p *parser) caseExpression(start Node) Expr {
	e := &Case{}
	if !p.at("WHEN") {
		if e.Operand = p.expression(); !p.at("WHEN") {
			p.expect("WHEN")
		}
	}
	for p.accept("WHEN") {
		condition := p.expression()
		p.expect("THEN")
		e.Whens = append(e.Whens, When{condition, p.expression()})
	}
	if p.accept("ELSE") {
		e.Else = p.expression()
	}
	p.expect("END")
	e.Range = p.since(start)
	return e
}

func (p *parser) mapEntry() MapEntry {
	key := p.expression()
	p.expect(":=")
	return MapEntry{key, p.expression()}
}

func (p *parser) structField() StructField {
	name := p.name("the name of a field")
	p.expect(":=")
	return StructField{name, p.expression()}
}

// atSignedNumber reports whether a minus comes next that belongs to a number.
// A variable's number may bring a sign of its own.
func (p *parser) atSignedNumber() bool {
	return p.at("-") && p.peek(1).kind == numberToken && p.peek(1).text[0] != '-'
}

// literal reads a literal, or returns nil.
func (p *parser) literal() *Literal {
	t := p.peek(0)
	switch {
	case t.kind == stringToken:
		return p.stringLiteral("a string")
	case t.kind == numberToken:
		return p.number(p.advance().Range, t.text)
	case p.atSignedNumber():
		p.advance()
		digits := p.advance().text
		return p.number(p.since(t), "-"+digits)
	case p.accept("NULL"):
		return &Literal{Range: t.Range, Kind: NullLiteral, Text: "NULL"}
	case p.accept("TRUE"), p.accept("FALSE"):
		return &Literal{Range: t.Range, Kind: BooleanLiteral, Text: strings.ToLower(t.text), Bool: t.text == "TRUE"}
	}
	return nil
}

func (p *parser) number(r Range, text string) *Literal {
	if strings.ContainsAny(text, "eE") {
		value, _ := strconv.ParseFloat(text, 64) // the lexer leaves only overflow to go wrong
		if math.IsInf(value, 0) {
			p.fail(r, "this number is too large for a DOUBLE")
		}
		return &Literal{Range: r, Kind: DoubleLiteral, Text: strconv.FormatFloat(value, 'E', -1, 64), Float: value}
	}
	if whole, fraction, isDecimal := strings.Cut(text, "."); isDecimal {
		digits := strings.TrimLeft(whole, "-0")
		if len(digits)+len(fraction) > limits.DecimalDigits {
			p.fail(r, "this number has more than the limit of %d digits", limits.DecimalDigits)
		}
		if digits == "" {
			digits = "0"
		}
		if text[0] == '-' {
			digits = "-" + digits
		}
		return &Literal{Range: r, Kind: DecimalLiteral, Text: digits + "." + fraction}
	}
	value, err := strconv.ParseInt(text, 10, 64)
	if err != nil {
		p.fail(r, "this number does not fit a BIGINT").suggest("end it with .0 to make it a DECIMAL")
	}
	return &Literal{Range: r, Kind: IntegerLiteral, Text: strconv.FormatInt(value, 10), Int: value}
}
