// Package plantest compiles SQL for the tests of packages that only ever see plans.
package plantest

import (
	"context"
	"crypto/rand"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/sluice-sql/sluice/internal/format/registry"
	"github.com/sluice-sql/sluice/plan"
	"github.com/sluice-sql/sluice/plan/apply"
	"github.com/sluice-sql/sluice/plan/syntax"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// Planner is a catalog and a session. The zero value is empty.
type Planner struct {
	// Module is the content of any file that a CREATE FUNCTION names.
	Module []byte
	// Topics has the partitions of each topic that a statement has asked for.
	Topics  map[string]int32
	Schemas registry.Client
	catalog *pb.Catalog
	session *pb.Session
}

// Query runs statements that are separated by semicolons, and returns the query of the last, if it has one.
func (p *Planner) Query(t testing.TB, statements string) *pb.Query {
	t.Helper()
	switch action := p.run(t, statements).(type) {
	case *plan.Change:
		return p.catalog.GetQueries()[action.QueryID]
	case *plan.Push:
		return action.Query
	default:
		return nil
	}
}

// Pull compiles a pull query of a table.
func (p *Planner) Pull(t testing.TB, statement string) *pb.PullPlan {
	t.Helper()
	return p.run(t, statement).(*plan.Pull).Plan
}

// Batch compiles a pull query that one worker computes.
func (p *Planner) Batch(t testing.TB, statement string) (*pb.Query, *pb.BatchPlan) {
	t.Helper()
	push := p.run(t, statement).(*plan.Push)
	return push.Query, push.Batch
}

func (p *Planner) run(t testing.TB, statements string) (action plan.Action) {
	t.Helper()
	if p.Topics == nil {
		p.Topics, p.catalog = map[string]int32{}, new(pb.Catalog)
		p.session = &pb.Session{Properties: map[string]string{"auto.offset.reset": "earliest"}}
	}
	for text := range strings.SplitSeq(statements, ";") {
		if strings.TrimSpace(text) == "" {
			continue
		}
		statement, err := syntax.Parse(text, nil)
		require.NoError(t, err, text)
		if err := plan.AttachModule(statement, func(string) ([]byte, error) { return p.Module, nil }); err != nil {
			t.Fatal(err)
		}
		action, err = plan.Compile(t.Context(), statement, p.catalog, p.session, nil, environment{p})
		require.NoError(t, err, text)
		switch action := action.(type) {
		case *plan.SessionChange:
			p.session = action.Session
		case *plan.Change:
			p.catalog, err = apply.InMemory(t.Context(), action, p.catalog, environment{p}, p.Schemas)
			require.NoError(t, err, text)
		}
	}
	return action
}

type environment struct{ *Planner }

func (e environment) DescribeTopic(_ context.Context, name string) (*plan.TopicInfo, error) {
	if partitions, exists := e.Topics[name]; exists {
		return &plan.TopicInfo{Partitions: partitions}, nil
	}
	return nil, nil
}

func (e environment) CreateTopic(_ context.Context, topic plan.NewTopic) error {
	e.Topics[topic.Name] = topic.Partitions
	return nil
}

func (e environment) DeleteTopic(name string) { delete(e.Topics, name) }

func (e environment) Registry() registry.Client { return e.Schemas }
func (environment) Positions() plan.Positions   { return nil }
func (environment) NewUID() string              { return strings.ToLower(rand.Text()[:10]) }
func (environment) Now() time.Time              { return time.Now() }
