package task

import (
	"github.com/sluice-sql/sluice/internal/base/limits"
	"github.com/sluice-sql/sluice/internal/kafka/record"
)

// rowFramingBytes is room in an internal topic's record for what goes with a row: the rest of its block or page.
const rowFramingBytes = 256 << 10

// destination is a topic that the task writes, with its rules as they were last known.
type destination struct {
	name  string
	rules record.Rules
}

// destination returns a topic that has the max.message.bytes given, if the task has no way to ask.
func (t *Task) destination(name string, batchBytes int) *destination {
	if t.cfg.Rules == nil {
		return &destination{name, record.Rules{BatchBytes: batchBytes}}
	}
	return &destination{name, t.cfg.Rules(name)}
}

// admit returns why the topic would refuse a record, or nil. It makes sure that the rules still say so.
func (t *Task) admit(to *destination, r *record.Record, now int64) error {
	err := to.rules.Check(r, now)
	if err != nil && t.cfg.Rules != nil {
		to.rules = t.cfg.Rules(to.name)
		err = to.rules.Check(r, now)
	}
	return err
}

// rulesTime returns the time by which to apply the rules of topics.
func (t *Task) rulesTime() int64 { return t.cfg.Clock().UnixMilli() }

// rowLimit returns the size of the largest row for an internal topic, one of whose records may hold so many rows.
func (t *Task) rowLimit(topic string, rows int) int {
	to := t.destination(topic, limits.InternalBatchBytes)
	return min((to.rules.MaxSize()-rowFramingBytes)/rows, limits.RowBytes)
}
