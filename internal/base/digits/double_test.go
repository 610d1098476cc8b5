package digits

import (
	"fmt"
	"math"
	"math/rand/v2"
	"strconv"
	"testing"
)

func TestDoubleAgreesWithStrconv(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	check := func(n uint64, scale int) {
		if want, _ := strconv.ParseFloat(fmt.Sprintf("%de-%d", n, scale), 64); Double(n, scale) != want {
			t.Fatalf("%d at scale %d is read as %v, not %v", n, scale, Double(n, scale), want)
		}
	}
	for range 100_000 {
		check(r.Uint64()>>r.IntN(16), r.IntN(Max+1))
		// These lie just between two doubles, and next to that.
		tie, scale := 1<<53|r.Uint64()>>11|1, r.IntN(5)
		check(tie*(tens[scale]>>scale)+r.Uint64N(3)-1, scale)
	}
}

func TestAppendDoubleAgreesWithStrconv(t *testing.T) {
	r := rand.New(rand.NewPCG(3, 4))
	check := func(f float64) {
		want := strconv.FormatFloat(f, 'f', -1, 64)
		if f == math.Trunc(f) {
			want = strconv.FormatFloat(f, 'f', 1, 64)
		}
		if got := string(AppendDouble([]byte("x"), f)); got != "x"+want {
			t.Fatalf("%s is written as %s", want, got)
		}
	}
	for range 50_000 {
		// Any bits, few bits, and few digits.
		for _, f := range []float64{
			math.Ldexp(r.Float64(), r.IntN(72)-14),
			math.Ldexp(float64(r.Uint64()>>(11+r.IntN(53))), -r.IntN(64)),
			Double(r.Uint64N(tens[r.IntN(18)]), r.IntN(Max)),
		} {
			check(f)
			check(-math.Nextafter(f, 0))
		}
	}
}

func BenchmarkDoubles(b *testing.B) {
	r := rand.New(rand.NewPCG(5, 6))
	var doubles [1024]float64
	for i := range doubles {
		doubles[i] = 500 * r.Float64()
	}
	var text []byte
	b.Run("write", func(b *testing.B) {
		for i := 0; b.Loop(); i++ {
			text = AppendDouble(text[:0], doubles[i%len(doubles)])
		}
	})
	b.Run("write-strconv", func(b *testing.B) {
		for i := 0; b.Loop(); i++ {
			text = strconv.AppendFloat(text[:0], doubles[i%len(doubles)], 'f', -1, 64)
		}
	})
}
