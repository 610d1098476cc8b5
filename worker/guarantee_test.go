package worker_test

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"

	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
	"github.com/sluice-sql/sluice/worker"
	"github.com/sluice-sql/sluice/worker/state"
)

const (
	events = `CREATE STREAM events (id STRING KEY, kind STRING) WITH (kafka_topic='#events', value_format='JSON', partitions=2);`

	running = pb.TaskState_TASK_STATE_RUNNING
	paused  = pb.TaskState_TASK_STATE_PAUSED
	failed  = pb.TaskState_TASK_STATE_FAILED
)

// counter is a query with a shuffle and state that emits every update, so that a lost or
// repeated record, or state that is ahead or behind, shows in its sink.
type counter struct {
	*cluster
	query  *pb.Query
	tasks  []*pb.TaskId
	counts map[string]int
	want   []string
}

func newCounter(c *cluster) *counter {
	query := c.start(events + `SET 'cache.max.bytes.buffering'='0';
		CREATE TABLE counts WITH (kafka_topic='#counts') AS SELECT kind, COUNT(*) n FROM events GROUP BY kind`)
	return &counter{cluster: c, query: query, tasks: tasksOf(query), counts: map[string]int{}}
}

func (c *counter) send(n int) {
	var records []string
	for range n {
		kind := fmt.Sprint("kind", len(c.want)%7)
		c.counts[kind]++
		records = append(records, fmt.Sprintf(`%d {"kind":%q}`, len(c.want), kind))
		c.want = append(c.want, fmt.Sprintf(`%s {"N":%d}`, kind, c.counts[kind]))
	}
	c.produce("#events", records...)
}

func (c *counter) check() {
	c.Helper()
	c.send(14)
	c.expect("#counts", c.want...)
}

func TestExactlyOnceThroughFencesRevocationsAndHandOvers(t *testing.T) {
	c, r := newCounter(newCluster(t)), rand.New(rand.NewPCG(1, 0))
	owner, other := c.join(), c.join()
	c.assign(owner, c.tasks, nil)
	for round := range 12 {
		for range 5 {
			c.send(100)
			time.Sleep(time.Duration(r.IntN(30)) * time.Millisecond)
		}
		switch round % 4 {
		case 0:
			c.fence(owner)
			continue
		case 1:
			c.revoke(owner)
		case 2:
			c.assign(owner, c.tasks[1:], nil)
			c.assign(other, c.tasks[:1], c.tasks[1:])
			c.send(100)
			c.assign(owner, nil, c.tasks)
		case 3:
			c.revoke(owner)
			require.NoError(t, owner.stop())
			owner = c.join()
		}
		owner, other = other, owner
		c.assign(owner, c.tasks, nil)
	}
	c.check()
}

func TestAZombieCommitsNothingAndJoinsAgain(t *testing.T) {
	c := newCounter(newCluster(t))
	zombie, successor := c.join(), c.join()
	c.assign(zombie, c.tasks, nil)
	c.check()
	c.change(func() { zombie.deaf = true })
	c.revoke(zombie)
	c.assign(successor, c.tasks, nil)
	c.check()
	c.eventually(func(t *assert.CollectT) {
		c.mu.Lock()
		defer c.mu.Unlock()
		require.NotContains(t, zombie.revoked, zombie.hello.Incarnation)
	})
	c.check()
}

// lyingConn turns the broker's answer to a commit into an error while lies are left.
type lyingConn struct {
	net.Conn
	lies *atomic.Int32
	// commit is the correlation id of the last EndTxn, plus one.
	commit atomic.Uint32
}

func (c *lyingConn) Read(b []byte) (int, error) {
	// The broker reads a request's size, and then the rest: key, version, correlation id.
	n, err := c.Conn.Read(b)
	if n > 8 && kmsg.Key(binary.BigEndian.Uint16(b)) == kmsg.EndTxn {
		c.commit.Store(binary.BigEndian.Uint32(b[4:]) + 1)
	}
	return n, err
}

func (c *lyingConn) Write(b []byte) (int, error) {
	// Size, correlation id, tags, throttle time, error code.
	if len(b) > 15 && binary.BigEndian.Uint32(b[4:])+1 == c.commit.Load() && c.lies.Add(-1) >= 0 {
		binary.BigEndian.PutUint16(b[13:], uint16(kerr.UnknownServerError.Code))
	}
	return c.Conn.Write(b)
}

