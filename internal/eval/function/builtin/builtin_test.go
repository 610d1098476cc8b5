package builtin_test

import (
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/sluice-sql/sluice/internal/base/fuzztest"
	"github.com/sluice-sql/sluice/internal/data/types"
	"github.com/sluice-sql/sluice/internal/data/vector"
	"github.com/sluice-sql/sluice/internal/data/vector/vectortest"
	"github.com/sluice-sql/sluice/internal/eval/function"
	"github.com/sluice-sql/sluice/internal/eval/function/builtin"
)

const allArguments = math.MaxInt

// TestCases runs each case with constant arguments, and then with columns, twice to reuse scratch space.
func TestCases(t *testing.T) {
	for _, c := range loadCases(t) {
		for _, varying := range []int{0, allArguments} {
			rows := 3
			if c.function.Kind == function.KindAggregate || c.outcome == "fails with" {
				rows = 1
			}
			j, err := c.prepare(rows, varying)
			if err != nil {
				c.check(t, "is refused with", err.Error())
				break
			}
			for range 2 {
				switch result, err := j.run(); {
				case err != nil && result.IsNull(result.Len()-1):
					c.check(t, "fails with", err.Error())
				case strings.Contains(c.want, " as "+result.Type.Kind.String()):
					c.check(t, "gives", show(result, result.Len()-1)+" as "+result.Type.String())
				default:
					c.check(t, "gives", show(result, result.Len()-1))
				}
			}
		}
	}
}

func (c testCase) check(t *testing.T, outcome, got string) {
	t.Helper()
	if outcome != c.outcome || got != c.want && (outcome == "gives" || !strings.Contains(got, c.want)) {
		t.Errorf("%s: %s %s %.300s; want: %s %s", c.place, c.sql, outcome, got, c.outcome, c.want)
	}
}

func TestEveryFunctionHasAnExample(t *testing.T) {
	cases := loadCases(t)
	for _, f := range builtin.Table().All() {
		if !slices.ContainsFunc(cases, func(c testCase) bool { return c.function == f && c.isExample }) {
			t.Errorf("%s needs a case with a star in testdata", f.Name)
		}
	}
}

func TestScalarExamplesDoNotAllocate(t *testing.T) {
	const rows = 64
	for _, c := range loadCases(t) {
		if !c.isExample || c.function.Kind == function.KindAggregate {
			continue
		}
		j, err := c.prepare(rows, allArguments)
		if err != nil {
			t.Fatal(c.place, err)
		}
		if perBatch := testing.AllocsPerRun(20, func() { _, _ = j.run() }); perBatch >= rows/2 {
			t.Errorf("%s: %s allocates %v times for %d rows", c.place, c.sql, perBatch, rows)
		}
	}
}

// TestRandomArguments spoils one argument of each case at a time. Nothing may panic, or cut a character.
func TestRandomArguments(t *testing.T) {
	const rows = 16
	r := rand.New(rand.NewPCG(1, 2))
	for _, c := range loadCases(t) {
		j, err := c.prepare(rows, allArguments)
		if err != nil || c.function.Kind == function.KindAggregate || c.outcome != "gives" {
			continue
		}
		for i, column := range j.columns {
			if column.Type.Contains(types.KindNull) || column.Type.Key != nil && column.Type.Key != types.String {
				continue
			}
			j.columns[i] = vectortest.Vector(r, column.Type, rows)
			for row := 0; column.Type == types.Int && row < rows-1; row++ {
				j.columns[i].Ints[row] %= 12
			}
			result, _ := j.run()
			for row := range rows {
				if result.Type.Contains(types.KindString) && !isUTF8(result, row) {
					t.Errorf("%s: with argument %s, the result is %q", c.place, show(j.columns[i], row), show(result, row))
				}
			}
			j.columns[i] = column
		}
	}
}

func isUTF8(v *vector.Vector, row int) bool {
	if v.Type == types.String && !v.IsNull(row) {
		return utf8.Valid(v.Texts[row])
	}
	return utf8.ValidString(show(v, row))
}

// FuzzText gives one text to each STRING argument of each example in turn.
func FuzzText(f *testing.F) {
	corpus := fuzztest.New(f)
	var jobs []*job
	for _, c := range loadCases(f) {
		if j, err := c.prepare(1, allArguments); err == nil && c.isExample {
			jobs = append(jobs, j)
		}
	}
	for _, seed := range []string{`{"a": ["\u00e9", -1e3]}`, "https://a@[::1]:80/%41?b=c#d", `$.a["b"][0]`, "é😀 \xff"} {
		corpus.Add([]byte(seed))
	}
	corpus.Fuzz(func(_ *testing.T, text []byte) {
		for _, j := range jobs {
			for _, column := range j.columns {
				if column.Type == types.String {
					original := column.Texts[0]
					column.Texts[0] = text
					_, _ = j.run()
					column.Texts[0] = original
				}
			}
		}
	})
}

// BenchmarkSweep runs each function's examples. See make bench-sweep.
func BenchmarkSweep(b *testing.B) {
	var costs vectortest.Costs
	for _, c := range loadCases(b) {
		if !c.isExample {
			continue
		}
		b.Run(c.function.Name, func(b *testing.B) {
			j, err := c.prepare(vector.BatchRows, allArguments)
			if err != nil {
				b.Fatal(err)
			}
			costs.Measure(b, c.sql, func() { _, _ = j.run() })
		})
	}
	b.Log(costs)
}
