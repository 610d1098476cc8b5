package javaregex

import (
	"math"
	"regexp/syntax"
	"slices"
)

const (
	maxQuickSize = 500
	// maxQuickText bounds the steps, and so the depth of recursion.
	maxQuickText = 16 << 10
	stepsPerByte = 32
)

// byteSet tells which symbols of an alphabet belong. Indexing it by a byte needs no bounds check.
type byteSet [256]bool

// endOfText stands in a byteSet for the position after the last character.
const endOfText = 0xFF

type opcode uint8

const (
	opOne     opcode = iota // a character of the set
	opRun                   // least to most characters of the set, as many as possible
	opLazyRun               // as few as possible
	opFork                  // try first, and then second
	opJump                  // to first
	opSave                  // note the position in bounds[first]
	opAssert
	opMatch
)

type instruction struct {
	op            opcode
	assertion     syntax.EmptyOp
	first, second int
	least, most   int
	set           *byteSet
	// next holds what can come after a run, or start the first branch of a fork.
	next *byteSet
}

// backtracker matches text that is spelled in its alphabet. Most patterns hardly backtrack,
// and then it is many times faster than Go's regexp: see BenchmarkEngines.
type backtracker struct {
	alphabet alphabet
	program  []instruction
	starts   *byteSet
	// leading is the set of an unbounded run with which every match starts. When a match
	// fails at the start of such a run, it fails all along it.
	leading  *byteSet
	anchored bool

	text   []byte
	bounds []int
	steps  int // that are left
}

// newBacktracker returns nil for a pattern that it does not serve.
func newBacktracker(tree *syntax.Regexp, size int, bounds []int) *backtracker {
	if size > maxQuickSize {
		return nil
	}
	b := &backtracker{alphabet: alphabetOf(tree), bounds: bounds}
	if !b.compile(tree) {
		return nil
	}
	b.add(instruction{op: opMatch})
	for pc := range b.program {
		switch in := &b.program[pc]; in.op {
		case opRun, opLazyRun:
			in.next = b.startsAt(pc + 1)
		case opFork:
			in.next = b.startsAt(in.first)
		}
	}
	b.starts = b.startsAt(0)
	head := b.program[slices.IndexFunc(b.program, func(in instruction) bool { return in.op != opSave })]
	b.anchored = head.assertion == syntax.EmptyBeginText
	if head.most == math.MaxInt32 {
		b.leading = head.set
	}
	return b
}

func (b *backtracker) add(in instruction) int {
	b.program = append(b.program, in)
	return len(b.program) - 1
}

var assertions = map[syntax.Op]syntax.EmptyOp{
	syntax.OpBeginText: syntax.EmptyBeginText, syntax.OpEndText: syntax.EmptyEndText,
	syntax.OpWordBoundary: syntax.EmptyWordBoundary, syntax.OpNoWordBoundary: syntax.EmptyNoWordBoundary,
}

func (b *backtracker) compile(tree *syntax.Regexp) (ok bool) {
	if set := b.alphabet.setOf(tree); set != nil {
		b.add(instruction{op: opOne, set: set})
		return true
	}
	switch tree.Op {
	case syntax.OpEmptyMatch:
		return true
	case syntax.OpLiteral:
		for _, r := range tree.Rune {
			b.compile(&syntax.Regexp{Op: syntax.OpLiteral, Flags: tree.Flags, Rune: []rune{r}})
		}
		return true
	case syntax.OpConcat:
		return !slices.ContainsFunc(tree.Sub, func(sub *syntax.Regexp) bool { return !b.compile(sub) })
	case syntax.OpCapture:
		b.add(instruction{op: opSave, first: 2 * tree.Cap})
		ok = b.compile(tree.Sub[0])
		b.add(instruction{op: opSave, first: 2*tree.Cap + 1})
		return ok
	case syntax.OpAlternate:
		return b.alternatives(tree.Sub)
	case syntax.OpStar, syntax.OpPlus, syntax.OpQuest, syntax.OpRepeat:
		return b.repeat(tree)
	default:
		b.add(instruction{op: opAssert, assertion: assertions[tree.Op]})
		return assertions[tree.Op] != 0
	}
}

func (b *backtracker) alternatives(branches []*syntax.Regexp) bool {
	if len(branches) == 1 {
		return b.compile(branches[0])
	}
	fork := b.add(instruction{op: opFork, first: len(b.program) + 1})
	ok := b.compile(branches[0])
	jump := b.add(instruction{op: opJump})
	ok = ok && b.alternatives(branches[1:])
	b.program[fork].second, b.program[jump].first = jump+1, len(b.program)
	return ok
}

