package coordinator_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/sluice-sql/sluice/coordinator"
	"github.com/sluice-sql/sluice/internal/kafka"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

func (n *node) wantWholeTable() {
	n.t.Helper()
	if rows := must(n.query(`SELECT * FROM totals;`))(n.t); !slices.Equal(rows, []string{"0", "1", "2", "3"}) {
		n.t.Errorf("the table has the partitions %v", rows)
	}
}

func (n *node) awaitShown(sql, want string) {
	n.t.Helper()
	eventually(n.t, func() error {
		if got := resultText(n.execute(sql)); !strings.Contains(got, want) {
			return fmt.Errorf("%q is not in %s", want, got)
		}
		return nil
	})
}

func TestLostWorkerIsFencedBeforeItsTasksMove(t *testing.T) {
	t.Parallel()
	for name, lose := range map[string]func(*fakeWorker){
		"killed": func(w *fakeWorker) { w.kill() },
		"silent": func(w *fakeWorker) { w.set(func() { w.silent = true }) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := newCluster(t, 1, func(c *coordinator.Config) { c.WorkerTimeout = 3 * time.Second })
			n := c.nodes[0]
			lost, heir := c.startWorker("lost", n), c.startWorker("heir", n)
			n.execute(createOrders + createTotals)
			n.awaitLoad(4, 4)
			commit := lost.beginWriting(n, "@totals")
			lose(lost)
			n.wantWholeTable()
			eventually(t, func() error {
				if held := len(heir.assigned().Active); held != 8 {
					return fmt.Errorf("the heir holds %d tasks", held)
				}
				return nil
			})
			if commit() == nil {
				t.Error("the lost worker could still commit")
			}
		})
	}
}

func TestRestartedWorkerNeedNotWaitForATimeout(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 1, func(c *coordinator.Config) { c.WorkerTimeout = time.Hour })
	n := c.nodes[0]
	before := c.startWorker("w", n)
	n.execute(createOrders + createTotals)
	n.awaitLoad(8)
	commit := before.beginWriting(n, "@totals")
	c.startWorker("w", n)
	if err := <-before.refused; status.Code(err) != codes.FailedPrecondition {
		t.Errorf("the earlier incarnation was told %v", err)
	}
	if n.awaitLoad(8); commit() == nil {
		t.Error("the earlier incarnation could still commit")
	}
}

func TestDrainWaitsForWarmStandbys(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 3)
	_, followers := c.nodes[0].roles()
	n := followers[0]
	leaving := c.startWorker("leaving", n)
	n.awaitLoad(0)
	staying := c.startWorker("staying", followers[1])
	staying.set(func() { staying.cold = true })
	n.awaitLoad(0, 0)
	n.execute(createOrders + createTotals)
	n.awaitLoad(4, 4)

	drained := make(chan error, 1)
	go func() {
		_, err := n.admin.Drain(t.Context(), &pb.DrainRequest{Worker: "leaving"})
		drained <- err
	}()
	n.awaitLoad(2, 6)
	if n.wantWholeTable(); len(drained) > 0 {
		t.Fatalf("the drain ended, with %v, before the state was copied", <-drained)
	}
	staying.set(func() { staying.cold = false })
	n.wantWholeTable()
	must(0, <-drained)(t)
	n.awaitLoad(0, 8)
	eventually(t, func() error {
		if !leaving.assigned().Drained {
			return fmt.Errorf("the worker has been told %v", leaving.assigned())
		}
		return nil
	})
	if rows := must(n.query(`SELECT * FROM totals LIMIT 3;`))(t); len(rows) != 3 {
		t.Errorf("LIMIT 3 gave %v", rows)
	}
	if _, err := n.admin.Drain(t.Context(), &pb.DrainRequest{Worker: "staying"}); status.Code(err) != codes.FailedPrecondition {
		t.Errorf("draining the last worker gave %v", err)
	}
}

func TestQueryStatesAreTruthful(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 1, func(c *coordinator.Config) { c.WorkerTimeout = time.Hour })
	n := c.nodes[0]
	if got := resultText(n.execute(createOrders + createBig)); !strings.Contains(got, "no worker") {
		t.Errorf("with no worker, the answer is %s", got)
	}
	n.awaitShown(`SHOW QUERIES;`, "STARTING")
	w := c.startWorker("w", n)
	n.awaitShown(`SHOW QUERIES;`, "RUNNING")
	w.set(func() { w.failure = "the disk is full" })
	n.awaitShown(`SHOW QUERIES;`, "ERROR")
	n.awaitShown(`SHOW QUERIES;`, "the disk is full")
	w.kill()
	n.awaitShown(`SHOW QUERIES;`, "UNRESPONSIVE")
}

func TestAddedPartitions(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 1)
	n := c.nodes[0]
	c.startWorker("w", n)
	n.execute(createOrders + createBig + createTotals)
	must(0, c.kafka.GrowTopic(t.Context(), c.expand("@orders"), 6))(t)
	n.awaitShown(`EXPLAIN CSAS_BIG_0;`, "0|5|RUNNING")
	n.awaitShown(`EXPLAIN CTAS_TOTALS_1;`, "0|5|RUNNING")
	if !slices.ContainsFunc(c.internalTopics(), func(topic kafka.Topic) bool { return topic.Partitions() == 6 }) {
		t.Error("the changelog has not grown")
	}
	replace := `CREATE OR REPLACE TABLE totals WITH (KAFKA_TOPIC='@totals') AS SELECT id, SUM(qty) AS qty FROM orders WHERE qty > 0 GROUP BY id;`
	n.execute(replace)
	n.execute(`DROP TABLE totals;`)
	n.awaitLoad(6)
}

func TestOtherServicesAreRefused(t *testing.T) {
	t.Parallel()
	ours := newCluster(t, 1)
	theirs := newCluster(t, 1)
	n := ours.nodes[0]
	if err := <-theirs.startWorker("w", n).refused; status.Code(err) != codes.PermissionDenied {
		t.Errorf("a worker of another service was told %v", err)
	}
	if _, err := n.admin.AddCoordinator(t.Context(), &pb.AddCoordinatorRequest{Address: theirs.nodes[0].config.Address}); status.Code(err) != codes.PermissionDenied {
		t.Errorf("adding a coordinator of another service gave %v", err)
	}
	must(0, n.kill())(t)
	config := n.config
	config.ServiceID = "other"
	if _, err := coordinator.New(config); err == nil || !strings.Contains(err.Error(), n.config.ServiceID) {
		t.Errorf("opening the data of another service gave %v", err)
	}
}
