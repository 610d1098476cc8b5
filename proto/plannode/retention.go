package plannode

import (
	"math"

	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// FinalRetention returns for how many milliseconds an EMIT FINAL table keeps a window by default: as long as a
// topic keeps its records by default, and at least until the next window has closed. lifetime is size plus grace.
func FinalRetention(size, lifetime int64) int64 {
	const week = 7 * 24 * 60 * 60 * 1000
	return max(lifetime+size, lifetime, week)
}

// JoinRetention returns for how many milliseconds a join of streams keeps its rows. Without a grace period that is at least a day.
func JoinRetention(j *pb.StreamStreamJoin) int64 {
	const day = 24 * 60 * 60 * 1000
	var retention int64
	for _, period := range []int64{j.BeforeMs, j.AfterMs, j.GetGraceMs()} {
		retention += min(period, math.MaxInt64-retention)
	}
	if j.GraceMs == nil {
		return max(retention, day)
	}
	return retention
}

// Forever is the grace period of a pull query's windows, which never close. Sums with it do not overflow.
const Forever = 1 << 60
