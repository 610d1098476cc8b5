package rebuild

import "time"

const (
	// A switch stops the output for about as long as the last round took. One that took quickRound is good enough.
	quickRound = 500 * time.Millisecond
	// So is one of up to slowRound, once rounds have stopped getting quicker. Where commits are slow no round is that short,
	// so each that sets no record adds slowRound again, up to slowestRound. A version that falls behind outgrows that.
	slowRound, slowestRound = 5 * time.Second, time.Minute
	// leastRounds gives the responses of one foreign-key join the time to pass through another.
	leastRounds = 2
	// failover outlasts that of a worker.
	failover = 15 * time.Second
	// roundsInSwitch is the most marks that a switch passes through a query.
	roundsInSwitch = 4
)

// rounds times how long the next version takes to pass each mark, and judges from that when to switch.
type rounds struct {
	// begun counts them since the last attempt to switch.
	begun int
	// begunAt is zero between rounds.
	begunAt, endedAt           time.Time
	last, beforeLast, quickest time.Duration
	// noRecords counts those that were not the quickest so far.
	noRecords int
}

func (r *rounds) begin(now time.Time) { r.begun, r.begunAt = r.begun+1, now }

// end may be called again until the next round begins.
func (r *rounds) end(now time.Time) {
	if r.endedAt.IsZero() {
		r.endedAt = now
	}
	if r.begunAt.IsZero() {
		return
	}
	r.beforeLast, r.last = r.last, now.Sub(r.begunAt)
	r.begunAt, r.endedAt = time.Time{}, now
	if r.quickest == 0 || r.last < r.quickest {
		r.quickest = r.last
	} else {
		r.noRecords++
	}
}

func (r *rounds) closeEnough() bool {
	bearable := min(time.Duration(1+r.noRecords)*slowRound, slowestRound)
	levelled := r.last > r.beforeLast*4/5
	return r.begun >= leastRounds && (r.last < quickRound || levelled && r.last < bearable)
}

// switchTimeout is how long a switch may take before the old version goes on.
func (r *rounds) switchTimeout() time.Duration { return failover + roundsInSwitch*r.last }
