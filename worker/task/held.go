package task

import (
	"math"

	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
	"github.com/sluice-sql/sluice/worker/operator"
	"github.com/sluice-sql/sluice/worker/shuffle"
)

// An outer join pads a row, and EMIT FINAL gives a result, long after the row's time. So each task tells its readers
// the earliest time that it still holds, and their windows and joins do not pass it.

func (in *shuffleInput) held() (time int64, canHold bool) {
	time = operator.Never
	for _, sender := range in.reader.Senders() {
		if held, can := shuffle.HeldBy(sender.Progress(), sender.Idle(nil)); can {
			time, canHold = min(time, held), true
		}
	}
	return time, canHold
}

func (in *scanInput) held() (time int64, canHold bool) {
	time = operator.Never
	if in.chained == nil {
		return time, false
	}
	in.chained.processed(in.left())
	for _, sender := range in.chained.reader.Senders() {
		if held, can := sender.Held(); can {
			time, canHold = min(time, held), true
		}
	}
	return time, canHold
}

// heldBefore is input.held for a leaf, which has several inputs if its source has gained partitions.
func (t *Task) heldBefore(leaf int) (time int64, canHold bool) {
	time = operator.Never
	for _, in := range t.inputs {
		if in.leaf().index != leaf {
			continue
		}
		if held, can := in.held(); can {
			time, canHold = min(time, held), true
		}
	}
	return time, canHold
}

// passTimes tells the pipeline what its inputs hold back and how far they have got, as of the rows that
// have been taken. It reports whether that may release results.
func (t *Task) passTimes() (moved bool, err error) {
	for leaf := range t.batches {
		if held, canHold := t.heldBefore(leaf); canHold {
			moved = t.pipeline.Hold(leaf, held) || moved
		}
	}
	// With one task, the node sees all the rows itself.
	if t.pipeline.Follows() && t.fragment.Partitions > 1 || t.pipeline.WaitsTwice() {
		reached := t.sendersTime()
		t.merger.time = max(t.merger.time, reached)
		moved = t.pipeline.Reach(reached) || moved
	}
	if time := t.marker.GetTime(); time > 0 && t.inputsAtMark() {
		moved = t.pipeline.Reach(time) || moved
	}
	return moved, t.warnReaders()
}

// sendersTime returns the latest time that a sender has reached and before which no row is on its way to this
// task. It passes the task's own rows when its keys are quiet.
func (t *Task) sendersTime() int64 {
	latest := int64(math.MinInt64)
	for _, in := range t.inputs {
		shuffled, ok := in.(*shuffleInput)
		if !ok || shuffled.base.trails {
			continue
		}
		reached := int64(math.MinInt64)
		for _, sender := range shuffled.reader.Senders() {
			reached = max(reached, sender.Progress().GetTime())
		}
		for _, q := range t.timedQueues() {
			if next, hasRow := q.head(); hasRow {
				reached = min(reached, next)
			} else if !q.feedback && !q.idle(shuffled.reader.Ends()) {
				reached = min(reached, q.reached())
			}
		}
		latest = max(latest, reached)
	}
	return latest
}

// warnReaders sends progress that promises nothing ahead of the task's first rows, since readers must not take those to be in order.
func (t *Task) warnReaders() error {
	if t.warned || !t.pipeline.CanHold() {
		return nil
	}
	for _, w := range t.writers {
		if err := w.Flush(w.wanted(&pb.ShuffleProgress{HeldTime: new(int64)})); err != nil {
			return err
		}
	}
	t.warned, t.dirty = true, t.dirty || t.sendsProgress()
	return nil
}

// heldTime returns the task's own ShuffleProgress.held_time.
func (t *Task) heldTime() *int64 {
	if !t.pipeline.CanHold() {
		return nil
	}
	held := t.pipeline.HeldTime()
	return &held
}
