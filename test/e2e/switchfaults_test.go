package e2e

import (
	"context"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"testing"

	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
	"github.com/sluice-sql/sluice/test/sluicetest"
)

// phaseGate holds the leader up each time that it first logs a query's entry into a chosen phase of its rebuild.
type phaseGate struct {
	// phases has one for each query. That of the switch itself is unspecified.
	phases   sync.Map
	held     atomic.Int32
	released chan struct{}
}

func (*phaseGate) Enabled(context.Context, slog.Level) bool { return true }
func (g *phaseGate) WithAttrs([]slog.Attr) slog.Handler     { return g }
func (g *phaseGate) WithGroup(string) slog.Handler          { return g }

func (g *phaseGate) Handle(_ context.Context, r slog.Record) error {
	if r.Message != "a rebuild has entered a phase" && r.Message != "a query has switched to its new version" {
		return nil
	}
	attrs := map[string]any{"phase": pb.Rebuild_PHASE_UNSPECIFIED}
	r.Attrs(func(a slog.Attr) bool { attrs[a.Key] = a.Value.Any(); return true })
	if g.phases.CompareAndDelete(attrs["query"], attrs["phase"]) {
		g.held.Add(1)
		<-g.released
	}
	return nil
}

func (n *numbered) changeLeader() {
	_, err := n.Client.Admin().TransferLeadership(n.t.Context(), &pb.TransferLeadershipRequest{})
	must(n.t, err)
}

func TestASwitchSurvivesAFaultInEachOfItsPhases(t *testing.T) {
	const (
		stream = `CREATE OR REPLACE STREAM named WITH (ON_CHANGE='rebuild', START_OFFSETS='*:earliest') AS SELECT i.d, n %s FROM input i JOIN names ON i.d = names.d`
		table  = `CREATE OR REPLACE TABLE sums WITH (ON_CHANGE='rebuild') AS SELECT n %% 50 AS k, SUM(n) AS n %s FROM input GROUP BY n %% 50`
	)
	// A fault comes while the leader is held up. It may release that early.
	faults := map[string]func(n *numbered, release func()){
		"a worker dies":      func(n *numbered, _ func()) { n.Workers[0].Kill() },
		"the leader changes": func(n *numbered, _ func()) { n.changeLeader() },
		"it is cancelled": func(n *numbered, release func()) {
			n.exec("CANCEL REBUILD CSAS_NAMED_0; CANCEL REBUILD CTAS_SUMS_1")
			release()
			n.produce(n.count+30, goodValue)
			n.expect("SELECT n FROM named", func(int) bool { return true })
			n.exec(fmt.Sprintf(stream+";"+table, ", name", ", COUNT(*) AS c"))
		},
	}
	for name, fault := range faults {
		for _, phases := range [][2]pb.Rebuild_Phase{
			{pb.Rebuild_PHASE_HOLDING, pb.Rebuild_PHASE_STOPPING},
			{pb.Rebuild_PHASE_DRAINING, pb.Rebuild_PHASE_FINISHING},
			{pb.Rebuild_PHASE_FINISHING, pb.Rebuild_PHASE_UNSPECIFIED},
		} {
			t.Run(fmt.Sprint(name, " in ", phases), func(t *testing.T) {
				t.Parallel()
				gate := &phaseGate{released: make(chan struct{})}
				gate.phases.Store("CSAS_NAMED_0", phases[0])
				gate.phases.Store("CTAS_SUMS_1", phases[1])
				release := sync.OnceFunc(func() { close(gate.released) })
				defer release()
				n := startNumberedOn(t, sluicetest.ClusterConfig{Coordinators: 3, Workers: 2, Log: gate})
				n.exec(fmt.Sprintf(`CREATE TABLE names (d INT PRIMARY KEY, name STRING) WITH (KAFKA_TOPIC='#names', VALUE_FORMAT='JSON', PARTITIONS=2);
					INSERT INTO names (ROWTIME, d, name) VALUES (%d, 1, 'one')`, openingTime))
				n.exec(fmt.Sprintf(stream+";"+table, "", ""))
				n.produce(300, goodValue)
				write := func() { n.produce(n.count+10, goodValue) }

				n.exec(fmt.Sprintf(stream+";"+table, ", name", ", COUNT(*) AS c"))
				sluicetest.Eventually(t, func() error {
					if write(); gate.held.Load() < 2 {
						return fmt.Errorf("%d rebuilds have reached their phases", gate.held.Load())
					}
					return nil
				})
				write()
				fault(n, release)
				release()
				awaitRebuilds(t, n.Client, write)
				write()

				n.expect("SELECT n FROM named", func(int) bool { return true })
				n.exec("CREATE TABLE written (k INT PRIMARY KEY, n BIGINT, c BIGINT) WITH (KAFKA_TOPIC='#SUMS', VALUE_FORMAT='JSON')")
				want := make([]string, 50)
				for k := range want {
					var numbers []int64
					for i := k; i < n.count; i += len(want) {
						numbers = append(numbers, int64(i))
					}
					want[k] = row(k, sum(numbers), len(numbers))
				}
				s := &scenario{run{Cluster: n.Cluster, t: t}}
				s.holds("SELECT k, n, c FROM sums", want)
				s.holds("SELECT k, n, c FROM written", want)
				s.holds(fmt.Sprint("SELECT name FROM named WHERE n = ", n.count-1), []string{"one"})
			})
		}
	}
}
