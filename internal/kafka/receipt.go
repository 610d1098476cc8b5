package kafka

import "github.com/sluice-sql/sluice/internal/kafka/record"

// Receipt makes the value of a record that says where an outbox's records went in a topic.
type Receipt func(topicID []byte, written []record.Range) ([]byte, error)

type receipt struct {
	topic string
	to    record.Partition
	value Receipt

	topicID []byte
	written []record.Range
}

// AddReceipt has the outbox's commit write one more record, once Kafka has given offsets to those for the topic.
// It is in the same transaction, and value is called on the goroutine that commits.
func (o *Outbox) AddReceipt(topic string, to record.Partition, value Receipt) {
	o.receipt = &receipt{topic: topic, to: to, value: value}
}

// writeReceipts puts the receipts into their outboxes, which have been delivered, and returns those that had one.
func writeReceipts(outboxes []*Outbox) (refilled []*Outbox, err error) {
	for _, o := range outboxes {
		r := o.receipt
		if r == nil {
			continue
		}
		value, err := r.value(r.topicID, r.written)
		if err != nil {
			return nil, err
		}
		o.Write(r.to, &record.Record{Value: value, Time: record.Now})
		// LastOffset stays that of the outbox's own last record.
		o.receipt, o.last = nil, nil
		refilled = append(refilled, o)
	}
	return refilled, nil
}

// owners says whose the records of a partitionWrite are, in the order of its full batches and of its open one.
type owners struct{ full, open []ownedRun }

type ownedRun struct {
	outbox *Outbox
	extent *Extent
	count  int
}

// add follows batcher.absorb: an outbox's full batches go before all that is still open.
func (w *owners) add(o *Outbox, b *batcher) {
	count := 0
	b.extent = Extent{Bytes: int64(len(b.open))}
	for i := range b.full {
		count, b.extent.Bytes = count+b.full[i].count(), b.extent.Bytes+int64(len(b.full[i].data))
	}
	if count > 0 {
		w.full = append(w.full, ownedRun{o, &b.extent, count})
	}
	w.open = append(w.open, ownedRun{o, &b.extent, int(b.count)})
}

// seal notes that all but the last few open records are now in full batches.
func (w *owners) seal(stillOpen int) {
	count := -stillOpen
	for _, run := range w.open {
		count += run.count
	}
	takeRuns(&w.open, count, func(run ownedRun) { w.full = append(w.full, run) })
}

// place notes the offsets that Kafka has given to the next records.
func (w *owners) place(write *partitionWrite, offset int64, count int) {
	takeRuns(&w.full, count, func(run ownedRun) {
		placed := record.Range{Partition: write.to.Index, From: offset, To: offset + int64(run.count)}
		offset, run.extent.End = placed.To, placed.To
		if r := run.outbox.receipt; r != nil && r.topic == write.to.Topic {
			r.topicID, r.written = write.route.topicID[:], append(r.written, placed)
		}
	})
}

// takeRuns removes the first count records, and visits their runs.
func takeRuns(runs *[]ownedRun, count int, visit func(ownedRun)) {
	for count > 0 {
		first := &(*runs)[0]
		taken := min(first.count, count)
		if taken > 0 {
			visit(ownedRun{first.outbox, first.extent, taken})
		}
		count -= taken
		if first.count -= taken; first.count == 0 {
			*runs = (*runs)[1:]
		}
	}
}
