package upgrade

import (
	"context"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sluice-sql/sluice/client"
	"github.com/sluice-sql/sluice/internal/base/version"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
	"github.com/sluice-sql/sluice/test/testbed"
)

const (
	newBinary = "bin/sluice"
	// releasedVersion is the cluster version of the release that scripts/released builds.
	releasedVersion = 1
	fromTheStart    = `SET 'auto.offset.reset' = 'earliest';`
)

// upgrade is one service on one broker, through the clusters that run it.
type upgrade struct {
	*testbed.Cluster
	t     *testing.T
	dir   string
	load  *load
	sinks *sinks
}

func TestRollingUpgradeAndRestore(t *testing.T) {
	released := os.Getenv("SLUICE_RELEASED")
	if released == "" {
		t.Skip("run it with make test-upgrade")
	}
	t.Chdir("../..")
	ctx := t.Context()
	u := &upgrade{t: t, dir: logDir(t), sinks: &sinks{records: map[string][]*kgo.Record{}}}
	broker, err := testbed.StartBroker(ctx, u.dir)
	require.NoError(t, err)
	defer func() { require.NoError(t, broker.Do("kill")) }()
	producer, err := testbed.NewProducer(broker.Direct)
	require.NoError(t, err)
	defer producer.Close()
	u.load, err = newLoad(ctx, producer)
	require.NoError(t, err)

	seeded := slices.Clone(u.load.history)

	t.Log("the release runs the queries")
	defer func() { u.Stop() }()
	u.start(broker, released, "rolled", 3)
	u.exec(sources)
	for _, q := range queries {
		u.exec(fromTheStart + q.sql)
	}
	require.NoError(t, u.sinks.watch(ctx, broker.Direct, queries...))
	stop, stopped := make(chan struct{}), make(chan error, 1)
	go func() { stopped <- u.load.run(ctx, stop) }()
	u.awaitResults(queries...)
	backup, err := u.SQL.Admin().Backup(ctx, &pb.BackupRequest{})
	require.NoError(t, err)

	u.roll()

	t.Log("a query of the release is replaced, and its closed windows can be pulled")
	u.exec(fromTheStart + replacement.sql)
	u.await(func() error {
		rows := slices.Collect(maps.Keys(u.sinks.rows(replacement)))
		stale := slices.ContainsFunc(rows, func(row string) bool { return !strings.HasSuffix(row, ",1]") })
		return testbed.Unless(len(rows) > 0 && !stale, "the replaced table has the rows %.200q", rows)
	})
	u.wantRebuilding()
	u.await(func() error { return u.gives(u.SQL, "SELECT customer FROM closed LIMIT 1;") })

	t.Log("a new query runs, and a worker of the release is refused")
	u.exec(fromTheStart + newQuery.sql)
	require.NoError(t, u.sinks.watch(ctx, broker.Direct, newQuery))
	u.wantOlderWorkerRefused()
	u.awaitResults(queries...)
	u.await(func() error { return u.sinks.check(seeded, newQuery) })

	t.Log("a new cluster goes on from the release's backup")
	u.Stop()
	u.start(broker, newBinary, "restored", 1)
	_, err = u.SQL.Admin().Restore(ctx, &pb.RestoreRequest{Backup: backup.Backup})
	require.NoError(t, err)
	u.await(u.Whole)

	t.Log("the release's queries are rebuilt")
	u.rebuildAll()
	u.awaitResults(queries...)
	close(stop)
	require.NoError(t, <-stopped)

	t.Log("the sinks are checked")
	u.await(func() error { return u.sinks.check(u.load.history, queries...) })
	t.Logf("%d input records gave the right results", len(u.load.history))
}

