package plan_test

import (
	"cmp"
	"errors"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"

	"github.com/sluice-sql/sluice/internal/base/fuzztest"
	"github.com/sluice-sql/sluice/internal/data/types"
	"github.com/sluice-sql/sluice/internal/eval/expr"
	"github.com/sluice-sql/sluice/plan"
	"github.com/sluice-sql/sluice/plan/bind"
	"github.com/sluice-sql/sluice/plan/syntax"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// FuzzSelect checks that any query is either refused as a user's mistake or gives a sound plan.
func FuzzSelect(f *testing.F) {
	corpus := fuzztest.New(f)
	files, _ := filepath.Glob("testdata/plans/*.txt")
	for _, file := range files {
		for _, sql := range regexp.MustCompile(`SELECT .*;`).FindAllString(readFile(f, file), -1) {
			corpus.Add(sql)
		}
	}
	catalog := testCatalog(f)
	corpus.Fuzz(func(t *testing.T, sql string) {
		if statement, err := syntax.Parse(sql, nil); err == nil {
			if query, ok := statement.(*syntax.Query); ok {
				planEveryWay(t, query, catalog)
			}
		}
	})
}

func TestRandomJoinChainsGiveSoundPlans(t *testing.T) {
	catalog, random, planned := testCatalog(t), rand.New(rand.NewPCG(1, 2)), 0
	const queries = 1500
	for range queries {
		planned += planEveryWay(t, parse(t, randomChain(random)).(*syntax.Query), catalog)
	}
	if planned < queries/2 {
		t.Errorf("%d queries gave only %d plans", queries, planned)
	}
}

func randomChain(random *rand.Rand) string {
	one := func(choices ...string) string { return choices[random.IntN(len(choices))] }
	numbers := map[string]string{"trips": "rider", "tips": "rider", "riders": "age", "wallets": "id", "badges": "id", "ratings": "stars"}
	sources := []string{"trips", "tips", "riders", "wallets", "badges", "ratings"}
	random.Shuffle(4, func(i, j int) { sources[i+2], sources[j+2] = sources[j+2], sources[i+2] })
	sources = sources[random.IntN(3):][:1+random.IntN(4)]
	term := func(among []string) string {
		s := one(among...)
		return s + "." + one("id", "id", numbers[s], numbers[s]+" + 1")
	}
	// A source is read as it is, or through a subquery with the same columns.
	relation := func(s string) string {
		var subquery string
		switch s {
		case "trips", "tips":
			subquery = one("SELECT id, rider FROM trips UNION ALL SELECT id, rider FROM tips", "SELECT id, stars AS rider FROM stars UNION ALL SELECT rider, id FROM tips",
				"SELECT id, rider FROM tips WHERE rider <> 3 PARTITION BY rider",
				"SELECT t.rider AS id, age AS rider FROM tips t JOIN riders r ON t.rider = r.id UNION ALL SELECT id, stars FROM stars")
		case "riders":
			subquery = one("SELECT id, age FROM riders WHERE age <> 2", "SELECT rider AS id, MAX(id) AS age FROM tips GROUP BY rider")
		default:
			subquery = "SELECT * FROM " + s
		}
		return one(s, s, "("+subquery+") "+s)
	}
	from := relation(sources[0])
	for i, s := range sources[1:] {
		within := ""
		if s == "tips" {
			within = one("WITHIN 1 HOUR", "WITHIN 1 HOUR GRACE PERIOD 1 HOUR")
		}
		further := one("", "", fmt.Sprintf(" AND %s %s %s", term(sources[:i+1]), one("=", "<="), term(sources[i+1:i+2])))
		from += fmt.Sprintf(" %s JOIN %s %s ON %s = %s.id%s", one("", "", "LEFT", "LEFT", "RIGHT", "FULL"), relation(s), within, term(sources[:i+1]), s, further)
	}
	where := one("", fmt.Sprintf(" WHERE %s > 1 AND %s IS NOT NULL", term(sources), term(sources)))
	windowed := from + one(" WINDOW TUMBLING (SIZE 30 MILLISECONDS)", " WINDOW HOPPING (SIZE 50 MILLISECONDS, ADVANCE BY 20 MILLISECONDS)") + where
	from += where
	key := term(sources)
	return one(
		fmt.Sprintf("SELECT * FROM %s;", from),
		fmt.Sprintf("SELECT %s AS a, %s AS b FROM %s;", key, term(sources), from),
		fmt.Sprintf("SELECT %s AS k, 1 AS v FROM %s PARTITION BY %[1]s;", key, from),
		fmt.Sprintf("SELECT %s AS k, SUM(%s) FROM %s GROUP BY %[1]s HAVING COUNT(*) > 1;", key, term(sources), from),
		fmt.Sprintf("SELECT %s AS k, MAX(%s), COUNT(*) FROM %s GROUP BY %[1]s;", key, term(sources), windowed),
	)
}

// planEveryWay plans a query as each kind, and returns how many kinds accepted it.
func planEveryWay(t *testing.T, query *syntax.Query, catalog *pb.Catalog) (planned int) {
	for _, kind := range []bind.Kind{bind.Persistent, bind.Push, bind.Pull} {
		q, err := bind.Select(query, catalog, bind.Options{Kind: kind})
		if err != nil {
			if _, mistake := errors.AsType[*syntax.Error](err); !mistake {
				t.Fatalf("%s: not a user's mistake: %v", query.SourceText(), err)
			}
			continue
		}
		var compiled *pb.Plan
		switch settings := (&pb.QuerySettings{MergeUpdates: true}); {
		case kind == bind.Persistent:
			compiled = plan.PlanPersistent(q, &pb.Sink{}, settings, false)
		case q.Batch:
			compiled = fragmentsOf(plan.PlanBatch(q, settings))
		case q.Lookup != nil:
			compiled = &pb.Plan{Fragments: []*pb.Fragment{plan.PlanPull(q).Fragment}}
		default:
			compiled = plan.PlanTransient(q, settings)
		}
		if faults := faultsOf(compiled, kind == bind.Persistent && q.Table); len(faults) > 0 {
			t.Fatalf("%s: %s\n%s", query.SourceText(), strings.Join(faults, "; "), describePlan(compiled))
		}
		planned++
	}
	return planned
}

// fragmentsOf gathers those of a pull query's steps. Each has one task for all partitions.
func fragmentsOf(batch *pb.BatchPlan, compiled *pb.Plan) *pb.Plan {
	for _, step := range batch.Steps {
		if fragment := cmp.Or(step.GetPipeline().GetFragment(), step.GetStored().GetPlan().GetFragment()); fragment != nil {
			fragment.Id, compiled.Fragments = uint32(len(compiled.Fragments)), append(compiled.Fragments, fragment)
		}
	}
	for _, fragment := range compiled.Fragments {
		fragment.Partitions = 0
		for _, n := range fragment.Nodes {
			fragment.Partitions = max(fragment.Partitions, n.GetScan().GetTopic().GetPartitions())
		}
	}
	return compiled
}

// faultsOf lists where a plan breaks the promises of plan.proto.
func faultsOf(compiled *pb.Plan, queryable bool) (faults []string) {
	require := func(ok bool, format string, args ...any) {
		if !ok {
			faults = append(faults, fmt.Sprintf(format, args...))
		}
	}
	require(queryable == (compiled.Materialization != nil), "the materialization is %v", compiled.Materialization)
	for _, s := range compiled.Shuffles {
		require(s.FromFragment < s.ToFragment != s.Feedback, "shuffle %d runs the wrong way", s.Id)
	}
	for _, fragment := range compiled.Fragments {
		nodes := map[uint32]*pb.Node{}
		for _, n := range fragment.Nodes {
			var inputs []*pb.Node
			for _, port := range n.Inputs {
				if inputs = append(inputs, nodes[port.Node]); nodes[port.Node] == nil {
					return append(faults, fmt.Sprintf("node %d comes before its input", n.Id))
				}
			}
			nodes[n.Id] = n
			require(n.GetScan() == nil || n.GetScan().Topic.Partitions == fragment.Partitions ||
				n.GetScan().Topic.Partitions < fragment.Partitions && slices.ContainsFunc(fragment.Nodes, func(n *pb.Node) bool { return n.GetUnion() != nil }), "node %d has other partitions than its fragment", n.Id)
			require(wellTyped(n, inputs), "node %d reads a column as the wrong type", n.Id)
		}
	}
	return faults
}

func wellTyped(n *pb.Node, inputs []*pb.Node) bool {
	for _, j := range []*pb.Join{n.GetStreamStreamJoin().GetJoin(), n.GetStreamTableJoin().GetJoin(), n.GetTableTableJoin().GetJoin(), n.GetGeneralJoin().GetJoin()} {
		if j != nil {
			left, right := inputs[0].Columns, inputs[1].Columns
			made := slices.Concat(typesAt(left, j.LeftKeys), typesAt(left, j.LeftColumns), typesAt(right, j.RightColumns))
			if n.GetGeneralJoin().GetMark() {
				made = append(made, "BOOLEAN")
			}
			return slices.Equal(typesAt(left, j.LeftKeys), typesAt(right, j.RightKeys)) &&
				slices.EqualFunc(made, n.Columns, func(t string, c *pb.Field) bool { return t == types.FromProto(c.Type).String() })
		}
	}
	exprs := slices.Concat(n.GetProject().GetExpressions(), n.GetExplode().GetArrays())
	if condition := n.GetFilter().GetCondition(); condition != nil {
		exprs = append(exprs, condition)
	}
	if a := n.GetAggregate(); a.GetPhase() != pb.Aggregate_PHASE_FINAL {
		for _, call := range a.GetCalls() {
			exprs = append(exprs, call.Arguments...)
		}
	}
	ok := true
	for _, e := range exprs {
		expr.Walk(e, func(e *pb.Expr) bool {
			ok = ok && (e.Op != pb.Expr_OP_COLUMN || proto.Equal(e.Type, inputs[0].Columns[e.Index].Type))
			return ok
		})
	}
	return ok
}

func typesAt(columns []*pb.Field, positions []int32) (names []string) {
	for _, i := range positions {
		names = append(names, types.FromProto(columns[i].Type).String())
	}
	return names
}

func TestRepeatedOperandsAreLimited(t *testing.T) {
	nested := "rider"
	for range 60 {
		nested = "CASE WHEN " + nested + " BETWEEN 1 AND 2 THEN 1 END"
	}
	_, err := bind.Select(parse(t, "SELECT id, "+nested+" FROM trips;").(*syntax.Query), testCatalog(t), bind.Options{})
	if err == nil || !strings.Contains(err.Error(), "more than the limit") {
		t.Fatalf("got %v", err)
	}
}
