package task_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	"github.com/sluice-sql/sluice/internal/base/lists"
	"github.com/sluice-sql/sluice/internal/kafka/record"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
	"github.com/sluice-sql/sluice/worker/internal/plantest"
	"github.com/sluice-sql/sluice/worker/state"
	"github.com/sluice-sql/sluice/worker/task"
)

// chunks gives all its readers the same memory, in reads that end at multiples of size.
type chunks struct {
	records    []record.Record
	next, size int64
}

func (c *chunks) Read() (record.Batch, error) {
	from, end := c.next, int64(len(c.records))
	c.next = min((from/c.size+1)*c.size, end)
	return record.Batch{Records: c.records[from:c.next], Next: c.next, End: end}, nil
}

func (c *chunks) MoveTo(offset int64) { c.next = offset }
func (*chunks) Close()                {}

// scanner is the first task of a query, and all that it has written, dead letters included.
type scanner struct {
	*task.Task
	written map[string][]string
}

func (s *scanner) Write(to record.Partition, r *record.Record) {
	s.written[to.Topic] = append(s.written[to.Topic], fmt.Sprintf("%q %q", r.Key, r.Value))
}

const progressTopic = "progress"

// chained returns the query as one that reads the sink of others.
func chained(query *pb.Query) *pb.Query {
	query = proto.CloneOf(query)
	query.Chain = new(pb.Chain)
	for _, node := range query.Plan.Fragments[0].Nodes {
		if node.GetScan() != nil {
			query.Chain.Inputs = append(query.Chain.Inputs, &pb.ChainInput{Node: node.Id, ProgressTopic: progressTopic})
		}
	}
	return query
}

func newScanner(t testing.TB, query *pb.Query, records []record.Record, readSize int64) *scanner {
	stored, err := state.Open(state.NewMemoryDisk(), math.MaxInt64).Task("only")
	require.NoError(t, err)
	s := &scanner{written: map[string][]string{}}
	s.Task, err = task.New(task.Config{
		Query: query, State: stored, Output: s, DeadLetterTopic: "letters", ShuffleTopic: func(uint32) string { return "shuffle" },
		Open: func(in task.Input) record.Source {
			if in.Partition.Topic == progressTopic {
				return &chunks{size: 1}
			}
			return &chunks{records: records, size: readSize}
		},
		ListEnds: func([]record.Partition) <-chan record.Ends {
			answer := make(chan record.Ends, 1)
			answer <- record.Ends{}
			return answer
		},
	})
	require.NoError(t, err)
	return s
}

func (s *scanner) step(t testing.TB) bool {
	worked, err := s.Step()
	require.NoError(t, err)
	return worked
}

// untidyRecords has, once in about rarity, a record that only some of the queries can read.
func untidyRecords(random *rand.Rand, rarity int) (records []record.Record) {
	for i := range int64(5000) {
		r := record.Record{Key: fmt.Appendf(nil, `"k%d"`, i%7), Time: i, Offset: i}
		r.Value = fmt.Appendf(nil, `{"a":%d,"b":"x%d","tags":["t%d","u"],"ts":%d}`, i%10, i, i, 9000+i)
		switch random.IntN(8 * rarity) {
		case 0:
			r.Value = fmt.Appendf(nil, `{"a":"many","b":"x%d","ts":1}`, i)
		case 1:
			r.Value = fmt.Appendf(nil, `{"a":%d,"tags":7,"ts":1}`, i%10)
		case 2:
			r.Value = []byte(`{"a":1,"b":"no time"}`)
		case 3:
			r.Value = []byte(`{"a":`)
		case 4:
			r.Value = nil
		case 5:
			r.Key = []byte(`null`)
		case 6:
			r.Key = []byte(`{`)
		case 7:
			r.Key = nil
		}
		records = append(records, r)
	}
	return records
}

func TestSharedDecodingChangesNoQuerysOutput(t *testing.T) {
	planner := new(plantest.Planner)
	const columns = `(id STRING KEY, a INT, b STRING, tags ARRAY<STRING>, ts BIGINT) WITH (kafka_topic='in', format='JSON', partitions=1`
	planner.Query(t, `CREATE STREAM s `+columns+`); CREATE STREAM timed `+columns+`, timestamp='ts')`)
	var queries []*pb.Query
	for i, query := range []string{
		`SELECT * FROM s`,
		`SELECT id, b FROM s`,
		`SELECT id, a, ROWOFFSET o FROM s WHERE a < 3`,
		`SELECT id, EXPLODE(tags) tag FROM s WHERE a = 4`,
		`SELECT b, a FROM s PARTITION BY b`,
		`SELECT id, a FROM s WHERE a = 1 UNION ALL SELECT id, LEN(b) FROM s`,
		`SELECT id, b, ROWTIME t FROM timed`,
		`SELECT id, a, ts FROM timed`,
	} {
		queries = append(queries, planner.Query(t, fmt.Sprintf(`CREATE STREAM out%d AS %s`, i, query)))
	}
	for seed := range uint64(12) {
		if seed == 6 {
			queries = lists.Map(queries, chained)
		}
		random := rand.New(rand.NewPCG(seed, 0))
		records, readSize := untidyRecords(random, []int{2, 100, 2000}[seed%3]), 50+random.Int64N(1500)
		var scans task.Scans
		var together []*scanner
		for _, query := range queries {
			together = append(together, newScanner(t, query, records, readSize))
			together[len(together)-1].Share(&scans)
		}
		// They mostly keep in step. Now and then one misses its turn, or a stranger comes and goes.
		for busy := true; busy; {
			busy = false
			for _, s := range together {
				busy = random.IntN(10) == 0 || s.step(t) || busy
			}
			if random.IntN(5) == 0 {
				stranger := newScanner(t, queries[random.IntN(len(queries))], records, readSize)
				stranger.Share(&scans)
				stranger.step(t)
				stranger.Unshare(&scans)
			}
		}
		for i, query := range queries {
			alone := newScanner(t, query, records, readSize)
			for alone.step(t) {
			}
			require.NotEmpty(t, alone.written)
			require.Equal(t, alone.Problems(), together[i].Problems(), "seed %d: %s", seed, query.Statement)
			require.Equal(t, alone.Stats().RecordsIn, together[i].Stats().RecordsIn, "seed %d: %s", seed, query.Statement)
			for topic, want := range alone.written {
				// The branches of a union interleave by step.
				if strings.Contains(query.Statement, "UNION") {
					slices.Sort(want)
					slices.Sort(together[i].written[topic])
				}
				require.Equal(t, want, together[i].written[topic], "seed %d: %s", seed, query.Statement)
			}
		}
	}
}

func TestASecondQueryDoesNotDecodeAgain(t *testing.T) {
	planner := new(plantest.Planner)
	planner.Query(t, `CREATE STREAM s (id STRING KEY, a INT, b INT) WITH (kafka_topic='in', value_format='JSON', partitions=1)`)
	records := []record.Record{{Key: []byte("k"), Value: []byte(`{"a":1,"b":2}`)}}
	var scans task.Scans
	first := newScanner(t, planner.Query(t, `CREATE STREAM one AS SELECT id, a FROM s`), records, 1)
	second := newScanner(t, planner.Query(t, `CREATE STREAM two AS SELECT id, b FROM s`), records, 1)
	first.Share(&scans)
	second.Share(&scans)
	first.step(t)
	copy(records[0].Value, "not JSON")
	second.step(t)
	require.Equal(t, map[string][]string{"TWO": {`"k" "{\"B\":2}"`}}, second.written)
}
