package decimal_test

import (
	"math/big"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/sluice-sql/sluice/internal/base/fuzztest"
	"github.com/sluice-sql/sluice/internal/data/decimal"
)

func parse(t *testing.T, text string) decimal.Number {
	t.Helper()
	n, err := decimal.Parse([]byte(text))
	if err != nil {
		t.Fatal(err)
	}
	return n
}

func TestParse(t *testing.T) {
	for text, want := range map[string]string{
		"12.50": "12.50 DECIMAL(4, 2)", "3.": "3 DECIMAL(1, 0)", "-.5": "-0.5 DECIMAL(2, 1)", "+007": "7 DECIMAL(1, 0)",
		"2e3": "2000 DECIMAL(4, 0)", "0e3": "0 DECIMAL(1, 0)", "1.5E-3": "0.0015 DECIMAL(5, 4)",
		"-9223372036854775808": "-9223372036854775808 DECIMAL(19, 0)",
	} {
		if n := parse(t, text); n.String()+" "+n.Type().String() != want {
			t.Errorf("%s: got %s %s, want %s", text, n, n.Type(), want)
		}
	}
	for _, text := range []string{"", "-", ".", "1.2.3", "--1", "1e", "1 ", "0x1", "1e999999999", strings.Repeat("9", 3000)} {
		if n, err := decimal.Parse([]byte(text)); err == nil {
			t.Errorf("%q was read as %s", text, n)
		}
	}
}

func TestRound(t *testing.T) {
	modes := []decimal.Rounding{decimal.Down, decimal.HalfUp, decimal.HalfCeiling, decimal.Floor, decimal.Ceiling}
	for text, want := range map[string]string{
		"2.5": "2 3 3 2 3", "-2.5": "-2 -3 -2 -3 -2", "-2.6": "-2 -3 -3 -3 -2", "0.4": "0 0 0 0 1", "-3.0": "-3 -3 -3 -3 -3",
	} {
		// More zeros move the same value onto math/big.
		for _, zeros := range []int{0, 30} {
			var got []string
			for _, mode := range modes {
				rounded, _ := parse(t, text+strings.Repeat("0", zeros)).Round(0, mode)
				got = append(got, rounded.String())
			}
			if strings.Join(got, " ") != want {
				t.Errorf("%s with %d more zeros: got %v, want %s", text, zeros, got, want)
			}
		}
	}
}

func TestEncodingsAgreeWithFractions(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 0))
	for range 5000 {
		unscaled, scale := new(big.Int).Lsh(big.NewInt(r.Int64N(7)-3), r.UintN(100)), r.IntN(25)
		n := decimal.FromBig(unscaled.Add(unscaled, big.NewInt(r.Int64N(3)-1)), scale)
		exact := new(big.Rat).SetFrac(unscaled, new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(scale)), nil))
		if want := exact.FloatString(scale); n.String() != want || parse(t, want).Cmp(n) != 0 {
			t.Fatalf("%s does not match %s", n, want)
		}
		if want, _ := exact.Float64(); n.Float64() != want {
			t.Fatalf("%s as a DOUBLE is %v, want %v", n, n.Float64(), want)
		}
		data := n.AppendBytes(nil)
		if decimal.FromBytes(data, scale).Cmp(n) != 0 || len(data) > 1 && decimal.FromBytes(data[1:], scale).Cmp(n) == 0 {
			t.Fatalf("%x is not the shortest form of %s", data, n)
		}
	}
}

func FuzzParse(f *testing.F) {
	corpus := fuzztest.New(f)
	corpus.Add("-12.50e-3")
	corpus.Add("99999999999999999999.9")
	corpus.Fuzz(func(t *testing.T, text string) {
		n, err := decimal.Parse([]byte(text))
		if err != nil {
			return
		}
		if want, ok := new(big.Rat).SetString(text); !ok || want.FloatString(max(n.Scale(), 0)) != n.String() {
			t.Fatalf("%q was read as %s", text, n)
		}
	})
}
