package kafka

import (
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/sluice-sql/sluice/internal/kafka/record"
)

// searchTime bounds how long a transaction goes on after its first refusal, to find the others.
const searchTime = 2 * time.Second

// RefusedError is the fault of a transaction in which a broker refused some records for what they are.
// Once TopicRules.Learn has had it, the next attempt can leave those out.
type RefusedError struct {
	first   error
	byTopic map[string][]refusal
}

func (e *RefusedError) Error() string { return e.first.Error() }
func (e *RefusedError) Unwrap() error { return e.first }

// refusal describes a record that a broker has refused.
type refusal struct {
	err         error
	fingerprint uint64
	size        int
	time        int64
	nullKey     bool
}

func isRefusal(err error) bool {
	return ownFault(err) && isAny(err, kerr.MessageTooLarge, kerr.RecordListTooLarge, kerr.InvalidTimestamp, kerr.InvalidRecord)
}

// findRefused takes the first batch, which the broker has refused. If it is clear which records are
// to blame, it notes those and drops the batch. Otherwise it halves the batch, to be sent again.
func (w *partitionWrite) findRefused() error {
	first := w.batcher.full[0]
	if first.count() > 1 && len(w.blamed) == 0 {
		return w.batcher.splitFirst(first.plainBytes / 2)
	}
	u := unpackers.Get().(*unpacker)
	defer u.release()
	records, err := u.unpack([]batch{first.batch}, 0)
	cause := fmt.Errorf("the broker refuses the record: %w", w.err)
	slices.Sort(w.blamed)
	before := len(w.refused)
	for i := range records {
		if _, blamed := slices.BinarySearch(w.blamed, int32(i)); blamed || len(records) == 1 {
			r := &records[i]
			w.refused = append(w.refused, refusal{cause, record.Fingerprint(r), r.Size(), r.Time, r.Key == nil})
		}
	}
	if len(w.refused) == before {
		return w.err
	}
	if before == 0 {
		w.refusedAt = time.Now()
	}
	w.batcher.full = w.batcher.full[1:]
	return err
}

// searchedEnough reports whether it is time to give up a transaction that has had a refusal.
func (w *partitionWrite) searchedEnough() bool {
	return len(w.refused) > 0 && time.Since(w.refusedAt) > searchTime
}

// refusals returns the error of a transaction that has had any, and makes it the fault of their outboxes.
func refusals(writes []*partitionWrite) error {
	refused := where(writes, func(w *partitionWrite) bool { return len(w.refused) > 0 })
	if len(refused) == 0 {
		return nil
	}
	first := refused[0]
	err := &RefusedError{fmt.Errorf("writing to %s partition %d: %w", first.to.Topic, first.to.Index, first.refused[0].err), map[string][]refusal{}}
	for _, w := range refused {
		err.byTopic[w.to.Topic] = append(err.byTopic[w.to.Topic], w.refused...)
		for _, o := range w.writers {
			o.fault = err
		}
	}
	return err
}
