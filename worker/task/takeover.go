package task

import (
	"cmp"

	"github.com/sluice-sql/sluice/proto/plannode"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// A query with a pb.Takeover carries on from another writer of its sink: its own earlier version, or a table that was dropped.
// While it is muted it drops a stream's records, and keeps a table's records and its dead letters in ledgers.
// Once it is not, it writes new results at once, and between them whatever the ledgers show to be missing or wrong.

// The stores of the ledgers, far past those of any plan's nodes.
const (
	rowLedgerStore    = 1 << 20
	letterLedgerStore = rowLedgerStore + 1
)

// takeover is a task's part in that. Its zero value has nothing to do.
type takeover struct {
	task *Task
	// rows is nil unless the task writes a table. Each is nil once it is done.
	rows    *heldRows
	letters *heldLetters
}

func (t *Task) openTakeover() (err error) {
	if t.cfg.Query.Takeover == nil {
		return nil
	}
	o := &t.takeover
	o.task = t
	if sink := plannode.Sink(t.fragment); sink.GetTable() {
		if o.rows, err = t.openHeldRows(sink); err != nil {
			return err
		}
	}
	if o.letters, err = t.openHeldLetters(); err != nil {
		return err
	}
	return o.save()
}

func (t *Task) muted() bool { return t.cfg.Query.Muted }

// standsStill reports whether the task must wait for the leader. One that is muted after it has
// written its sink comes from a backup that was made before the switch, and would lose results.
func (t *Task) standsStill() bool { return t.marker.stopped() || t.muted() && t.tookOver }

// step does a bounded part of the work, and reports whether it got anywhere.
func (o *takeover) step() (worked bool, err error) {
	if o.rows != nil && !o.rows.done() {
		// A new table must not delete the rows that it has yet to compute, nor those that it holds until its next commit.
		if m := &o.task.marker; o.task.muted() || m.Mark != nil && (!m.passed || m.news) {
			worked, err = o.rows.follow()
		} else {
			worked, err = o.rows.finish()
		}
	}
	if err != nil || o.letters == nil || o.letters.done() || o.task.muted() {
		return worked, err
	}
	if o.letters.empty() {
		o.letters.seal()
		return true, nil
	}
	more, err := o.letters.finish()
	return worked || more, err
}

// informed reports whether the task has read what the table's topic held when it was built, so that little is left for the switch.
func (o *takeover) informed() bool {
	return o.rows == nil || o.rows.reached(func(p followed) int64 { return p.firstEnd })
}

func (o *takeover) settling() bool {
	return (o.rows != nil || o.letters != nil && !o.letters.empty()) && !o.task.muted()
}

// save must come before each commit.
func (o *takeover) save() (err error) {
	if o.rows != nil {
		if err = o.rows.save(); o.rows.done() {
			o.rows = nil
		}
	}
	if o.letters != nil {
		if err = cmp.Or(err, o.letters.save()); o.letters.done() {
			o.letters = nil
		}
	}
	return err
}

func (o *takeover) close() {
	if o.rows != nil {
		o.rows.close()
	}
	if o.letters != nil {
		o.letters.close()
	}
}

// noteTakeover adds to a checkpoint what a rebuild needs of it.
func (t *Task) noteTakeover(checkpoint *pb.Checkpoint) error {
	checkpoint.Mark, checkpoint.AtLimit, checkpoint.TookOver = t.Standing().Mark, t.marker.atLimit, t.tookOver
	t.marker.news = false
	return t.takeover.save()
}
