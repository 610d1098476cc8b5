package plan_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"regexp"
	"slices"
	"testing"

	"github.com/sluice-sql/sluice/plan"
	"github.com/sluice-sql/sluice/plan/bind"
	"github.com/sluice-sql/sluice/plan/syntax"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
	"github.com/sluice-sql/sluice/worker/local"
)

// TestRewritesKeepResults runs random queries twice. One run is as plain as can be: one task for each
// fragment, every update emitted, and a WHERE that cannot move. The other has the plan's
// partitions, filled by a partitioner that is not Sluice's, with filters pushed and aggregates split.
func TestRewritesKeepResults(t *testing.T) {
	catalog, random := testCatalog(t), rand.New(rand.NewPCG(3, 4))
	catalog.Sources["RATINGS"].Topic.Key.Format = pb.Format_FORMAT_JSON
	where, compared := regexp.MustCompile(`WHERE ([^W]* IS NOT NULL)`), 0
	for range 400 {
		sql, seed := randomChain(random), random.Uint64()
		want, accepted := runOnRandomInput(t, catalog, where.ReplaceAllString(sql, "WHERE CASE WHEN $1 THEN TRUE ELSE FALSE END"), seed, true)
		if !accepted {
			continue
		}
		if got, _ := runOnRandomInput(t, catalog, sql, seed, false); !slices.Equal(got, want) {
			t.Fatalf("%s\nwith input %d gives\n%q\nand not\n%q", sql, seed, got, want)
		}
		compared += min(1, len(want))
	}
	if compared < 100 {
		t.Errorf("only %d queries had results to compare", compared)
	}
}

// runOnRandomInput returns, sorted, a stream's records or a table's final rows.
func runOnRandomInput(t *testing.T, catalog *pb.Catalog, sql string, seed uint64, plain bool) (results []string, accepted bool) {
	q, err := bind.Select(parse(t, sql).(*syntax.Query), catalog, bind.Options{})
	if err != nil {
		return nil, false
	}
	sink := topicOf("OUT", q.Columns)
	sink.Window = q.Window
	compiled := plan.PlanPersistent(q, &pb.Sink{Topic: sink}, &pb.QuerySettings{MergeUpdates: !plain}, false)
	rows := map[string]string{}
	runner, err := local.New(&pb.Query{Uid: "q", Plan: compiled}, local.Config{OnePartition: plain, Output: func(_ string, _ int32, r local.Record) {
		switch row := fmt.Sprintf("%s %s", r.Key, r.Value); {
		case !q.Table:
			results = append(results, row)
		case r.Value == nil:
			delete(rows, string(r.Key))
		default:
			rows[string(r.Key)] = row
		}
	}})
	if err != nil {
		t.Fatalf("%s: %v", sql, err)
	}
	random := rand.New(rand.NewPCG(seed, 0))
	feedRandomly(runner, q.Sources, random, 0, plain)
	if err := runner.Commit(); err != nil {
		t.Fatalf("%s: %v", sql, err)
	}
	if err := runner.Drop(); err != nil {
		t.Fatal(err)
	}
	results = slices.AppendSeq(results, maps.Values(rows))
	slices.Sort(results)
	return results, true
}

// feedRandomly feeds records from a time on.
func feedRandomly(runner *local.Runner, sources []*pb.Source, random *rand.Rand, from int64, onePartition bool) {
	for time := range int64(40 * len(sources)) {
		topic, id := sources[random.IntN(len(sources))].Topic, random.Int32N(10)
		r := local.Record{Key: fmt.Appendf(nil, `{"ID":%d}`, id), Time: from + time}
		if random.IntN(8) > 0 {
			n := []string{"null", "0", "1", "2", "3", "5", "8"}[random.IntN(7)]
			r.Value = fmt.Appendf(nil, `{"RIDER":%s,"AGE":%[1]s,"STARS":%[1]s,"KM":%d,"AMOUNT":%d,"BALANCE":%d}`, n, random.IntN(9), random.IntN(9), random.IntN(9))
		}
		if onePartition {
			id = 0
		}
		runner.Feed(topic.Name, id%topic.Partitions, r)
	}
}
