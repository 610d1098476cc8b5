package syntax

import "slices"

// Over is the OVER clause of a call. One that names a window has that window's clauses too.
type Over struct {
	Range
	PartitionBy []Expr
	OrderBy     []*OrderItem
	Frame       *Frame // may be nil
	// base is the window that it names, until the end of its SELECT has been read.
	base Name
}

// Frame is "ROWS BETWEEN start AND end", or the same with RANGE.
type Frame struct {
	Range
	ByValue    bool // RANGE
	Start, End FrameBound
}

// FrameBound is one end of a frame.
type FrameBound struct {
	Unbounded bool
	// Offset is negative for PRECEDING and zero for CURRENT ROW. An Interval's is in milliseconds.
	Offset   int64
	Interval bool
}

// windows is what the parser knows of the named windows of the SELECT that it is in.
type windows struct {
	defined map[string]*Over
	uses    []*Over
}

// overClauses reads what may follow a call's arguments. Before anything but a window, OVER is an alias like any other.
func (p *parser) overClauses(call *Call) {
	if p.at("IGNORE", "NULLS") || p.at("RESPECT", "NULLS") {
		call.IgnoreNulls = p.at("IGNORE")
		if p.skip(2); !p.at("OVER") {
			p.expected("OVER")
		}
	}
	if !p.at("OVER") || !p.peek(1).is("(") && !p.peek(1).isName() {
		return
	}
	start := p.advance()
	if p.at("(") {
		call.Over = p.windowSpecification()
	} else {
		call.Over = &Over{base: p.name("the name of a window")}
	}
	call.Over.Range, call.Range = p.since(start), p.since(call)
	if call.Over.base.Value != "" {
		p.windows.uses = append(p.windows.uses, call.Over)
	}
}

func (p *parser) windowSpecification() *Over {
	o := &Over{}
	p.expect("(")
	if p.peek(0).isName() && !slices.ContainsFunc([]string{"PARTITION", "ORDER", "ROWS", "RANGE", "GROUPS"}, p.peek(0).is) {
		o.base = p.name("the name of a window")
	}
	if p.accept("PARTITION") {
		if p.expect("BY"); p.atParenthesizedList() {
			o.PartitionBy = parenthesized(p, p.expression)
		} else {
			o.PartitionBy = list(p, p.expression)
		}
	}
	if p.accept("ORDER") {
		p.expect("BY")
		o.OrderBy = list(p, p.orderItem)
	}
	if start := p.peek(0); p.accept("ROWS") || p.accept("RANGE") {
		o.Frame = p.frame(start)
	}
	if p.at("GROUPS") || p.at("EXCLUDE") {
		p.fail(p.peek(0), "a frame cannot have %s", p.peek(0).text).suggest("write ROWS or RANGE with a start and an end")
	}
	p.expect(")")
	return o
}

func (p *parser) frame(unit *token) *Frame {
	f := &Frame{ByValue: unit.is("RANGE")}
	between := p.accept("BETWEEN")
	if f.Start = p.frameBound(f.ByValue, "PRECEDING"); between {
		p.expect("AND")
		f.End = p.frameBound(f.ByValue, "FOLLOWING")
	}
	if f.Range = p.since(unit); !f.Start.Unbounded && !f.End.Unbounded && f.Start.Offset > f.End.Offset {
		p.fail(f, "this frame ends before it starts")
	}
	return f
}

// frameBound reads one end of a frame, which can be UNBOUNDED in one direction.
func (p *parser) frameBound(byValue bool, unbounded string) (bound FrameBound) {
	switch {
	case p.accept("UNBOUNDED"):
		p.expect(unbounded)
		return FrameBound{Unbounded: true}
	case p.accept("CURRENT"):
		p.expect("ROW")
		return bound
	case byValue && (p.atInterval() || !p.peek(1).is("PRECEDING") && !p.peek(1).is("FOLLOWING")):
		bound = FrameBound{Offset: p.duration().Millis, Interval: true}
	default:
		bound.Offset = p.count("the offset of a frame").Int
	}
	if p.choose("PRECEDING", "FOLLOWING") == "PRECEDING" {
		bound.Offset = -bound.Offset
	}
	return bound
}

