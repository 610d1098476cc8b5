package expr

import (
	"fmt"
	"slices"

	"github.com/sluice-sql/sluice/internal/data/vector"
	"github.com/sluice-sql/sluice/internal/eval/function"
)

// input is a column, or under a lambda, a parameter or a captured value.
type input int

func (i input) eval(f *frame, _ []int32) *vector.Vector { return f.inputs[i] }

// constant repeats its value once, for the longest batch so far.
type constant struct {
	value    *vector.Vector
	repeated *view
}

func (c *constant) eval(f *frame, _ []int32) *vector.Vector {
	if have := c.repeated.out.Len(); have < f.rows {
		c.repeated.repeat(c.value, max(f.rows, 2*have))
	}
	return c.repeated.out
}

// nullRule says what a kernel gives for a row with a NULL argument.
type nullRule uint8

const (
	nullGivesNull nullRule = iota
	nullGivesFalse
	nullIsSeen
)

// apply computes its arguments for all the selected rows and then runs a kernel.
type apply struct {
	args    []node // nil in a lambda's place
	kernel  function.Kernel
	nulls   nullRule
	name    string // of a function, for its failures
	call    function.Call
	frame   *frame
	present []int32
}

func (a *apply) eval(f *frame, sel []int32) *vector.Vector {
	a.frame, a.call.Sel = f, sel
	for i, arg := range a.args {
		if arg == nil {
			continue
		}
		v := arg.eval(f, sel)
		if a.call.Args[i] = v; a.nulls != nullIsSeen && hasNulls(v, f.rows) {
			a.present = withoutNulls(a.present, a.call.Sel, v)
			a.call.Sel = a.present
		}
	}
	out := a.call.Out
	out.Reset(f.rows)
	if a.nulls == nullGivesFalse && len(a.call.Sel) < len(sel) {
		clear(out.Ints)
		markValid(out, sel)
	}
	if len(a.call.Lambdas) > 0 {
		// The function copies the elements that it passes to its lambdas, and REDUCE its initial value.
		for _, arg := range a.call.Args {
			if arg != nil {
				a.call.Budget.AddRows(arg, a.call.Sel)
			}
		}
	}
	if len(a.call.Sel) > 0 && !a.call.Budget.Spent() {
		a.kernel(&a.call)
	}
	return out
}

func (a *apply) fail(row int, err error) {
	if a.name != "" {
		err = fmt.Errorf("%s: %w", a.name, err)
	}
	a.frame.failures = append(a.frame.failures, failure{row, err})
}

// junction is AND or OR. The right side sees only the rows that the left did not decide.
type junction struct {
	left, right node
	decisive    int64 // 0 for AND, 1 for OR
	out         *vector.Vector
	open        []int32
}

func (j *junction) eval(f *frame, sel []int32) *vector.Vector {
	left := j.left.eval(f, sel)
	j.out.Reset(f.rows)
	markValid(j.out, sel)
	out, open, count := j.out.Ints, slices.Grow(j.open[:0], len(sel))[:len(sel)], 0
	for _, i := range sel {
		out[i], open[count] = j.decisive, i
		count += int(bit(left.Ints[i] != j.decisive) | bit(left.IsNull(int(i))))
	}
	j.open = open[:count]
	right := j.right.eval(f, j.open)
	for _, i := range j.open {
		out[i] = right.Ints[i]
		if right.IsNull(int(i)) || left.IsNull(int(i)) && out[i] != j.decisive {
			j.out.SetNull(int(i))
		}
	}
	return j.out
}

func bit(b bool) int64 {
	if b {
		return 1
	}
	return 0
}

// choice is CASE. Each part sees only the rows that reach it.
type choice struct {
	parts       []node // condition, result, ..., and an optional ELSE
	budget      *function.Budget
	out         *vector.Vector
	open, taken []int32
}

func (c *choice) eval(f *frame, sel []int32) *vector.Vector {
	c.out.Reset(f.rows)
	parts := c.parts
	for ; len(parts) >= 2 && len(sel) > 0; parts = parts[2:] {
		condition := parts[0].eval(f, sel)
		c.open, c.taken = c.open[:0], c.taken[:0]
		for _, row := range sel {
			if condition.IsTrue(int(row)) {
				c.taken = append(c.taken, row)
			} else {
				c.open = append(c.open, row)
			}
		}
		c.take(f, parts[1], c.taken)
		sel = c.open
	}
	if len(parts) == 1 {
		c.take(f, parts[0], sel)
	}
	return c.out
}

func (c *choice) take(f *frame, result node, sel []int32) {
	if len(sel) == 0 {
		return
	}
	v := result.eval(f, sel)
	if v.Type.IsNested() && !c.budget.AddRows(v, sel) {
		return
	}
	for _, row := range sel {
		c.out.Set(int(row), v, int(row))
	}
}

// lookupNode is a subscript or a struct's field: it finds one row of a child for each row.
type lookupNode struct {
	base, key node // key is nil for a field
	child     int
	// find returns the child's row, or -1. Neither base nor key is NULL at row.
	find   func(base, key *vector.Vector, row int) int32
	result *view
	rows   []int32
}

func (l *lookupNode) eval(f *frame, sel []int32) *vector.Vector {
	base := l.base.eval(f, sel)
	key := base
	if l.key != nil {
		key = l.key.eval(f, sel)
	} else if !hasNulls(base, f.rows) {
		return base.Children[l.child]
	}
	l.rows = slices.Grow(l.rows[:0], f.rows)[:f.rows]
	for i := range l.rows {
		l.rows[i] = -1
	}
	for _, row := range sel {
		if i := int(row); !base.IsNull(i) && !key.IsNull(i) {
			l.rows[i] = l.find(base, key, i)
		}
	}
	return l.result.pick(base.Children[l.child], l.rows)
}

// closure runs a lambda's body in a frame of its own, whose rows are a collection's elements.
type closure struct {
	caller   *apply
	body     node
	captures []capture
	frame    frame
	owners   []int32 // the caller's row for each of the frame's
	all      []int32
	nulls    *vector.Vector // the result once the budget is spent
}

// capture is an input of the caller's frame that the body reads.
type capture struct {
	source input
	view   *view
}

func (c *closure) run(params []*vector.Vector, rows []int32) *vector.Vector {
	outer, f := c.caller.frame, &c.frame
	f.inputs, f.rows, c.owners = append(f.inputs[:0], params...), len(rows), rows
	for _, captured := range c.captures {
		f.inputs = append(f.inputs, captured.view.pick(outer.inputs[captured.source], rows))
	}
	c.all = vector.Sequence(c.all, len(rows))
	result := c.body.eval(f, c.all)
	for _, failed := range f.failures {
		c.caller.fail(int(rows[failed.row]), failed.err)
	}
	f.failures = f.failures[:0]
	if !c.caller.call.Budget.AddRows(result, c.all) {
		c.nulls.Reset(len(rows))
		return c.nulls
	}
	return result
}

func (c *closure) report(row int, err error) {
	c.caller.frame.report(int(c.owners[row]), err)
}
