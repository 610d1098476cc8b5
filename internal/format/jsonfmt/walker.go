package jsonfmt

import (
	"github.com/sluice-sql/sluice/internal/base/limits"
	"github.com/sluice-sql/sluice/internal/format/codec"
)

const (
	// These bound what an object remembers of data whose field names never repeat: its own steps,
	// those inside the values that it skips, and the length of each.
	maxSteps, maxInnerSteps, maxStepBytes = 2048, 512, 256
	// A skipped value is irregular once it has had this many unpredicted steps, and one more for every visitsPerMiss.
	freeMisses, visitsPerMiss = 64, 8
)

// walker goes through objects to the values that are wanted, and learns their steps.
type walker struct {
	// learned has the object's own steps. innerSteps counts those inside the values that it skips.
	learned    *container
	innerSteps int
	spare      step // stands in for a step that is not remembered
	name       []byte
	// visit counts the objects, in twos.
	visit uint64
	// want gives a step's exact and folded. It must always give the same for a name.
	want func(name string) (exact, folded int32, err error)
}

// begin returns the place of the next object's opening brace.
func (w *walker) begin() *place {
	w.visit += 2
	return &w.learned.start
}

// resume takes what follow has stopped at, and returns the step there and where to go on. The caller reads a value that is wanted.
func (w *walker) resume(data []byte, i int, s *step, from *place) (next int, _ *step, _ *place, err error) {
	if s == nil {
		if s, i, err = w.learn(data, i, from); err != nil {
			return i, nil, nil, err
		}
	}
	switch from = s.to; {
	case s.role != rolePass:
	case at(data, i)|0x20 == '{' && w.enterUnwanted(from) != nil: // or [
		from = from.inside
	default:
		i, err = skipValue(data, i, from.container.depth+1)
	}
	return i, s, from, err
}

// skip is skipValue, for a walker that wants nothing.
func (w *walker) skip(data []byte, i int) (_ int, err error) {
	if at(data, i) != '{' {
		return skipValue(data, i, w.learned.depth)
	}
	for from := w.begin(); ; {
		var s *step
		i, s, from, _ = follow(data, i, from, nil)
		if i, s, from, err = w.resume(data, i, s, from); err != nil || s.role == roleEnd {
			return i, err
		}
	}
}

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
func (w *walker) enterUnwanted(after *place) *place {
	if depth := after.container.depth + 1; after.inside == nil && !after.irregular && depth <= limits.ValueDepth && w.innerSteps < maxInnerSteps {
		after.inside = &newContainer(after, depth).start
	}
	return after.inside
}

// learn parses a step that was not predicted, and returns the position after it.
func (w *walker) learn(data []byte, start int, from *place) (s *step, i int, err error) {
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
	if c.misses++; c.outer != nil && c.misses > freeMisses+w.visit/visitsPerMiss {
		c.outer.inside, c.outer.irregular = nil, true
	}
	if s = c.steps[string(text)]; s == nil {
		if w.spare, err = w.describe(c, more, quotedName); err != nil || !w.hasRoom(c, text) {
			return &w.spare, i, err
		}
		s = w.remember(c, text)
	}
	from.expect(s)
	return s, i, nil
}

// describe returns what a step means. If it leads to no value, it closes the container.
func (w *walker) describe(c *container, toValue bool, quotedName []byte) (step, error) {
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
	w.name = appendUnescaped(w.name[:0], quotedName[1:len(quotedName)-1])
	exact, folded, err := w.want(codec.View(w.name))
	if exact < 0 && folded < 0 {
		return step{role: rolePass, to: &c.stranger}, err
	}
	return step{role: roleTake, to: &c.stranger, exact: exact, folded: folded}, err
}

func (w *walker) hasRoom(c *container, text []byte) bool {
	return len(text) <= maxStepBytes && len(c.steps) < maxSteps && (c.outer == nil || w.innerSteps < maxInnerSteps)
}

// remember makes the spare step the container's step of a text.
func (w *walker) remember(c *container, text []byte) *step {
	s := new(w.spare)
	s.length, s.mask = len(text), 1<<copy(s.text[:], text)-1
	s.head = [2]uint64{1<<(8*len(text)) - 1, 1<<(8*max(len(text)-8, 0)) - 1}
	if s.to == &c.stranger {
		s.to = &place{container: c, closer: '}'}
	}
	if c.steps[string(text)] = s; c.outer != nil {
		w.innerSteps++
	}
	return s
}
