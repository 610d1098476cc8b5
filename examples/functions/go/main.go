// Command go is a module with a function of each kind. functions.sql declares them.
package main

import (
	"errors"
	"strings"

	"github.com/sluice-sql/sluice/udf"
)

// luhn reports whether a card's number has the right check digit.
func luhn(number string) (bool, error) {
	sum := 0
	for i := range len(number) {
		digit := int(number[len(number)-1-i]) - '0'
		if digit < 0 || digit > 9 {
			return false, errors.New("the number has more than digits")
		}
		digit *= 1 + i%2
		sum += digit/10 + digit%10
	}
	return sum%10 == 0, nil
}

// hashtags gives the words that start with #, without it.
func hashtags(text string) (tags []string, _ error) {
	for word := range strings.FieldsSeq(text) {
		if tag, ok := strings.CutPrefix(word, "#"); ok {
			tags = append(tags, tag)
		}
	}
	return tags, nil
}

// sums is the state of a weighted mean.
type sums struct{ Values, Weights float64 }

func add(s sums, value, weight float64) (sums, error) {
	return sums{s.Values + value*weight, s.Weights + weight}, nil
}

func remove(s sums, value, weight float64) (sums, error) { return add(s, value, -weight) }

func merge(a, b sums) (sums, error) { return sums{a.Values + b.Values, a.Weights + b.Weights}, nil }

func mean(s sums) (*float64, error) {
	if s.Weights == 0 {
		return nil, nil
	}
	return new(s.Values / s.Weights), nil
}

func init() {
	udf.Export("luhn", udf.Func1(luhn))
	udf.Export("hashtags", udf.Func1(hashtags))
	udf.ExportAggregate("weighted_avg", udf.Aggregate{Add: udf.Func3(add), Remove: udf.Func3(remove), Merge: udf.Func2(merge), Result: udf.Func1(mean)})
}

func main() {}
