// Package udf makes Go functions into a WebAssembly module for Sluice's CREATE FUNCTION.
//
//	func init() {
//		udf.Export("shout", udf.Func1(func(s string) (string, error) { return strings.ToUpper(s), nil }))
//	}
//
//	func main() {}
//
// Build it with
//
//	GOOS=wasip1 GOARCH=wasm go build -buildmode=c-shared -o functions.wasm
//
// These types stand for SQL's:
//
//	bool, int32, int64 or int, float64   BOOLEAN, INT, BIGINT, DOUBLE
//	string, []byte, Decimal              STRING, BYTES, DECIMAL
//	Date, time.Duration, time.Time       DATE, TIME, TIMESTAMP
//	slices, maps, structs                ARRAY, MAP, STRUCT, whose members go by position
//
// Only a pointer can be NULL. A function is not called for a row in which any other argument is NULL,
// and gives NULL. An error or a panic fails its row alone. A function that returns a slice can also be
// declared as a table function.
package udf

import (
	"errors"
	"reflect"
	"strings"
)

// Func is a function that a module can export. Func0 to Func5 make one.
type Func struct {
	// types has the SQL type of the result, and then those of the parameters.
	types []string
	// run appends the response for a batch.
	run func(response []byte, request *reader, rows int) []byte
	// zero makes a function that gives the result type's zero value.
	zero func() Func
}

// Func0 takes a function without parameters.
func Func0[R any](f func() (R, error)) Func {
	return newFunc(func(int) (R, error) { return f() })
}

// Func1 takes a function of one parameter.
func Func1[A, R any](f func(A) (R, error)) Func {
	var a argument[A]
	return newFunc(func(i int) (R, error) { return f(a[i]) }, &a)
}

// Func2 takes a function of two parameters.
func Func2[A, B, R any](f func(A, B) (R, error)) Func {
	a, b := argument[A]{}, argument[B]{}
	return newFunc(func(i int) (R, error) { return f(a[i], b[i]) }, &a, &b)
}

// Func3 takes a function of three parameters.
func Func3[A, B, C, R any](f func(A, B, C) (R, error)) Func {
	a, b, c := argument[A]{}, argument[B]{}, argument[C]{}
	return newFunc(func(i int) (R, error) { return f(a[i], b[i], c[i]) }, &a, &b, &c)
}

// Func4 takes a function of four parameters.
func Func4[A, B, C, D, R any](f func(A, B, C, D) (R, error)) Func {
	a, b, c, d := argument[A]{}, argument[B]{}, argument[C]{}, argument[D]{}
	return newFunc(func(i int) (R, error) { return f(a[i], b[i], c[i], d[i]) }, &a, &b, &c, &d)
}

// Func5 takes a function of five parameters. For more, take a struct.
func Func5[A, B, C, D, E, R any](f func(A, B, C, D, E) (R, error)) Func {
	a, b, c, d, e := argument[A]{}, argument[B]{}, argument[C]{}, argument[D]{}, argument[E]{}
	return newFunc(func(i int) (R, error) { return f(a[i], b[i], c[i], d[i], e[i]) }, &a, &b, &c, &d, &e)
}

// Aggregate is the steps of an aggregate function. A group's state S is any type above but a pointer,
// and starts as its zero value. Sluice stores it between calls.
type Aggregate struct {
	// Add is func(state S, arguments...) (S, error).
	Add Func
	// Remove undoes Add, and has the same form. Without it the function cannot aggregate a table.
	Remove Func
	// Merge is func(earlier, later S) (S, error).
	Merge Func
	// Result is func(state S) (R, error).
	Result Func
}

var (
	exported    []Func
	description []byte
)

// Export adds a scalar or table function to the module. Call it in init, since main never runs.
func Export(name string, f Func) {
	if f.run != nil {
		exported = append(exported, f)
		description = append(description, name+"\t"+strings.Join(f.types, "\t")+"\n"...)
	}
}

// ExportAggregate is Export for an aggregate function.
func ExportAggregate(name string, a Aggregate) {
	if a.Add.run == nil {
		panic("udf: the aggregate " + name + " has no Add")
	}
	Export(name+".start", a.Add.zero())
	Export(name+".add", a.Add)
	Export(name+".remove", a.Remove)
	Export(name+".merge", a.Merge)
	Export(name+".result", a.Result)
}

// argument is one parameter's values for a batch.
type argument[T any] []T

type column interface {
	valueType() reflect.Type
	// reset makes it n zero values, and returns them.
	reset(n int) reflect.Value
}

func (*argument[T]) valueType() reflect.Type { return reflect.TypeFor[T]() }

func (a *argument[T]) reset(n int) reflect.Value {
	*a = append((*a)[:0], make([]T, n)...)
	return reflect.ValueOf(a).Elem()
}

var errNullInside = errors.New("an argument holds a NULL where the function's type has no pointer")

func newFunc[R any](call func(row int) (R, error), parameters ...column) Func {
	var results argument[R]
	result, codecs := codecOf(results.valueType()), make([]codec, len(parameters))
	f := Func{types: []string{result.sqlType}}
	for i, parameter := range parameters {
		codecs[i] = codecOf(parameter.valueType())
		f.types = append(f.types, codecs[i].sqlType)
	}
	f.zero = func() Func {
		var zero R
		return newFunc(func(int) (R, error) { return zero, nil })
	}
	var b batch
	f.run = func(response []byte, request *reader, rows int) []byte {
		b.reset(response, rows)
		for i, parameter := range parameters {
			b.note(codecs[i].read(request, parameter.reset(rows)))
		}
		values := results.reset(rows)
		for b.row < rows {
			compute(&b, results, call)
		}
		return result.write(b.response, values, b.missing)
	}
	return f
}

// batch is a call's progress. Its response so far has the rows that failed.
type batch struct {
	response []byte
	missing  []byte
	row      int
}

func (b *batch) reset(response []byte, rows int) {
	b.response, b.missing, b.row = append(response[:0], 0, 0, 0, 0), append(b.missing[:0], make([]byte, rows)...), 0
}

// note takes what one argument lacks.
func (b *batch) note(missing []byte) {
	for i, m := range missing {
		b.missing[i] |= m
	}
}

func (b *batch) fail(message string) {
	order.PutUint32(b.response, order.Uint32(b.response)+1)
	b.response = append(order.AppendUint32(order.AppendUint32(b.response, uint32(b.row)), uint32(len(message))), message...)
	b.missing[b.row] = null
}

// compute goes on from b.row to the end of the batch, or to just past a row that panics.
func compute[R any](b *batch, results []R, call func(row int) (R, error)) {
	defer func() {
		if cause := recover(); cause != nil {
			b.fail(describePanic(cause))
			b.row++
		}
	}()
	for ; b.row < len(results); b.row++ {
		var err error
		switch b.missing[b.row] {
		case 0:
			results[b.row], err = call(b.row)
		case nullInside:
			err = errNullInside
		default:
			b.missing[b.row] = null
		}
		if err != nil {
			b.fail(err.Error())
		}
	}
}

// describePanic does without package fmt, which would make each module larger and slower to load.
func describePanic(cause any) string {
	switch cause := cause.(type) {
	case error:
		return "panic: " + cause.Error()
	case string:
		return "panic: " + cause
	default:
		return "panic with a " + reflect.TypeOf(cause).String()
	}
}
