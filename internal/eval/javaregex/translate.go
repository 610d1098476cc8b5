package javaregex

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/sluice-sql/sluice/internal/base/limits"
)

// translation is a pattern rewritten for the engines. It has no flags, names or shorthands
// left, since each engine reads those a little differently from Java.
type translation struct {
	linearText, generalText string
	needsGeneral            bool
	// hasDollar: linearText is right only for text that does not end in a line end.
	hasDollar bool
	groups    int
	names     map[string]int
	// required is text that every match holds.
	required []byte
}

// maxTranslation bounds a pattern once its classes are written out.
const maxTranslation = 16 * limits.RegexBytes

var errTooLong = fmt.Errorf("it is larger than the limit of %d bytes", limits.RegexBytes)

func translate(pattern string) (translation, error) {
	if len(pattern) > limits.RegexBytes {
		return translation{}, errTooLong
	}
	t := translator{rest: unquote(pattern), translation: translation{names: map[string]int{}}}
	t.required = []byte(t.alternatives())
	if t.rest != "" {
		t.fail("a ) closes no group")
	}
	t.linearText, t.generalText = string(t.linear), string(t.general)
	return t.translation, t.err
}

var quotedText = regexp.MustCompile(`(?s)\\Q.*?(?:\\E|\z)|\\.`)

// unquote turns the text between \Q and \E into escapes.
func unquote(pattern string) string {
	return quotedText.ReplaceAllStringFunc(pattern, func(escape string) string {
		text, quoted := strings.CutPrefix(escape, `\Q`)
		if !quoted {
			return escape
		}
		var out strings.Builder
		for _, r := range strings.TrimSuffix(text, `\E`) {
			out.WriteString(quote(r))
		}
		return out.String()
	})
}

// flags holds one bit for each of flagLetters.
type flags uint8

const flagLetters = "idmsuxU"

const (
	ignoreCase flags = 1 << iota
	unixLines
	multiline
	dotAll
	unicodeCase
	comments
	unicodeClasses
)

// translator reads Java's syntax. A mistake is sticky, and ends the input.
type translator struct {
	translation
	rest            string
	flags           flags
	depth           int
	linear, general []byte
	err             error
}

func (t *translator) fail(format string, args ...any) {
	if t.rest = ""; t.err == nil {
		t.err = fmt.Errorf(format, args...)
	}
}

func (t *translator) has(f flags) bool { return t.flags&f != 0 }

func (t *translator) accept(prefix string) (found bool) {
	t.rest, found = strings.CutPrefix(t.rest, prefix)
	return found
}

func (t *translator) next() rune {
	r, width := utf8.DecodeRuneInString(t.rest)
	if t.rest = t.rest[width:]; width == 0 {
		t.fail("it ends too early")
	}
	return r
}

// until reads up to a closing character, and past it.
func (t *translator) until(closing string) (text string) {
	var found bool
	if text, t.rest, found = strings.Cut(t.rest, closing); !found {
		t.fail("a %s is missing", closing)
	}
	return text
}

func (t *translator) skipComments() {
	for t.has(comments) {
		if t.rest = strings.TrimLeft(t.rest, " \t\n\v\f\r"); !t.accept("#") {
			return
		}
		_, t.rest, _ = strings.Cut(t.rest, "\n")
	}
}

// nest goes one level deeper, until the result is called.
func (t *translator) nest() (leave func()) {
	if t.depth++; t.depth > limits.RegexDepth {
		t.fail("it nests deeper than the limit of %d", limits.RegexDepth)
	}
	return func() { t.depth-- }
}

func (t *translator) write(text string) { t.writeEach(text, text) }

// writeGeneral writes what only regexp2 can do.
func (t *translator) writeGeneral(text string) { t.needsGeneral = true; t.write(text) }

func (t *translator) writeEach(linear, general string) {
	t.linear, t.general = append(t.linear, linear...), append(t.general, general...)
	if len(t.general) > maxTranslation {
		t.fail("%w once its classes are written out", errTooLong)
	}
}

// alternatives reads up to a closing parenthesis, and returns text that every match holds.
func (t *translator) alternatives() string {
	required := t.sequence()
	for t.accept("|") {
		t.write("|")
		t.sequence()
		required = ""
	}
	return required
}

func (t *translator) sequence() (required string) {
	var run []byte // the plain characters just read
	for t.skipComments(); t.rest != "" && t.rest[0] != '|' && t.rest[0] != ')'; t.skipComments() {
		start := len(t.general)
		text, plain := t.atom()
		repeats, optional := t.quantifier(start)
		if optional {
			text, plain = "", false
		}
		if !plain {
			run = run[:0]
		}
		if run = append(run, text...); len(run) > len(required) && len(required) < 64 {
			required = string(run)
		}
		if repeats || !plain {
			run = run[:0]
		}
	}
	return required
}

// quantifier reads what may follow the atom that was written from start on.
func (t *translator) quantifier(start int) (repeats, optional bool) {
	t.skipComments()
	switch {
	case t.accept("*"):
		t.write("*")
		optional = true
	case t.accept("?"):
		t.write("?")
		optional = true
	case t.accept("+"):
		t.write("+")
	case t.accept("{"):
		optional = t.counts() == 0
	default:
		return false, false
	}
	if t.accept("?") {
		t.write("?")
	} else if t.accept("+") {
		t.general = slices.Insert(t.general, start, []byte("(?>")...)
		t.writeGeneral(")")
	}
	return true, optional
}

