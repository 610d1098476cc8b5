package main

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"

	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
	"github.com/sluice-sql/sluice/test/testbed"
)

// pollPause keeps the polling cheap. Workers report only twice a second.
const pollPause = 200 * time.Millisecond

// snapshot is what the tasks have committed, and where their inputs ended after that.
//
// A task commits its output with its position. So if every task of a pipeline is at the end of
// each input, shuffles and other queries' sinks included, nothing is on its way between them.
type snapshot struct {
	bySink map[string][]*pb.QueryDescription
	ends   kadm.ListedOffsets
}

func (r *round) snapshot(ctx context.Context, pipelines []*pipeline) (s snapshot, err error) {
	status, err := r.cluster.Status()
	if err != nil {
		return s, err
	}
	s.bySink = map[string][]*pb.QueryDescription{}
	for _, described := range status.Queries {
		s.bySink[described.Sink] = append(s.bySink[described.Sink], described)
	}
	topics := map[string]bool{r.sources[0].from: true}
	for _, p := range pipelines {
		for _, q := range p.queries {
			for _, described := range s.bySink[q.from] {
				for _, task := range described.Tasks {
					for _, position := range task.Report.GetPositions() {
						topics[position.Topic] = true
					}
				}
			}
		}
	}
	s.ends, err = r.admin.ListEndOffsets(ctx, slices.Collect(maps.Keys(topics))...)
	return s, err
}

// behind says why a query has not caught up. One that has been released must also hold nothing.
func (s snapshot) behind(q *query, released bool) error {
	if len(s.bySink[q.from]) != q.writers() {
		return fmt.Errorf("%s has %d writers", q.from, len(s.bySink[q.from]))
	}
	for _, described := range s.bySink[q.from] {
		if described.State != pb.QueryState_QUERY_STATE_RUNNING || len(described.Tasks) == 0 {
			return fmt.Errorf("%s is %s %q", described.Id, described.State, described.Errors)
		}
		for _, task := range described.Tasks {
			if len(task.Report.GetPositions()) == 0 || released && len(task.Report.Waits) > 0 {
				return fmt.Errorf("%s has not finished: %v", described.Id, task)
			}
			for _, position := range task.Report.Positions {
				if end, found := s.ends.Lookup(position.Topic, position.Partition); !found || end.Err != nil || position.Offset < end.Offset {
					return fmt.Errorf("%s is at %v of %d %s", described.Id, position, end.Offset, task.Report.AwaitedInput)
				}
			}
		}
	}
	return nil
}

// catchUp waits for the pipelines, and fails those that are stuck. With release, it then releases
// their queries one by one, so that no timeout closes a window whose rows are still held upstream.
func (r *round) catchUp(ctx context.Context, pipelines []*pipeline, release bool) error {
	released := map[*query]bool{}
	reasons := map[*pipeline]error{}
	err := r.cluster.Await(func() error {
		r.cluster.Sleep(pollPause)
		s, err := r.snapshot(ctx, pipelines)
		if err != nil {
			return err
		}
		pipelines = filter(pipelines, func(p *pipeline) bool {
			reasons[p] = r.advance(ctx, p, s, release, released)
			return reasons[p] != nil && len(p.faults) == 0
		})
		return testbed.Unless(len(pipelines) == 0, "%d pipelines have not caught up", len(pipelines))
	})
	for _, p := range pipelines {
		p.fail("it is stuck: %v: %v", err, reasons[p])
	}
	return ctx.Err()
}

// advance returns what a pipeline still has to do.
func (r *round) advance(ctx context.Context, p *pipeline, s snapshot, release bool, released map[*query]bool) error {
	for _, q := range p.queries {
		if err := s.behind(q, released[q]); err != nil {
			return err
		}
	}
	for _, q := range p.queries {
		if release && q.holds && !released[q] {
			released[q] = true
			r.exec(ctx, p, q.release())
			return errors.New("it has just been released")
		}
	}
	return nil
}
