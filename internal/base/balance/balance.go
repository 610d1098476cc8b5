// Package balance evens out the load of tasks over their homes, which are the workers of a cluster
// or the executors of a worker. A [Meter] measures a task's [Load]. A home's use is its
// tasks' load for each executor that it has.
//
// [Moves] is a pure function. A move pauses a task, so three things keep noise from causing any:
// a home sheds tasks only above 1.2 times the mean use, and not while it is nearly idle; it then aims
// for 1.1 times the mean; and all homes that the moves touch must end below where it began by more
// than the error of its measurement can explain.
package balance

import (
	"cmp"
	"math"
	"slices"
)

const (
	// A home sheds tasks above startRatio times the mean use, down to goalRatio if it can.
	startRatio, goalRatio = 1.2, 1.1
	// idleUse is the use up to which a home sheds nothing.
	idleUse = 0.1
	// For moves to be worth making, a home must lose this part of its use, and this many standard errors of it.
	leastGain, leastErrors = 0.01, 3
	// ceilings is how many steps lie between the best outcome that is tried for and the worst that is taken.
	ceilings = 8
	// These bound the work of one call: the homes that shed, the homes that may take from each, and the tasks
	// and homes that are tried when a task fits nowhere.
	shedders, receivers, exchanges = 64, 32, 8
)

// Task is one task and where it is.
type Task struct {
	// Home indexes the homes.
	Home int
	Load Load
	// Fixed says that its load counts, but it must stay.
	Fixed bool
}

// Move sends a task, given by its index, to another home.
type Move struct{ Task, To int }

// Room returns the use up to which a home can be given tasks for other reasons without soon shedding them again.
func Room(meanUse float64) float64 { return max(meanUse*(1+goalRatio)/2, idleUse/2) }

// Moves returns the moves that relieve overloaded homes, in the order of the tasks. executors has each home's number of
// them. A home with none is left out, and must have no tasks.
func Moves(executors []int, tasks []Task) []Move {
	homes, mean := newHomes(executors, tasks)
	byUse := func(a, b home) int { return cmp.Or(cmp.Compare(a.use(), b.use()), cmp.Compare(a.index, b.index)) }
	tried := make([]bool, len(executors))
	for range shedders {
		slices.SortFunc(homes, byUse)
		busiest := len(homes) - 1
		for busiest >= 0 && tried[homes[busiest].index] {
			busiest--
		}
		if busiest <= 0 || homes[busiest].use() <= max(startRatio*mean, idleUse) {
			break
		}
		// It goes last in a group with the least used.
		last := min(busiest, receivers)
		homes[last], homes[busiest] = homes[busiest], homes[last]
		tried[homes[last].index] = true
		relieve(homes[:last+1], goalRatio*mean)
	}
	var moves []Move
	for _, h := range homes {
		for _, t := range h.movable {
			if tasks[t.index].Home != h.index {
				moves = append(moves, Move{Task: t.index, To: h.index})
			}
		}
	}
	slices.SortFunc(moves, func(a, b Move) int { return cmp.Compare(a.Task, b.Task) })
	return moves
}

// home is a value: its methods never write to a list of tasks that a copy may share.
type home struct {
	index           int
	executors, load float64
	// variance is the square of the error of the load that it began with.
	variance float64
	// movable has the heaviest first.
	movable []movable
}

type movable struct {
	index int
	load  float64
}

func heaviestFirst(a, b movable) int {
	return cmp.Or(cmp.Compare(b.load, a.load), cmp.Compare(a.index, b.index))
}

func newHomes(executors []int, tasks []Task) (homes []home, meanUse float64) {
	homes = make([]home, len(executors))
	var all home
	for i, t := range tasks {
		h := &homes[t.Home]
		h.load, h.variance, all.load = h.load+t.Load.Mean, h.variance+t.Load.Error*t.Load.Error, all.load+t.Load.Mean
		if !t.Fixed && t.Load.Mean > 0 {
			h.movable = append(h.movable, movable{i, t.Load.Mean})
		}
	}
	for i, n := range executors {
		homes[i].index, homes[i].executors, all.executors = i, float64(n), all.executors+float64(n)
		slices.SortFunc(homes[i].movable, heaviestFirst)
	}
	return slices.DeleteFunc(homes, func(h home) bool { return h.executors == 0 }), all.use()
}

func (h home) use() float64 { return h.load / h.executors }

// room returns the load that the home can take under a ceiling on its use. It is negative above the ceiling.
func (h home) room(ceiling float64) float64 { return ceiling*h.executors - h.load }

func (h home) with(t movable) home {
	at, _ := slices.BinarySearchFunc(h.movable, t, heaviestFirst)
	h.movable, h.load = slices.Concat(h.movable[:at], []movable{t}, h.movable[at:]), h.load+t.load
	return h
}

func (h home) without(at int) home {
	h.movable, h.load = slices.Concat(h.movable[:at], h.movable[at+1:]), h.load-h.movable[at].load
	return h
}

// relieve brings the last home under the lowest ceiling that it can, with no other passing it. If there is none, it changes nothing.
func relieve(homes []home, goal float64) {
	last := len(homes) - 1
	h := homes[last]
	highest := (h.load - max(leastGain*h.load, leastErrors*math.Sqrt(h.variance))) / h.executors
	if highest < goal {
		return
	}
	for step := range ceilings + 1 {
		ceiling := goal + (highest-goal)*float64(step)/ceilings
		if trial := slices.Clone(homes); shed(trial, last, ceiling) {
			copy(homes, trial)
			return
		}
		if exchange(homes, last, ceiling) {
			return
		}
	}
}

// shed moves tasks from one home to wherever there is room under the ceiling, and reports whether that home got under it.
func shed(homes []home, from int, ceiling float64) bool {
	for homes[from].room(ceiling) < 0 {
		to := 0
		for i := range homes {
			if homes[i].room(ceiling) > homes[to].room(ceiling) {
				to = i
			}
		}
		tasks := homes[from].movable
		at := slices.IndexFunc(tasks, func(t movable) bool { return t.load <= homes[to].room(ceiling) })
		if at < 0 {
			return false
		}
		// The lightest task that is enough will do, or else the heaviest that fits.
		for at+1 < len(tasks) && tasks[at+1].load >= -homes[from].room(ceiling) {
			at++
		}
		homes[from], homes[to] = homes[from].without(at), homes[to].with(tasks[at])
	}
	return true
}

// exchange is for a home whose tasks are too heavy to fit anywhere. It gives one to a home which then sheds lighter ones.
// It changes nothing unless both get under the ceiling.
func exchange(homes []home, from int, ceiling float64) bool {
	tasks := homes[from].movable
	for at, t := range tasks[:min(len(tasks), exchanges)] {
		for to := range min(from, exchanges) {
			trial := slices.Clone(homes)
			trial[from], trial[to] = trial[from].without(at), trial[to].with(t)
			if shed(trial, to, ceiling) && shed(trial, from, ceiling) {
				copy(homes, trial)
				return true
			}
		}
	}
	return false
}
