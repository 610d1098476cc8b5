package main

import (
	"encoding/json"
	"fmt"
	"math/big"
	"slices"
	"strconv"
	"strings"
	"time"
)

// sqlType is a type's name, which is the same in both dialects.
type sqlType string

const (
	integer   sqlType = "INT"
	bigint    sqlType = "BIGINT"
	double    sqlType = "DOUBLE"
	decimal   sqlType = "DECIMAL(18, 2)"
	text      sqlType = "VARCHAR"
	boolean   sqlType = "BOOLEAN"
	timestamp sqlType = "TIMESTAMP"

	// Aggregates also give these, which are compared but which no later step reads.

	// rounded is a DOUBLE whose last digits depend on the order of the arithmetic.
	rounded sqlType = "rounded"
	// approximate is a DOUBLE that comes from a sketch.
	approximate sqlType = "approximate"
	// list is an ARRAY<INT>, and bag is one in no set order.
	list sqlType = "list"
	bag  sqlType = "bag"
)

var scalarTypes = []sqlType{integer, bigint, double, decimal, text, boolean, timestamp}

type column struct {
	name string
	of   sqlType
}

// join formats each element and puts the separator between them.
func join[T any](elements []T, separator string, format func(T) string) string {
	parts := make([]string, len(elements))
	for i, element := range elements {
		parts[i] = format(element)
	}
	return strings.Join(parts, separator)
}

func names(columns []column) string {
	return join(columns, ", ", func(c column) string { return c.name })
}

// canonical gives a value the same text whether it came from JSON or from the SDK.
func canonical(of sqlType, value any) string {
	switch value := value.(type) {
	case nil:
		return "NULL"
	case time.Time:
		return fmt.Sprint(value.UnixMilli())
	case []any:
		elements := make([]string, len(value))
		for i, element := range value {
			elements[i] = canonical(integer, element)
		}
		if of == bag {
			slices.Sort(elements)
		}
		return fmt.Sprint(elements)
	}
	written := fmt.Sprint(value)
	switch of {
	case text:
		return strconv.Quote(written)
	case double, rounded, approximate:
		if number, err := strconv.ParseFloat(written, 64); err == nil {
			// Adding zero turns -0 into 0, which SQL holds equal.
			return fmt.Sprint(number + 0)
		}
	case decimal:
		if number, ok := new(big.Rat).SetString(written); ok {
			digits, _ := number.FloatPrec()
			return number.FloatString(digits)
		}
	}
	return written
}

// decodeJSON keeps every digit of a number.
func decodeJSON(data []byte, into any) error {
	decoder := json.NewDecoder(strings.NewReader(string(data)))
	decoder.UseNumber()
	return decoder.Decode(into)
}
