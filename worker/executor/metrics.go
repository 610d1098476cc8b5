package executor

import (
	"math"
	"strconv"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/sluice-sql/sluice/internal/node/metrics"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

var (
	taskLabels = []string{"query", "fragment", "partition"}

	tasksMetric       = metrics.New("worker_tasks", "Tasks on this worker.", "state")
	lagMetric         = metrics.New("task_lag_records", "Input records that the task has not committed.", taskLabels...)
	recordsInMetric   = metrics.New("task_records_in_total", "Records that the task has read.", taskLabels...)
	recordsOutMetric  = metrics.New("task_records_out_total", "Records that the task has written.", taskLabels...)
	dropsMetric       = metrics.New("task_drops_total", "Records that the task has left out.", append(taskLabels, "reason")...)
	valueErrorsMetric = metrics.New("task_value_errors_total", "Errors after which a record went on.", append(taskLabels, "reason")...)
	joinMissesMetric  = metrics.New("task_join_misses_total", "Rows that the task has looked up in a table and not found.", taskLabels...)
	stateMetric       = metrics.New("task_state_bytes", "The memory that the task's state takes.", taskLabels...)
	loadMetric        = metrics.New("task_load_permille", "Thousandths of an executor's time that the task takes, on a moving average.", taskLabels...)
	unreadMetric      = metrics.New("task_unread_shuffle_bytes", "What the task has written to shuffles and does not know to have been read.", taskLabels...)
	restoreLagMetric  = metrics.New("task_restore_lag_records", "Changelog records that a restoring task or a standby has still to read.", taskLabels...)
)

// commitTimes has a histogram for each outcome of a transaction.
type commitTimes struct{ *prometheus.HistogramVec }

func newCommitTimes() commitTimes {
	return commitTimes{prometheus.NewHistogramVec(prometheus.HistogramOpts{
		Namespace: metrics.Namespace, Name: "commit_seconds", Help: "The time to write and commit one Kafka transaction.",
		Buckets: prometheus.ExponentialBuckets(0.002, 2, 14),
	}, []string{"outcome"})}
}

func (c commitTimes) observe(commit func() error) error {
	start, outcome := time.Now(), "committed"
	err := commit()
	if err != nil {
		outcome = "failed"
	}
	c.WithLabelValues(outcome).Observe(time.Since(start).Seconds())
	return err
}

// Collect gives the metrics of commits.
func (rt *Runtime) Collect(s metrics.Scrape) { rt.commits.Collect(s) }

// Collect gives the metrics of tasks.
func (inc *Incarnation) Collect(s metrics.Scrape) {
	states := map[int32]int64{}
	for task, query := range inc.taskReports() {
		states[int32(task.State)]++
		labels := []string{query, strconv.Itoa(int(task.Task.Fragment)), strconv.Itoa(int(task.Task.Partition))}
		s.Set(stateMetric, task.StateBytes, labels...)
		s.Set(restoreLagMetric, max(task.RestoreLag, 0), labels...)
		if task.State == pb.TaskState_TASK_STATE_STANDBY {
			continue
		}
		s.Set(lagMetric, task.Lag, labels...)
		s.Set(loadMetric, int64(math.Round(1000*task.GetLoad())), labels...)
		s.Set(unreadMetric, task.Flow.GetUnreadBytes(), labels...)
		s.Set(recordsInMetric, task.RecordsIn, labels...)
		s.Set(recordsOutMetric, task.RecordsOut, labels...)
		var misses int64
		for _, n := range task.JoinMisses {
			misses += n
		}
		s.Set(joinMissesMetric, misses, labels...)
		for reason, n := range task.Drops {
			s.Set(dropsMetric, n, append(labels, reason)...)
		}
		for reason, n := range task.ValueErrors {
			s.Set(valueErrorsMetric, n, append(labels, reason)...)
		}
	}
	s.States(tasksMetric, pb.TaskState_name, "TASK_STATE_", states)
}

// taskReports gives each task of a live query with the query's id, which a dropped query's could repeat.
func (inc *Incarnation) taskReports() map[*pb.TaskReport]string {
	inc.mu.Lock()
	defer inc.mu.Unlock()
	reports := map[*pb.TaskReport]string{}
	for key, slot := range inc.slots {
		if report := slot.report(); report != nil && inc.live[key.query] {
			if reports[report] = slot.spec.query.Id; slot.spec.query.Muted {
				reports[report] += " (rebuild)"
			}
		}
	}
	return reports
}
