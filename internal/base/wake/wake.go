// Package wake lets one goroutine tell another that it has work.
package wake

// Signal wakes the one goroutine that receives from it. Notifications that come before it wakes count as one.
type Signal chan struct{}

// NewSignal returns a signal that has not been notified.
func NewSignal() Signal { return make(Signal, 1) }

// Notify never blocks.
func (s Signal) Notify() {
	select {
	case s <- struct{}{}:
	default:
	}
}