// roll replaces every node, by way of a new leader with older nodes and an older leader with new ones.
func (u *upgrade) roll() {
	u.replace(u.Coordinators[0], syscall.SIGTERM)
	u.lead(u.Coordinators[0])
	u.wantService()

	// The first worker keeps the release's RocksDB, and the second starts from the changelogs.
	u.replace(u.Workers[0], syscall.SIGTERM)
	u.await(func() error {
		status, err := u.Status()
		working := func(w *pb.WorkerStatus) bool { return w.Address == u.Workers[0].Address && w.ActiveTasks > 0 }
		return testbed.Unless(slices.ContainsFunc(status.GetWorkers(), working), "the new worker has no tasks: %v", err)
	})
	u.wantPushQueries()
	u.lead(u.Coordinators[1])
	u.exec(`CREATE TYPE mixed AS INT; DROP TYPE mixed;`)
	u.replace(u.Workers[1], syscall.SIGKILL)
	u.replace(u.Coordinators[1], syscall.SIGKILL)
	u.lead(u.Coordinators[0])
	u.awaitResults(queries...)
	require.NoError(u.t, u.hasVersion(releasedVersion))

	u.replace(u.Coordinators[2], syscall.SIGTERM)
	u.await(func() error { return u.hasVersion(version.Cluster) })
}

// rebuildAll returns once no query has a plan of the release.
func (u *upgrade) rebuildAll() {
	status, err := u.Status()
	require.NoError(u.t, err)
	for _, query := range status.Queries {
		u.exec("REBUILD " + query.Id + ";")
	}
	u.await(func() error {
		status, err := u.Status()
		for _, query := range status.GetQueries() {
			if query.Rebuild != nil || len(query.Warnings) > 0 {
				return fmt.Errorf("%s has the warnings %q and the rebuild %v", query.Id, query.Warnings, query.Rebuild)
			}
		}
		return err
	})
}

// logDir returns a folder that is kept only if the test fails.
func logDir(t *testing.T) string {
	dir, err := os.MkdirTemp("bin", "upgrade-")
	require.NoError(t, err)
	t.Cleanup(func() {
		if t.Failed() {
			t.Log("The logs and the data are in ", dir)
		} else {
			require.NoError(t, os.RemoveAll(dir))
		}
	})
	return dir
}

func (u *upgrade) start(broker *testbed.Broker, binary, name string, coordinators int) {
	var err error
	u.Cluster, err = testbed.StartCluster(u.t.Context(), broker, binary, filepath.Join(u.dir, name, "service"), coordinators)
	require.NoError(u.t, err)
	for range min(coordinators, 2) {
		_, err := u.AddWorker("--memory=128MiB", "--executors=1")
		require.NoError(u.t, err)
	}
}

func (u *upgrade) exec(sql string) {
	u.t.Helper()
	require.NoError(u.t, u.Exec(sql))
}

func (u *upgrade) await(check func() error) {
	u.t.Helper()
	require.NoError(u.t, u.Await(check))
}

func (u *upgrade) awaitResults(queries ...query) {
	u.t.Helper()
	u.await(u.Whole)
	now := u.load.now.Load()
	u.await(func() error { return u.sinks.past(now, queries...) })
}

// replace restarts a node as the new build. A worker that is killed loses its disk too.
func (u *upgrade) replace(n *testbed.Node, signal syscall.Signal) {
	u.t.Logf("%s is %s and replaced", n.Name, signal)
	require.NoError(u.t, u.End(n, signal))
	if signal == syscall.SIGKILL && slices.Contains(u.Workers, n) {
		require.NoError(u.t, n.Wipe())
	}
	n.Command[0] = newBinary
	require.NoError(u.t, n.Start())
}

func (u *upgrade) lead(n *testbed.Node) {
	u.await(func() error {
		ctx, cancel := context.WithTimeout(u.t.Context(), testbed.Patience)
		defer cancel()
		_, err := u.SQL.Admin().TransferLeadership(ctx, &pb.TransferLeadershipRequest{Coordinator: n.Address})
		return err
	})
}

// hasVersion asks the first coordinator to lead, as one of the release reports no version.
func (u *upgrade) hasVersion(want uint32) error {
	var got uint32
	u.await(func() error {
		u.lead(u.Coordinators[0])
		status, err := u.Status()
		got = status.GetClusterVersion()
		return testbed.Unless(got != 0, "no cluster version is reported: %v", err)
	})
	return testbed.Unless(got == want, "the cluster version is %d, not %d", got, want)
}

