package operator

import (
	"bytes"
	"slices"

	"github.com/sluice-sql/sluice/internal/data/vector"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
	"github.com/sluice-sql/sluice/worker/state"
)

// The stores of a ForeignKeyRight node:
//
//	0  right key   time (8 bytes), right_columns
//	2  right key   a list of left keys, ranked by partition<<40 | subscription
//	3  0x00        a list of the right keys whose fan-out is unfinished, in order of arrival
//	4  right key   that fan-out's next rank (8 bytes), and its cause's time (8),
//	               offset (8), partition (4), scan (4) and headers
const (
	subscriberStore = 2
	backlogStore    = 3
	cursorStore     = 4

	subscriptionBits = 40

	// fanOutBytes bounds what changes on the right send in one Step or Resume.
	fanOutBytes = 4 << 20
	// responseBytes is about what a response takes beside its key and columns.
	responseBytes = 32
	// A fan-out of up to this many rows goes in the order of the left keys, not of their arrival.
	sortedFanOut = 64
)

var backlogKey = []byte{0}

type subscriber struct {
	rank    int64
	leftKey []byte
}

type foreignKeyRight struct {
	*nodeScope
	table, cursors       *state.Store
	subscribers, backlog *state.List
	missed               *recentMisses
	// keys has the requests' foreign keys, then the table's keys.
	keys    [2]keyBatch
	columns picker
	out     *output
	spent   int
	due     []subscriber
	value   []byte
	cursor  []byte
}

func newForeignKeyRight(s *nodeScope, spec *pb.ForeignKeyRight) *foreignKeyRight {
	j := &foreignKeyRight{
		nodeScope: s, table: s.store(rowStore), cursors: s.store(cursorStore), subscribers: s.store(subscriberStore).List(), backlog: s.store(backlogStore).List(),
		keys:    [2]keyBatch{keysAt(firstColumns(len(spec.RightKeys))), keysAt(spec.RightKeys)},
		columns: picker{positions: spec.RightColumns}, out: s.output(),
	}
	j.missed = s.recentMisses(right, spec.RightKeys, j.table)
	s.pipeline.unfinished = append(s.pipeline.unfinished, func() bool { return j.backlog.Open(backlogKey) })
	return j
}

func (j *foreignKeyRight) load(input int, b *vector.Batch) {
	j.keys[input].load(b)
	j.subscribers.Store().Prefetch(j.keys[input].keys)
	if input == right {
		j.columns.load(b)
		j.table.PrefetchWrites(j.keys[input].keys)
	} else {
		j.table.Prefetch(j.keys[input].keys)
	}
}

func (j *foreignKeyRight) row(input int, b *vector.Batch, at int) {
	row, key := int(b.Sel[at]), j.keys[input].keys[at]
	if input != right {
		request, err := parseMessage(b.Columns[len(b.Columns)-1].Texts[row])
		if j.pipeline.fail(err); err == nil {
			j.serve(key, &request, &b.Meta[row])
		}
		return
	}
	if value, ok := j.tableChange(&j.keys[right], &j.columns, b, row, &j.value); ok {
		j.table.Overwrite(key, value)
		if next, done := j.fanOut(key, value, 0, &b.Meta[row]); !done {
			j.postpone(key, next, &b.Meta[row])
		}
	}
}

func (j *foreignKeyRight) serve(key []byte, m *message, cause *vector.Meta) {
	subscribers, rank := j.subscribers, m.partition<<subscriptionBits|m.subscription
	switch {
	case m.flags == subscribe:
		subscribers.Edit(key)
		subscribers.Insert(rank, m.leftKey)
	case m.flags == unsubscribe && subscribers.Open(key):
		if subscribers.SeekTo(rank); subscribers.Next() && subscribers.Rank() == rank {
			subscribers.Remove()
			subscribers.DropIfEmpty()
		}
	}
	if m.version != 0 {
		value, found := j.table.Get(key)
		if !found && m.flags != unsubscribe {
			j.missed.add(key, cause.Time)
		}
		j.respond(m, value, cause)
	}
}

func (j *foreignKeyRight) respond(m *message, value []byte, cause *vector.Meta) {
	time := cause.Time
	if m.flags = 0; value != nil {
		m.flags, time = rightExists, max(time, int64At(value))
	}
	row, columns := j.out.add(cause, time, 0), j.out.batch.Columns
	columns[responsePartition].SetInt(row, m.partition)
	m.put(j.out, responseMessage, row)
	if value != nil {
		j.out.decode(value[int64Bytes:], columns[responseRight:], row)
	}
}

// fanOut sends a right row to its subscribers from a rank on, as far as the budget goes.
func (j *foreignKeyRight) fanOut(key, value []byte, from int64, cause *vector.Meta) (next int64, done bool) {
	subscribers := j.subscribers
	if !subscribers.Open(key) {
		return 0, true
	}
	j.due, done = j.due[:0], true
	for subscribers.SeekTo(from); subscribers.Next(); {
		if j.spent >= fanOutBytes {
			next, done = subscribers.Rank(), false
			break
		}
		j.spent += responseBytes + len(subscribers.Value()) + len(value)
		j.due = append(j.due, subscriber{subscribers.Rank(), subscribers.Value()})
	}
	if len(j.due) <= sortedFanOut {
		slices.SortFunc(j.due, func(a, b subscriber) int { return bytes.Compare(a.leftKey, b.leftKey) })
	}
	for _, e := range j.due {
		m := message{partition: e.rank >> subscriptionBits, subscription: e.rank & (1<<subscriptionBits - 1), leftKey: e.leftKey}
		j.respond(&m, value, cause)
	}
	return next, done
}

// postpone leaves the rest of a fan-out to Resume, in place of any earlier one for the key.
func (j *foreignKeyRight) postpone(key []byte, next int64, cause *vector.Meta) {
	slot, queued := j.cursors.Edit(key)
	if !queued {
		j.backlog.Edit(backlogKey)
		j.backlog.Insert(0, key)
	}
	j.cursor = appendInt64(appendInt64(appendInt64(j.cursor[:0], next), cause.Effective()), cause.Offset)
	j.cursor = append(appendUint32(appendUint32(j.cursor, int(cause.Partition)), int(cause.Scan)), cause.Headers...)
	slot.Set(j.cursor)
}

func parseCursor(b []byte) (next int64, cause vector.Meta) {
	return int64At(b), vector.Meta{
		Time: int64At(b[8:]), Offset: int64At(b[16:]),
		Partition: int32(uint32At(b[24:])), Scan: uint16(uint32At(b[28:])), Headers: vector.Headers(b[32:]),
	}
}

func (j *foreignKeyRight) resume() {
	if !j.backlog.Open(backlogKey) {
		return
	}
	for j.backlog.SeekTo(0); j.backlog.Next(); j.backlog.Remove() {
		key := j.backlog.Value()
		cursor, ok := j.cursors.Get(key)
		if !ok {
			continue
		}
		from, cause := parseCursor(cursor)
		value, _ := j.table.Get(key)
		if next, done := j.fanOut(key, value, from, &cause); !done {
			j.postpone(key, next, &cause)
			return
		}
		j.cursors.Delete(key)
	}
	j.backlog.DropIfEmpty()
}

func (j *foreignKeyRight) release(int) {}

func (j *foreignKeyRight) finish(phase phase) {
	if phase == resuming {
		j.resume()
	}
	j.out.send()
	j.spent = 0
}
