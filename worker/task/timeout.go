package task

import (
	"maps"
	"slices"

	"github.com/sluice-sql/sluice/internal/kafka/record"
	"github.com/sluice-sql/sluice/proto/plannode"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
	"github.com/sluice-sql/sluice/worker/operator"
)

// listingPause keeps deadlines that are close together, as those of sessions are, from each costing a request.
const listingPause = 100

// timeouts lets the clock close windows, by Plan.idle_timeout_ms. All its times are in epoch milliseconds.
//
// Silence proves nothing: a broker or a task upstream may be down. So the task lists the ends of all
// its sources, processes all before them, and only then acts, as of the moment at which it asked.
type timeouts struct {
	timeout int64
	// waits and lastInput are parallel.
	waits     []operator.Wait
	lastInput []lastInput

	// listing, asked for at askedAt, is under way if it is not nil. The last one gave ends, as of listedAt.
	listing           <-chan record.Ends
	ends              record.Ends
	askedAt, listedAt int64
	// wakeAt is when the clock alone gives the task something to do, or operator.Never.
	wakeAt int64
}

// lastInput has the number of rows that a node has got, and since when it has got no more.
type lastInput struct{ rows, since int64 }

func newTimeouts(t *Task) *timeouts {
	if t.plan.IdleTimeoutMs == 0 || t.cfg.Now == nil || t.cfg.ListEnds == nil {
		return nil
	}
	if t.muted() && len(plannode.EventPath(t.plan)) > 0 {
		return nil // The rows that it released would be lost to the stream.
	}
	o := &timeouts{timeout: t.plan.IdleTimeoutMs, waits: t.pipeline.Waits(nil), wakeAt: operator.Never}
	if len(o.waits) == 0 {
		return nil
	}
	o.lastInput = slices.Repeat([]lastInput{{since: t.cfg.Now().UnixMilli()}}, len(o.waits))
	return o
}

// upstreamHeld returns the lowest ShuffleProgress.held_time among the task's senders.
func (t *Task) upstreamHeld() int64 {
	held := int64(operator.Never)
	for _, ranked := range t.merger.queuesOf(t.inputs) {
		if q, ok := ranked.queue.(*senderQueue); ok {
			if progress := q.sender.Progress(); progress != nil && progress.HeldTime != nil {
				held = min(held, *progress.HeldTime)
			}
		}
	}
	return held
}

// eachDue gives, for each wait, the moment at which it times out, and the stream time that it must not
// pass: the rows that joins before it still hold would be late.
func (o *timeouts) eachDue(held int64, visit func(i int, due, held int64)) {
	for i, w := range o.waits {
		due := int64(operator.Never)
		if from := max(o.lastInput[i].since, w.ClosesAt); w.ClosesAt <= held && from < operator.Never-o.timeout {
			due = from + o.timeout
		}
		visit(i, due, held)
		held = min(held, w.HeldTime)
	}
}

// observe notes the rows that have reached the nodes, and the answer to a listing.
func (o *timeouts) observe(pipeline *operator.Pipeline, now int64) {
	failed := false
	select {
	case ends := <-o.listing:
		o.listing, o.ends, o.listedAt, failed = nil, ends, o.askedAt, ends == nil
	default:
	}
	o.waits = pipeline.Waits(o.waits[:0])
	for i, w := range o.waits {
		// Producers that could not reach the broker either get a whole timeout to catch up.
		if failed || w.Rows != o.lastInput[i].rows {
			o.lastInput[i] = lastInput{w.Rows, now}
		}
	}
}

// timeOut releases the results whose timeout has passed, or takes a step towards that. It reports whether it released any.
func (t *Task) timeOut() (bool, error) {
	o, now := t.timeouts, t.cfg.Now().UnixMilli()
	o.observe(t.pipeline, now)
	var times []int64
	next := int64(operator.Never)
	o.eachDue(t.upstreamHeld(), func(i int, due, held int64) {
		if next = min(next, due); due <= o.listedAt {
			if times == nil {
				times = make([]int64, len(o.waits))
			}
			times[i] = min(o.listedAt-o.timeout, held)
		}
	})
	o.wakeAt = operator.Never
	switch next = max(next, o.askedAt+listingPause); {
	case times != nil:
		if t.caughtUp(o.ends) {
			return true, t.pipeline.TimeOut(times)
		}
	case o.listing != nil:
	case now < next:
		o.wakeAt = next
	default:
		sources := map[record.Partition]bool{}
		t.upstream(t.fragment, t.cfg.Partition, t.cfg.Partition+1, sources)
		if o.listing, o.askedAt = t.cfg.ListEnds(slices.Collect(maps.Keys(sources))), now; len(o.listing) > 0 {
			return t.timeOut()
		}
	}
	return false, nil
}

// Waits says what each node that holds results is waiting for.
func (t *Task) Waits() (waits []*pb.WindowWait) {
	for _, w := range t.pipeline.Waits(nil) {
		waits = append(waits, &pb.WindowWait{Node: w.Node, StreamTime: w.StreamTime, ClosesAt: w.ClosesAt})
	}
	if o := t.timeouts; o != nil {
		o.eachDue(t.upstreamHeld(), func(i int, due, held int64) {
			if waits[i].BehindJoin = o.waits[i].ClosesAt > held; due != operator.Never {
				waits[i].TimesOutAt = due
			}
		})
	}
	return slices.DeleteFunc(waits, func(w *pb.WindowWait) bool { return w.ClosesAt == operator.Never })
}

// TimeoutRunning reports whether part of an idle timeout has passed, which the task would wait for again if it were built anew.
func (t *Task) TimeoutRunning() bool {
	if o := t.timeouts; o != nil {
		for i, w := range o.waits {
			if w.ClosesAt != operator.Never && o.lastInput[i].since < t.cfg.Now().UnixMilli() {
				return true
			}
		}
	}
	return false
}