type lyingListener struct {
	net.Listener
	lies *atomic.Int32
}

func (l lyingListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	return &lyingConn{Conn: conn, lies: l.lies}, err
}

func TestACommitThatSeemsToFailIsNotRepeated(t *testing.T) {
	t.Parallel()
	var lies atomic.Int32
	broker, err := kfake.NewCluster(kfake.NumBrokers(3), kfake.ListenFn(func(network, address string) (net.Listener, error) {
		listener, err := net.Listen(network, address)
		return lyingListener{listener, &lies}, err
	}))
	require.NoError(t, err)
	t.Cleanup(broker.Close)
	c := newCounter(newClusterOn(t, broker.ListenAddrs()))
	m := c.join()
	c.assign(m, c.tasks, nil)
	c.check()
	lies.Store(4)
	for lies.Load() > 0 {
		c.check()
	}
	c.check()
	reports := c.await(m, c.query, in(running))
	require.Contains(t, fmt.Sprint(reports), kerr.UnknownServerError.Message)
}

func TestCommitsThatKeepFailingShowAsAnError(t *testing.T) {
	t.Parallel()
	broker, err := kfake.NewCluster(kfake.NumBrokers(1))
	require.NoError(t, err)
	t.Cleanup(broker.Close)
	c := newClusterOn(t, broker.ListenAddrs())
	var mended atomic.Bool
	broker.ControlKey(int16(kmsg.EndTxn), func(request kmsg.Request) (kmsg.Response, error, bool) {
		broker.KeepControl()
		response, _ := request.ResponseKind().(*kmsg.EndTxnResponse)
		response.ErrorCode = kerr.InvalidTxnState.Code
		return response, nil, !mended.Load()
	})
	query, m := c.start(events+copyEvents), c.join(oneExecutor)
	c.produce("#events", `a {"KIND":"x"}`)
	c.assign(m, tasksOf(query), nil)
	c.eventually(func(t *assert.CollectT) { require.True(t, slices.ContainsFunc(c.reportOf(m).Tasks, in(failed))) })
	mended.Store(true)
	c.expect("#copied", `a {"KIND":"x"}`)
	c.await(m, query, in(running))
}

func TestAStalledBrokerHoldsTheInputBack(t *testing.T) {
	t.Parallel()
	broker, err := kfake.NewCluster(kfake.NumBrokers(1))
	require.NoError(t, err)
	t.Cleanup(broker.Close)
	c := newClusterOn(t, broker.ListenAddrs())
	query := c.start(events + copyEvents)
	records := slices.Repeat([]string{`a {"KIND":"` + strings.Repeat("x", 200) + `"}`}, 50_000)
	c.produce("#events", records...)
	stalled, resume := context.WithCancel(t.Context())
	defer resume()
	broker.ControlKey(int16(kmsg.Produce), func(request kmsg.Request) (kmsg.Response, error, bool) {
		if request.(*kmsg.ProduceRequest).TransactionID != nil {
			broker.SleepControl(func() { <-stalled.Done() })
		}
		return nil, nil, false
	})
	m := c.join(oneExecutor, func(cfg *worker.Config, _ *member) { cfg.MemoryBytes = 16 << 20 })
	c.assign(m, tasksOf(query), nil)
	c.eventually(func(t *assert.CollectT) {
		require.True(t, slices.ContainsFunc(c.reportOf(m).Tasks, func(r *pb.TaskReport) bool {
			return r.RecordsIn > 0 && r.RecordsPerSecond == 0 && r.RecordsIn < int64(len(records)/5)
		}))
	})
	resume()
	c.expect("#copied", records...)
}

func TestTasksRunWithoutACoordinatorUntilAProducerFails(t *testing.T) {
	c := newCounter(newCluster(t))
	m := c.join()
	c.assign(m, c.tasks, nil)
	c.check()
	c.change(func() { c.down = true })
	c.check()

	c.fence(m)
	c.send(14)
	pull := c.planner.Pull(t, `SELECT * FROM counts`)
	c.eventually(func(t *assert.CollectT) {
		c.send(1)
		_, err := pullRows(c.Context(), m, c.query, pull)
		require.Error(t, err, "no task may go on under a producer that is not confirmed")
	})
	c.change(func() { c.down = false })
	c.check()
}

