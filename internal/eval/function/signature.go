package function

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/sluice-sql/sluice/internal/data/types"
)

// Param is one parameter of an overload.
type Param struct {
	Name string
	Type *Pattern
	// Constant: the argument must be known when the statement is compiled.
	Constant bool
	Optional bool
	// Repeated: it takes any number of arguments, none included.
	Repeated bool
}

// Pattern is a type in a signature, which may hold variables.
type Pattern struct {
	form     form
	kind     types.Kind
	name     string     // of a variable
	children []*Pattern // as types.Type.Children; a lambda's parameters and then its result
	members  []string
	text     string
}

type form uint8

const (
	formPlain form = iota
	formNested
	formVariable
	formAny
	formLambda
)

// decimalVariable stands for the type of all the DECIMAL arguments of a call.
const decimalVariable = "DECIMAL"

func (p *Pattern) String() string { return p.text }

var plainTypes = map[string]*types.Type{
	"BOOLEAN": types.Boolean, "INT": types.Int, "BIGINT": types.BigInt, "DOUBLE": types.Double,
	"STRING": types.String, "UNIT": types.String, "BYTES": types.Bytes,
	"DATE": types.Date, "TIME": types.Time, "TIMESTAMP": types.Timestamp,
}

var signatureToken = regexp.MustCompile(`\w+|\.\.\.|=>|\S`)

// signatureParser reads the grammar that Sig describes. A mistake is sticky.
type signatureParser struct {
	text   string
	tokens [][]int
	end    int // of the last token that was read
	bad    bool
}

func (o *Overload) parse() error {
	p := signatureParser{text: o.signature, tokens: signatureToken.FindAllStringIndex(o.signature, -1)}
	p.list("(", ")", func() {
		param := Param{Constant: p.accept("const"), Name: p.next(), Type: p.pattern()}
		param.Constant = param.Constant || param.Type.text == "UNIT"
		param.Optional, param.Repeated = p.accept("?"), p.accept("...")
		o.Params = append(o.Params, param)
	})
	if o.Result = p.pattern(); p.bad || len(p.tokens) > 0 {
		return fmt.Errorf("malformed signature %q", o.signature)
	}
	return nil
}

func (p *signatureParser) peek() string {
	if len(p.tokens) == 0 {
		return ""
	}
	return p.text[p.tokens[0][0]:p.tokens[0][1]]
}

func (p *signatureParser) next() string {
	token := p.peek()
	if token == "" {
		p.bad = true
		return ""
	}
	p.end, p.tokens = p.tokens[0][1], p.tokens[1:]
	return token
}

func (p *signatureParser) accept(token string) bool { return p.peek() == token && p.next() == token }

func (p *signatureParser) expect(token string) { p.bad = !p.accept(token) || p.bad }

func (p *signatureParser) list(opening, closing string, item func()) {
	p.expect(opening)
	for more := p.peek() != closing; more; more = p.accept(",") {
		item()
	}
	p.expect(closing)
}

func (p *signatureParser) pattern() *Pattern {
	start, t := p.end, &Pattern{}
	child := func() { t.children = append(t.children, p.pattern()) }
	if p.peek() == "(" {
		t.form = formLambda
		p.list("(", ")", child)
		p.expect("=>")
		child()
	} else {
		switch t.name = p.next(); t.name {
		case "ARRAY":
			t.form, t.kind = formNested, types.KindArray
			p.list("<", ">", child)
		case "MAP":
			t.form, t.kind = formNested, types.KindMap
			p.list("<", ">", child)
		case "STRUCT":
			t.form, t.kind = formNested, types.KindStruct
			p.list("<", ">", func() { t.members = append(t.members, p.next()); child() })
		case "T", "U", "K", "V", decimalVariable:
			t.form = formVariable
		case "ANY":
			t.form = formAny
		default:
			p.bad = p.bad || plainTypes[t.name] == nil
		}
	}
	t.text = strings.TrimSpace(p.text[start:p.end])
	return t
}
