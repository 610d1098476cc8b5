package task

import (
	"cmp"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/sluice-sql/sluice/internal/base/varint"
	"github.com/sluice-sql/sluice/internal/data/deadletter"
	"github.com/sluice-sql/sluice/internal/data/vector"
	"github.com/sluice-sql/sluice/internal/kafka/record"
	"github.com/sluice-sql/sluice/proto/plannode"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
	"github.com/sluice-sql/sluice/worker/operator"
)

// heldLetters is the ledger of a muted task's dead letters. After the switch it writes those for whose records the
// query's topic of dead letters has none. Its keys are "topic:partition:offset", and an entry has for each letter:
//
//	uvarint  the partition to write
//	byte     1 if the key is null, plus 2 if the value is
//	the topic, the key, the value and the headers, each after its length
type heldLetters struct {
	*ledger
	// events has the nodes whose earlier rows have had their effect on a stream through the old version.
	events []*pb.Node
	// chosen says that the topic is the query's own.
	chosen bool
}

const nullKey, nullValue = 1, 2

func (t *Task) openHeldLetters() (h *heldLetters, err error) {
	chosen := t.plan.Settings.GetDeadLetters()
	h = &heldLetters{events: plannode.EventPath(t.plan), chosen: chosen.GetTopic() != ""}
	topic := cmp.Or(chosen.GetTopic(), t.cfg.DeadLetterTopic)
	if h.ledger, err = t.openLedger(letterLedgerStore, topic, max(chosen.GetPartitions(), 1)); err != nil {
		return nil, err
	}
	h.observe, h.settle = h.observeLetter, h.settleLetters
	return h, nil
}

// concerns reports whether a muted task has lost anything by leaving a row out.
func (h *heldLetters) concerns(meta vector.Meta) bool {
	return meta.Offset != operator.NoRecord && !slices.ContainsFunc(h.events, func(n *pb.Node) bool { return n.Id == uint32(meta.Scan) })
}

func letterKey(topic string, partition, offset any) []byte {
	return fmt.Appendf(nil, "%s:%v:%v", topic, partition, offset)
}

// hold keeps the letter for a source record.
func (h *heldLetters) hold(source vector.Meta, to record.Partition, r *record.Record) {
	var nulls byte
	if r.Key == nil {
		nulls |= nullKey
	}
	if r.Value == nil {
		nulls |= nullValue
	}
	slot := h.edit(letterKey(ScannedTopic(h.task.plan, source.Scan), source.Partition, source.Offset))
	entry := varint.AppendSized(append(binary.AppendUvarint(slot.Value(), uint64(to.Index)), nulls), to.Topic)
	slot.Set(varint.AppendSized(varint.AppendSized(varint.AppendSized(entry, r.Key), r.Value), r.Headers))
}

func (h *heldLetters) observeLetter(_ int32, r *record.Record) error {
	var key []byte
	if h.chosen {
		// A record's own headers come first, and may be those of an earlier letter.
		about := map[string]string{}
		for name, value := range r.Headers.All() {
			about[name] = string(value)
		}
		if about[queryHeader] == h.task.cfg.Query.Id {
			key = letterKey(about[topicHeader], about[partitionHeader], about[offsetHeader])
		}
	} else if l := new(deadletter.Letter); string(r.Key) == h.task.cfg.Query.Id && json.Unmarshal(r.Value, l) == nil {
		if l.Topic != nil && l.Partition != nil && l.Offset != nil {
			key = letterKey(*l.Topic, *l.Partition, *l.Offset)
		}
	}
	if key != nil && h.has(key) {
		h.store.Delete(h.entryKey(key))
	}
	return nil
}

func (h *heldLetters) settleLetters(_, entry []byte) error {
	for at := 0; at < len(entry); {
		var partition uint64
		var topic, headers []byte
		r := record.Record{Time: record.Now}
		partition, at = varint.Uint(entry, at)
		nulls := entry[at]
		topic, at = sizedAt(entry, at+1)
		r.Key, at = sizedAt(entry, at)
		r.Value, at = sizedAt(entry, at)
		headers, at = sizedAt(entry, at)
		if r.Headers = vector.Headers(headers); nulls&nullKey != 0 {
			r.Key = nil
		}
		if nulls&nullValue != 0 {
			r.Value = nil
		}
		h.task.cfg.Output.Write(record.Partition{Topic: string(topic), Index: int32(partition)}, &r)
	}
	return nil
}
