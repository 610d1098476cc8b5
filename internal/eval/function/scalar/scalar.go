// Package scalar holds the built-in scalar and table functions, in one file for each category.
//
// To add a function, give it an entry here and a case in ../builtin/testdata, and run
// go test ./internal/eval/function/builtin -update, which rewrites docs/functions.md.
package scalar

import (
	"fmt"
	"slices"
	"strings"

	fn "github.com/sluice-sql/sluice/internal/eval/function"
)

// Functions returns the entries.
func Functions() []fn.Function {
	return withAliases(slices.Concat(
		fn.Category("Numbers", numberFunctions()...),
		fn.Category("Strings", slices.Concat(stringFunctions(), standardStringFunctions(), maskFunctions())...),
		fn.Category("Regular expressions", regexFunctions()...),
		fn.Category("Bytes and encodings", encodingFunctions()...),
		fn.Category("Choosing values", choiceFunctions()...),
		fn.Category("Arrays", arrayFunctions()...),
		fn.Category("Maps", mapFunctions()...),
		fn.Category("Dates and times", slices.Concat(timeFunctions(), calendarFunctions())...),
		fn.Category("JSON", jsonFunctions()...),
		fn.Category("URLs", urlFunctions()...),
		fn.Category("Table functions", tableFunctions()...),
	))
}

// aliases has the names that other databases give to a function.
var aliases = map[string][]string{
	"LCASE": {"LOWER"}, "UCASE": {"UPPER"}, "LENGTH": {"CHAR_LENGTH", "CHARACTER_LENGTH"}, "CEIL": {"CEILING"}, "POWER": {"POW"},
	"FORMAT_TIMESTAMP": {"DATE_FORMAT"}, "ARRAY_LENGTH": {"CARDINALITY"}, "CURRENT_TIMESTAMP": {"LOCALTIMESTAMP"},
}

func withAliases(functions []fn.Function) []fn.Function {
	for _, f := range functions {
		for _, name := range aliases[f.Name] {
			alias := f
			alias.Name, alias.Description = name, "Another name for "+f.Name+"."
			functions = append(functions, alias)
		}
	}
	return functions
}

func entry(name, description string, overloads ...fn.Overload) fn.Function {
	return fn.Function{Name: name, Description: description, Overloads: overloads}
}

func volatile(f fn.Function) fn.Function { f.Volatile = true; return f }

// perSite is fn.Sig for a kernel that keeps scratch space or a cache, and so is made for each call site.
func perSite(signature string, newKernel func() fn.Kernel) fn.Overload {
	return fn.SigAt(signature, func(*fn.Site) (fn.Kernel, error) { return newKernel(), nil })
}

// withScratch is perSite for a body that works row by row, with a zero S of its own.
func withScratch[S any](signature string, body func(scratch *S, c *fn.Call, row int) error) fn.Overload {
	return perSite(signature, func() fn.Kernel {
		scratch := new(S)
		return fn.Rows(func(c *fn.Call, row int) error { return body(scratch, c, row) })
	})
}

// identity gives its first argument.
func identity(c *fn.Call) {
	if c.Out.Type.IsNested() && !c.Budget.AddRows(c.Args[0], c.Sel) {
		return
	}
	for _, row := range c.Sel {
		c.Out.Set(int(row), c.Args[0], int(row))
	}
}

// textOr returns an optional STRING argument, or what stands for it when it is left out.
func textOr(c *fn.Call, arg, row int, absent []byte) []byte {
	if arg < len(c.Args) {
		return c.Args[arg].Texts[row]
	}
	return absent
}

// intOr returns an optional integer argument, or what stands for it when it is left out or NULL.
func intOr(c *fn.Call, arg, row, absent int) int {
	if arg < len(c.Args) && !c.Args[arg].IsNull(row) {
		return int(c.Args[arg].Ints[row])
	}
	return absent
}

// keyword makes a cached look-up of a word in any case. The choices are in lower case.
func keyword[T any](choices map[string]T, unknown func(word string) error) func(text []byte) (T, error) {
	return fn.Memo(func(word string) (T, error) {
		choice, ok := choices[strings.ToLower(word)]
		if !ok {
			return choice, unknown(word)
		}
		return choice, nil
	})
}

// expected words the failure of a keyword.
func expected(choices string) func(word string) error {
	return func(word string) error { return fmt.Errorf("expected %s, not %.64q", choices, word) }
}
