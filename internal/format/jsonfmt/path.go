package jsonfmt

import (
	"errors"
	"fmt"

	"github.com/sluice-sql/sluice/internal/base/limits"
	"github.com/sluice-sql/sluice/internal/format/codec"
)

var errPathDepth = fmt.Errorf("it nests deeper than the limit of %d levels", limits.JSONTextDepth)

// Selector picks an object's member by name, or an array's element if the name is an index.
type Selector struct {
	Name  string
	Index int  // -1 unless the name is a number
	All   bool // it picks every member or element
}

// Path finds values inside JSON texts. It learns their steps as it goes, so it belongs to one goroutine.
type Path struct {
	levels []pathLevel
	found  [][]byte
}

type pathLevel struct {
	Selector
	// objects is nil until there has been one at this level.
	objects *walker
}

// rootDepth lets a text nest further than a decoded value.
const rootDepth = limits.ValueDepth - limits.JSONTextDepth + 1

// NewPath returns the path that takes the selectors in turn.
func NewPath(selectors []Selector) *Path {
	p := &Path{}
	for _, s := range selectors {
		p.levels = append(p.levels, pathLevel{Selector: s})
	}
	return p
}

func (s Selector) want(name string) (exact, folded int32, err error) {
	if s.All || name == s.Name {
		return 0, -1, nil
	}
	return -1, -1, nil
}

// Find returns the texts at the path, in a slice that lasts until the next call.
// It checks the whole of the text's first value, and ignores what follows that.
func (p *Path) Find(text []byte) ([][]byte, error) {
	p.found = p.found[:0]
	_, err := p.visit(text, 0, 0)
	if errors.Is(err, codec.ErrTooDeep) {
		err = errPathDepth
	}
	return p.found, err
}

// visit passes over a value that the first so many selectors have picked.
func (p *Path) visit(data []byte, i, level int) (end int, err error) {
	i = skipSpace(data, i)
	goesOn := level < min(len(p.levels), limits.JSONTextDepth)
	switch c := at(data, i); {
	case goesOn && c == '{':
		return p.visitMembers(data, i, level)
	case goesOn && c == '[':
		return p.visitElements(data, i, level)
	}
	if end, err = skipValue(data, i, rootDepth+level); err == nil && level == len(p.levels) {
		p.found = append(p.found, data[i:end])
	}
	return end, err
}

func (p *Path) visitMembers(data []byte, i, level int) (_ int, err error) {
	l, before := &p.levels[level], len(p.found)
	if l.objects == nil {
		l.objects = &walker{learned: newContainer(nil, rootDepth+level), want: l.want}
	}
	for from := l.objects.begin(); ; {
		var s *step
		i, s, from, _ = follow(data, i, from, nil)
		if i, s, from, err = l.objects.resume(data, i, s, from); err == nil && s.role == roleTake {
			if !l.All {
				p.found = p.found[:before] // Of repeated keys, the last wins.
			}
			i, err = p.visit(data, i, level+1)
		}
		if err != nil || s.role == roleEnd {
			return i, err
		}
	}
}

func (p *Path) visitElements(data []byte, i, level int) (_ int, err error) {
	l := &p.levels[level]
	i, more := enter(data, i, ']')
	for index := 0; more; index++ {
		if l.All || index == l.Index {
			i, err = p.visit(data, i, level+1)
		} else {
			i, err = skipValue(data, i, rootDepth+level+1)
		}
		if err != nil {
			return i, err
		}
		i, more, err = advance(data, i, ']')
	}
	return i, err
}