func TestARestartGoesOnFromTheLocalStateUnlessItIsOld(t *testing.T) {
	c := newCounter(newCluster(t))
	m := c.join()
	c.assign(m, c.tasks, nil)
	c.check()
	restart := func(between func(*state.DB)) *pb.WorkerHello {
		require.NoError(t, m.stop())
		disk := m.disk
		between(state.Open(disk, 1<<20))
		m = c.join(func(_ *worker.Config, m *member) { m.disk = disk })
		c.assign(m, c.tasks, nil)
		c.check()
		c.mu.Lock()
		defer c.mu.Unlock()
		return m.hello
	}
	require.Len(t, restart(func(*state.DB) {}).LocalState, len(c.tasks))

	// The ghost stands for a key whose tombstone has left the changelog.
	const ghostStore, ghost = 99, "\x63ghost"
	edit := func(db *state.DB, visit func(*state.Task)) {
		stored, err := db.Stored()
		require.NoError(t, err)
		for name := range stored {
			task, err := db.Task(name)
			require.NoError(t, err)
			visit(task)
			require.NoError(t, task.Close())
		}
	}
	require.Empty(t, restart(func(db *state.DB) {
		edit(db, func(task *state.Task) {
			task.Restore([]byte(ghost), []byte("x"))
			task.Restored(task.Position().Offset, time.Now().Add(-13*time.Hour))
		})
	}).LocalState)
	restart(func(db *state.DB) {
		edit(db, func(task *state.Task) {
			_, found := task.Store(ghostStore).Get([]byte(ghost[1:]))
			require.False(t, found)
		})
	})
}

func TestStateThatATaskLeftLongAgoIsDeleted(t *testing.T) {
	c := newCluster(t)
	query, disk := c.start(events+copyEvents), state.NewMemoryDisk()
	db := state.Open(disk, 1<<20)
	for name, age := range map[string]time.Duration{"/0/0": time.Hour, "/0/1": 13 * time.Hour} {
		task, err := db.Task(query.Uid + name)
		require.NoError(t, err)
		task.Restored(1, time.Now().Add(-age))
		require.NoError(t, task.Close())
	}
	c.join(func(_ *worker.Config, m *member) { m.disk = disk })
	c.eventually(func(t *assert.CollectT) {
		stored, err := db.Stored()
		require.NoError(t, err)
		require.Len(t, stored, 1)
		require.Contains(t, stored, query.Uid+"/0/0")
	})
}

// failingDisk fails its reads while failures are left.
type failingDisk struct {
	state.Disk
	failures atomic.Int32
}

func (d *failingDisk) Scan(from, to []byte) state.Snapshot {
	if len(from) > 1 && d.failures.Add(-1) >= 0 {
		return func(func(key, value []byte) bool) error { return errors.New("bad sector") }
	}
	return d.Disk.Scan(from, to)
}

func TestAFailedDiskCostsOnlyARestore(t *testing.T) {
	c, disk := newCounter(newCluster(t)), &failingDisk{Disk: state.NewMemoryDisk()}
	onDisk := func(_ *worker.Config, m *member) { m.disk = disk }
	m := c.join(onDisk)
	c.assign(m, c.tasks, nil)
	c.check()
	require.NoError(t, m.stop())
	disk.failures.Store(3)
	m = c.join(onDisk)
	c.assign(m, c.tasks, nil)
	c.check()
	require.LessOrEqual(t, disk.failures.Load(), int32(0))
	c.await(m, c.query, in(running))
}

type fullDisk struct{ state.Disk }

func (fullDisk) Write([]state.Write) error { return errors.New("no space left") }

func TestAWorkerWhoseDiskTakesNoWritesStops(t *testing.T) {
	c, disk := newCounter(newCluster(t)), state.NewMemoryDisk()
	require.NoError(t, state.CheckLayout(disk))
	m := c.join(func(_ *worker.Config, m *member) { m.disk = fullDisk{disk} })
	c.assign(m, c.tasks, nil)
	c.check()
	// A task that is let go saves its state.
	c.change(func() { m.active = c.tasks[1:] })
	require.ErrorContains(t, m.wait(), "no space left")
	c.assign(c.join(), c.tasks, nil)
	c.check()
}
