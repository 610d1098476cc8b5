package pgsql

import (
	"regexp"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Kind is a kind of token.
type Kind uint8

// The kinds of token.
const (
	End       Kind = iota
	Word           // a bare name or a keyword
	Quoted         // a name in double quotes, or in Sluice's backquotes
	String         // in any of its three spellings
	Number         // without a sign
	Parameter      // $1
	Symbol         // an operator or punctuation
	Respelled      // not from the lexer: its text is SQL that replaces what the client wrote
)

// Token is a piece of a client's text.
type Token struct {
	Kind Kind
	// Text is the value: a word in lower case, a name or string without quotes and escapes, or a parameter's digits.
	Text string
	// Start and End are in bytes. Position is the start as an Error counts it.
	Start, End, Position int
}

// Is reports whether the token is this keyword, given in lower case, or this symbol.
func (t Token) Is(text string) bool { return (t.Kind == Word || t.Kind == Symbol) && t.Text == text }

// IsName reports whether the token can be a name.
func (t Token) IsName() bool { return t.Kind == Word || t.Kind == Quoted }

// Split returns the tokens of each statement that is not empty, without its semicolon.
func Split(text string) ([][]Token, error) {
	if !utf8.ValidString(text) {
		return nil, Errorf(InvalidEncoding, "the text is not valid UTF-8")
	}
	var statements [][]Token
	var tokens []Token
	l := lexer{text: text}
	for counted, position := 0, 1; ; {
		l.skipBlanks()
		position, counted = position+utf8.RuneCountInString(text[counted:l.at]), l.at
		t := Token{Start: l.at, Position: position}
		var err *Error
		if t.Kind, t.Text, err = l.scan(); err != nil {
			return nil, err.At(t)
		}
		if t.End = l.at; t.Kind != End && !t.Is(";") {
			tokens = append(tokens, t)
		} else if tokens != nil {
			statements, tokens = append(statements, tokens), nil
		}
		if t.Kind == End {
			return statements, nil
		}
	}
}

type lexer struct {
	text string
	at   int
}

func (l *lexer) take(bytes int) string {
	l.at += bytes
	return l.text[l.at-bytes : l.at]
}

func (l *lexer) takeWhile(matches func(rune) bool) string {
	rest := l.text[l.at:]
	return l.take(len(rest) - len(strings.TrimLeftFunc(rest, matches)))
}

// skipBlanks reads comments as Sluice does, so they do not nest.
func (l *lexer) skipBlanks() {
	for {
		l.takeWhile(func(r rune) bool { return unicode.IsSpace(r) || r == '\uFEFF' })
		switch rest := l.text[l.at:]; {
		case strings.HasPrefix(rest, "--"):
			l.takeWhile(func(r rune) bool { return r != '\n' && r != '\r' })
		case strings.HasPrefix(rest, "/*") && strings.Contains(rest[2:], "*/"):
			l.take(strings.Index(rest[2:], "*/") + len("/**/"))
		default:
			return
		}
	}
}

var (
	number      = regexp.MustCompile(`^(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?`)
	dollarQuote = regexp.MustCompile(`^\$\w*\$`)
	longSymbols = []string{"!~~*", "!~~", "~~*", "!~*", "->>", "~~", "!~", "~*", "<>", "!=", "<=", ">=", "||", "::", "->", "@>", "<@", "&&"}
)

func isDigit(r rune) bool { return '0' <= r && r <= '9' }

func isWordRune(r rune) bool { return r == '_' || unicode.IsLetter(r) || isDigit(r) }

func (l *lexer) scan() (Kind, string, *Error) {
	rest := l.text[l.at:]
	first, size := utf8.DecodeRuneInString(rest)
	second, _ := utf8.DecodeRuneInString(rest[size:])
	switch {
	case rest == "":
		return End, "", nil
	case first == '/' && second == '*':
		return End, "", Errorf(SyntaxError, "this comment is never closed")
	case first == '\'':
		return l.quoted(String, false)
	case (first == 'E' || first == 'e') && second == '\'':
		l.take(1)
		return l.quoted(String, true)
	case first == '"' || first == '`':
		return l.quoted(Quoted, false)
	case first == '$' && isDigit(second):
		l.take(1)
		return Parameter, l.takeWhile(isDigit), nil
	case first == '$' && dollarQuote.MatchString(rest):
		return l.dollarQuoted(dollarQuote.FindString(rest))
	case isDigit(first), first == '.' && isDigit(second):
		return Number, l.take(len(number.FindString(rest))), nil
	case isWordRune(first):
		return Word, strings.ToLower(l.takeWhile(isWordRune)), nil
	}
	for _, symbol := range longSymbols {
		if strings.HasPrefix(rest, symbol) {
			return Symbol, l.take(len(symbol)), nil
		}
	}
	return Symbol, l.take(size), nil
}

var errUnclosed = Error{Code: SyntaxError, Message: "this quote is never closed"}

func (l *lexer) dollarQuoted(quote string) (Kind, string, *Error) {
	l.take(len(quote))
	text, _, closed := strings.Cut(l.text[l.at:], quote)
	if !closed {
		return End, "", new(errUnclosed)
	}
	l.take(len(text) + len(quote))
	return String, text, nil
}

func (l *lexer) quoted(kind Kind, escapes bool) (Kind, string, *Error) {
	quote := l.take(1)
	var text strings.Builder
	for l.at < len(l.text) {
		switch c := l.take(1); {
		case c == `\` && escapes && l.at < len(l.text):
			text.WriteString(l.escape())
		case c != quote:
			text.WriteString(c)
		case strings.HasPrefix(l.text[l.at:], quote):
			text.WriteString(l.take(1))
		case !utf8.ValidString(text.String()):
			return End, "", Errorf(InvalidEncoding, "the string is not valid UTF-8")
		default:
			return kind, text.String(), nil
		}
	}
	return End, "", new(errUnclosed)
}

var (
	numericEscape = regexp.MustCompile(`^([0-7]{1,3}|x[[:xdigit:]]{1,2}|u[[:xdigit:]]{4}|U[[:xdigit:]]{8})`)
	letterEscapes = strings.NewReplacer("b", "\b", "f", "\f", "n", "\n", "r", "\r", "t", "\t")
)

// escape reads what follows a backslash in E'...'.
func (l *lexer) escape() string {
	code := l.take(len(numericEscape.FindString(l.text[l.at:])))
	if code == "" {
		return letterEscapes.Replace(l.take(1))
	}
	if isDigit(rune(code[0])) {
		n, _ := strconv.ParseUint(code, 8, 16)
		return string([]byte{byte(n)})
	}
	n, _ := strconv.ParseUint(code[1:], 16, 32)
	if code[0] == 'x' || !utf8.ValidRune(rune(n)) {
		if code[0] != 'x' {
			n = 0xFF // No character has this byte, so the string is refused.
		}
		return string([]byte{byte(n)})
	}
	return string(rune(n))
}
