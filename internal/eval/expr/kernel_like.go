package expr

import (
	"bytes"
	"unicode"
	"unicode/utf8"

	"github.com/sluice-sql/sluice/internal/eval/function"
)

// likePattern is the parts of a LIKE pattern between its % signs.
type likePattern []likePart

// likePart is literal pieces with one character, an underscore's, between each two.
type likePart struct {
	pieces     [][]byte
	characters int
}

func likeKernel(escape string, ignoreCase bool) function.Kernel {
	compiled := function.Memo(func(pattern string) (likePattern, error) { return compileLike(pattern, escape, ignoreCase), nil })
	var folded []byte
	return function.Try2(func(text, pattern []byte) (int64, error) {
		p, err := compiled(pattern)
		if ignoreCase {
			folded = appendFolded(folded[:0], text)
			text = folded
		}
		return bit(p.matches(text)), err
	})
}

// foldCase maps all cases of a letter to one. Unlike LCASE it keeps the number of characters, which _ counts.
func foldCase(r rune) rune { return unicode.ToLower(unicode.ToUpper(r)) }

func appendFolded(dst, text []byte) []byte {
	for at := 0; at < len(text); at++ {
		switch b := text[at]; {
		case b >= utf8.RuneSelf:
			r, width := utf8.DecodeRune(text[at:])
			dst, at = utf8.AppendRune(dst, foldCase(r)), at+width-1
		case b-'A' < 26:
			dst = append(dst, b+'a'-'A')
		default:
			dst = append(dst, b)
		}
	}
	return dst
}

func compileLike(pattern, escape string, ignoreCase bool) likePattern {
	p, escaped := likePattern{{pieces: [][]byte{nil}}}, false
	for at, r := range pattern {
		part := &p[len(p)-1]
		switch {
		case !escaped && string(r) == escape && at+len(escape) < len(pattern):
			escaped = true
		case !escaped && r == '%':
			p = append(p, likePart{pieces: [][]byte{nil}})
		case !escaped && r == '_':
			part.pieces = append(part.pieces, nil)
			part.characters++
		default:
			if ignoreCase {
				r = foldCase(r)
			}
			last := &part.pieces[len(part.pieces)-1]
			*last, escaped = utf8.AppendRune(*last, r), false
			part.characters++
		}
	}
	return p
}

// matches takes each middle part at its first place, which leaves most for the rest and so needs no backtracking.
func (p likePattern) matches(text []byte) bool {
	text, ok := p[0].cut(text)
	if !ok || len(p) == 1 {
		return ok && len(text) == 0
	}
	for _, part := range p[1 : len(p)-1] {
		if text, ok = part.find(text); !ok {
			return false
		}
	}
	last, start := p[len(p)-1], len(text)
	for range last.characters {
		_, width := utf8.DecodeLastRune(text[:start])
		start -= width
	}
	_, ok = last.cut(text[start:])
	return ok
}

// cut matches the part at the start of text and returns what follows.
func (p likePart) cut(text []byte) (rest []byte, ok bool) {
	for i, piece := range p.pieces {
		if i > 0 {
			_, width := utf8.DecodeRune(text)
			if width == 0 {
				return nil, false
			}
			text = text[width:]
		}
		if text, ok = bytes.CutPrefix(text, piece); !ok {
			return nil, false
		}
	}
	return text, true
}

// find is cut at the first place where it succeeds.
func (p likePart) find(text []byte) (rest []byte, ok bool) {
	for len(text) >= p.characters {
		at := bytes.Index(text, p.pieces[0])
		if at < 0 {
			break
		}
		if rest, ok = p.cut(text[at:]); ok {
			return rest, true
		}
		_, width := utf8.DecodeRune(text[at:])
		text = text[at+width:]
	}
	return nil, false
}
