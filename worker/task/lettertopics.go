package task

import (
	"encoding/json"
	"fmt"
	"strconv"

	"github.com/sluice-sql/sluice/internal/base/limits"
	"github.com/sluice-sql/sluice/internal/data/deadletter"
	"github.com/sluice-sql/sluice/internal/data/rowerror"
	"github.com/sluice-sql/sluice/internal/data/vector"
	"github.com/sluice-sql/sluice/internal/kafka/record"
	"github.com/sluice-sql/sluice/worker/operator"
)

// The headers that say whose letter a record of a query's own topic is, and for which record.
const (
	queryHeader     = "sluice.error.query"
	topicHeader     = "sluice.error.topic"
	partitionHeader = "sluice.error.partition"
	offsetHeader    = "sluice.error.offset"
)

var letterMark = vector.Headers(vector.AppendHeader(nil, deadletter.Header, []byte{}))

// keep writes a letter. Letters get the present time, or retention could remove that of an old record at once.
func (d *deadLetters) keep(l *letter) error {
	if d.task.plan.Settings.GetDeadLetters().GetTopic() != "" {
		if d.writeChosen(l) == nil {
			return nil
		}
		// The query's own topic gets the position, and the cluster's, which takes more, the content.
		if err := d.writeChosen(&letter{reason: l.reason, meta: l.meta, err: l.err, holds: deadletter.HoldsNothing, Record: record.Record{Time: l.Time}}); err != nil {
			return err
		}
	}
	if d.task.cfg.DeadLetterTopic == "" || fromLetter(l.meta.Headers) {
		return nil
	}
	return d.writeBuiltIn(l)
}

// fromLetter reports whether a row was made from a record of the cluster's topic. That record is
// still there, and a letter for it could come back to the query without end.
func fromLetter(headers vector.Headers) bool {
	for name := range headers.All() {
		if name == deadletter.Header {
			return true
		}
	}
	return false
}

func (d *deadLetters) writeBuiltIn(l *letter) error {
	t := d.task
	content := deadletter.Letter{Reason: string(l.reason), Message: rowerror.Text(l.err), Time: l.Time, Content: l.holds, Key: l.Key, Value: l.Value}
	if l.meta.Offset != operator.NoRecord {
		content.Topic, content.Partition, content.Offset = new(ScannedTopic(t.plan, l.meta.Scan)), &l.meta.Partition, &l.meta.Offset
	}
	for name, data := range l.Headers.All() {
		content.Headers = append(content.Headers, deadletter.RecordHeader{Name: name, Data: data})
	}
	value, err := json.Marshal(&content)
	if err != nil {
		return err
	}
	if d.builtIn == nil {
		d.builtIn = t.destination(t.cfg.DeadLetterTopic, limits.InternalBatchBytes)
	}
	return d.write(l, d.builtIn, 0, record.Record{Key: []byte(t.cfg.Query.Id), Value: value, Headers: letterMark})
}

// writeChosen writes to the query's DEAD_LETTER_TOPIC: the record's own headers, and then those that describe the error.
func (d *deadLetters) writeChosen(l *letter) error {
	t, to := d.task, d.task.plan.Settings.DeadLetters
	d.headers = append(d.headers[:0], l.Headers...)
	add := func(name, value string) { d.headers = vector.AppendHeader(d.headers, name, []byte(value)) }
	add(queryHeader, t.cfg.Query.Id)
	add("sluice.error.reason", string(l.reason))
	add("sluice.error.message", rowerror.Text(l.err))
	if l.meta.Offset != operator.NoRecord {
		add(topicHeader, ScannedTopic(t.plan, l.meta.Scan))
		add(partitionHeader, strconv.Itoa(int(l.meta.Partition)))
		add(offsetHeader, strconv.FormatInt(l.meta.Offset, 10))
	}
	add("sluice.error.timestamp", strconv.FormatInt(l.Time, 10))
	add("sluice.error.content", l.holds)
	if d.chosen == nil {
		d.chosen = t.destination(to.Topic, record.DefaultBatchBytes)
	}
	return d.write(l, d.chosen, l.meta.Partition%to.Partitions, record.Record{Key: l.Key, Value: l.Value, Headers: vector.Headers(d.headers)})
}

func (d *deadLetters) write(l *letter, to *destination, partition int32, r record.Record) error {
	r.Time = d.task.rulesTime()
	if err := d.task.admit(to, &r, r.Time); err != nil {
		return fmt.Errorf("topic %s cannot keep its dead letter: %w", to.name, err)
	}
	r.Time = record.Now
	if place := (record.Partition{Topic: to.name, Index: partition}); d.task.muted() {
		d.task.takeover.letters.hold(l.meta, place, &r)
	} else {
		d.task.cfg.Output.Write(place, &r)
	}
	return nil
}
