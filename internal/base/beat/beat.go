// Package beat divides the clock into intervals that begin at the same moments in every process.
// Workers that fetch and commit on the beat hand their output to each other in one wave.
package beat

import "time"

// Next returns the first beat after t. It keeps t's monotonic reading, so a clock that is set back delays nothing.
func Next(t time.Time, interval time.Duration) time.Time {
	return t.Add(interval - time.Duration(t.UnixNano())%interval)
}
