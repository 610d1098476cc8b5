package jsonfmt

import (
	"strings"

	"github.com/sluice-sql/sluice/internal/base/limits"
	"github.com/sluice-sql/sluice/internal/data/vector"
	"github.com/sluice-sql/sluice/internal/format/codec"
)

const (
	// These bound what an object remembers of data whose field names never repeat: its own steps,
	// those inside the values that it skips, and the length of each.
	maxSteps, maxInnerSteps, maxStepBytes = 2048, 512, 256
	// A skipped value is irregular once it has had this many unpredicted steps, and one more for every visitsPerMiss.
	freeMisses, visitsPerMiss = 64, 8
)

// container is an object that is read, or the objects and arrays that are skipped at one place in it.
type container struct {
	steps map[string]*step
	// outer is the place after it, or nil if it is the object that is read.
	outer *place
	// start is at its opening bracket. The others are after any element, and after a member whose step is not remembered.
	start, element, stranger place
	depth                    int
	misses                   uint64
}

func newContainer(outer *place, depth int) *container {
	c := &container{steps: map[string]*step{}, outer: outer, depth: depth}
	c.start, c.element, c.stranger = place{container: c}, place{container: c, closer: ']'}, place{container: c, closer: '}', irregular: true}
	return c
}

// enterUnwanted returns the place from which the object or array before a place is passed step by step, or nil.
func (o *object) enterUnwanted(after *place) *place {
	if depth := after.container.depth + 1; after.inside == nil && !after.irregular && depth <= limits.ValueDepth && o.innerSteps < maxInnerSteps {
		after.inside = &newContainer(after, depth).start
	}
	return after.inside
}

// learn parses a step that was not predicted, and returns the position after it.
func (o *object) learn(data []byte, start int, from *place, columns []*vector.Vector) (s *step, i int, err error) {
	closer, more := from.closer, false
	if closer == 0 {
		closer = data[start] + 2 // of [ or {
		i, more = enter(data, start, closer)
	} else {
		i, more, err = advance(data, start, closer)
	}
	var quotedName []byte
	if more && closer == '}' {
		nameStart, nameEnd := i, 0
		nameEnd, i, err = skipName(data, nameStart)
		quotedName = data[nameStart:nameEnd]
	}
	if err != nil {
		return nil, i, err
	}
	c, text := from.container, data[start:i]
	if c.misses++; c.outer != nil && c.misses > freeMisses+o.visit/visitsPerMiss {
		c.outer.inside, c.outer.irregular = nil, true
	}
	if s = c.steps[string(text)]; s == nil {
		if o.spare, err = o.describe(c, more, quotedName, columns); err != nil || !o.hasRoom(c, text) {
			return &o.spare, i, err
		}
		s = o.remember(c, text)
	}
	from.expect(s)
	return s, i, nil
}

// describe returns what a step means. If it leads to no value, it closes the container.
func (o *object) describe(c *container, toValue bool, quotedName []byte, columns []*vector.Vector) (step, error) {
	switch {
	case !toValue && c.outer == nil:
		return step{role: roleEnd}, nil
	case !toValue:
		return step{role: roleLeave, to: c.outer}, nil
	case quotedName == nil:
		return step{role: rolePass, to: &c.element}, nil
	case c.outer != nil:
		return step{role: rolePass, to: &c.stranger}, nil
	}
	o.name = appendUnescaped(o.name[:0], quotedName[1:len(quotedName)-1])
	name := codec.View(o.name)
	if o.exact && !o.hasMember(name) {
		return step{}, codec.UndeclaredKeyField(name)
	}
	s := step{role: roleTake, to: &c.stranger, exact: o.wanted(name, columns), folded: o.wanted(strings.ToUpper(name), columns)}
	if s.folded == s.exact {
		if s.folded = -1; s.exact < 0 {
			s.role = rolePass
		}
	}
	return s, nil
}

func (o *object) hasRoom(c *container, text []byte) bool {
	return len(text) <= maxStepBytes && len(c.steps) < maxSteps && (c.outer == nil || o.innerSteps < maxInnerSteps)
}

// remember makes the spare step the container's step of a text.
func (o *object) remember(c *container, text []byte) *step {
	s := new(o.spare)
	s.length, s.mask = len(text), 1<<copy(s.text[:], text)-1
	if s.to == &c.stranger {
		s.to = &place{container: c, closer: '}'}
	}
	if c.steps[string(text)] = s; c.outer != nil {
		o.innerSteps++
	}
	return s
}
