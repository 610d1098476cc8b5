package main

import (
	"slices"
	"time"

	"github.com/sluice-sql/sluice/bench/digest"
)

// These say when a JVM is warm. Times are its CPU seconds, without its compilers'.
const (
	// minAge is counted over all of its jobs, and the warm-up from the first commit of this one.
	minAge               = 30
	minWarmUp, maxWarmUp = 2, 60
	// Its compilers must take less than calmShare of all CPU time for calmSeconds. With work waiting they take
	// about half, and Flink keeps them at about a tenth long after its speed has settled.
	calmShare, calmSeconds = 0.2, 1.5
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
	jvm    bool
	// commits has a sample from before the job was submitted, and then one for each commit to the sinks.
	commits       []sample
	peakMegabytes float64
}

// A span is the work between two samples.
type span struct{ events, seconds, cpu, compilers, broker float64 }

func between(a, b sample) span {
	return span{0, b.at.Sub(a.at).Seconds(), b.cpu - a.cpu, b.compilers - a.compilers, b.broker - a.broker}
}

func (s span) perCPU() float64 { return s.events / max(s.cpu, 0.01) }

func (s span) compilerShare() float64 { return s.compilers / max(s.compilers+s.cpu, 0.01) }

func (t trace) last() sample { return t.commits[len(t.commits)-1] }

// between returns the span between two commits, with the input events that their outputs differ by.
func (t trace) between(from, to int) span {
	a, b := t.commits[from], t.commits[to]
	s := between(a, b)
	s.events = float64(t.events) * float64(b.result.Weight-a.result.Weight) / float64(t.want.Weight)
	return s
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

// warm returns the index of the commit from which the engine was warm, or else the finish.
func (t trace) warm() int {
	if !t.jvm {
		return 0
	}
	end := t.finish()
	for i := 1; i < end; i++ {
		worked := t.between(1, i).cpu
		if t.commits[i].cpu >= minAge && (worked >= maxWarmUp || worked >= minWarmUp && t.calmAt(i)) {
			return i
		}
	}
	return end
}

func (t trace) calmAt(from int) bool {
	for to := from + 1; to < len(t.commits); to++ {
		if s := t.between(from, to); s.cpu >= calmSeconds {
			return s.compilerShare() < calmShare
		}
	}
	return false
}

// warmUp returns the span from before the job was submitted until the engine was warm.
func (t trace) warmUp() span { return t.between(0, t.warm()) }

// steady returns the span from the end of the warm-up to the finish, which may be empty.
func (t trace) steady() span { return t.between(t.warm(), t.finish()) }

// eventsNeeded estimates the input that gives a steady span of so many CPU seconds.
func (t trace) eventsNeeded(seconds float64) float64 {
	end := t.finish()
	if !t.jvm {
		return seconds * t.between(0, end).perCPU()
	}
	// The last half of a run is nearest to the JVM's full speed. One that was too young may need no more input.
	rate := t.between(end/2, end).perCPU()
	if t.commits[0].cpu < minAge {
		return rate * (warmUpSeconds + seconds)
	}
	return max(t.warmUp().events+rate*seconds, float64(t.events+1))
}
