package inspect

import (
	"context"
	"errors"
	"fmt"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/sluice-sql/sluice/internal/base/sleep"
	"github.com/sluice-sql/sluice/internal/format/registry"
	"github.com/sluice-sql/sluice/plan/syntax"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// poll runs check until it reports no mismatch, or fails with the last mismatch once the timeout has passed.
func poll(ctx context.Context, timeout *syntax.Duration, check func() (mismatch string, err error)) error {
	millis := int64(1000)
	if timeout != nil {
		millis = timeout.Millis
	}
	for start := time.Now(); ; {
		mismatch, err := check()
		if mismatch == "" || err != nil {
			return err
		}
		if time.Since(start).Milliseconds() >= millis {
			return status.Error(codes.FailedPrecondition, mismatch)
		}
		if err := sleep.For(ctx, 100*time.Millisecond); err != nil {
			return err
		}
	}
}

func existence(what string, exists bool) string {
	if exists {
		return what + " exists"
	}
	return what + " does not exist"
}

func asserted(what string, outcome *pb.AssertOutcome) *pb.StatementResult {
	return &pb.StatementResult{Message: existence(what, outcome.Exists) + ".", Detail: &pb.StatementResult_Assertion{Assertion: outcome}}
}

func (in *Inspector) assertTopic(ctx context.Context, s *syntax.AssertTopic) (*pb.StatementResult, error) {
	wanted := map[string]int64{}
	for _, property := range s.With {
		name := property.Name.Value
		if name != "PARTITIONS" && name != "REPLICAS" {
			return nil, syntax.Errorf(property.Name, "ASSERT TOPIC checks PARTITIONS and REPLICAS, not %s", name)
		}
		if property.Value.Kind != syntax.IntegerLiteral || property.Value.Int < 1 {
			return nil, syntax.Errorf(property.Value, "%s must be a positive integer", name)
		}
		wanted[name] = property.Value.Int
	}
	what := "Topic " + s.Topic.Value
	err := poll(ctx, s.Timeout, func() (string, error) {
		topic, err := in.Kafka.Topic(ctx, s.Topic.Value)
		switch exists := topic != nil; {
		case err != nil || (!exists && s.NotExists):
			return "", err
		case exists == s.NotExists:
			return existence(what, exists), nil
		case wanted["PARTITIONS"] != 0 && wanted["PARTITIONS"] != int64(topic.Partitions()):
			return fmt.Sprintf("%s has %d partitions, not %d", what, topic.Partitions(), wanted["PARTITIONS"]), nil
		case wanted["REPLICAS"] != 0 && wanted["REPLICAS"] != int64(replication(topic.Replicas)):
			return fmt.Sprintf("%s has %d replicas, not %d", what, replication(topic.Replicas), wanted["REPLICAS"]), nil
		default:
			return "", nil
		}
	})
	return asserted(what, &pb.AssertOutcome{Topic: s.Topic.Value, Exists: !s.NotExists}), err
}

// replication is a topic's replication factor, given the replicas of each partition.
func replication(replicas []int32) int32 {
	if len(replicas) == 0 {
		return 0
	}
	return replicas[0]
}

func (in *Inspector) assertSchema(ctx context.Context, s *syntax.AssertSchema) (*pb.StatementResult, error) {
	if in.Registry == nil {
		return nil, status.Error(codes.FailedPrecondition, "no schema registry is configured")
	}
	outcome := &pb.AssertOutcome{Subject: s.Subject.Value, Exists: !s.NotExists}
	what := "A schema"
	if outcome.Subject != "" {
		what += " with subject " + outcome.Subject
	}
	if s.ID != nil {
		if outcome.SchemaId = int32(s.ID.Int); int64(outcome.SchemaId) != s.ID.Int {
			return nil, syntax.Errorf(s.ID, "a schema id has 32 bits")
		}
		what += fmt.Sprintf(" with id %d", s.ID.Int)
	}
	err := poll(ctx, s.Timeout, func() (string, error) {
		var err error
		if outcome.Subject != "" {
			_, err = in.Registry.Latest(ctx, outcome.Subject)
		}
		if err == nil && s.ID != nil {
			_, err = in.Registry.ByID(ctx, outcome.Subject, int(s.ID.Int))
		}
		if err != nil && !errors.Is(err, registry.ErrNotFound) {
			return "", err
		}
		if exists := err == nil; exists != outcome.Exists {
			return existence(what, exists), nil
		}
		return "", nil
	})
	return asserted(what, outcome), err
}
