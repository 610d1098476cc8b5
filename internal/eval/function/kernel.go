package function

import (
	"bytes"
	"errors"
	"fmt"

	"github.com/sluice-sql/sluice/internal/base/limits"
	"github.com/sluice-sql/sluice/internal/data/types"
	"github.com/sluice-sql/sluice/internal/data/vector"
)

// ErrNull is what a function's body returns to give NULL without failing.
var ErrNull = errors.New("the result is NULL")

// ErrFatal is wrapped by a failure that is not the row's own, so that the query must stop.
var ErrFatal = errors.New("the query cannot go on")

// ErrTooLong is the failure of a function whose text would pass limits.GeneratedBytes.
var ErrTooLong = fmt.Errorf("the result is longer than the limit of %d bytes", limits.GeneratedBytes)

// ErrTooMany is the failure of a function whose result would pass limits.GeneratedElements.
var ErrTooMany = fmt.Errorf("the result has more elements than the limit of %d", limits.GeneratedElements)

var errIntRange = errors.New("the result is out of range for INTEGER")

// Kernel computes a function for a batch of rows.
type Kernel func(c *Call)

// Call is one batch of work for a Kernel.
type Call struct {
	// Args holds a value in every selected row, for constants too. A lambda's place is nil.
	Args []*vector.Vector
	// Lambdas holds the lambda arguments, in order.
	Lambdas []Lambda
	// Sel lists the rows to compute. None has a NULL argument, unless the overload is WithNulls.
	Sel []int32
	// Out starts with every row NULL. Its text may be views into Args or lie in its own arena.
	Out *vector.Vector
	// OnError is told of the rows that fail.
	OnError func(row int, err error)
	// Budget is shared by the whole expression. Rows and the Append kernels charge it for what they build.
	Budget *Budget
}

// Lambda computes a lambda's body for every row of params; rows gives the call's row that each
// belongs to, which fails if the body does. The result lasts until the lambda's next use.
type Lambda func(params []*vector.Vector, rows []int32) *vector.Vector

// Fail makes a row NULL and, unless err is ErrNull, reports it.
func (c *Call) Fail(row int, err error) {
	c.Out.Clear(row)
	if errors.Is(err, ErrTooMany) {
		// The elements that were built before the limit was met stay in Out.
		c.Budget.bytes += elementBytes * limits.GeneratedElements
	}
	if !errors.Is(err, ErrNull) {
		c.OnError(row, err)
	}
}

// Value is the Go type of a SQL value, by its vector's layout: int64 for BOOLEAN, the integers
// and the time types, float64 for DOUBLE, and []byte, which must not be changed, for STRING and
// BYTES. Decimals and nested values are read from the vectors, with Rows.
type Value interface{ int64 | float64 | []byte }

// Values returns the slice that holds a vector's values.
func Values[T Value](v *vector.Vector) (values []T) {
	switch p := any(&values).(type) {
	case *[]int64:
		*p = v.Ints
	case *[]float64:
		*p = v.Floats
	case *[][]byte:
		*p = v.Texts
	}
	return values
}

// Rows makes a kernel from a body that reads c.Args and sets c.Out at one row. It suits any types.
func Rows(body func(c *Call, row int) error) Kernel {
	return func(c *Call) {
		nested := c.Out.Type.IsNested()
		for _, row := range c.Sel {
			if err := body(c, int(row)); err != nil {
				c.Fail(int(row), err)
			}
			if nested && !c.Budget.AddValue(c.Out, int(row)) {
				return
			}
		}
	}
}

// Map1 makes a kernel from a body that cannot fail. A text result is kept as a view, so
// it is a part of an argument or never changes. An INT result is checked for its range.
func Map1[A, R Value](body func(A) R) Kernel {
	return func(c *Call) {
		a, out := Values[A](c.Args[0]), Values[R](c.Out)
		for _, i := range c.Sel {
			out[i] = body(a[i])
			c.Out.SetValid(int(i))
		}
		c.checkIntRange()
	}
}

// Map2 is Map1 for two arguments.
func Map2[A, B, R Value](body func(A, B) R) Kernel {
	return func(c *Call) {
		a, b, out := Values[A](c.Args[0]), Values[B](c.Args[1]), Values[R](c.Out)
		for _, i := range c.Sel {
			out[i] = body(a[i], b[i])
			c.Out.SetValid(int(i))
		}
		c.checkIntRange()
	}
}

