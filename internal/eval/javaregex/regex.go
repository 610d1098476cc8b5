// Package javaregex searches UTF-8 text with regular expressions in Java's syntax, in bounded time.
//
//	re.Reset(text)
//	for re.Next() { use(re.Group(1)) }
//	err := re.Err()
//
// Three engines give the same answers, and a search takes the first that can serve it:
//
//   - a small backtracker, which allocates nothing and gives up after a number
//     of steps in proportion to the text;
//   - Go's regexp, which takes linear time;
//   - regexp2, for what those cannot express, such as lookaround and backreferences.
//
// A search that lasts longer than limits.RegexTime fails. A Regex holds the state of its
// search, so it serves one goroutine. Groups are views into the text.
package javaregex

import (
	"bytes"
	"fmt"
	"regexp"
	"regexp/syntax"
	"slices"
	"time"
	"unicode/utf8"

	"github.com/dlclark/regexp2"

	"github.com/sluice-sql/sluice/internal/base/limits"
	"github.com/sluice-sql/sluice/internal/eval/javastring"
)

// ErrTooSlow is the failure of a search that passed limits.RegexTime.
var ErrTooSlow = fmt.Errorf("the regular expression ran longer than the limit of %v", limits.RegexTime)

// Go's regexp cannot be interrupted, so these bound the size of its program, and that times the length of a text.
const (
	maxLinearSize = 100_000
	maxLinearWork = 50_000_000
)

type engine uint8

const (
	engineQuick engine = iota
	engineLinear
	engineGeneral
)

// Regex is a compiled expression, and one search with it.
type Regex struct {
	translation
	size  int // of the linear program, or 0 if there can be none
	quick *backtracker
	// The others are compiled when they are first needed.
	linear, resumed *regexp.Regexp
	general         *regexp2.Regexp

	text     []byte
	from     int   // where the search goes on; past the end once it is over
	bounds   []int // the start and end of each group, or -1
	engine   engine
	deadline time.Time
	runes    []rune
	offsets  []int  // of each rune, and of the end; empty until the text is decoded
	symbols  []byte // the runes in the backtracker's alphabet
	err      error
}

// Compile reads a pattern.
func Compile(pattern string) (*Regex, error) {
	t, err := translate(pattern)
	re := &Regex{translation: t, bounds: make([]int, 2*t.groups+2)}
	if err == nil {
		err = re.prepare()
	}
	if err != nil {
		return nil, fmt.Errorf("invalid regular expression %.64q: %w", pattern, err)
	}
	return re, nil
}

func (re *Regex) prepare() error {
	if !re.needsGeneral {
		// Go refuses large repeat counts, which regexp2 takes.
		if tree, err := syntax.Parse(re.linearText, syntax.Perl); err == nil && sizeOf(tree) <= maxLinearSize {
			re.size = sizeOf(tree)
			re.quick = newBacktracker(tree, re.size, re.bounds)
			return nil
		}
	}
	return re.compileGeneral()
}

func (re *Regex) compileGeneral() (err error) {
	if re.general, err = regexp2.Compile(re.generalText, regexp2.None); err == nil {
		re.general.MatchTimeout = limits.RegexTime
	}
	return err
}

// sizeOf estimates the instructions of a tree once its repeats are written out.
func sizeOf(tree *syntax.Regexp) int {
	size := 1
	if tree.Op == syntax.OpLiteral {
		size = len(tree.Rune)
	}
	for _, sub := range tree.Sub {
		size += sizeOf(sub)
	}
	if tree.Op == syntax.OpRepeat {
		size *= max(tree.Min+1, tree.Max)
	}
	return size
}

// Groups returns the number of capturing groups.
func (re *Regex) Groups() int { return re.groups }

// Reset starts a search of text.
func (re *Regex) Reset(text []byte) {
	re.text, re.from, re.err, re.deadline, re.offsets = text, 0, nil, time.Time{}, re.offsets[:0]
	switch {
	case len(re.required) > 0 && !bytes.Contains(text, re.required):
		re.from = len(text) + 1
	case re.size == 0 || re.size*len(text) > maxLinearWork || re.hasDollar && endsLine(text):
		re.engine = engineGeneral
	case re.quick == nil || len(text) > maxQuickText:
		re.engine = engineLinear
	case javastring.IsASCII(text):
		re.engine = engineQuick
		re.quick.reset(text)
	case re.quick.alphabet != nil:
		re.engine, re.symbols = engineQuick, re.symbols[:0]
		re.decode()
		for _, r := range re.runes {
			re.symbols = append(re.symbols, re.quick.alphabet.symbol(r))
		}
		re.quick.reset(re.symbols)
	default:
		re.engine = engineLinear
	}
}

