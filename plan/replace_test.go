package plan_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/sluice-sql/sluice/plan"
	"github.com/sluice-sql/sluice/plan/bind"
	"github.com/sluice-sql/sluice/plan/syntax"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
	"github.com/sluice-sql/sluice/worker/local"
	"github.com/sluice-sql/sluice/worker/state"
)

// TestReplacedJoinsActAsIfAlwaysSo replaces a join by others with random filters and items. After
// the replacements that are accepted, it must write what its last form would have, had it run all along.
func TestReplacedJoinsActAsIfAlwaysSo(t *testing.T) {
	joins := []struct {
		key, from string
		terms     []string
	}{
		{"a.id", "trips a JOIN tips b WITHIN 1 HOUR ON a.id = b.id", []string{"km", "a.rider", "amount"}},
		{"a.rider", "trips a JOIN tips b WITHIN 1 HOUR ON a.rider = b.id JOIN wallets w ON b.id = w.id", []string{"km", "amount", "balance"}},
		{"a.rider", "trips a LEFT JOIN tips b WITHIN 1 HOUR ON a.rider = b.id AND km > b.rider", []string{"km", "a.id", "amount"}},
		{"rider", "tips t LEFT JOIN riders r ON rider = r.id", []string{"amount", "t.id", "age"}},
		{"r.id", "riders r LEFT JOIN wallets w ON r.id = w.id", []string{"age", "balance"}},
		{"r.id", "riders r JOIN wallets w ON age + 0 = w.id", []string{"age", "balance"}},
	}
	catalog, random, compared := testCatalog(t), rand.New(rand.NewPCG(5, 6)), 0
	for i := range 300 {
		join := joins[i%len(joins)]
		term := func() string { return join.terms[random.IntN(len(join.terms))] }
		var versions []string
		for range 2 + random.IntN(2) {
			where := []string{"", fmt.Sprintf("WHERE %s > %d", term(), random.IntN(4))}[random.IntN(2)]
			versions = append(versions, fmt.Sprintf("SELECT %s, %s + 1 AS x, %s + 2 AS y FROM %s %s;", join.key, term(), term(), join.from, where))
		}
		seed := random.Uint64()
		got, accepted := runVersions(t, catalog, versions, seed)
		if !accepted {
			continue
		}
		if want, _ := runVersions(t, catalog, slices.Repeat(versions[len(versions)-1:], len(versions)), seed); !slices.Equal(got, want) {
			t.Fatalf("%q\ngives\n%q\nand not\n%q", versions, got, want)
		}
		compared++
	}
	if compared < 70 {
		t.Errorf("only %d replacements were accepted", compared)
	}
}

// runVersions runs each query in turn on the same state, and returns the records of the last, sorted.
func runVersions(t *testing.T, catalog *pb.Catalog, versions []string, seed uint64) (records []string, accepted bool) {
	db, random := state.Open(state.NewMemoryDisk(), math.MaxInt64), rand.New(rand.NewPCG(seed, 0))
	var running *pb.Plan
	for i, sql := range versions {
		q, err := bind.Select(parse(t, sql).(*syntax.Query), catalog, bind.Options{})
		if err != nil {
			t.Fatalf("%s: %v", sql, err)
		}
		sink, old := &pb.Sink{Topic: topicOf("OUT", q.Columns)}, running
		if old == nil {
			running = plan.PlanPersistent(q, sink, &pb.QuerySettings{}, false)
		} else if running, _, err = plan.PlanReplacement(q, old, sink, &pb.QuerySettings{}); err != nil {
			return nil, false
		}
		if faults := faultsOf(running, q.Table); len(faults) > 0 || old != nil && !slices.EqualFunc(old.Shuffles, running.Shuffles, keepsLayout) {
			t.Fatalf("%q: faults %q, or other shuffles:\n%s", versions, faults, describePlan(running))
		}
		runner, err := local.New(&pb.Query{Uid: "q", Plan: running}, local.Config{State: db, Output: func(_ string, _ int32, r local.Record) {
			records = append(records, fmt.Sprintf("%s %s", r.Key, r.Value))
		}})
		if err != nil {
			t.Fatalf("%q: %v", versions, err)
		}
		// A table first emits its differences.
		if err := runner.Commit(); err != nil {
			t.Fatalf("%q: %v", versions, err)
		}
		records = nil
		feedRandomly(runner, q.Sources, random, int64(i)*1000, false)
		if err := runner.Commit(); err != nil {
			t.Fatalf("%q: %v", versions, err)
		}
		if err := runner.Close(); err != nil {
			t.Fatal(err)
		}
	}
	slices.Sort(records)
	return records, true
}

// keepsLayout reports whether b has the columns of a, and any others after those.
func keepsLayout(a, b *pb.Shuffle) bool {
	kept := b.Columns[:min(len(a.Columns), len(b.Columns))]
	return slices.EqualFunc(a.Columns, kept, func(x, y *pb.Field) bool { return x.Type.String() == y.Type.String() })
}
