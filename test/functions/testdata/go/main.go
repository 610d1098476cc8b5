// Command go is the tests' module. ../rust has the same functions, and ../declare.sql declares them.
package main

import (
	"crypto/rand"
	"errors"
	"os"
	"strings"
	"time"

	"github.com/sluice-sql/sluice/udf"
)

type everything struct {
	Plain *struct {
		Boolean *bool
		Int     *int32
		BigInt  *int64
		Double  *float64
		String  *string
		Bytes   *[]byte
		Decimal *udf.Decimal
	}
	Times *struct {
		Date      *udf.Date
		Time      *time.Duration
		Timestamp *time.Time
	}
	Arrays *[]*[]*int32
	Map    *map[string]*[]string
}

var kept [][]byte

func fibonacci(n int) int {
	if n < 2 {
		return n
	}
	return fibonacci(n-1) + fibonacci(n-2)
}

func misbehave(how string) (string, error) {
	switch how {
	case "error":
		return "", errors.New("not this one")
	case "panic":
		panic("lost my head")
	case "exit":
		os.Exit(3)
	case "loop":
		for {
			kept = nil
		}
	case "recurse":
		fibonacci(100)
	case "draw":
		for random := make([]byte, 8<<20); ; {
			_, _ = rand.Read(random)
		}
	case "now":
		return time.Now().Format(time.RFC3339Nano), nil
	case "slow":
		time.Sleep(300 * time.Millisecond)
	case "memory":
		kept = append(kept, make([]byte, 200<<20))
	case "leak":
		kept = append(kept, make([]byte, 20<<20))
	case "large":
		return strings.Repeat("x", 2<<20), nil
	case "look around":
		_, err := os.Stat(".")
		if len(os.Environ())+len(os.Args) > 0 || err == nil {
			return "found something", nil
		}
	}
	return how, nil
}

func join(state, text string) (string, error) {
	text, err := misbehave(text)
	return state + text, err
}

func init() {
	udf.Export("magnitude", udf.Func1(func(n int64) (int64, error) { return max(n, -n), nil }))
	udf.Export("echo", udf.Func1(func(e *everything) (*everything, error) { return e, nil }))
	udf.Export("cents", udf.Func1(func(text string) (udf.Decimal, error) { return udf.Decimal(text), nil }))
	udf.Export("misbehave", udf.Func1(misbehave))
	udf.Export("total", udf.Func2(func(numbers []int32, start *int32) (sum int32, _ error) {
		if start != nil {
			sum = *start
		}
		for _, n := range numbers {
			sum += n
		}
		return sum, nil
	}))
	udf.ExportAggregate("joined", udf.Aggregate{
		Add:   udf.Func2(join),
		Merge: udf.Func2(func(a, b string) (string, error) { return a + b, nil }),
		Result: udf.Func1(func(state string) (string, error) {
			if state == "clock" {
				return misbehave("now")
			}
			return state, nil
		}),
	})
}

func main() {}
