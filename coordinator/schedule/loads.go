package schedule

import (
	"slices"

	"github.com/sluice-sql/sluice/internal/base/balance"
)

// loads sums up the measured load of the tasks that each worker is home to.
type loads struct {
	// sums and executors are by worker. One that is not usable has no executors.
	sums      []float64
	executors []int
	// room is the load, for each of its executors, up to which a worker takes tasks to even out their number.
	room float64
}

func newLoads(cluster Cluster) *loads {
	l := &loads{sums: make([]float64, len(cluster.Workers)), executors: make([]int, len(cluster.Workers))}
	// While any worker's size is not known, all count as equal.
	sized := !slices.ContainsFunc(cluster.Workers, func(w Worker) bool { return w.usable() && w.Executors == 0 })
	executors, load := 0, 0.0
	for w, worker := range cluster.Workers {
		if worker.usable() {
			if l.executors[w] = 1; sized {
				l.executors[w] = worker.Executors
			}
			executors += l.executors[w]
		}
	}
	for i := range cluster.Tasks {
		load += cluster.Tasks[i].Load.Mean
	}
	l.room = balance.Room(load / float64(max(executors, 1)))
	return l
}

// fits reports whether a worker can take the task without its load calling for a move in turn.
func (l *loads) fits(t *Task, worker int) bool {
	return t.Load.Mean == 0 || l.sums[worker]+t.Load.Mean <= l.room*float64(l.executors[worker])
}

// relieveWorkers moves tasks off the workers that are overloaded. Every task must have a usable home.
func (p *planner) relieveWorkers() {
	if !p.ByLoad {
		return
	}
	tasks := make([]balance.Task, len(p.wanted))
	for i := range p.wanted {
		t := &p.wanted[i]
		tasks[i] = balance.Task{Home: t.home(), Load: t.Load, Fixed: !t.Measured || t.Releasing || t.home() != p.Tasks[i].Holder}
	}
	for _, move := range balance.Moves(p.loads.executors, tasks) {
		p.move(&p.wanted[move.Task], move.To)
	}
}
