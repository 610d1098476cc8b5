package executor

import (
	"sync/atomic"

	"github.com/sluice-sql/sluice/internal/base/wake"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// reportTrigger collects the changes that the coordinators have yet to hear of. It is safe to share.
type reportTrigger struct {
	// changed says that the next report must list the tasks.
	changed atomic.Bool
	// due asks for that report at once.
	due wake.Signal
}

// now has the tasks reported at once.
func (r *reportTrigger) now() {
	r.changed.Store(true)
	r.due.Notify()
}

// ReportDue gets a value when a report should not wait for the next regular one.
func (inc *Incarnation) ReportDue() <-chan struct{} { return inc.reports.due }

// Report lists the tasks if complete is set, or if they have changed since the last report.
func (inc *Incarnation) Report(complete bool) *pb.WorkerReport {
	inc.mu.Lock()
	defer inc.mu.Unlock()
	changed := inc.reports.changed.Swap(false)
	report := &pb.WorkerReport{AssignmentVersion: inc.version, Complete: changed || complete, Executors: int32(inc.cfg.Executors)}
	if report.Complete {
		for _, s := range inc.slots {
			if task := s.report(); task != nil {
				report.Tasks = append(report.Tasks, task)
			}
		}
	}
	return report
}

// Assigned reports whether any assignment has been applied.
func (inc *Incarnation) Assigned() bool {
	inc.mu.Lock()
	defer inc.mu.Unlock()
	return inc.live != nil
}

// LocalState lists the stored state that tasks could go on from.
func (inc *Incarnation) LocalState() (states []*pb.LocalState) {
	stored, err := inc.cfg.DB.Stored()
	if err != nil {
		inc.cfg.Logger.Warn("cannot list the local state", "error", err)
	}
	for name, position := range stored {
		if key, ok := parseTaskKey(name); ok && usable(position) {
			states = append(states, &pb.LocalState{Task: key.proto(), ChangelogOffset: position.Offset})
		}
	}
	return states
}