func (t *translator) counts() (least uint64) {
	low, high, isRange := strings.Cut(t.until("}"), ",")
	least, err := strconv.ParseUint(low, 10, 31)
	most, highErr := strconv.ParseUint(high, 10, 31)
	switch {
	case err != nil || high != "" && (highErr != nil || most < least):
		t.fail(`a { must start a count such as {2} or {2,5}; write \{ for a brace`)
	case !isRange:
		t.write(fmt.Sprintf("{%d}", least))
	case high == "":
		t.write(fmt.Sprintf("{%d,}", least))
	default:
		t.write(fmt.Sprintf("{%d,%d}", least, most))
	}
	return least
}

// atom returns text that the atom's match holds, and whether that is the whole match.
func (t *translator) atom() (required string, plain bool) {
	var c class
	switch r := t.next(); r {
	case '(':
		return t.group(), false
	case '^', '$':
		t.anchor(r == '^', t.has(multiline))
		return "", false
	case '*', '+', '?', '{':
		t.fail("nothing comes before the %c to repeat", r)
	case '[':
		c = t.class()
	case '.':
		if !t.has(dotAll) {
			c = t.lineEnds()
		}
		c = c.negated()
	case '\\':
		if t.special() {
			return "", false
		}
		c = t.fold(t.escape())
	default:
		c = t.fold(class{{r, r}})
	}
	t.write(c.String())
	// A byte that is not UTF-8 matches RuneError too.
	if c.isOne() && c[0][0] != utf8.RuneError {
		return string(c[0][0]), true
	}
	return "", false
}

func (t *translator) fold(c class) class {
	switch {
	case !t.has(ignoreCase):
		return c
	case t.has(unicodeCase | unicodeClasses):
		return c.folded(unicode.MaxRune)
	default:
		return c.folded(unicode.MaxASCII)
	}
}

func (t *translator) lineEnds() class {
	if t.has(unixLines) {
		return spans("\n\n")
	}
	return lineEnds
}

func (t *translator) anchor(start, eachLine bool) {
	end, whole, pair := t.lineEnds().String(), `(?!(?<=\r)\n)`, `\r\n|`
	if t.has(unixLines) {
		whole, pair = "", ""
	}
	switch {
	case start && eachLine:
		t.writeGeneral(`(?:(?:\A|(?<=` + end + `))` + whole + `(?!\z))`)
	case start:
		t.write(`(?:\A)`)
	case eachLine:
		t.writeGeneral(`(?:` + whole + `(?=` + end + `|\z))`)
	default:
		t.hasDollar = true
		t.writeEach(`(?:\z)`, `(?:`+whole+`(?=(?:`+pair+end+`)?\z))`)
	}
}

func (t *translator) group() (required string) {
	defer t.nest()()
	outer, consumes := t.flags, true
	lookaround := slices.IndexFunc(lookarounds, t.accept)
	switch {
	case lookaround >= 0:
		t.writeGeneral("(" + lookarounds[lookaround])
		consumes = false
	case t.accept("?>"):
		t.writeGeneral("(?>")
	case t.accept("?<"):
		name := t.until(">")
		if !groupName.MatchString(name) || t.names[name] != 0 {
			t.fail("the group name %.64q is invalid or taken", name)
		}
		t.groups++
		t.names[name] = t.groups
		t.write("(")
	case !t.accept("?"):
		t.groups++
		t.write("(")
	case t.readFlags():
		t.write("(?:")
	default:
		// The flags last until the enclosing group ends.
		t.write("(?:)")
		return ""
	}
	if required = t.alternatives(); !t.accept(")") {
		t.fail("a group is not closed")
	}
	t.write(")")
	if t.flags = outer; !consumes {
		return ""
	}
	return required
}

var (
	lookarounds = []string{"?=", "?!", "?<=", "?<!"}
	groupName   = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9]*$`)
)

// readFlags reads the likes of i-s) or i-s: and reports whether a group's body follows.
func (t *translator) readFlags() bool {
	for on := true; t.err == nil; {
		r := t.next()
		switch bit := strings.IndexRune(flagLetters, r); {
		case r == ':' || r == ')':
			return r == ':'
		case r == '-' && on:
			on = false
		case bit < 0:
			t.fail("unknown flag %q", r)
		case on:
			t.flags |= 1 << bit
		default:
			t.flags &^= 1 << bit
		}
	}
	return false
}

// special reads an escape that does not stand for one character, if one follows.
func (t *translator) special() bool {
	switch n, length := groupNumber(t.rest, t.groups); {
	case length > 0 && t.rest[0] != '0':
		t.rest = t.rest[length:]
		t.backreference(n)
	case t.accept("k<"):
		t.backreference(t.names[t.until(">")])
	case t.accept("A"):
		t.anchor(true, false)
	case t.accept("Z"):
		t.anchor(false, false)
	case t.accept("z"):
		t.write(`(?:\z)`)
	case t.accept("G"):
		t.writeGeneral(`(?:\G)`)
	case t.accept("R"):
		t.write(`(?:\r\n|` + shorthands['v'].String() + `)`)
	case t.accept("b"):
		t.boundary(`\b`, "(?:(?<=W)(?!W)|(?<!W)(?=W))")
	case t.accept("B"):
		t.boundary(`\B`, "(?:(?<=W)(?=W)|(?<!W)(?!W))")
	default:
		return false
	}
	return true
}

func (t *translator) boundary(linear, general string) {
	t.needsGeneral = t.needsGeneral || t.has(unicodeClasses)
	t.writeEach("(?:"+linear+")", strings.ReplaceAll(general, "W", t.shorthand('w').String()))
}

func (t *translator) backreference(n int) {
	switch {
	case n == 0:
		t.fail(`\k refers to no earlier group`)
	case t.has(ignoreCase):
		t.writeGeneral(fmt.Sprintf(`(?i:\%d)`, n))
	default:
		t.writeGeneral(fmt.Sprintf(`(?:\%d)`, n))
	}
}
