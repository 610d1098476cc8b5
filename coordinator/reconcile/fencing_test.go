package reconcile_test

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/sluice-sql/sluice/coordinator/metastore"
)

var changelog = names.Changelog("q", 0)

// running scripts a cluster whose one task is on a1, with b1 beside it.
func running(t *testing.T, steps func(c *cluster, a, b *worker)) {
	script(t, "", func(c *cluster) {
		a := c.attach("a1")
		c.createQuery()
		b := c.attach("b1")
		c.want("a1")
		c.wantCalls("create " + changelog)
		steps(c, a, b)
	})
}

func TestASilentWorkerIsRevokedThenFencedThenReplaced(t *testing.T) {
	running(t, func(c *cluster, a, _ *worker) {
		answer := make(chan error)
		c.kafka.inject("fence", func(context.Context) error { return <-answer })
		a.silent.Store(true)
		c.pass(workerTimeout - time.Second)
		c.want("a1")
		c.wantCalls()

		c.pass(2 * time.Second)
		c.want("a1 revoked")
		c.wantCalls("fence txn-a1")
		require.ErrorIs(c.t, <-a.ended, metastore.ErrRevoked)
		require.ErrorIs(c.t, c.try(`confirm {incarnation: "a1" transactional_id: "late"}`), metastore.ErrRevoked)

		// However long the fence hangs, nothing is granted.
		c.pass(time.Minute)
		c.want("a1 revoked")
		answer <- nil
		c.pass(0)
		c.want("b1")
		c.wantCalls()
	})
}

func TestAFenceThatFailsIsShownAndRepeated(t *testing.T) {
	running(t, func(c *cluster, a, _ *worker) {
		c.kafka.inject("fence", fails)
		a.disconnect()
		c.pass(time.Minute)
		c.want("a1 revoked")
		require.Equal(c.t, []string{"fence the worker at a, incarnation a1: unexpected EOF"}, c.leader.Problems())
		c.kafka.inject("fence", nil)
		c.pass(workerTimeout)
		c.want("b1")
		require.Empty(c.t, c.leader.Problems())
	})
}

func TestTheNextLeaderRepeatsAFenceThatWasNotRecorded(t *testing.T) {
	running(t, func(c *cluster, a, _ *worker) {
		c.kafka.inject("fence", hangs)
		a.disconnect()
		c.pass(2 * time.Second)
		c.wantCalls("fence txn-a1")
		c.stopLeader()
		c.want("a1 revoked")

		c.kafka.inject("fence", nil)
		c.elect()
		c.wantCalls("fence txn-a1")
		c.want("")

		// This leader dies between the fence and the grant, and the next needs only to grant.
		c.elect()
		c.attach("b1")
		c.want("b1")
		c.wantCalls()
	})
}

func TestWorkersHaveTheWholeTimeoutToFindANewLeader(t *testing.T) {
	running(t, func(c *cluster, a, _ *worker) {
		c.elect()
		require.ErrorIs(c.t, <-a.ended, metastore.ErrNotLeader)
		c.pass(workerTimeout - time.Second)
		c.attach("a1")
		c.pass(workerTimeout)
		c.want("a1")
		c.wantCalls("fence txn-b1")
	})
}

func TestAWorkerThatAttachesAgainInTimeKeepsItsTask(t *testing.T) {
	running(t, func(c *cluster, a, _ *worker) {
		a.disconnect()
		c.pass(workerTimeout / 10)
		c.attach("a1")
		c.pass(time.Minute)
		c.want("a1")
		c.wantCalls()
	})
}

func TestAWorkerWhoseProcessHasEndedIsReplacedAtOnce(t *testing.T) {
	script(t, "", func(c *cluster) {
		a := c.attach("a1")
		c.createQuery()
		c.attach("b1")
		c.want("a1")
		c.kafka.takeCalls()
		a.disconnect()
		c.pass(10 * time.Millisecond)
		c.want("a1")
		c.exited.Store("a", true)
		c.pass(20 * time.Millisecond)
		c.wantCalls("fence txn-a1")
		c.want("b1")
	})
}

func TestARestartedWorkerWaitsForItsEarlierRunToBeFenced(t *testing.T) {
	running(t, func(c *cluster, _, b *worker) {
		b.disconnect()
		c.pass(2 * time.Second)
		c.wantCalls("fence txn-b1")
		answer := make(chan error)
		c.kafka.inject("fence", func(context.Context) error { return <-answer })
		restarted := c.attach("a2")
		c.want("a1 revoked")
		c.wantCalls("fence txn-a1")
		require.Empty(c.t, restarted.assignment.Load().Active)
		answer <- nil
		c.pass(0)
		c.want("a2")
		require.ErrorIs(c.t, <-c.attachAt("a1", metastore.Version).ended, metastore.ErrRevoked)
	})
}

func TestADrainedWorkerIsFencedOnlyIfItKeepsItsTask(t *testing.T) {
	running(t, func(c *cluster, _, _ *worker) {
		c.propose(`drain: "a1"`)
		c.pass(time.Second)
		c.want("b1")
		c.wantCalls()
	})
	running(t, func(c *cluster, a, _ *worker) {
		a.stuck.Store(true)
		c.propose(`drain: "a1"`)
		c.pass(11 * workerTimeout)
		c.want("a1")
		c.pass(2 * workerTimeout)
		c.wantCalls("fence txn-a1")
		c.want("b1")
	})
}

func TestALeaderThatStoodStillBlamesNoWorker(t *testing.T) {
	running(t, func(c *cluster, a, _ *worker) {
		a.silent.Store(true)
		c.pass(time.Second)
		c.skew.Store(int64(time.Hour))
		c.pass(time.Second)
		c.want("a1")
		c.pass(workerTimeout)
		c.want("b1")
	})
}

func TestARestoreGrantsNothingUntilTheServiceIsFenced(t *testing.T) {
	script(t, "", func(c *cluster) {
		c.kafka.inject("fence", hangs)
		c.propose(`restore {key: "k" backup {service_id: "s" runs {key: "q" value {provisioned_below: 1}}
			catalog {queries {key: "q" value {id: "q" uid: "q" plan {fragments {partitions: 1}}}}}}}`)
		c.attach("a1")
		c.want("")
		c.kafka.inject("fence", nil)
		c.elect()
		c.attach("a1")
		c.want("a1")
		fence := "fence " + names.TransactionalPrefix() + "survivor"
		c.wantCalls(fence, fence)
	})
}
