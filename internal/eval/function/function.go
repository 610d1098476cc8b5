// Package function describes SQL functions. One Table drives type checks, execution and
// documentation; package builtin holds the one with Sluice's functions, and package user adds those of a catalog.
//
// A scalar function is one entry:
//
//	{Name: "SQRT", Description: "The square root.", Overloads: []function.Overload{
//		function.Sig("(x DOUBLE) DOUBLE", function.Map1(math.Sqrt)),
//	}}
//
// See Sig for signatures, and Map1, Try1, Append1 and Rows for ways to write the body.
// A Table is immutable and safe to share. A Kernel that a Site makes serves one goroutine.
package function

import (
	"fmt"
	"slices"
	"strings"

	"github.com/sluice-sql/sluice/internal/data/types"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// Kind says where a function may appear.
type Kind uint8

// The kinds, with the values of pb.Function_Kind. A table function's kernel returns an ARRAY, whose elements become rows.
const (
	KindScalar Kind = iota
	KindAggregate
	KindTable
)

func (k Kind) String() string { return [...]string{"SCALAR", "AGGREGATE", "TABLE"}[k] }

// Function is one row of the table.
type Function struct {
	// Name is in upper case.
	Name        string
	Kind        Kind
	Category    string
	Description string
	// Volatile marks a function that, called without arguments, gives another result each time. It is never folded.
	Volatile  bool
	Overloads []Overload
	// Definition is set for a user's function: see Define.
	Definition *pb.Function
}

// Overload is one way to call a function. Sig, SigAt and Aggregate make one.
type Overload struct {
	// Params and Result are filled in by NewTable.
	Params []Param
	Result *Pattern
	// SeesNulls: the kernel also gets the rows in which an argument is NULL.
	SeesNulls bool
	// Undoable: the accumulator of an Exact site can remove a row, so it can group a table.
	Undoable bool
	// Extreme is -1 or 1 if the result is the least or the greatest value. The caller can then undo rows, by keeping the values.
	Extreme int
	// OrderFree: the result does not depend on the order of rows and merges.
	OrderFree bool
	// Distinct: it takes each value of its first argument once, so the caller must give equal values equal bytes.
	Distinct bool
	// Sortable: a call may have ORDER BY.
	Sortable bool

	signature   string
	variants    []string
	resultType  func(*Site) (*types.Type, error)
	slow        func(*Site) bool
	kernel      func(*Site) (Kernel, error)
	accumulator func(*Site) (Accumulator, error)
}

// Sig makes an overload from a signature and a kernel that keeps no state.
//
// A signature reads "(text STRING, start INT, length INT?) STRING". A parameter that ends in ?
// may be left out, one that ends in ... takes any number of arguments, and one that starts with
// const takes only a constant. Beside the SQL types there are:
//
//	T, U, K, V    type variables: all uses of one in a call are the same type
//	DECIMAL       any decimal; all such arguments are widened to one type, which a DECIMAL result has too
//	ANY           anything, whatever the other arguments are
//	UNIT          a time unit such as DAYS, which arrives as a constant STRING
//	(T, U) => V   a lambda
//	$             each of the types given to For
func Sig(signature string, kernel Kernel) Overload {
	return SigAt(signature, func(*Site) (Kernel, error) { return kernel, nil })
}

// SigAt is Sig for a kernel that is made for each call site, to keep scratch space or
// to prepare constant arguments. An error from newKernel refuses the statement.
func SigAt(signature string, newKernel func(*Site) (Kernel, error)) Overload {
	return Overload{signature: signature, kernel: newKernel}
}

// Aggregate makes an overload of an aggregate function.
func Aggregate(signature string, newAccumulator func(*Site) (Accumulator, error)) Overload {
	return Overload{signature: signature, accumulator: newAccumulator}
}

// For repeats the overload with each of the types in place of $.
func (o Overload) For(typeNames ...string) Overload { o.variants = typeNames; return o }

// WithNulls lets the kernel see NULL arguments. Without it, a NULL argument gives NULL.
func (o Overload) WithNulls() Overload { o.SeesNulls = true; return o }

// WithUndo marks an aggregate as Undoable.
func (o Overload) WithUndo() Overload { o.Undoable = true; return o }

// AsExtreme sets Extreme.
func (o Overload) AsExtreme(sign int) Overload { o.Extreme = sign; return o }

// InAnyOrder marks an aggregate as OrderFree.
func (o Overload) InAnyOrder() Overload { o.OrderFree = true; return o }

// WithOrderBy marks an aggregate as Sortable.
func (o Overload) WithOrderBy() Overload { o.Sortable = true; return o }

// Typed computes the result's type where the signature cannot state it. An error refuses the statement.
func (o Overload) Typed(result func(*Site) (*types.Type, error)) Overload {
	o.resultType = result
	return o
}

// SlowIf tells at which sites one row may take as long as limits.RegexTime.
func (o Overload) SlowIf(slow func(*Site) bool) Overload { o.slow = slow; return o }

// MayBeSlow reports what the overload's SlowIf says of the site.
func (s *Site) MayBeSlow() bool { return s.Overload.slow != nil && s.Overload.slow(s) }

// String gives the signature, as in "(x DOUBLE) DOUBLE".
func (o Overload) String() string { return o.signature }

// Category puts the functions in a category and returns them.
func Category(name string, functions ...Function) []Function {
	for i := range functions {
		functions[i].Category = name
	}
	return functions
}

// Table is a set of functions.
type Table struct {
	sorted []*Function
}

// NewTable reads the functions' signatures. An error is a fault in an entry.
func NewTable(functions []Function) (*Table, error) {
	table := &Table{}
	for _, f := range functions {
		declared := f.Overloads
		f.Overloads = nil
		for _, o := range declared {
			variants := o.variants
			if variants == nil {
				variants = []string{"$"}
			}
			for _, variant := range variants {
				expanded := o
				expanded.signature = strings.ReplaceAll(o.signature, "$", variant)
				if err := expanded.parse(); err != nil {
					return nil, fmt.Errorf("function %s: %w", f.Name, err)
				}
				f.Overloads = append(f.Overloads, expanded)
			}
		}
		at, taken := table.search(f.Name)
		if taken {
			return nil, fmt.Errorf("function %s is defined twice", f.Name)
		}
		table.sorted = slices.Insert(table.sorted, at, &f)
	}
	return table, nil
}

func (t *Table) search(name string) (int, bool) {
	return slices.BinarySearchFunc(t.sorted, name, func(f *Function, name string) int { return strings.Compare(f.Name, name) })
}

// Lookup finds a function by its name, in any case. It returns nil if there is none.
func (t *Table) Lookup(name string) *Function {
	if at, ok := t.search(strings.ToUpper(name)); ok {
		return t.sorted[at]
	}
	return nil
}

// All returns the functions in order of name. The caller must not change them.
func (t *Table) All() []*Function { return t.sorted }

// OfDistinctValues sets Distinct.
func (o Overload) OfDistinctValues() Overload {
	o.Distinct = true
	return o
}
