package manifest_test

import (
	"context"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/sluice-sql/sluice/internal/format/registry"
	"github.com/sluice-sql/sluice/plan"
	"github.com/sluice-sql/sluice/plan/apply"
	"github.com/sluice-sql/sluice/plan/manifest"
	"github.com/sluice-sql/sluice/plan/syntax"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

var update = flag.Bool("update", false, "rewrite the transcripts in testdata")

// cluster is a catalog, with stand-ins for its broker and registry.
type cluster struct {
	catalog *pb.Catalog
	topics  map[string]*plan.TopicInfo
	schemas *registry.Memory
}

func (c *cluster) DescribeTopic(_ context.Context, name string) (*plan.TopicInfo, error) {
	return c.topics[name], nil
}

func (c *cluster) CreateTopic(_ context.Context, topic plan.NewTopic) error {
	c.topics[topic.Name] = &plan.TopicInfo{Partitions: topic.Partitions}
	return nil
}

func (c *cluster) DeleteTopic(name string)   { delete(c.topics, name) }
func (c *cluster) Registry() registry.Client { return c.schemas }
func (*cluster) Positions() plan.Positions   { return nil }
func (*cluster) NewUID() string              { return "uid" }
func (*cluster) Now() time.Time              { return time.Now() }

// apply plans the files of a run, carries the plan out and returns it as text. A second plan must then be empty.
func (c *cluster) apply(t *testing.T, flags []string, text string) (out []string) {
	in := manifest.Input{Prune: slices.Contains(flags, "--prune"), Variables: map[string]string{}}
	for _, flag := range flags {
		if name, value, ok := strings.Cut(flag, "="); ok {
			in.Variables[name] = value
		}
	}
	for i, text := range strings.Split(text, "-- next file\n") {
		in.Files = append(in.Files, &pb.SqlFile{Name: fmt.Sprintf("%c.sql", 'a'+i), Text: text})
	}
	m, err := manifest.Read(in)
	if err != nil {
		return strings.Split(err.Error(), "\n")
	}
	topics, subjects := len(c.topics), c.schemas.Subjects()
	p, err := m.Plan(t.Context(), c.catalog, c)
	require.Len(t, c.topics, topics, "a plan changes nothing")
	require.Equal(t, subjects, c.schemas.Subjects(), "a plan changes nothing")
	if err != nil {
		return strings.Split(err.Error(), "\n")
	}
	for _, step := range p.Steps {
		s := step.Summary
		line := strings.Join(strings.Fields(fmt.Sprintln(pb.ActionText(s.Action), s.Subject, s.QueryId, s.Note)), " ")
		if step.Changes() {
			if len(step.After) > 0 {
				line += fmt.Sprintf(" (after %s)", strings.Join(step.After, ", "))
			}
			change, err := step.Compile(t.Context(), c.catalog, c)
			require.NoError(t, err, line)
			c.catalog, err = apply.InMemory(t.Context(), change, c.catalog, c, c.schemas)
			require.NoError(t, err, line)
		}
		out = append(append(out, line), s.Warnings...)
	}
	again, err := m.Plan(t.Context(), c.catalog, c)
	require.NoError(t, err, text)
	for _, step := range again.Steps {
		require.False(t, step.Changes(), "a second run has %v", step.Summary)
	}
	return append(out, p.Warnings...)
}

var run = regexp.MustCompile(`(?m)^apply(.*)\n((?:[^>\n].*\n)+)(?:>.*\n)*`)

// A transcript has runs on one cluster: a line "apply [--prune] [name=value]", the files, and the outcome after ">".
func TestTranscripts(t *testing.T) {
	paths, err := filepath.Glob("testdata/*.txt")
	require.NoError(t, err)
	require.NotEmpty(t, paths)
	for _, path := range paths {
		t.Run(filepath.Base(path), func(t *testing.T) {
			want, err := os.ReadFile(path)
			require.NoError(t, err)
			c := &cluster{topics: map[string]*plan.TopicInfo{}, schemas: registry.NewMemory()}
			got := run.ReplaceAllStringFunc(string(want), func(text string) string {
				parts := run.FindStringSubmatch(text)
				return "apply" + parts[1] + "\n" + parts[2] + "> " + strings.Join(c.apply(t, strings.Fields(parts[1]), parts[2]), "\n> ") + "\n"
			})
			if *update {
				require.NoError(t, os.WriteFile(path, []byte(got), 0o644))
				return
			}
			require.Equal(t, string(want), got)
		})
	}
}

// A stored column's id is at first its place in the source, which another column may take once an earlier one has gone.
func TestStoredColumnsKeepIDsOfTheirOwnWhenASourceLosesOne(t *testing.T) {
	c := &cluster{topics: map[string]*plan.TopicInfo{}, schemas: registry.NewMemory()}
	const files = `CREATE TABLE t (k INT PRIMARY KEY, %s) WITH (KAFKA_TOPIC = 't', FORMAT = 'JSON', PARTITIONS = 1);
		CREATE TABLE u AS SELECT k, b FROM t;`
	c.apply(t, nil, fmt.Sprintf(files, "a INT, b INT"))
	require.Contains(t, c.apply(t, nil, fmt.Sprintf(files, "b INT, c INT")), "change in place table T")
	stored := func(query *pb.Query) (ids []uint32) {
		for _, fragment := range query.Plan.Fragments {
			for _, n := range fragment.Nodes {
				ids = append(ids, n.GetMaterialize().GetColumnIds()...)
			}
		}
		return slices.Compact(slices.Sorted(slices.Values(ids)))
	}
	statement, err := syntax.Parse("CREATE OR REPLACE TABLE u AS SELECT k, b, c FROM t;", nil)
	require.NoError(t, err)
	change, err := plan.Compile(t.Context(), statement, c.catalog, nil, nil, c)
	require.NoError(t, err)
	before, after := stored(c.catalog.Queries["CTAS_U_0"]), stored(change.(*plan.Change).Catalog.PutQueries[0])
	require.Subset(t, after, before)
	require.Len(t, after, len(before)+1)
}
