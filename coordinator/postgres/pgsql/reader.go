package pgsql

import (
	"math"
	"strconv"
	"strings"
)

// Reader walks the tokens of one statement. The first error sticks and moves it to the end,
// where every rule gives up at once, so rules need no error results.
type Reader struct {
	tokens []Token
	end    Token
	err    *Error
}

// NewReader starts at the first of the tokens.
func NewReader(tokens []Token) *Reader {
	r := &Reader{tokens: tokens}
	if len(tokens) > 0 {
		last := tokens[len(tokens)-1]
		r.end.Position = last.Position + last.End - last.Start
	}
	return r
}

// Peek returns the token so many places ahead.
func (r *Reader) Peek(ahead int) Token {
	if ahead >= len(r.tokens) {
		return r.end
	}
	return r.tokens[ahead]
}

// Next reads a token.
func (r *Reader) Next() Token {
	t := r.Peek(0)
	r.tokens = r.tokens[min(1, len(r.tokens)):]
	return t
}

// Rest reads all the tokens that are left.
func (r *Reader) Rest() []Token {
	rest := r.tokens
	r.tokens = nil
	return rest
}

// At reports whether these keywords or symbols come next.
func (r *Reader) At(sequence ...string) bool {
	for i, text := range sequence {
		if !r.Peek(i).Is(text) {
			return false
		}
	}
	return true
}

// Accept reads these keywords or symbols if they all come next.
func (r *Reader) Accept(sequence ...string) bool {
	found := r.At(sequence...)
	if found {
		r.tokens = r.tokens[len(sequence):]
	}
	return found
}

// Choose reads one of these keywords or symbols and returns it, or returns "".
func (r *Reader) Choose(choices ...string) string {
	for _, choice := range choices {
		if r.Accept(choice) {
			return choice
		}
	}
	return ""
}

// Expect is Accept for what must come.
func (r *Reader) Expect(sequence ...string) {
	if !r.Accept(sequence...) {
		r.Expected(strings.ToUpper(strings.Join(sequence, " ")))
	}
}

// Name reads a name.
func (r *Reader) Name() string {
	if !r.Peek(0).IsName() {
		r.Expected("a name")
	}
	return r.Next().Text
}

// Expected fails at the next token.
func (r *Reader) Expected(what string) {
	found := "the end of the statement"
	if t := r.Peek(0); t.Kind != End {
		found = strconv.Quote(t.Text)
	}
	r.Fail(Errorf(SyntaxError, "expected %s, but found %.60s", what, found))
}

// Fail records an error at the next token, unless there is one already.
func (r *Reader) Fail(err *Error) {
	if r.err == nil {
		r.err, r.tokens = err.At(r.Peek(0)), nil
	}
}

// Finish returns the first error, and counts tokens that are left as one.
func (r *Reader) Finish() error {
	if len(r.tokens) > 0 {
		r.Expected("nothing more")
	}
	if r.err != nil {
		return r.err
	}
	return nil
}

// ParameterIndex returns the place of a parameter among a statement's, from 0.
func ParameterIndex(t Token) (int, *Error) {
	n, err := strconv.Atoi(t.Text)
	if err != nil || n < 1 || n > math.MaxUint16 {
		return 0, Errorf(UndefinedParameter, "there is no parameter $%.20s", t.Text).At(t)
	}
	return n - 1, nil
}
