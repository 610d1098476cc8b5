package deploy

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/sluice-sql/sluice/internal/base/lists"
	"github.com/sluice-sql/sluice/internal/base/sleep"
	"github.com/sluice-sql/sluice/plan/manifest"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

const (
	pollEvery = 200 * time.Millisecond
	// failingFor is how long a query may fail before a wait gives up. A task fails for a moment when a broker restarts.
	failingFor = 10 * time.Second
)

// ErrFailing says that a query which was waited for keeps failing.
var ErrFailing = errors.New("is failing")

// AwaitRebuilds waits until the queries that a step follows have switched and brought their topics up to date.
func (d *Deployer) AwaitRebuilds(ctx context.Context, step *manifest.Step, report Reporter) error {
	return d.await(ctx, lists.Map(step.After, func(id string) *watch { return &watch{id: id, switchOnly: true} }), report)
}

// Wait returns once each query of a plan that has run has processed what its sources held when those before it had done so.
// Unlike a lag of zero, that comes also under load.
func (d *Deployer) Wait(ctx context.Context, m *manifest.Manifest, p *manifest.Plan, report Reporter) error {
	var watches []*watch
	for _, step := range p.Steps {
		id := step.Summary.GetQueryId()
		if id != "" && step.Summary.GetAction() != pb.ApplyStep_ACTION_DROP && !slices.ContainsFunc(watches, func(w *watch) bool { return w.id == id }) {
			watches = append(watches, &watch{id: id})
		}
	}
	if err := d.await(ctx, watches, report); err != nil {
		return err
	}
	// A rebuild also ends when it is cancelled.
	again, err := d.plan(ctx, m)
	if err != nil {
		return err
	}
	if i := slices.IndexFunc(again.Steps, (*manifest.Step).Changes); i >= 0 {
		return status.Errorf(codes.FailedPrecondition, "%s has been changed meanwhile, and no longer matches the files", again.Steps[i].Summary.GetSubject())
	}
	return nil
}

// watch follows one query.
type watch struct {
	id         string
	switchOnly bool
	// fragment is the first whose tasks have not reached the ends of their topics. Ends has those, once they are known.
	fragment uint32
	ends     map[string][]int64

	query        *pb.QueryDescription
	failingSince time.Time
	reported     string
	done         bool
}

func (d *Deployer) await(ctx context.Context, watches []*watch, report Reporter) error {
	for len(watches) > 0 {
		queries, err := d.Leadership.Observe(ctx, lists.Map(watches, func(w *watch) string { return w.id }), true)
		if err != nil {
			return err
		}
		for _, w := range watches {
			i := slices.IndexFunc(queries, func(q *pb.QueryDescription) bool { return q.Id == w.id })
			if i < 0 {
				return status.Errorf(codes.FailedPrecondition, "query %s has been dropped meanwhile", w.id)
			}
			w.query = queries[i]
		}
		for _, w := range watches {
			text, err := d.advance(ctx, w, watches)
			if err == nil && text != w.reported {
				w.reported = text
				err = report(&pb.ApplyResponse{Event: &pb.ApplyResponse_Progress{Progress: &pb.ApplyProgress{QueryId: w.id, Text: text, Done: w.done}}})
			}
			if err != nil {
				return err
			}
		}
		if watches = slices.DeleteFunc(watches, func(w *watch) bool { return w.done }); len(watches) > 0 {
			if err := sleep.For(ctx, pollEvery); err != nil {
				return err
			}
		}
	}
	return nil
}

// advance says what a query is doing, and marks the watch as done if there is no more to wait for.
func (d *Deployer) advance(ctx context.Context, w *watch, all []*watch) (string, error) {
	q := w.query
	// A rebuild may be the repair of a version that fails.
	if failures := cmp.Or(q.Rebuild.GetNext(), q).Errors; len(failures) == 0 {
		w.failingSince = time.Time{}
	} else if w.failingSince = cmp.Or(w.failingSince, time.Now()); time.Since(w.failingSince) > failingFor {
		return "", fmt.Errorf("query %s %w: %s", w.id, ErrFailing, failures[0])
	}
	switch {
	case q.State == pb.QueryState_QUERY_STATE_PAUSED && q.Rebuild.GetNext() == nil: // Its topic gets any differences after RESUME.
		w.done = true
		return "paused", nil
	case q.Rebuild != nil:
		w.fragment, w.ends = 0, nil
		return pb.RebuildText(q), nil
	case len(q.Errors) > 0:
		return "failing: " + q.Errors[0], nil
	case q.State != pb.QueryState_QUERY_STATE_RUNNING:
		return "starting", nil
	case w.switchOnly:
		w.done = true
		return "switched", nil
	}
	// The queries are in the order of the plan, so that those which feed each other in a loop do not wait for each other.
	for _, other := range all[:slices.Index(all, w)] {
		if !other.done && slices.Contains(q.Sources, other.query.Sink) {
			return "waits for " + other.id, nil
		}
	}
	left, err := d.left(ctx, w)
	if w.done = left == 0; w.done {
		return "caught up", err
	}
	text := fmt.Sprintf("has %d offsets left", max(left, q.Lag))
	for _, task := range q.Tasks {
		if awaited := task.Report.GetAwaitedInput(); awaited != "" {
			return text + "; it waits for " + awaited, nil
		}
	}
	return text, nil
}

// left counts the offsets that the first fragment to be behind has yet to commit. The fragments are taken
// in turn, since only once one has caught up do the ends of its shuffles cover all that it has read.
func (d *Deployer) left(ctx context.Context, w *watch) (left int64, err error) {
	for ; ; w.fragment, w.ends = w.fragment+1, nil {
		tasks := slices.DeleteFunc(slices.Clone(w.query.Tasks), func(t *pb.TaskStatus) bool { return t.Task.GetFragment() != w.fragment })
		if len(tasks) == 0 {
			return 0, nil
		}
		if w.ends == nil {
			w.ends = map[string][]int64{}
		}
		for _, task := range tasks {
			for _, p := range task.Report.GetPositions() {
				if w.ends[p.Topic] == nil {
					if w.ends[p.Topic], err = d.endsOf(ctx, p.Topic); err != nil {
						return 0, err
					}
				}
				if ends := w.ends[p.Topic]; int(p.Partition) < len(ends) {
					left += max(ends[p.Partition]-p.Offset, 0)
				}
			}
		}
		if left > 0 {
			return left, nil
		}
	}
}

func (d *Deployer) endsOf(ctx context.Context, name string) ([]int64, error) {
	topic, err := d.Kafka.ExistingTopic(ctx, name)
	if err != nil {
		return nil, err
	}
	return d.Kafka.EndOffsets(ctx, topic)
}
