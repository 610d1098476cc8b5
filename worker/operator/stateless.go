package operator

import (
	"slices"

	"github.com/sluice-sql/sluice/internal/data/vector"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

type filter struct {
	*nodeScope
	condition *evaluator // nil if there is none
	live      selection
	out       vector.Batch
	meta      []vector.Meta
}

func newFilter(s *nodeScope, spec *pb.Filter) (f *filter, err error) {
	f = &filter{nodeScope: s}
	if spec.Condition != nil {
		f.condition, err = s.evaluator(spec.Condition)
	}
	return f, err
}

func (f *filter) finish(phase) {}

func (f *filter) push(b *vector.Batch) {
	if !f.node.Table {
		b = f.live.withoutNullValues(f.nodeScope, b)
	}
	if f.condition == nil {
		f.emit(b)
		return
	}
	f.out = vector.Batch{Columns: b.Columns, Meta: b.Meta, Sel: f.out.Sel[:0]}
	if f.node.Table && !f.node.GetFilter().ByKey {
		f.selectChanges(b)
	} else {
		matches := f.condition.eval(0, b)
		for _, row := range f.condition.withoutFailed(b.Sel) {
			if matches.IsTrue(int(row)) {
				f.out.Sel = append(f.out.Sel, row)
			}
		}
	}
	f.emit(&f.out)
}

// selectChanges keeps the rows that match, and deletes a key whose earlier row did.
func (f *filter) selectChanges(b *vector.Batch) {
	matches := f.condition.eval(0, f.live.without(b, vector.Delete))
	f.meta = append(f.meta[:0], b.Meta...)
	f.out.Meta = f.meta
	oldMatched := false
	for _, row := range b.Sel {
		meta := &f.meta[row]
		keep := meta.Flags&vector.Delete == 0 && matches.IsTrue(int(row))
		if meta.Flags&vector.Retract != 0 {
			oldMatched, keep = keep, keep && f.wantsOld
		} else {
			if oldMatched && !keep {
				meta.Flags, keep = meta.Flags|vector.Delete, true
			}
			oldMatched = false
		}
		if keep {
			f.out.Sel = append(f.out.Sel, row)
		}
	}
}

type project struct {
	*nodeScope
	spec        *pb.Project
	expressions *evaluator
	live        selection
	out         vector.Batch
	// padded stands in for the value columns of a batch that has deletes, where they must be NULL.
	padded []*vector.Vector
	meta   []vector.Meta
}

func newProject(s *nodeScope, spec *pb.Project) (*project, error) {
	expressions, err := s.evaluator(spec.Expressions...)
	p := &project{nodeScope: s, spec: spec, expressions: expressions, padded: vector.NewColumns(s.columns)}
	p.out.Columns = make([]*vector.Vector, len(spec.Expressions))
	return p, err
}

func (p *project) finish(phase) {}

func (p *project) push(b *vector.Batch) { p.expressions.inParts(b, p.compute, p.send) }

func (p *project) compute(b *vector.Batch) {
	live := p.live.without(b, vector.Delete)
	for i := range p.out.Columns {
		if live == b || slices.Contains(p.spec.Keys, int32(i)) {
			p.out.Columns[i] = p.expressions.eval(i, b)
			continue
		}
		values, padded := p.expressions.eval(i, live), p.padded[i]
		if values == nil {
			return
		}
		padded.Reset(b.Len())
		for _, row := range live.Sel {
			padded.Set(int(row), values, int(row))
		}
		p.out.Columns[i] = padded
	}
}

func (p *project) send(b *vector.Batch) {
	p.out.Meta, p.out.Sel = b.Meta, p.expressions.withoutFailed(b.Sel)
	if p.spec.Rekeys && slices.ContainsFunc(b.Sel, func(row int32) bool { return b.Meta[row].Flags&vector.NullKey != 0 }) {
		p.meta = append(p.meta[:0], b.Meta...)
		for i := range p.meta {
			p.meta[i].Flags &^= vector.NullKey
		}
		p.out.Meta = p.meta
	}
	p.emit(&p.out)
}

type explode struct {
	*nodeScope
	expressions *evaluator
	live        selection
	arrays      []*vector.Vector
	// rows and elements list what the next batch takes from the input and from each array. -1 pads a shorter array.
	rows     []int32
	elements [][]int32
	out      *vector.Batch
}

func newExplode(s *nodeScope, spec *pb.Explode) (*explode, error) {
	expressions, err := s.evaluator(spec.Arrays...)
	return &explode{
		nodeScope: s, expressions: expressions, out: vector.NewBatch(s.columns),
		arrays: make([]*vector.Vector, len(spec.Arrays)), elements: make([][]int32, len(spec.Arrays)),
	}, err
}

func (e *explode) finish(phase) {}

func (e *explode) push(b *vector.Batch) {
	e.expressions.inParts(e.live.withoutNullValues(e.nodeScope, b), e.compute, e.expand)
}

func (e *explode) compute(b *vector.Batch) {
	for i := range e.arrays {
		e.arrays[i] = e.expressions.eval(i, b)
	}
}

func (e *explode) expand(b *vector.Batch) {
	for _, row := range e.expressions.withoutFailed(b.Sel) {
		longest := 0
		for _, array := range e.arrays {
			longest = max(longest, spanOf(array, row).Len())
		}
		for n := range longest {
			e.rows = append(e.rows, row)
			for i, array := range e.arrays {
				element := int32(-1)
				if span := spanOf(array, row); n < span.Len() {
					element = span.Start + int32(n)
				}
				e.elements[i] = append(e.elements[i], element)
			}
			if len(e.rows) == vector.BatchRows {
				e.send(b)
			}
		}
	}
	e.send(b)
}

func spanOf(array *vector.Vector, row int32) vector.Span {
	if array.IsNull(int(row)) {
		return vector.Span{}
	}
	return array.Spans[row]
}

func (e *explode) send(b *vector.Batch) {
	e.out.Sel, e.out.Meta = vector.Sequence(e.out.Sel, len(e.rows)), e.out.Meta[:0]
	for _, row := range e.rows {
		e.out.Meta = append(e.out.Meta, b.Meta[row])
	}
	// A copy of an array for each of its elements would take quadratic time.
	for c, column := range b.Columns {
		e.out.Columns[c].Borrow(column, e.rows)
	}
	for i, array := range e.arrays {
		e.out.Columns[len(b.Columns)+i].Borrow(array.Children[0], e.elements[i])
		e.elements[i] = e.elements[i][:0]
	}
	e.rows = e.rows[:0]
	e.emit(e.out)
}
