package balance

import (
	"math"
	"time"
)

// DefaultWindow is the time over which loads are averaged.
const DefaultWindow = 5 * time.Minute

const (
	// A window has this many samples, and a load is known after the first few.
	samplesPerWindow, firstSamples = 15, 6
	// resolution is what loads are rounded to, so that the load of an idle task comes to rest.
	resolution = 1e-4
)

// Load is the share of one executor's time that a task takes.
type Load struct {
	Mean float64
	// Error is the standard error of Mean: how far off it may be because the task's work comes unevenly.
	Error float64
}

// Meter keeps an exponential moving average of one task's load. The zero value has measured nothing.
type Meter struct {
	// busy and elapsed make up the next sample.
	busy, elapsed time.Duration
	samples       int
	// These are sums over the samples, in which older terms fade: of weights, their squares, loads and theirs.
	weights, weightSquares, loads, loadSquares float64
}

// Add notes that the task was busy for a part of the time elapsed. What lies one window back has 1/e of the weight.
func (m *Meter) Add(busy, elapsed, window time.Duration) {
	if m.busy, m.elapsed = m.busy+busy, m.elapsed+elapsed; m.elapsed <= window/samplesPerWindow {
		return
	}
	load, weight := m.busy.Seconds()/m.elapsed.Seconds(), m.elapsed.Seconds()/window.Seconds()
	kept := math.Exp(-weight)
	m.weights, m.weightSquares = m.weights*kept+weight, m.weightSquares*kept*kept+weight*weight
	m.loads, m.loadSquares = m.loads*kept+weight*load, m.loadSquares*kept+weight*load*load
	m.busy, m.elapsed, m.samples = 0, 0, m.samples+1
}

// Load returns the average, if there are enough samples for one.
func (m *Meter) Load() (load Load, known bool) {
	if m.samples < firstSamples {
		return Load{}, false
	}
	mean := m.loads / m.weights
	variance := max(m.loadSquares/m.weights-mean*mean, 0)
	return Load{Mean: round(mean), Error: round(math.Sqrt(variance*m.weightSquares) / m.weights)}, true
}

func round(load float64) float64 { return math.Round(load/resolution) * resolution }
