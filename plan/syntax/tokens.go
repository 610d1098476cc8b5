package syntax

import (
	"maps"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/sluice-sql/sluice/internal/base/limits"
)

// tokenize returns the tokens of a statement with its variables substituted.
// The last is an endToken. A variable yields one name or one literal, or part
// of a string, so its value can never change the shape of the statement.
func tokenize(r Range, variables map[string]string) ([]token, *Error) {
	s := substitution{variables: variables, room: limits.StatementBytes - (r.End - r.Start)}
	var tokens []token
	for l, end := newLexer(r), r.Start; s.room >= 0; {
		t := l.next()
		var err *Error
		switch t.kind {
		case endToken:
			t.Start, t.End = end, end
			return append(tokens, t), nil
		case directiveToken:
			continue
		case stringToken:
			t.text = s.inString(t.text)
			t.spelling = t.text
		case variableToken:
			t, err = s.asToken(t)
		}
		if err == nil {
			err = t.check()
		}
		if err != nil {
			return nil, err
		}
		tokens, end = append(tokens, t), t.End
	}
	return nil, Errorf(Range{r.Start, r.Start, r.source}, "the statement is longer than the limit of %d bytes", limits.StatementBytes)
}

func (t token) check() *Error {
	switch {
	case !utf8.ValidString(t.text):
		return Errorf(t, "the text is not valid UTF-8").Suggest("save the SQL as UTF-8")
	case t.kind == unclosedToken:
		return Errorf(t, "this %s is never closed", t.text)
	case t.kind == quotedToken && t.text == "":
		return Errorf(t, "a name cannot be empty").Suggest("write strings in single quotes")
	case t.kind == strayToken && strings.ContainsAny(t.text, "‘’“”"):
		return Errorf(t, "unexpected character %q", t.text).Suggest("use straight quotes")
	case t.kind == strayToken:
		return Errorf(t, "unexpected character %q", t.text).Suggest("a name that holds it needs backquotes")
	}
	return nil
}

type substitution struct {
	variables map[string]string
	folded    map[string]string // variables by upper-case name, built on first use
	room      int               // the bytes that values may still add
}

func (s *substitution) lookUp(name string) (string, bool) {
	if s.folded == nil {
		s.folded = make(map[string]string, len(s.variables))
		for _, defined := range slices.Sorted(maps.Keys(s.variables)) {
			s.folded[strings.ToUpper(defined)] = s.variables[defined]
		}
	}
	value, ok := s.folded[strings.ToUpper(name)]
	s.room -= len(value)
	return value, ok
}

// inString substitutes the defined variables in a string and leaves the others as they are.
func (s *substitution) inString(text string) string {
	if len(s.variables) == 0 {
		return text
	}
	var out strings.Builder
	for s.room >= 0 {
		start := strings.Index(text, "${")
		if start < 0 {
			break
		}
		name := leadingVariable(text[start:])
		if value, ok := s.lookUp(name); ok && name != "" {
			out.WriteString(text[:start])
			out.WriteString(value)
			text = text[start+len(name)+len("${}"):]
		} else {
			out.WriteString(text[:start+1])
			text = text[start+1:]
		}
	}
	return out.String() + text
}

func (s *substitution) asToken(variable token) (token, *Error) {
	value, ok := s.lookUp(variable.text)
	if !ok {
		return variable, Errorf(variable, "the variable %s is not defined", variable.text).
			Suggest("write DEFINE %s = '...'; first", variable.text).
			SuggestNearest(variable.text, slices.Collect(maps.Keys(s.variables)))
	}
	unsigned, negative := strings.CutPrefix(strings.TrimSpace(value), "-")
	l := newLexer(wholeText(unsigned))
	t := l.next()
	usable := t.kind == numberToken || !negative && (t.kind == wordToken || t.kind == quotedToken || t.kind == stringToken)
	if !usable || t.Start != 0 || t.End != len(unsigned) {
		return variable, Errorf(variable, "the value of the variable %s is not one name or one literal", variable.text).
			Suggest("to use it as a string, write '${%s}'", variable.text)
	}
	if negative {
		t.text = "-" + t.text
	}
	if t.kind == wordToken && t.text != "TRUE" && t.text != "FALSE" && t.text != "NULL" {
		t.kind = quotedToken // so that it is never a keyword
	}
	t.Range = variable.Range
	return t, nil
}
