package sqltest

import (
	"encoding/hex"
	"encoding/json"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	"github.com/sluice-sql/sluice/internal/kafka/record"
	"github.com/sluice-sql/sluice/plan"
	"github.com/sluice-sql/sluice/plan/fragment"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
	"github.com/sluice-sql/sluice/worker/state"
)

var addFixtures = flag.Bool("add-fixtures", false, "write the fixtures that this version lacks")

// savedQuery is what a build left of a script's queries, at the script's line "-- Saved here."
type savedQuery struct {
	// Catalog is a sluice.v1.Catalog, which holds the plan.
	Catalog []byte
	// Ends has each topic's end offset.
	Ends map[string]int
	// Changelogs has each task's compacted changelog, with the keys in hex.
	Changelogs map[string]map[string][]byte
}

func TestQueriesCarryOnFromStoredPlansAndChangelogs(t *testing.T) {
	scripts, err := filepath.Glob("testdata/stored/*.sql")
	require.NoError(t, err)
	require.NotEmpty(t, scripts)
	for _, script := range scripts {
		t.Run(filepath.Base(script), func(t *testing.T) {
			text, err := os.ReadFile(script)
			require.NoError(t, err)
			before, after, found := strings.Cut(string(text), "-- Saved here.")
			require.True(t, found)
			stem := strings.TrimSuffix(script, ".sql")
			current := fmt.Sprintf("%s.v%d.state%d.json", stem, fragment.Version, state.Version)
			if _, err := os.Stat(current); err != nil && *addFixtures {
				writeFixture(t, current, before)
			}
			require.FileExists(t, current, "run this test with -add-fixtures")

			paths, err := filepath.Glob(stem + ".v*.json")
			require.NoError(t, err)
			for _, path := range paths {
				e, _ := startFixture(t, path)
				require.NoError(t, loadScript(script, after)[0].run(t.Context(), e), path)
				sink := e.topics["O"]
				require.Len(t, sink.records, sink.asserted, "%s gives more records than its script asserts", path)
			}
		})
	}
}

func TestVersion1QueriesKeepTheTypesOfTheirSums(t *testing.T) {
	for _, name := range []string{"table-aggregate", "aggregate", "session"} {
		e, _ := startFixture(t, "testdata/stored/"+name+".v1.json")
		before := proto.CloneOf(e.catalog)
		script, err := os.ReadFile("testdata/stored/" + name + ".sql")
		require.NoError(t, err)
		replace := "CREATE OR REPLACE " + regexp.MustCompile(`TABLE o AS[^;]*;`).FindString(string(script))
		require.NoError(t, loadScript(name, replace)[0].run(t.Context(), e))
		require.True(t, proto.Equal(before, e.catalog), name)
	}
}

func TestAnUnchangedReplacementKeepsAStoredWindow(t *testing.T) {
	for _, name := range []string{"hopping", "emit-final"} {
		e, q := readFixture(t, "testdata/stored/"+name+".v1.json")
		before := proto.CloneOf(q.def)
		statement := strings.Replace(q.def.Statement, "CREATE TABLE", "CREATE OR REPLACE TABLE", 1)
		for key, value := range q.def.Properties {
			statement = fmt.Sprintf("SET '%s' = '%s';\n%s", key, value, statement)
		}
		require.NoError(t, loadScript(name, statement)[0].run(t.Context(), e), name)
		require.True(t, proto.Equal(before, e.catalog.Queries[before.Id]), name)
	}
}

func TestANewerCheckpointIsRefusedAndKept(t *testing.T) {
	e, q := readFixture(t, "testdata/stored/aggregate.v1.json")
	newer, err := proto.Marshal(&pb.Checkpoint{Version: 1000})
	require.NoError(t, err)
	for _, changelog := range q.changelogs {
		changelog["\x00checkpoint"] = newer
	}
	require.NoError(t, e.restore(q))
	require.ErrorContains(t, e.start(q), "checkpoint has version 1000")
	for name := range q.changelogs {
		task, err := e.state.Task(name)
		require.NoError(t, err)
		kept, _ := task.Store(0).Get([]byte("checkpoint"))
		require.Equal(t, newer, kept)
	}
}

func writeFixture(t *testing.T, path, script string) {
	// Only a shaken engine keeps changelogs.
	e := newEngine(state.NewMemoryDisk(), rand.New(rand.NewPCG(1, 1)))
	defer e.close()
	require.NoError(t, loadScript(path, script)[0].run(t.Context(), e))
	changelogs := map[string]map[string][]byte{}
	for _, q := range e.queries {
		require.NoError(t, q.runner.Commit())
		maps.Copy(changelogs, q.changelogs)
	}
	catalog, err := proto.Marshal(e.catalog)
	require.NoError(t, err)
	saved := savedQuery{catalog, map[string]int{}, map[string]map[string][]byte{}}
	for name, topic := range e.topics {
		saved.Ends[name] = len(topic.records)
	}
	for task, changelog := range changelogs {
		saved.Changelogs[task] = map[string][]byte{}
		for key, value := range changelog {
			saved.Changelogs[task][hex.EncodeToString([]byte(key))] = value
		}
	}
	data, err := json.MarshalIndent(saved, "", "  ")
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(path, append(data, '\n'), 0o644))
}

// readFixture returns an engine with the saved catalog, and the query that writes O, which has all the changelogs and has not been restored.
func readFixture(t *testing.T, path string) (*engine, *query) {
	data, err := os.ReadFile(path)
	require.NoError(t, err)
	var saved savedQuery
	require.NoError(t, json.Unmarshal(data, &saved))
	e := newEngine(state.NewMemoryDisk(), nil)
	t.Cleanup(e.close)
	require.NoError(t, proto.Unmarshal(saved.Catalog, e.catalog))
	for _, source := range e.catalog.Sources {
		end := saved.Ends[source.Topic.Name]
		e.topics[source.Topic.Name] = &topic{
			info: plan.TopicInfo{Partitions: source.Topic.Partitions}, layout: source.Topic, records: make([]record.Record, end), asserted: end,
		}
	}
	q := &query{def: e.catalog.Queries[e.catalog.Sources["O"].QueryId], changelogs: map[string]map[string][]byte{}}
	require.NotNil(t, q.def, "no query writes O")
	for task, changelog := range saved.Changelogs {
		for hexKey, value := range changelog {
			key, err := hex.DecodeString(hexKey)
			require.NoError(t, err)
			q.logChange(task, key, value)
		}
	}
	return e, q
}