func (b *backtracker) repeat(tree *syntax.Regexp) bool {
	least, most, lazy := 0, math.MaxInt32, tree.Flags&syntax.NonGreedy != 0
	switch {
	case tree.Op == syntax.OpPlus:
		least = 1
	case tree.Op == syntax.OpQuest:
		most = 1
	case tree.Op == syntax.OpRepeat && tree.Max >= 0:
		least, most = tree.Min, tree.Max
	case tree.Op == syntax.OpRepeat:
		least = tree.Min
	}
	if set := b.alphabet.setOf(tree.Sub[0]); set != nil {
		run := instruction{op: opRun, set: set, least: least, most: most}
		if lazy {
			run.op = opLazyRun
		}
		b.add(run)
		return true
	}
	if tree.Op == syntax.OpRepeat {
		return b.compile(tree.Simplify())
	}
	start := len(b.program)
	var forks []int
	if least == 0 {
		forks = append(forks, b.add(instruction{op: opFork}))
	}
	body := start + len(forks)
	// A loop whose body can match nothing would never end.
	if !b.compile(tree.Sub[0]) || most > 1 && canBeEmpty(tree.Sub[0]) {
		return false
	}
	if most > 1 {
		forks = append(forks, b.add(instruction{op: opFork}))
	}
	for _, pc := range forks {
		fork := &b.program[pc]
		if fork.first, fork.second = body, len(b.program); lazy {
			fork.first, fork.second = fork.second, fork.first
		}
	}
	return true
}

func canBeEmpty(tree *syntax.Regexp) bool {
	switch tree.Op {
	case syntax.OpLiteral, syntax.OpCharClass, syntax.OpAnyChar, syntax.OpAnyCharNotNL:
		return false
	case syntax.OpAlternate:
		return slices.ContainsFunc(tree.Sub, canBeEmpty)
	case syntax.OpStar, syntax.OpQuest:
		return true
	default:
		return tree.Op == syntax.OpRepeat && tree.Min == 0 ||
			!slices.ContainsFunc(tree.Sub, func(sub *syntax.Regexp) bool { return !canBeEmpty(sub) })
	}
}

// startsAt returns the characters at which the program can succeed from an instruction on.
func (b *backtracker) startsAt(pc int) *byteSet {
	var set byteSet
	seen := make([]bool, len(b.program))
	for pending := []int{pc}; len(pending) > 0; {
		pc, pending = pending[0], pending[1:]
		if seen[pc] {
			continue
		}
		seen[pc] = true
		in := &b.program[pc]
		for ch := range endOfText {
			set[ch] = set[ch] || in.op == opMatch || in.set != nil && in.set[ch]
		}
		switch {
		case in.op == opMatch || in.assertion == syntax.EmptyEndText:
			set[endOfText] = true
		case in.op == opFork:
			pending = append(pending, in.first, in.second)
		case in.op == opJump:
			pending = append(pending, in.first)
		case in.op != opOne && in.least == 0:
			pending = append(pending, pc+1)
		}
	}
	return &set
}

func (b *backtracker) reset(text []byte) { b.text, b.steps = text, stepsPerByte*(len(text)+8) }

func (b *backtracker) gaveUp() bool { return b.steps < 0 }

// at returns the character at a position, or endOfText.
func at(text []byte, pos int) byte {
	if uint(pos) < uint(len(text)) {
		return text[pos]
	}
	return endOfText
}

func (b *backtracker) find(pos int) bool {
	for i := range b.bounds {
		b.bounds[i] = -1
	}
	text, starts := b.text, b.starts
	for ; pos <= len(text) && (pos == 0 || !b.anchored) && !b.gaveUp(); pos++ {
		for !b.anchored && pos < len(text) && !starts[text[pos]] {
			pos++
		}
		if starts[at(text, pos)] && b.match(0, pos) {
			b.bounds[0] = pos
			// Once the steps ran out, a better branch may have been cut short.
			return !b.gaveUp()
		}
		for b.leading != nil && b.leading[at(text, pos)] {
			pos++
		}
	}
	return false
}

func (b *backtracker) match(pc, pos int) bool {
	text := b.text
	for ; ; pc++ {
		if b.steps--; b.gaveUp() {
			return false
		}
		switch in := &b.program[pc]; in.op {
		case opOne:
			if !in.set[at(text, pos)] {
				return false
			}
			pos++
		case opRun:
			end, set := pos, in.set
			for limit := text[:min(len(text), pos+in.most)]; end < len(limit) && set[limit[end]]; {
				end++
			}
			for b.steps -= end - pos; end >= pos+in.least; end-- {
				if in.next[at(text, end)] && b.match(pc+1, end) {
					return true
				}
			}
			return false
		case opLazyRun:
			for end := pos; ; end++ {
				if b.steps--; end >= pos+in.least && in.next[at(text, end)] && b.match(pc+1, end) {
					return true
				}
				if end-pos == in.most || !in.set[at(text, end)] {
					return false
				}
			}
		case opFork:
			if in.next[at(text, pos)] && b.match(in.first, pos) {
				return true
			}
			pc = in.second - 1
		case opJump:
			pc = in.first - 1
		case opSave:
			old := b.bounds[in.first]
			if b.bounds[in.first] = pos; b.match(pc+1, pos) {
				return true
			}
			b.bounds[in.first] = old
			return false
		case opAssert:
			if syntax.EmptyOpContext(runeAt(text, pos-1), runeAt(text, pos))&in.assertion == 0 {
				return false
			}
		case opMatch:
			b.bounds[1] = pos
			return true
		}
	}
}

func runeAt(text []byte, pos int) rune {
	if ch := at(text, pos); ch != endOfText {
		return rune(ch)
	}
	return -1
}
