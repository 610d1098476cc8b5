package coordinator_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/sluice-sql/sluice/coordinator"
	"github.com/sluice-sql/sluice/coordinator/metastore"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

func TestConcurrentAndRetriedStatementsApplyOnce(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 3)
	c.nodes[0].execute(createOrders + createBig)
	var wins atomic.Int32
	var clients sync.WaitGroup
	for i := range 9 {
		n := c.nodes[i%3]
		clients.Go(func() {
			retried := &pb.ExecuteRequest{Sql: `INSERT INTO big SELECT * FROM orders;`, IdempotencyKey: "one"}
			if response, err := n.sql.Execute(t.Context(), retried); err != nil || response.Results[0].QueryId != "INSERTQUERY_1" {
				t.Errorf("a retry gave %v, %v", response, err)
			}
			if _, err := n.try(`CREATE TYPE contested AS INT;`); err == nil {
				wins.Add(1)
			} else if status.Code(err) != codes.InvalidArgument {
				t.Error(err)
			}
			// What one node has acknowledged, another shows at once.
			if _, err := n.try(fmt.Sprintf(`CREATE TYPE own%d AS INT;`, i)); err != nil {
				t.Error(err)
			}
			if _, err := c.nodes[(i+1)%3].try(fmt.Sprintf(`DROP TYPE own%d;`, i)); err != nil {
				t.Error(err)
			}
		})
	}
	clients.Wait()
	if queries := c.nodes[0].status().Queries; wins.Load() != 1 || len(queries) != 2 {
		t.Errorf("the type was created %d times, and there are %d queries", wins.Load(), len(queries))
	}
}

func TestLeaderLossKeepsTasksInPlace(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 3, func(c *coordinator.Config) { c.WorkerTimeout = time.Minute })
	leader, followers := c.nodes[0].roles()
	w := c.startWorker("w", leader, followers[0], followers[1])
	leader.execute(createOrders + createTotals)
	leader.awaitLoad(8)
	commit := w.beginWriting(followers[0], "@totals")
	must(0, leader.kill())(t)

	followers[0].execute(createBig)
	followers[1].awaitLoad(12)
	if followers[1].wantWholeTable(); commit() != nil {
		t.Error("a worker was fenced because the leader changed")
	}
	back := c.start(leader.config, listen(t, leader.config.Address))
	if shown := resultText(back.execute(`SHOW STREAMS;`)); !strings.Contains(shown, "BIG") {
		t.Errorf("the restarted node shows %s", shown)
	}
}

func TestFiveCoordinatorsSurviveTheLossOfTwoButNotThree(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 5, func(c *coordinator.Config) { c.WorkerTimeout = time.Minute })
	w := c.startWorker("w", c.nodes...)
	c.nodes[0].execute(createOrders + createTotals)
	c.nodes[0].awaitLoad(8)
	w.set(func() {
		if len(w.coordinators) != 5 {
			t.Errorf("the worker has been told of the coordinators %v", w.coordinators)
		}
	})
	leader, followers := c.nodes[0].roles()
	must(0, errors.Join(leader.kill(), followers[0].kill()))(t)
	followers[1].execute(createBig)
	followers[2].awaitLoad(12)

	must(0, followers[1].kill())(t)
	ctx, cancel := context.WithTimeout(t.Context(), time.Second)
	defer cancel()
	if _, err := followers[2].sql.Execute(ctx, &pb.ExecuteRequest{Sql: `CREATE TYPE minority AS INT;`}); err == nil {
		t.Error("two coordinators of five took a statement")
	}
	back := c.start(leader.config, listen(t, leader.config.Address))
	back.execute(`DESCRIBE big;`)
	back.awaitLoad(12)
}

func TestLoneCoordinatorRestartsAtOnceAtAnyAddress(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 1, func(c *coordinator.Config) { c.ElectionTimeout = time.Hour })
	n := c.nodes[0]
	n.execute(createOrders + `DROP STREAM ksql_processing_log;`)
	must(0, n.kill())(t)
	n.config.Peers = nil
	n = c.start(n.config, listen(t, "127.0.0.1:0"))
	if shown := resultText(n.execute(`SHOW STREAMS;`)); !strings.Contains(shown, "ORDERS") || strings.Contains(shown, "LOG") {
		t.Errorf("after a restart: %s", shown)
	}
	if members := n.status().Coordinators; len(members) != 1 || members[0].Address != n.config.Address {
		t.Errorf("the members are %v", members)
	}
}

