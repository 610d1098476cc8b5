package e2e

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/sluice-sql/sluice/coordinator"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
	"github.com/sluice-sql/sluice/test/sluicetest"
)

// Of four tasks that read a topic, two which share a home get all the work.
func TestHotTasksThatShareAHomePart(t *testing.T) {
	for name, c := range map[string]struct {
		workers, executors int
		home               func(*pb.TaskStatus) string
	}{
		"workers":   {2, 1, func(task *pb.TaskStatus) string { return task.Worker }},
		"executors": {1, 2, func(task *pb.TaskStatus) string { return fmt.Sprint(task.Report.GetExecutor()) }},
	} {
		t.Run(name, func(t *testing.T) {
			config := sluicetest.ClusterConfig{Workers: c.workers, Coordinator: coordinator.Config{LoadCheck: 200 * time.Millisecond}}
			config.Worker.Executors, config.Worker.LoadWindow = c.executors, time.Second
			s := newTuned(t, config)
			s.exec(`CREATE STREAM s (k STRING, n INT) WITH (KAFKA_TOPIC='#s', VALUE_FORMAT='JSON', PARTITIONS=4);
				CREATE TABLE sums WITH (KAFKA_TOPIC='#sums', PARALLELISM=2) AS
					SELECT k, SUM(REDUCE(GENERATE_SERIES(1, n), 0, (sum, i) => sum + 1) / n) AS n FROM s GROUP BY k`)
			readers := s.tasksOf("SUMS")[:4]
			home := c.home(readers[0])
			hot := slices.DeleteFunc(readers, func(task *pb.TaskStatus) bool { return c.home(task) != home })[:2]

			// Input is written as fast as it is taken, so the two are busy on any machine.
			written := 0
			sluicetest.Eventually(t, func() error {
				tasks := s.tasksOf("SUMS")
				loads, total, taken := map[string]float64{}, 0.0, int64(0)
				for _, task := range tasks {
					loads[c.home(task)], total = loads[c.home(task)]+task.Report.GetLoad(), total+task.Report.GetLoad()
					if positions := task.Report.GetPositions(); task.Task.Fragment == 0 && len(positions) > 0 {
						taken += positions[0].Offset
					}
				}
				if int64(written)-taken < 4000 {
					s.fill("s", 2000, func(i int) (int32, string, string) { return hot[i%2].Task.Partition, "", `{"k":"k","n":2000}` })
					written += 2000
				}
				first, second := c.home(tasks[hot[0].Task.Partition]), c.home(tasks[hot[1].Task.Partition])
				unmeasured := slices.ContainsFunc(tasks, func(task *pb.TaskStatus) bool { return task.Report == nil || task.Report.Load == nil })
				if first == second || unmeasured || max(loads[first], loads[second]) > 1.3*total/2 {
					return fmt.Errorf("the hot tasks are at %s and %s, and the loads are %v", first, second, loads)
				}
				t.Log("the loads are ", loads)
				return nil
			})
			s.holds("SELECT n FROM sums", []string{row(written)})
		})
	}
}
