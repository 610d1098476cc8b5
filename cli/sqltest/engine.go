package sqltest

import (
	"context"
	cryptorand "crypto/rand"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"github.com/sluice-sql/sluice/cli/sqltest/testcase"
	"github.com/sluice-sql/sluice/internal/data/deadletter"
	"github.com/sluice-sql/sluice/internal/eval/wasm"
	"github.com/sluice-sql/sluice/internal/format"
	"github.com/sluice-sql/sluice/internal/format/registry"
	"github.com/sluice-sql/sluice/internal/kafka/record"
	"github.com/sluice-sql/sluice/plan"
	"github.com/sluice-sql/sluice/plan/apply"
	"github.com/sluice-sql/sluice/plan/syntax"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
	"github.com/sluice-sql/sluice/worker/state"
)

// engine stands in for the coordinator and the broker of one case.
type engine struct {
	catalog  *pb.Catalog
	session  *pb.Session
	registry testcase.LenientRegistry
	state    *state.DB
	topics   map[string]*topic
	// path is that of the file that is running, beside which its modules are.
	path string
	// listed holds the case's topics that no statement has needed yet.
	listed []testcase.Topic
	// awaited holds the topics of a case's outputs. They exist already, unless shapesTopic says
	// that the running statement gives its topic a number of partitions.
	awaited     map[string]bool
	shapesTopic bool
	queries     []*query // oldest first
	// replay makes a new query read the records that its topics already have.
	replay bool
	// shake is nil unless the case is shaken.
	shake *rand.Rand
	// merging is the catalog as it would be if queries merged updates. Only a shaken case has one.
	merging  *pb.Catalog
	problems []string
	hops     int
	// clock is the time for idle timeouts, in epoch milliseconds. Only a script moves it.
	clock int64
}

type topic struct {
	info plan.TopicInfo
	// layout is that of the latest stream or table on the topic.
	layout  *pb.Topic
	records []record.Record
	// written holds the records that queries and statements wrote, as opposed to a case's inputs.
	written []record.Record
	// asserted counts the records that ASSERT has read.
	asserted int
}

func newEngine(disk state.Disk, shake *rand.Rand) *engine {
	return &engine{
		catalog:  &pb.Catalog{},
		session:  &pb.Session{Properties: map[string]string{"auto.offset.reset": "earliest", "cache.max.bytes.buffering": "0"}},
		registry: testcase.LenientRegistry{Memory: registry.NewMemory()},
		state:    state.Open(disk, math.MaxInt64),
		topics:   map[string]*topic{},
		awaited:  map[string]bool{},
		shake:    shake,
	}
}

// createDeadLetters creates the built-in stream, over a topic of the same name.
func (e *engine) createDeadLetters(ctx context.Context) error {
	e.topics[deadletter.Stream] = &topic{info: plan.TopicInfo{Partitions: 1}}
	return e.executeText(ctx, deadletter.CreateStream(deadletter.Stream))
}

func (e *engine) close() {
	for _, q := range e.queries {
		// The case has its verdict, and the state goes with the test's disk in any event.
		_ = q.runner.Drop()
	}
}

// DescribeTopic implements plan.Environment.
func (e *engine) DescribeTopic(_ context.Context, name string) (*plan.TopicInfo, error) {
	if e.topics[name] == nil && e.awaited[name] && !e.shapesTopic {
		e.topics[name] = &topic{info: plan.TopicInfo{Partitions: testcase.DefaultPartitions}}
	}
	if t := e.topics[name]; t != nil {
		info := t.info
		info.Partitions = max(info.Partitions, 1)
		return &info, nil
	}
	return nil, nil
}

// Registry implements plan.Environment.
func (e *engine) Registry() registry.Client { return e.registry }

// NewUID implements plan.Environment.
func (e *engine) NewUID() string { return strings.ToLower(cryptorand.Text()) }

// Now implements plan.Environment.
func (e *engine) Now() time.Time { return time.Now() }

// execute runs a statement. Only a refusal is a *syntax.Error.
func (e *engine) execute(ctx context.Context, statement syntax.Statement) error {
	if err := plan.AttachModule(statement, wasm.Beside(e.path)); err != nil {
		return err
	}
	if err := e.prepareTopics(statement); err != nil {
		return err
	}
	action, err := plan.Compile(ctx, statement, e.catalog, e.session, nil, e)
	if err != nil {
		return err
	}
	switch action := action.(type) {
	case *plan.SessionChange:
		e.session = action.Session
		return nil
	case *plan.Change:
		if err := e.planMerging(ctx, statement); err != nil {
			return err
		}
		return e.apply(ctx, action)
	case *plan.Insert:
		return e.insert(action)
	default:
		return fmt.Errorf("a test runs statements that define or insert, and this needs a server:\n%s", statement.Span().Excerpt())
	}
}

// CreateTopic implements apply.Topics.
func (e *engine) CreateTopic(_ context.Context, created plan.NewTopic) error {
	e.topics[created.Name] = &topic{info: plan.TopicInfo{Partitions: created.Partitions, Replicas: created.Replicas}}
	return nil
}

// DeleteTopic implements apply.Topics.
func (e *engine) DeleteTopic(name string) { delete(e.topics, name) }

func (e *engine) apply(ctx context.Context, change *plan.Change) (err error) {
	if change.Effect == pb.Effect_EFFECT_REBUILD {
		return syntax.Errorf(nil, "a rebuild needs a cluster").Suggest("test the new definition in a case of its own")
	}
	if e.catalog, err = apply.InMemory(ctx, change, e.catalog, e, e.registry); err != nil {
		return err
	}
	for _, source := range change.Catalog.GetPutSources() {
		e.topics[source.Topic.Name].layout = source.Topic
	}
	e.queries = slices.DeleteFunc(e.queries, func(q *query) bool {
		dropped := slices.Contains(change.Catalog.GetDropQueries(), q.def.Id)
		if dropped {
			err = errors.Join(err, q.runner.Drop())
		}
		return dropped
	})
	for _, def := range change.Catalog.GetPutQueries() {
		err = errors.Join(err, e.putQuery(def))
	}
	return err
}

func (e *engine) insert(insert *plan.Insert) error {
	encoder, err := format.NewRecordEncoder(insert.Topic, e.registry)
	if err != nil {
		return err
	}
	for _, row := range insert.Batch.Sel {
		var encoded format.Record
		_, err := encoder.Encode(nil, insert.Batch, int(row), &encoded)
		if err != nil {
			return syntax.Errorf(nil, "%w", err)
		}
		r := record.Record{Key: encoded.Key, Value: encoded.Value, Time: insert.Batch.Meta[row].Time, Headers: insert.Batch.Meta[row].Headers}
		if err := e.write(insert.Topic.Name, r); err != nil {
			return err
		}
	}
	return nil
}

// withProcessingLog adds what the queries skipped to a failure, which it often explains.
func (e *engine) withProcessingLog(err error) error {
	const shown = 5
	if len(e.problems) == 0 {
		return err
	}
	return fmt.Errorf("%w\nprocessing log (%d entries):\n  %s", err, len(e.problems), strings.Join(e.problems[:min(shown, len(e.problems))], "\n  "))
}