// atNamedWindows tells "WINDOW w AS (...)" from the WINDOW clause of an aggregation.
func (p *parser) atNamedWindows() bool { return p.at("WINDOW") && p.peek(2).is("AS") }

// atQualify tells the keyword from an alias, which no expression follows.
func (p *parser) atQualify() bool {
	next := p.peek(1)
	opensClause := slices.ContainsFunc(clauseOpenings, func(o []string) bool { return next.is(o[0]) && p.peek(2).is(o[len(o)-1]) })
	startsExpression := next.isName() || next.isQuantity() || slices.ContainsFunc([]string{"(", "-", "?", "NOT", "CASE", "CAST", "EXISTS"}, next.is)
	return p.at("QUALIFY") && startsExpression && !opensClause
}

// windowsAndQualify reads the last clauses of a SELECT, in either order, and completes the OVER clauses that name a window.
func (p *parser) windowsAndQualify(s *Select) {
	p.namedWindows()
	if p.accept("QUALIFY") {
		s.Qualify = p.expression()
		p.namedWindows()
	}
	for _, use := range p.windows.uses {
		p.inherit(use)
	}
}

func (p *parser) namedWindows() {
	if !p.atNamedWindows() {
		return
	}
	p.expect("WINDOW")
	p.windows.defined = map[string]*Over{}
	list(p, func() *Over {
		name := p.name("the name of a window")
		p.expect("AS")
		o := p.windowSpecification()
		if p.inherit(o); p.windows.defined[name.Value] != nil {
			p.fail(name, "WINDOW defines %s twice", Format(name))
		}
		p.windows.defined[name.Value] = o
		return o
	})
}

// inherit gives a window the clauses of the one that it names.
func (p *parser) inherit(o *Over) {
	name := o.base
	base := p.windows.defined[name.Value]
	switch o.base = (Name{}); {
	case name.Value == "":
	case base == nil:
		p.fail(name, "unknown window %s", Format(name)).suggest("define it after HAVING, as in WINDOW %s AS (PARTITION BY ... ORDER BY ...)", Format(name))
	case o.PartitionBy != nil, o.OrderBy != nil && base.OrderBy != nil, o.Frame != nil && base.Frame != nil:
		p.fail(name, "a window can only add the ORDER BY or the frame that %s lacks", Format(name))
	default:
		o.PartitionBy, o.OrderBy = base.PartitionBy, slices.Concat(base.OrderBy, o.OrderBy)
		if o.Frame == nil {
			o.Frame = base.Frame
		}
	}
}

// operands returns the keys of PARTITION BY and ORDER BY. o may be nil.
func (o *Over) operands() []Expr {
	if o == nil {
		return nil
	}
	all := slices.Clone(o.PartitionBy)
	for _, key := range o.OrderBy {
		all = append(all, key.Expr)
	}
	return all
}

func (w *writer) over(o *Over) {
	space := ""
	w.write("OVER (")
	if len(o.PartitionBy) > 0 {
		writeList(w, "PARTITION BY ", o.PartitionBy, "")
		space = " "
	}
	if len(o.OrderBy) > 0 {
		writeList(w, space+"ORDER BY ", o.OrderBy, "")
		space = " "
	}
	if f := o.Frame; f != nil {
		w.writeIf(f.ByValue, space, "RANGE")
		w.writeIf(!f.ByValue, space, "ROWS")
		w.write(" BETWEEN ")
		w.frameBound(f.Start, " PRECEDING")
		w.write(" AND ")
		w.frameBound(f.End, " FOLLOWING")
	}
	w.write(")")
}

func (w *writer) frameBound(bound FrameBound, unbounded string) {
	distance, direction := bound.Offset, " FOLLOWING"
	if distance < 0 {
		distance, direction = -distance, " PRECEDING"
	}
	switch {
	case bound.Unbounded:
		w.write("UNBOUNDED", unbounded)
	case bound.Interval:
		w.write(&Interval{Millis: distance}, direction)
	case distance == 0:
		w.write("CURRENT ROW")
	default:
		w.write(distance, direction)
	}
}