// Try1 is Map1 for a body that may fail or return ErrNull.
func Try1[A, R Value](body func(A) (R, error)) Kernel {
	return func(c *Call) {
		a := Values[A](c.Args[0])
		try(c, func(i int32) (R, error) { return body(a[i]) })
	}
}

// Try2 is Try1 for two arguments.
func Try2[A, B, R Value](body func(A, B) (R, error)) Kernel {
	return func(c *Call) {
		a, b := Values[A](c.Args[0]), Values[B](c.Args[1])
		try(c, func(i int32) (R, error) { return body(a[i], b[i]) })
	}
}

// Try3 is Try1 for three arguments.
func Try3[A, B, C, R Value](body func(A, B, C) (R, error)) Kernel {
	return func(c *Call) {
		a, b, third := Values[A](c.Args[0]), Values[B](c.Args[1]), Values[C](c.Args[2])
		try(c, func(i int32) (R, error) { return body(a[i], b[i], third[i]) })
	}
}

func try[R Value](c *Call, body func(row int32) (R, error)) {
	out := Values[R](c.Out)
	for _, i := range c.Sel {
		var err error
		if out[i], err = body(i); err != nil {
			c.Fail(int(i), err)
		} else {
			c.Out.SetValid(int(i))
		}
	}
	c.checkIntRange()
}

func (c *Call) checkIntRange() {
	if c.Out.Type != types.Int {
		return
	}
	for _, i := range c.Sel {
		if n := c.Out.Ints[i]; n != int64(int32(n)) && !c.Out.IsNull(int(i)) {
			c.Fail(int(i), errIntRange)
		}
	}
}

// Append1 makes a kernel from a body that appends its text to dst, which is empty and lies in
// the result's arena. A body whose text can be far longer than its input returns ErrTooLong early.
func Append1[A Value](body func(dst []byte, a A) ([]byte, error)) Kernel {
	return func(c *Call) {
		a := Values[A](c.Args[0])
		appendEach(c, func(dst []byte, i int) ([]byte, error) { return body(dst, a[i]) })
	}
}

// Append2 is Append1 for two arguments.
func Append2[A, B Value](body func(dst []byte, a A, b B) ([]byte, error)) Kernel {
	return func(c *Call) {
		a, b := Values[A](c.Args[0]), Values[B](c.Args[1])
		appendEach(c, func(dst []byte, i int) ([]byte, error) { return body(dst, a[i], b[i]) })
	}
}

// Append3 is Append1 for three arguments.
func Append3[A, B, C Value](body func(dst []byte, a A, b B, c C) ([]byte, error)) Kernel {
	return func(c *Call) {
		a, b, third := Values[A](c.Args[0]), Values[B](c.Args[1]), Values[C](c.Args[2])
		appendEach(c, func(dst []byte, i int) ([]byte, error) { return body(dst, a[i], b[i], third[i]) })
	}
}

// AppendRows is Append1 for a body that reads c.Args itself.
func AppendRows(body func(dst []byte, c *Call, row int) ([]byte, error)) Kernel {
	return func(c *Call) {
		appendEach(c, func(dst []byte, i int) ([]byte, error) { return body(dst, c, i) })
	}
}

func appendEach(c *Call, body func(dst []byte, row int) ([]byte, error)) {
	for _, i := range c.Sel {
		text, err := body(c.Out.Arena.Tail(0), int(i))
		if err == nil && len(text) > limits.GeneratedBytes {
			err = ErrTooLong
		}
		if err != nil {
			c.Fail(int(i), err)
		} else {
			c.Out.SetText(int(i), c.Out.Arena.Keep(text))
		}
		if c.Budget.bytes += len(text); c.Budget.Spent() {
			return
		}
	}
}

// memoTexts bounds what one call site remembers of an argument that varies.
const memoTexts = 64

// Memo remembers the outcome of compile for recent texts, so that a pattern or zone is compiled
// once, and a constant one costs a comparison a row. Make one per site, in SigAt.
func Memo[T any](compile func(text string) (T, error)) func(text []byte) (T, error) {
	type outcome struct {
		text     []byte
		compiled T
		err      error
	}
	var last *outcome
	recent := map[string]*outcome{}
	return func(text []byte) (T, error) {
		if last == nil || !bytes.Equal(last.text, text) {
			last = recent[string(text)]
		}
		if last == nil {
			for victim := range recent {
				if len(recent) < memoTexts {
					break
				}
				delete(recent, victim)
			}
			last = &outcome{text: bytes.Clone(text)}
			last.compiled, last.err = compile(string(text))
			recent[string(text)] = last
		}
		return last.compiled, last.err
	}
}