func TestJoinTransferAndRemove(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 1)
	founder, ctx := c.nodes[0], t.Context()
	founder.execute(createOrders)
	if _, err := founder.admin.RemoveCoordinator(ctx, &pb.RemoveCoordinatorRequest{Coordinator: founder.config.Address}); status.Code(err) != codes.FailedPrecondition {
		t.Errorf("removing the only coordinator gave %v", err)
	}
	for range 2 {
		config := c.config
		config.Join = []string{c.nodes[len(c.nodes)-1].config.Address}
		n := c.start(config, listen(t, "127.0.0.1:0"))
		c.nodes = append(c.nodes, n)
		n.execute(`DESCRIBE orders;`)
	}
	for _, to := range []*node{c.nodes[2], founder} {
		must(c.nodes[1].admin.TransferLeadership(ctx, &pb.TransferLeadershipRequest{Coordinator: to.config.Address}))(t)
		if leader, _ := founder.roles(); leader != to {
			t.Errorf("the leader is %s, want %s", leader.config.Address, to.config.Address)
		}
	}
	must(founder.admin.TransferLeadership(ctx, &pb.TransferLeadershipRequest{}))(t)
	leader, staying := founder.roles()
	if leader == founder {
		t.Error("the leadership has not moved")
	}
	must(leader.admin.RemoveCoordinator(ctx, &pb.RemoveCoordinatorRequest{Coordinator: leader.config.Address}))(t)
	must(0, leader.kill())(t)
	if staying[0].execute(createBig); len(staying[1].status().Coordinators) != 2 {
		t.Errorf("the members are %v", staying[1].status().Coordinators)
	}
}

func TestRestoreFencesTheOldCluster(t *testing.T) {
	t.Parallel()
	old := newCluster(t, 1)
	n := old.nodes[0]
	survivor := old.startWorker("old", n)
	n.execute(createOrders + createTotals)
	n.awaitLoad(8)
	backup := must(n.admin.Backup(t.Context(), &pb.BackupRequest{}))(t).Backup
	// The backup does not know of this transactional id.
	commit := survivor.beginWriting(n, "@totals")
	must(0, n.kill())(t)

	c := newCluster(t, 1, func(c *coordinator.Config) { *c = old.config })
	n = c.nodes[0]
	if restored := must(n.admin.Restore(t.Context(), &pb.RestoreRequest{Backup: backup}))(t); restored.Queries != 1 || commit() == nil {
		t.Errorf("after restoring %v, the old cluster's worker could still commit", restored)
	}
	if err := survivor.attach(t.Context(), n); status.Code(err) != codes.FailedPrecondition {
		t.Errorf("the old cluster's worker attached and was told %v", err)
	}
	c.startWorker("new", n)
	n.awaitLoad(8)
	n.wantWholeTable()
}

func TestAPlanThatTheLeaderCannotHandleFailsAlone(t *testing.T) {
	t.Parallel()
	old := newCluster(t, 1)
	n := old.nodes[0]
	n.execute(createOrders)
	unplaceable, sound := n.execute(createBig).QueryId, n.execute(createTotals).QueryId
	unprovisionable := n.execute(`CREATE TABLE sizes WITH (KAFKA_TOPIC='@sizes') AS SELECT qty, COUNT(*) FROM orders GROUP BY qty;`).QueryId
	stored := must(metastore.ReadBackup(must(n.admin.Backup(t.Context(), &pb.BackupRequest{}))(t).Backup))(t)
	must(0, n.kill())(t)
	queries := stored.Catalog.Queries
	queries[unplaceable].Plan.Fragments[0].Id = 9
	queries[unprovisionable].Plan.Shuffles[0].ToFragment = 9
	queries[unprovisionable].Generation++

	c := newCluster(t, 1, func(c *coordinator.Config) { *c = old.config })
	n = c.nodes[0]
	must(n.admin.Restore(t.Context(), &pb.RestoreRequest{Backup: must((&metastore.State{Metastore: stored}).Backup())(t)}))(t)
	c.startWorker("w", n)
	eventually(t, func() error {
		for _, query := range n.status().Queries {
			failed := strings.Contains(fmt.Sprint(query.Errors), "internal error")
			if query.Id == sound && query.State != pb.QueryState_QUERY_STATE_RUNNING || query.Id != sound && !failed {
				return fmt.Errorf("query %s is %v", query.Id, query)
			}
		}
		return nil
	})
}
