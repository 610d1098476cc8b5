package manifest

import (
	"context"
	"errors"
	"math"

	"github.com/sluice-sql/sluice/internal/format/registry"
	"github.com/sluice-sql/sluice/plan"
)

// world is an environment as the steps so far will leave it. It only reads the real one.
type world struct {
	plan.Environment
	// topics has those that have been looked up, created or deleted. One that does not exist is nil.
	topics map[string]*plan.TopicInfo
	// created has the topics that are not real yet.
	created map[string]bool
	schemas registry.Client
}

func newWorld(env plan.Environment) *world {
	w := &world{Environment: env, topics: map[string]*plan.TopicInfo{}, created: map[string]bool{}}
	if client := env.Registry(); client != nil {
		w.schemas = &schemas{Client: client, added: registry.NewMemory()}
	}
	return w
}

func (w *world) DescribeTopic(ctx context.Context, name string) (*plan.TopicInfo, error) {
	if info, known := w.topics[name]; known {
		return info, nil
	}
	info, err := w.Environment.DescribeTopic(ctx, name)
	if err == nil {
		w.topics[name] = info
	}
	return info, err
}

func (w *world) CreateTopic(_ context.Context, topic plan.NewTopic) error {
	w.topics[topic.Name] = plan.NewTopicInfo(topic.Partitions, topic.Replicas, topic.Configs)
	w.created[topic.Name] = true
	return nil
}

func (w *world) DeleteTopic(name string) { w.topics[name] = nil }

func (w *world) Registry() registry.Client { return w.schemas }

func (w *world) Positions() plan.Positions {
	if found := w.Environment.Positions(); found != nil {
		return positions{found, w}
	}
	return nil
}

// withoutPositions keeps the planner from looking at the records that topics have.
type withoutPositions struct{ plan.Environment }

func (withoutPositions) Positions() plan.Positions { return nil }

// positions answers for created topics as for empty ones.
type positions struct {
	plan.Positions
	world *world
}

func (p positions) Extent(ctx context.Context, topic string) (plan.Extent, error) {
	if !p.world.created[topic] {
		return p.Positions.Extent(ctx, topic)
	}
	partitions := p.world.topics[topic].Partitions
	return plan.Extent{First: make([]int64, partitions), End: make([]int64, partitions)}, nil
}

func (p positions) AtTime(ctx context.Context, topic string, millis int64) ([]int64, error) {
	if p.world.created[topic] {
		return nil, nil
	}
	return p.Positions.AtTime(ctx, topic, millis)
}

func (p positions) Committed(ctx context.Context, group, topic string) ([]int64, error) {
	if p.world.created[topic] {
		return nil, nil
	}
	return p.Positions.Committed(ctx, group, topic)
}

// schemas lays the versions that the steps will register over a registry.
type schemas struct {
	registry.Client
	added *registry.Memory
	count int
}

func (s *schemas) Register(ctx context.Context, subject string, schema *registry.Schema) (int, error) {
	if id, err := s.Find(ctx, subject, schema); !errors.Is(err, registry.ErrNotFound) {
		return id, err
	}
	numbered := *schema
	numbered.ID = math.MaxInt32 - s.count // No real registry has got that far.
	s.count++
	return s.added.Put(subject, &numbered), nil
}

func (*schemas) Delete(context.Context, string) error { return nil }

func (s *schemas) Find(ctx context.Context, subject string, schema *registry.Schema) (int, error) {
	if id, err := s.added.Find(ctx, subject, schema); err == nil {
		return id, nil
	}
	return s.Client.Find(ctx, subject, schema)
}

func (s *schemas) ByID(ctx context.Context, subject string, id int) (*registry.Schema, error) {
	if schema, err := s.added.ByID(ctx, subject, id); err == nil {
		return schema, nil
	}
	return s.Client.ByID(ctx, subject, id)
}

func (s *schemas) Latest(ctx context.Context, subject string) (*registry.Schema, error) {
	if schema, err := s.added.Latest(ctx, subject); err == nil {
		return schema, nil
	}
	return s.Client.Latest(ctx, subject)
}

func (s *schemas) History(ctx context.Context, subject string) ([]*registry.Schema, error) {
	versions, err := s.Client.History(ctx, subject)
	return append(versions, s.added.Versions(subject)...), err
}
