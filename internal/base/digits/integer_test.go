package digits

import (
	"math"
	"math/rand/v2"
	"strconv"
	"testing"
)

func TestAppendIntAgreesWithStrconv(t *testing.T) {
	values := []int64{math.MinInt64, math.MaxInt64}
	for power := int64(1); power <= 1e18 && power > 0; power *= 10 {
		values = append(values, power-1, power, -power)
	}
	r := rand.New(rand.NewPCG(1, 2))
	for i := range int64(10_000) {
		values = append(values, i*10_001, int64(r.Uint64())>>r.IntN(64))
	}
	for _, n := range values {
		if got := string(AppendInt([]byte("x"), n)); got != "x"+strconv.FormatInt(n, 10) {
			t.Fatalf("%d is written as %s", n, got)
		}
	}
}
