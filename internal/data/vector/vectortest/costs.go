package vectortest

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sluice-sql/sluice/internal/data/vector"
)

// Costs ranks the benchmarks of a sweep by their time for a row.
type Costs []cost

type cost struct {
	perRow float64
	what   string
}

// Measure times a function that handles vector.BatchRows rows. It keeps the fastest
// call, which is the one that other processes disturbed least.
func (c *Costs) Measure(b *testing.B, what string, batch func()) {
	fastest := time.Hour
	for b.Loop() {
		start := time.Now()
		batch()
		fastest = min(fastest, time.Since(start))
	}
	c.Add(b, what, float64(fastest)/vector.BatchRows)
}

// Add takes the nanoseconds for a row that a benchmark has measured itself.
func (c *Costs) Add(b *testing.B, what string, perRow float64) {
	*c = append(*c, cost{perRow, what})
	b.ReportMetric(perRow, "ns/row")
}

// String lists the costs, the highest first.
func (c Costs) String() string {
	var list strings.Builder
	for _, each := range slices.SortedFunc(slices.Values(c), func(a, b cost) int { return cmp.Compare(b.perRow, a.perRow) }) {
		fmt.Fprintf(&list, "\n%8.1f ns/row  %s", each.perRow, each.what)
	}
	return list.String()
}