// endsLine reports whether $ also matches before the end of the text.
func endsLine(text []byte) bool {
	last, _ := utf8.DecodeLastRune(text)
	return last == '\n' || last == '\r' || last == 0x85 || last == 0x2028 || last == 0x2029
}

// Next finds the next match, as Java's Matcher.find does.
func (re *Regex) Next() bool {
	if re.from > len(re.text) || !re.find() {
		re.from = len(re.text) + 1
		return false
	}
	if re.from = re.bounds[1]; re.from == re.bounds[0] {
		_, width := utf8.DecodeRune(re.text[re.from:])
		re.from += max(width, 1)
	}
	return true
}

// Err tells whether Next gave up.
func (re *Regex) Err() error { return re.err }

// SlowTime returns how long ago the search left the quick engine, or 0 if it has not.
func (re *Regex) SlowTime() time.Duration {
	if re.deadline.IsZero() {
		return 0
	}
	return limits.RegexTime - time.Until(re.deadline)
}

// MayBacktrack reports whether a short text can reach the engine whose time is not linear.
func (re *Regex) MayBacktrack() bool { return re.size == 0 || re.hasDollar }

// Bounds returns where the match starts and ends.
func (re *Regex) Bounds() (start, end int) { return re.bounds[0], re.bounds[1] }

// Group returns the text of a group, if it took part in the match. Group 0 is the whole match.
func (re *Regex) Group(n int) ([]byte, bool) {
	if re.bounds[2*n] < 0 {
		return nil, false
	}
	return re.text[re.bounds[2*n]:re.bounds[2*n+1]], true
}

func (re *Regex) find() bool {
	if re.engine == engineQuick {
		if found := re.findQuick(); found || !re.quick.gaveUp() {
			return found
		}
		re.engine = engineLinear
	}
	// Each match may cost a pass over the whole text, so even the linear engine needs a deadline.
	if now := time.Now(); re.deadline.IsZero() {
		re.deadline = now.Add(limits.RegexTime)
	} else if now.After(re.deadline) {
		re.err = ErrTooSlow
		return false
	}
	if re.engine == engineLinear {
		return re.findLinear()
	}
	return re.findGeneral()
}

func (re *Regex) findQuick() bool {
	if len(re.offsets) == 0 {
		return re.quick.find(re.from)
	}
	from, _ := slices.BinarySearch(re.offsets, re.from)
	found := re.quick.find(from)
	for i, at := range re.bounds {
		if at >= 0 {
			re.bounds[i] = re.offsets[at]
		}
	}
	return found
}

func (re *Regex) decode() {
	runes, offsets := re.runes[:0], re.offsets[:0]
	for at, width := 0, 0; at < len(re.text); at += width {
		var r rune
		r, width = utf8.DecodeRune(re.text[at:])
		runes, offsets = append(runes, r), append(offsets, at)
	}
	re.runes, re.offsets = runes, append(offsets, len(re.text))
}

func (re *Regex) findLinear() bool {
	if re.linear == nil {
		// Go cannot start in the middle of a text. Starting one character early, and
		// passing over it, gives ^ and \b what they need to see.
		if re.resumed, re.err = regexp.Compile(`(?s:.)(` + re.linearText + `)`); re.err != nil {
			return false
		}
		re.linear = regexp.MustCompile(re.linearText)
	}
	if re.from == 0 {
		return copy(re.bounds, re.linear.FindSubmatchIndex(re.text)) > 0
	}
	_, width := utf8.DecodeLastRune(re.text[:re.from])
	start := re.from - width
	bounds := re.resumed.FindSubmatchIndex(re.text[start:])
	for i := 2; i < len(bounds); i++ {
		if re.bounds[i-2] = bounds[i]; bounds[i] >= 0 {
			re.bounds[i-2] += start
		}
	}
	return bounds != nil
}

func (re *Regex) findGeneral() bool {
	if re.general == nil {
		if re.err = re.compileGeneral(); re.err != nil {
			return false
		}
	}
	if len(re.offsets) == 0 {
		re.decode()
	}
	from, _ := slices.BinarySearch(re.offsets, re.from)
	match, err := re.general.FindRunesMatchStartingAt(re.runes, from)
	if err != nil {
		re.err = ErrTooSlow // Its own error quotes the whole text.
	}
	if match == nil {
		return false
	}
	for n := range re.groups + 1 {
		re.bounds[2*n] = -1
		if group := match.GroupByNumber(n); len(group.Captures) > 0 {
			re.bounds[2*n], re.bounds[2*n+1] = re.offsets[group.Index], re.offsets[group.Index+group.Length]
		}
	}
	return true
}
