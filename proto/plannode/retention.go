package plannode

// FinalRetention returns for how many milliseconds an EMIT FINAL table keeps a window by default: as long as a
// topic keeps its records by default, and at least until the next window has closed. lifetime is size plus grace.
func FinalRetention(size, lifetime int64) int64 {
	const week = 7 * 24 * 60 * 60 * 1000
	return max(lifetime+size, lifetime, week)
}
