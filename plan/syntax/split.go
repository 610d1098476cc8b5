package syntax

import "strings"

// Script is SQL text cut into statements that are not parsed yet, since each
// may define variables for the next. Both lists are in the order of the text.
type Script struct {
	Statements []Piece
	Directives []Directive
}

// Piece is the text of one statement, from its first token to its semicolon.
type Piece struct {
	Range
	// Terminated is false if the text ends before the semicolon.
	Terminated bool
}

// Directive is a "--@name: value" comment of a test script.
type Directive struct {
	Range
	Name, Value string
}

// Split cuts text at each semicolon that is outside quotes and comments, and
// drops empty statements. SET CLI also ends with its line. Positions stay those of the whole text.
func Split(text string) Script {
	var script Script
	l := newLexer(wholeText(text))
	for t := l.next(); t.kind != endToken; t = l.next() {
		semicolon := t.kind == symbolToken && t.text == ";"
		switch {
		case t.kind == directiveToken:
			name, value, _ := strings.Cut(t.text, ":")
			script.Directives = append(script.Directives, Directive{t.Range, strings.TrimSpace(name), strings.TrimSpace(value)})
		case !script.Complete():
			last := &script.Statements[len(script.Statements)-1]
			last.End, last.Terminated = t.End, semicolon
		case t.is("SET") && l.atWord("CLI"):
			script.Statements = append(script.Statements, l.restOfLine(t))
		case !semicolon:
			script.Statements = append(script.Statements, Piece{Range: t.Range})
		}
	}
	return script
}

func (l *lexer) atWord(word string) bool {
	ahead := *l
	next := ahead.next()
	return next.is(word)
}

// restOfLine reads a statement, from its first token to its semicolon or the end of that token's line.
func (l *lexer) restOfLine(first token) Piece {
	piece := Piece{Range: first.Range, Terminated: true}
	for t := first; !t.is(";"); piece.End = t.End {
		ahead := *l
		if t = ahead.next(); t.kind == endToken || t.kind == directiveToken || strings.ContainsAny(l.text[piece.End:t.Start], "\r\n") {
			break
		}
		*l = ahead
	}
	return piece
}

// Complete reports whether the text leaves no statement, quote or comment open.
// A shell asks for another line until it does.
func (s Script) Complete() bool {
	return len(s.Statements) == 0 || s.Statements[len(s.Statements)-1].Terminated
}

// Parse parses the statement, as the function Parse does.
func (p Piece) Parse(variables map[string]string) (Statement, error) {
	statement, err := parseAll(p.Range, variables, (*parser).wholeStatement)
	if err != nil {
		return nil, p.hideSettings(err)
	}
	return statement, nil
}

// HasWord reports whether the statement has a keyword, given in upper case, outside quotes and comments.
func (p Piece) HasWord(word string) bool { return countTokens(p, word) > 0 }

// CountParameters returns the number of "?" in a Piece or a parsed node.
func CountParameters(n Node) int { return countTokens(n, "?") }

func countTokens(n Node, text string) int {
	count := 0
	l := newLexer(wholeText(n.Span().SourceText()))
	for t := l.next(); t.kind != endToken; t = l.next() {
		if t.is(text) {
			count++
		}
	}
	return count
}
