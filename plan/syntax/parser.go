package syntax

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/sluice-sql/sluice/internal/base/suggest"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// Parse parses one statement; its semicolon is optional. Variables, which may
// be nil, give the value of each ${name}. An error is always an *Error.
func Parse(text string, variables map[string]string) (Statement, error) {
	return parseAll(wholeText(text), variables, (*parser).wholeStatement)
}

// ParseExpr parses one expression.
func ParseExpr(text string) (Expr, error) {
	return parseAll(wholeText(text), nil, (*parser).expression)
}

// ParseType parses one type.
func ParseType(text string) (*Type, error) {
	return parseAll(wholeText(text), nil, (*parser).dataType)
}

// ParseName parses one name, quoted or not, and returns its value.
func ParseName(text string) (string, error) {
	return parseAll(wholeText(text), nil, func(p *parser) string { return p.name("a name").Value })
}

// ParseDuration parses a duration such as "5 MINUTES" into milliseconds.
func ParseDuration(text string) (int64, error) {
	return parseAll(wholeText(text), nil, func(p *parser) int64 { return p.duration().Millis })
}

func parseAll[T any](r Range, variables map[string]string, rule func(*parser) T) (T, error) {
	var none T
	tokens, err := tokenize(r, variables)
	if err != nil {
		return none, err.Of(pb.SqlError_KIND_SYNTAX)
	}
	p := &parser{tokens: tokens}
	result := rule(p)
	if p.peek(0).kind != endToken {
		p.expected("nothing more")
	}
	if p.err != nil {
		return none, p.err.Of(pb.SqlError_KIND_SYNTAX)
	}
	return result, nil
}

// parser is a recursive-descent parser. The first error sticks and moves it to
// the end of the input, where every rule gives up at once, so rules need no
// error results. A rule never returns nil for something that is required.
type parser struct {
	tokens []token
	pos    int
	err    *Error
	tried  []string // the keywords that would have been accepted at pos

	depth, queryDepth     int
	relations, parameters int
	windows               windows
}

func (p *parser) peek(offset int) *token {
	return &p.tokens[min(p.pos+offset, len(p.tokens)-1)]
}

func (p *parser) advance() *token {
	t := p.peek(0)
	p.skip(1)
	return t
}

func (p *parser) skip(tokens int) {
	p.pos, p.tried = min(p.pos+tokens, len(p.tokens)-1), p.tried[:0]
}

// since returns the range from the start of a node to the last token read.
func (p *parser) since(start Node) Range {
	r := start.Span()
	r.End = max(r.Start, p.tokens[max(0, p.pos-1)].End)
	return r
}

func (t *token) is(text string) bool {
	return (t.kind == wordToken || t.kind == symbolToken) && t.text == text
}

func (t *token) isName() bool {
	return t.kind == quotedToken || t.kind == wordToken && !isReserved(t.text)
}

// at reports whether the given keywords or symbols come next.
func (p *parser) at(sequence ...string) bool {
	for i, text := range sequence {
		if !p.peek(i).is(text) {
			return false
		}
	}
	return true
}

// accept reads the given keywords or symbols if they all come next.
func (p *parser) accept(sequence ...string) bool {
	if !p.at(sequence...) {
		p.tried = append(p.tried, sequence[0])
		return false
	}
	p.skip(len(sequence))
	return true
}

func (p *parser) expect(sequence ...string) {
	for _, text := range sequence {
		if !p.accept(text) {
			if !isWordByte(text[0]) {
				text = strconv.Quote(text)
			}
			p.expected(text)
		}
	}
}

// choose reads one of the keywords and returns it.
func (p *parser) choose(keywords ...string) string {
	for _, keyword := range keywords {
		if p.accept(keyword) {
			return keyword
		}
	}
	last := len(keywords) - 1
	p.expected(strings.Join(keywords[:last], ", ") + " or " + keywords[last])
	return ""
}

// failure lets a rule add a suggestion to the error that it just reported.
type failure struct{ err *Error }

func (f failure) suggest(format string, args ...any) { f.err.Suggestion = fmt.Sprintf(format, args...) }

// fail records an error, unless there is one already.
func (p *parser) fail(at Node, format string, args ...any) failure {
	if p.err != nil {
		return failure{&Error{}}
	}
	p.err = Errorf(at, format, args...)
	p.pos = len(p.tokens) - 1
	return failure{p.err}
}

// expected fails at the next token, and looks for a mistyped keyword there or just before.
func (p *parser) expected(what string) failure {
	t, previous := p.peek(0), &p.tokens[max(0, p.pos-1)]
	f := p.fail(t, "expected %s, but found %s", what, t.describe())
	keywords := slices.DeleteFunc(p.tried, func(keyword string) bool { return keyword == t.text || len(keyword) < 3 })
	if t.kind == wordToken && t.isName() {
		f.err.Suggestion = suggest.DidYouMean(t.text, keywords)
	}
	if f.err.Suggestion == "" && previous.kind == wordToken && previous.isName() {
		if keyword := suggest.Nearest(previous.text, keywords); keyword != "" && keyword != previous.text {
			f.suggest("did you mean %s instead of %s?", keyword, previous.spelling)
		}
	}
	return f
}

