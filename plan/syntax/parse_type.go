package syntax

import (
	"math"

	"github.com/sluice-sql/sluice/internal/base/limits"
)

func (p *parser) dataType() *Type {
	t, _ := p.typeWithin(limits.ValueDepth)
	return t
}

// typeWithin reads a type of at most room levels, and returns it with its height.
func (p *parser) typeWithin(room int) (*Type, int) {
	start := p.peek(0)
	t, height := &Type{}, 1
	member := func() *Type {
		inner, innerHeight := p.typeWithin(room - 1)
		height = max(height, innerHeight+1)
		return inner
	}
	switch {
	case room == 0:
	case p.accept("ARRAY", "<"):
		t.Kind, t.Element = ArrayType, member()
		p.expect(">")
	case p.accept("MAP", "<"):
		t.Kind, t.Key = MapType, member()
		p.expect(",")
		t.Element = member()
		p.expect(">")
	case p.accept("STRUCT", "<>"):
		t.Kind = StructType
	case p.accept("STRUCT", "<"):
		t.Kind = StructType
		t.Fields = listUntil(p, ">", func() TypeField { return TypeField{p.name("the name of a field"), member()} })
	case p.accept("DECIMAL"), p.at("NUMERIC", "(") && p.accept("NUMERIC"):
		p.decimalType(t)
	default:
		p.namedType(t)
	}
	t.Range = p.since(start)
	for ; p.accept("ARRAY") || p.at("[", "]") && p.accept("[", "]"); height++ {
		t = &Type{Range: p.since(start), Kind: ArrayType, Element: t}
	}
	if height > room {
		p.fail(start, "the type is nested beyond the limit of %d levels", limits.ValueDepth)
	}
	return t, height
}

func (p *parser) decimalType(t *Type) {
	if !p.accept("(") {
		p.fail(p.peek(0), "DECIMAL needs a precision and a scale").suggest("write, for example, DECIMAL(10, 2)")
	}
	t.Kind, t.Precision = DecimalType, int(min(p.count("a DECIMAL's precision").Int, math.MaxInt32))
	if p.accept(",") {
		t.Scale = int(min(p.count("a DECIMAL's scale").Int, math.MaxInt32))
	}
	p.expect(")")
}

func (p *parser) namedType(t *Type) {
	if !p.peek(0).isName() {
		p.expected("a type")
	}
	switch {
	case p.accept("DOUBLE", "PRECISION"):
		t.Name = "DOUBLE"
	case p.accept("CHARACTER", "VARYING"):
		t.Name = "VARCHAR"
	default:
		t.Name = p.advance().text
	}
	if p.at("(") {
		// Parameters, as in VARCHAR(20) and VARCHAR(STRING), mean nothing.
		parenthesized(p, func() Node {
			if p.at("STRING") {
				return p.advance()
			}
			if p.at("KEY") {
				p.expected("a length").suggest("write KEY without parentheses")
			}
			return p.count("a length")
		})
	}
	// Times are in UTC with or without a zone.
	if (t.Name == "TIMESTAMP" || t.Name == "TIME") && !p.accept("WITH", "TIME", "ZONE") {
		p.accept("WITHOUT", "TIME", "ZONE")
	}
}