// wantService checks that the new build serves statements on a cluster that is still the release's.
func (u *upgrade) wantService() {
	require.NoError(u.t, u.hasVersion(releasedVersion))
	sql, err := testbed.Connect(u.Coordinators[:1])
	require.NoError(u.t, err)
	defer sql.Close()
	_, err = sql.Exec(u.t.Context(), `PAUSE ALL; RESUME ALL;
		CREATE STREAM notes (note STRING) WITH (KAFKA_TOPIC = 'notes', PARTITIONS = 1, VALUE_FORMAT = 'JSON');
		INSERT INTO notes VALUES ('mixed');`)
	require.NoError(u.t, err)
	_, err = sql.Exec(u.t.Context(), "CREATE STREAM copied AS SELECT * FROM notes;")
	require.ErrorContains(u.t, err, "cluster version", "workers of the release could not run its plan")
	require.NoError(u.t, u.gives(sql, "SELECT customer FROM orders EMIT CHANGES LIMIT 1;"))
	for note, err := range client.Select[struct{ Note string }](u.t.Context(), sql, "SELECT note FROM notes;") {
		require.NoError(u.t, err)
		require.Equal(u.t, "mixed", note.Note)
	}
	_, err = sql.Exec(u.t.Context(), "DROP STREAM notes;")
	require.NoError(u.t, err)
	u.await(func() error {
		pulled := 0
		for _, err := range client.Select[struct{ Customer int32 }](u.t.Context(), sql, "SELECT customer FROM holdings;") {
			if err != nil {
				return err
			}
			pulled++
		}
		return testbed.Unless(pulled == customers, "a pull query gives %d rows", pulled)
	})
}

// gives runs a query of a customer, and says so if it has no row.
func (u *upgrade) gives(sql *client.Client, query string) error {
	ctx, cancel := context.WithTimeout(u.t.Context(), testbed.Patience)
	defer cancel()
	for _, err := range client.Select[struct{ Customer int32 }](ctx, sql, query) {
		return err
	}
	return fmt.Errorf("%s gives no row", query)
}

// wantPushQueries checks that a new coordinator finds the one worker which can run a new plan.
func (u *upgrade) wantPushQueries() {
	sql, err := testbed.Connect(u.Coordinators[:1])
	require.NoError(u.t, err)
	defer sql.Close()
	for range 3 {
		require.NoError(u.t, u.gives(sql, "SELECT customer FROM orders EMIT CHANGES LIMIT 1;"))
		require.NoError(u.t, u.gives(sql, "SELECT customer FROM accounts EMIT CHANGES LIMIT 1;"))
		require.NoError(u.t, u.gives(sql, "SELECT customer FROM orders o JOIN customers c ON o.customer = c.id EMIT CHANGES LIMIT 1;"))
	}
}

// wantRebuilding checks that the queries which read a table or trust a stream's key say so, replaced or not, and no others.
func (u *upgrade) wantRebuilding() {
	shown, err := u.SQL.Exec(u.t.Context(), "SHOW QUERIES;")
	require.NoError(u.t, err)
	warnings := fmt.Sprint(shown[0].Warnings)
	require.Contains(u.t, warnings, "needs rebuilding")
	for _, q := range queries {
		trusts := strings.Contains(q.sql, "JOIN") || strings.Contains(q.sql, "FROM accounts")
		require.Equal(u.t, trusts, strings.Contains(warnings, "_"+q.sink+"_"), "%s in %s", q.sink, warnings)
	}
}

// wantOlderWorkerRefused starts a worker with the binary that the cluster began with.
func (u *upgrade) wantOlderWorkerRefused() {
	n, err := u.AddWorker()
	require.NoError(u.t, err)
	n.Up = false
	u.await(func() error { return testbed.Unless(n.HasExited(), "a worker of the release goes on running") })
	u.Workers = u.Workers[:len(u.Workers)-1]
	log, err := os.ReadFile(n.LogFile())
	require.NoError(u.t, err)
	require.Contains(u.t, string(log), fmt.Sprintf("this cluster is at version %d: upgrade it", version.Cluster))
}
