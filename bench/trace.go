package main

import (
	"math"
	"slices"
	"time"

	"github.com/sluice-sql/sluice/bench/digest"
)

const (
	minSteadySeconds = 10
	// aimedSeconds is of CPU time. Waits for the broker make the span longer than that.
	aimedSeconds = 10.5
	// rewarmSeconds covers what a warm JVM spends on the warm-up of a further job, and its gain in speed.
	rewarmSeconds = 10.5
	neverWarm     = math.MaxInt
)

// A sample is the state of a run at one moment.
type sample struct {
	at     time.Time
	stable offsets
	result digest.Digest
	// These are CPU seconds. The engine's leave out its compilers'.
	cpu, compilers, broker float64
}

// A trace is what was seen of a run.
type trace struct {
	events int64
	want   digest.Digest
	// commits has a sample from before the job was submitted, and then one for each commit to the sink.
	commits []sample
	// warm is the index at which the steady span starts.
	warm          int
	peakMegabytes float64
}

// A span is the work between two samples.
type span struct{ events, seconds, cpu, broker float64 }

func (s span) perCPU() float64 { return s.events / max(s.cpu, 0.01) }

func (t trace) last() sample { return t.commits[len(t.commits)-1] }

// progress returns how many input events a sample's output reflects.
func (t trace) progress(s sample) float64 {
	return float64(t.events) * float64(s.result.Weight) / float64(t.want.Weight)
}

func (t trace) between(a, b sample) span {
	return span{t.progress(b) - t.progress(a), b.at.Sub(a.at).Seconds(), b.cpu - a.cpu, b.broker - a.broker}
}

// finish returns the index of the commit from which the result stayed as it is in the end.
func (t trace) finish() int {
	for i, s := range slices.Backward(t.commits) {
		if s.result != t.last().result {
			return i + 1
		}
	}
	return 0
}

// steady returns the span from the end of the warm-up to the finish, which may be empty.
func (t trace) steady() span {
	end := t.finish()
	return t.between(t.commits[min(t.warm, end)], t.commits[end])
}

// whole returns the span from before the job was submitted to the finish.
func (t trace) whole() span { return t.between(t.commits[0], t.commits[t.finish()]) }

// late returns the span after the warm-up, or the last third of a run that ended before that.
func (t trace) late() span {
	end := t.finish()
	from := end * 2 / 3
	if t.warm < end {
		from = t.warm
	}
	if from == 0 && end > 2 {
		from = 1 // The first commit also paid for the start, and for work that the second holds.
	}
	return t.between(t.commits[from], t.commits[end])
}

// eventsNeeded estimates the input that gives a long enough steady span. It goes by CPU time, as
// an engine cannot be faster than its cores, and so holds even if the machine was busy.
func (t trace) eventsNeeded(cores int, warmsUp bool) float64 {
	rate, seconds := t.late().perCPU(), aimedSeconds
	if warmsUp {
		seconds += rewarmSeconds
	} else {
		// The last commits of a short run may hold results whose work was done earlier.
		rate = min(rate, 1.2*t.whole().perCPU())
	}
	return rate * float64(cores) * seconds
}