func (t *token) describe() string {
	const longest = 40
	text := []rune(t.SourceText())
	switch {
	case t.kind == endToken:
		return "the end of the input"
	case t.kind == symbolToken:
		return strconv.Quote(t.text)
	case len(text) > longest:
		return string(text[:longest]) + "..."
	}
	return string(text)
}

// list reads one or more items with commas between them.
func list[T any](p *parser, item func() T) []T {
	items := []T{item()}
	for p.accept(",") {
		items = append(items, item())
	}
	return items
}

// listUntil reads items, perhaps none, and then the closing symbol.
func listUntil[T any](p *parser, closer string, item func() T) []T {
	if p.accept(closer) {
		return nil
	}
	items := list(p, item)
	p.closeList(closer)
	return items
}

// parenthesized reads one or more items in parentheses.
func parenthesized[T any](p *parser, item func() T) []T {
	p.expect("(")
	items := list(p, item)
	p.closeList(")")
	return items
}

func (p *parser) closeList(closer string) {
	if !p.accept(closer) {
		p.expected(`"," or "` + closer + `"`)
	}
}

func (p *parser) name(what string) Name {
	t := p.peek(0)
	if !t.isName() {
		p.expectedName(what)
		return Name{}
	}
	return Name{p.advance().Range, t.text}
}

// fieldName reads the name after "->". A reserved word that touches the arrow can be nothing else.
func (p *parser) fieldName() Name {
	if t := p.peek(0); t.kind == wordToken && strings.HasSuffix((*t.source)[:t.Start], "->") {
		return Name{p.advance().Range, t.text}
	}
	return p.name("the name of a field")
}

func (p *parser) expectedName(what string) {
	t := p.peek(0)
	switch f := p.expected(what); t.kind {
	case wordToken:
		f.suggest("%s is a reserved word; as a name, write `%s`", t.text, t.text)
	case stringToken:
		f.suggest("single quotes make a string; quote a name with backquotes")
	}
}

// sourceName reads the name of a stream or table.
func (p *parser) sourceName() Name {
	name := p.name("the name of a stream or table")
	for _, c := range []byte(name.Value) {
		if c == '@' || !isWordByte(c) && c != '-' {
			p.fail(name, "%s cannot name a stream or table", QuoteName(name.Value)).suggest("use only letters, digits, _ and -")
		}
	}
	return name
}

// externalName reads a topic or subject, with its case kept: a string, a quoted
// name, or a run of words, dots and dashes with no space inside.
func (p *parser) externalName(what string) Name {
	first := p.peek(0)
	if first.kind != stringToken && !first.isName() || first.text == "" {
		p.expected(what).suggest("write it in single quotes")
		return Name{}
	}
	p.advance()
	if first.kind != wordToken {
		return Name{first.Range, first.spelling}
	}
	for t := p.peek(0); t.Start == p.since(first).End && continuesExternalName(t); t = p.peek(0) {
		p.advance()
	}
	return Name{p.since(first), p.since(first).SourceText()}
}

func continuesExternalName(t *token) bool {
	return (t.kind == wordToken || t.kind == numberToken || t.is("-") || t.is(".")) && t.SourceText()[0] != '$'
}

func (p *parser) stringLiteral(what string) *Literal {
	t := p.peek(0)
	if t.kind != stringToken {
		p.expected(what + " in single quotes")
	}
	return &Literal{Range: p.advance().Range, Kind: StringLiteral, Text: t.text}
}

// count reads a whole number that is not negative.
func (p *parser) count(what string) *Literal {
	literal := p.literal()
	if literal == nil {
		p.expected(what)
		return &Literal{}
	}
	if literal.Kind != IntegerLiteral || literal.Int < 0 {
		p.fail(literal, "%s must be a whole number that is not negative", what)
	}
	return literal
}

// duration reads "10 MINUTES", or the same as an INTERVAL.
func (p *parser) duration() *Duration {
	if p.at("INTERVAL") {
		return p.intervalDuration()
	}
	count := p.count("a length of time")
	t := p.peek(0)
	_, millis := UnitOf(t.text)
	if t.kind != wordToken || millis == 0 {
		p.tried = append(p.tried, "MILLISECONDS", "SECONDS", "MINUTES", "HOURS", "DAYS")
		p.expected("a time unit (MILLISECONDS, SECONDS, MINUTES, HOURS or DAYS)")
		return &Duration{}
	}
	p.advance()
	if count.Int > mostMillis/millis {
		p.fail(p.since(count), "this length of time is too long")
	}
	return &Duration{Range: p.since(count), Millis: count.Int * millis}
}
