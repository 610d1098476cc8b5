// Package schedule decides where tasks run. [Plan] is a pure function from a
// view of the cluster to the next steps: it does no I/O, reads no clock, leaves
// its input untouched and gives equal results for equal input.
//
// The caller carries the steps out and calls Plan again whenever the view
// changes. In order of priority, Plan:
//
//  1. gives each task that has no holder to a worker, one with its state if possible;
//  2. empties draining workers;
//  3. relieves the workers whose measured load is well above the mean;
//  4. evens out the number of tasks per worker, with the fewest moves and within that load;
//  5. keeps standbys for stateful tasks, in another zone if there is one.
//
// A task with state moves in three steps: its target follows the changelog until
// it is warm, the holder releases the task, and the target is granted it.
package schedule

import (
	"slices"

	"github.com/sluice-sql/sluice/internal/base/balance"
)

// None stands for no worker. Workers are otherwise named by their index in Cluster.Workers.
const None = -1

// Cluster is the view that Plan decides on.
type Cluster struct {
	Workers []Worker
	Tasks   []Task
	// Standbys is how many standbys each stateful task should have.
	Standbys int
	// ByLoad lets tasks move for their load. Loads change all the time, so the caller sets it only now and then.
	ByLoad bool
}

// Worker is one worker.
type Worker struct {
	Zone     string
	Draining bool
	// Absent says that it is out of touch and may or may not come back. Until that
	// is settled, Plan only grants the tasks that have no holder.
	Absent bool
	// Executors is how many tasks it can run at once, or zero if that is not known.
	Executors int
}

func (w Worker) usable() bool { return !w.Draining && !w.Absent }

// Task is one task and where it is.
type Task struct {
	// Group is shared by tasks that do the same work on different partitions. They are spread out.
	Group    int
	Stateful bool
	// Input is shared by tasks that read the same source partition, and is zero for a task that reads none.
	// They are kept together where that spreads their groups no worse, as they then read it once.
	Input int
	// Holder is the worker that runs the task, or None.
	Holder int
	// Releasing says that the holder has been told to give the task up.
	Releasing bool
	// Target is the worker that the task is moving to, or None.
	Target   int
	Standbys []int
	// Copies are the workers, other than the holder, that have some of the task's state.
	Copies []Copy
	// Load is as last measured, on any worker.
	Load balance.Load
	// Measured says that it has run on its holder for long enough to tell. Only then does its load move it.
	Measured bool
}

// Copy is a task's state on one worker's disk.
type Copy struct {
	Worker int
	// Warm says that the worker could take the task over with no pause to speak of.
	Warm bool
}

// Step is what to do about one task.
type Step struct {
	// Task indexes Cluster.Tasks.
	Task int
	// Grant is the worker that is to hold the task, which has no holder; or None.
	Grant int
	// Release says that the holder is to give the task up.
	Release bool
	// Target and Standbys replace the task's.
	Target   int
	Standbys []int
}

// Plan returns a step for each task that needs one, in the order of the tasks.
func Plan(cluster Cluster) []Step {
	p := newPlanner(cluster)
	settled := !slices.ContainsFunc(cluster.Workers, func(w Worker) bool { return w.Absent })
	if len(p.actives.order) > 0 {
		p.placeOrphans()
		if settled {
			p.drain()
			p.relieveWorkers()
			p.rebalance()
			p.placeStandbys()
		}
	}
	return p.steps(settled)
}

// planner holds the tasks as Plan wants them to be.
type planner struct {
	Cluster
	wanted []Task
	// actives counts the tasks that each worker is home to, and standbys those that it follows.
	actives, standbys *ladder
	groups            map[groupOnWorker]int
	groupSizes        map[int]int
	// readers counts, for each input, the tasks on each worker.
	readers map[int]map[int]int
	loads   *loads
	// unstarted has the tasks that this plan grants where they have no state. To grant them elsewhere costs nothing.
	unstarted map[*Task]bool
	// pairs counts the standbys that this plan has chosen.
	pairs map[pair]int
}

type groupOnWorker struct{ group, worker int }

func newPlanner(cluster Cluster) *planner {
	p := &planner{
		Cluster:    cluster,
		wanted:     slices.Clone(cluster.Tasks),
		actives:    newLadder(cluster.Workers),
		standbys:   newLadder(cluster.Workers),
		groups:     make(map[groupOnWorker]int, len(cluster.Tasks)),
		groupSizes: map[int]int{},
		readers:    map[int]map[int]int{},
		unstarted:  map[*Task]bool{},
		pairs:      map[pair]int{},
		loads:      newLoads(cluster),
	}
	for i := range p.wanted {
		t := &p.wanted[i]
		if !p.usable(t.Target) {
			t.Target = None
		}
		t.Standbys = slices.DeleteFunc(slices.Clone(t.Standbys), func(w int) bool { return !p.usable(w) })
		p.groupSizes[t.Group]++
		p.count(t, +1)
	}
	return p
}

func (p *planner) usable(worker int) bool {
	return worker != None && p.Workers[worker].usable()
}

// home is the worker that will hold the task once its move, if any, is over.
func (t *Task) home() int {
	if t.Target != None {
		return t.Target
	}
	return t.Holder
}

// warmth is 2 if the worker could take the task over at once, 1 if it has some of its state, else 0.
func (t *Task) warmth(worker int) int {
	if !t.Stateful || worker == t.Holder {
		return 2
	}
	for _, c := range t.Copies {
		if c.Worker == worker {
			if c.Warm {
				return 2
			}
			return 1
		}
	}
	return 0
}

// count adds the task to, or takes it from, the sums of its home.
func (p *planner) count(t *Task, delta int) {
	if home := t.home(); p.usable(home) {
		p.actives.add(home, delta)
		p.groups[groupOnWorker{t.Group, home}] += delta
		p.loads.sums[home] += float64(delta) * t.Load.Mean
		p.countReader(t, home, delta)
	}
}

// move makes the worker the task's home.
func (p *planner) move(t *Task, worker int) {
	p.count(t, -1)
	t.Target = worker
	if worker == t.Holder {
		t.Target = None
	}
	p.count(t, +1)
}

func (p *planner) steps(settled bool) []Step {
	var steps []Step
	for i := range p.wanted {
		was, t := &p.Tasks[i], &p.wanted[i]
		step := Step{Task: i, Grant: None, Target: t.Target, Standbys: t.Standbys}
		switch {
		case was.Holder == None:
			step.Grant = t.Holder
			step.Standbys = slices.DeleteFunc(t.Standbys, func(w int) bool { return w == t.Holder })
		case !settled:
			continue
		case t.Releasing:
		case t.Target != None:
			step.Release = t.warmth(t.Target) == 2
		default:
			// It is still on a draining worker only if there is no other.
			step.Release = p.Workers[t.Holder].Draining
		}
		if step.Grant != None || step.Release || t.Target != was.Target || !slices.Equal(step.Standbys, was.Standbys) {
			steps = append(steps, step)
		}
	}
	return steps
}
