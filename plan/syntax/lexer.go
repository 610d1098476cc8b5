package syntax

import (
	"strings"
	"unicode"
	"unicode/utf8"
)

type tokenKind uint8

const (
	endToken       tokenKind = iota
	wordToken                // a bare name or a keyword
	quotedToken              // a quoted name
	stringToken              // a string
	numberToken              // a number
	symbolToken              // an operator or punctuation
	variableToken            // ${name}
	directiveToken           // --@ to the end of the line
	unclosedToken            // a quote or comment that runs to the end of the text
	strayToken               // a character that SQL has no use for
)

type token struct {
	Range
	kind tokenKind
	// text is the value: a word in upper case, quoted text without its quotes,
	// a variable's name, or what an unclosedToken opened.
	text string
	// spelling is a name with its case kept.
	spelling string
}

// lexer reads the tokens of a range. It never fails: the parser reports the bad tokens.
type lexer struct {
	source *string
	text   string
	pos    int
}

func newLexer(r Range) *lexer {
	return &lexer{source: r.source, text: (*r.source)[:r.End], pos: r.Start}
}

func wholeText(text string) Range { return Range{End: len(text), source: &text} }

func (l *lexer) next() token {
	l.skipBlanks()
	start := l.pos
	kind, text := l.scan()
	t := token{Range: Range{start, l.pos, l.source}, kind: kind, text: text, spelling: text}
	if kind == wordToken {
		t.text = strings.ToUpper(text)
	}
	return t
}

func (l *lexer) skipBlanks() {
	for l.pos < len(l.text) {
		rest := l.text[l.pos:]
		switch r, width := utf8.DecodeRuneInString(rest); {
		case unicode.IsSpace(r):
			l.pos += width
		case strings.HasPrefix(rest, byteOrderMark):
			l.pos += len(byteOrderMark)
		case strings.HasPrefix(rest, "--") && !strings.HasPrefix(rest, "--@"):
			l.skipLine()
		case strings.HasPrefix(rest, "/*"):
			length := strings.Index(rest[2:], "*/")
			if length < 0 {
				return
			}
			l.pos += length + len("/**/")
		default:
			return
		}
	}
}

func (l *lexer) skipLine() string {
	return l.skipWhile(func(c byte) bool { return c != '\n' && c != '\r' })
}

func (l *lexer) skipWhile(matches func(byte) bool) string {
	start := l.pos
	for l.pos < len(l.text) && matches(l.text[l.pos]) {
		l.pos++
	}
	return l.text[start:l.pos]
}

// peek returns the byte at an offset from the position, or 0 outside the text.
func (l *lexer) peek(offset int) byte {
	if i := l.pos + offset; i >= 0 && i < len(l.text) {
		return l.text[i]
	}
	return 0
}

var longSymbols = []string{"<>", "!=", "<=", ">=", "||", "->", "=>", ":=", "::"}

func (l *lexer) scan() (tokenKind, string) {
	rest := l.text[l.pos:]
	switch c := l.peek(0); {
	case rest == "":
		return endToken, ""
	case strings.HasPrefix(rest, "--@"):
		return directiveToken, l.skipLine()[len("--@"):]
	case strings.HasPrefix(rest, "/*"):
		l.pos = len(l.text)
		return unclosedToken, "comment"
	case c == '\'':
		return l.scanQuoted(stringToken, "string")
	case c == '"' || c == '`':
		return l.scanQuoted(quotedToken, "quoted name")
	case isDigit(c), c == '.' && isDigit(l.peek(1)) && !l.followsName():
		return l.scanNumber()
	case isWordByte(c) && c != '@':
		return wordToken, l.skipWhile(isWordByte)
	}
	if name := leadingVariable(rest); name != "" {
		l.pos += len(name) + len("${}")
		return variableToken, name
	}
	for _, symbol := range longSymbols {
		if strings.HasPrefix(rest, symbol) {
			l.pos += len(symbol)
			return symbolToken, symbol
		}
	}
	_, size := utf8.DecodeRuneInString(rest)
	l.pos += size
	if strings.IndexByte("()[],;.+-*/%=<>?", rest[0]) >= 0 {
		return symbolToken, rest[:1]
	}
	return strayToken, rest[:size]
}

// followsName tells the dot of "orders.3d" from that of ".3".
func (l *lexer) followsName() bool {
	c := l.peek(-1)
	return isWordByte(c) || c == '"' || c == '`'
}

func (l *lexer) scanQuoted(kind tokenKind, what string) (tokenKind, string) {
	quote := l.text[l.pos : l.pos+1]
	start := l.pos + 1
	for {
		length := strings.Index(l.text[l.pos+1:], quote)
		if length < 0 {
			l.pos = len(l.text)
			return unclosedToken, what
		}
		l.pos += length + 2
		if l.peek(0) != quote[0] {
			return kind, strings.ReplaceAll(l.text[start:l.pos-1], quote+quote, quote)
		}
	}
}

// scanNumber reads a number, or a name that starts with digits, whichever is longer.
func (l *lexer) scanNumber() (tokenKind, string) {
	start := l.pos
	word := l.skipWhile(isWordByte)
	l.pos = start
	l.skipWhile(isDigit)
	if l.peek(0) == '.' {
		l.pos++
		l.skipWhile(isDigit)
	}
	if c := l.peek(0); c == 'e' || c == 'E' {
		digits := 1
		if sign := l.peek(1); sign == '+' || sign == '-' {
			digits++
		}
		if isDigit(l.peek(digits)) {
			l.pos += digits
			l.skipWhile(isDigit)
		}
	}
	if l.pos < start+len(word) {
		l.pos = start + len(word)
		return wordToken, word
	}
	return numberToken, l.text[start:l.pos]
}

// leadingVariable returns the name in the "${name}" that text starts with, or "".
func leadingVariable(text string) string {
	if !strings.HasPrefix(text, "${") {
		return ""
	}
	l := lexer{text: text, pos: len("${")}
	if name := l.skipWhile(isWordByte); l.peek(0) == '}' {
		return name
	}
	return ""
}

func isDigit(c byte) bool { return '0' <= c && c <= '9' }

func isWordByte(c byte) bool {
	return 'A' <= c && c <= 'Z' || 'a' <= c && c <= 'z' || isDigit(c) || c == '_' || c == '@'
}
