package javaregex

import (
	"regexp/syntax"
	"slices"
	"unicode"
	"unicode/utf8"
)

// alphabet gives each character a symbol of one byte. ASCII stands for itself, and each range
// of other characters that a pattern cannot tell apart shares a symbol. It holds where those
// ranges start, in order; or is nil if there are too many, and then serves only ASCII text.
type alphabet []rune

func alphabetOf(tree *syntax.Regexp) alphabet {
	starts := appendStarts(alphabet{utf8.RuneSelf}, tree)
	slices.Sort(starts)
	if starts = slices.Compact(starts); utf8.RuneSelf+len(starts) > endOfText {
		return nil
	}
	return starts
}

func appendStarts(starts alphabet, tree *syntax.Regexp) alphabet {
	for _, r := range classOf(tree) {
		starts = append(starts, max(r[0], utf8.RuneSelf), max(r[1]+1, utf8.RuneSelf))
	}
	for _, sub := range tree.Sub {
		starts = appendStarts(starts, sub)
	}
	return starts
}

// classOf returns the characters that a node itself matches or, for a literal, holds.
func classOf(tree *syntax.Regexp) (c class) {
	switch tree.Op {
	case syntax.OpAnyChar:
		return c.negated()
	case syntax.OpAnyCharNotNL:
		return spans("\n\n").negated()
	case syntax.OpCharClass:
		for pair := range slices.Chunk(tree.Rune, 2) {
			c = append(c, [2]rune(pair))
		}
	case syntax.OpLiteral:
		for _, r := range tree.Rune {
			c = append(c, [2]rune{r, r})
		}
		if tree.Flags&syntax.FoldCase != 0 {
			return c.folded(unicode.MaxRune)
		}
	}
	return c
}

func (a alphabet) symbol(r rune) byte {
	if r < utf8.RuneSelf {
		return byte(r)
	}
	after, _ := slices.BinarySearch(a, r+1)
	return byte(utf8.RuneSelf + max(after-1, 0))
}

// setOf returns the symbols that a tree matches, or nil unless it always matches just one character.
func (a alphabet) setOf(tree *syntax.Regexp) *byteSet {
	c := classOf(tree)
	if c == nil || tree.Op == syntax.OpLiteral && len(tree.Rune) > 1 {
		return nil
	}
	var set byteSet
	for _, r := range c {
		for symbol := a.symbol(r[0]); symbol <= a.symbol(r[1]); symbol++ {
			set[symbol] = true
		}
	}
	return &set
}
