package plan_test

import (
	"context"

	"github.com/sluice-sql/sluice/plan"
)

// positions gives every topic four partitions: retention has trimmed the second, and the last is empty.
// The record at each offset has a time of that many seconds.
type positions struct{}

func (positions) Extent(context.Context, string) (plan.Extent, error) {
	return plan.Extent{First: []int64{0, 20, 0, 7}, End: []int64{100, 50, 10, 7}}, nil
}

func (p positions) AtTime(ctx context.Context, topic string, millis int64) ([]int64, error) {
	extent, err := p.Extent(ctx, topic)
	offsets := make([]int64, len(extent.First))
	for i := range offsets {
		if offsets[i] = max(millis/1000, extent.First[i]); offsets[i] >= extent.End[i] {
			offsets[i] = -1
		}
	}
	return offsets, err
}

func (positions) Committed(_ context.Context, group, _ string) ([]int64, error) {
	return map[string][]int64{
		"stopped": {40, 30, 10, -1}, "live": {41, 31, -1, -1}, "partial": {40, -1, -1, -1}, "behind": {40, 5, 10, 7}, "_sluice-a-Q": {1, 21, 1, 7},
	}[group], nil
}

func (positions) Members(_ context.Context, group string) (int, error) {
	return map[string]int{"live": 2}[group], nil
}
