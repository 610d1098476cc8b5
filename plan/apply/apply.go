// Package apply carries out a [plan.Change], whose steps have a fixed order: create the topics,
// register the schemas, change the catalog, and delete the topics and subjects.
//
// A coordinator calls [Prepare] and commits the rest through its metastore. Tools that have no
// cluster call [InMemory].
package apply

import (
	"context"

	"github.com/sluice-sql/sluice/internal/format"
	"github.com/sluice-sql/sluice/internal/format/registry"
	"github.com/sluice-sql/sluice/plan"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// TopicCreator creates the topics that a change asks for.
type TopicCreator interface {
	CreateTopic(context.Context, plan.NewTopic) error
}

// Topics stands in for a broker.
type Topics interface {
	TopicCreator
	DeleteTopic(name string)
}

// Prepare takes the steps that come before the catalog changes. They can be repeated.
func Prepare(ctx context.Context, change *plan.Change, topics TopicCreator, schemas registry.Client) error {
	for _, topic := range change.CreateTopics {
		if err := topics.CreateTopic(ctx, topic); err != nil {
			return err
		}
	}
	for _, serde := range change.Register {
		if err := format.Register(ctx, schemas, serde); err != nil {
			return err
		}
	}
	return nil
}

// InMemory takes every step and returns the new catalog, as it is once a rebuild has switched. With an error it returns the old one.
func InMemory(ctx context.Context, change *plan.Change, catalog *pb.Catalog, topics Topics, schemas registry.Client) (*pb.Catalog, error) {
	if err := Prepare(ctx, change, topics, schemas); err != nil {
		return catalog, err
	}
	changed, err := plan.Apply(catalog, change.Catalog)
	if err != nil {
		return catalog, err
	}
	if change.Effect == pb.Effect_EFFECT_REBUILD {
		if changed, err = plan.Apply(changed, plan.Switch(changed, changed.Queries[change.QueryID])); err != nil {
			return catalog, err
		}
	}
	for _, name := range change.DeleteTopics {
		topics.DeleteTopic(name)
	}
	for _, subject := range change.DeleteSubjects {
		if err := schemas.Delete(ctx, subject); err != nil {
			return catalog, err
		}
	}
	return changed, nil
}
