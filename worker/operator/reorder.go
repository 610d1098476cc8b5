package operator

import (
	"encoding/binary"

	"github.com/sluice-sql/sluice/internal/base/varint"
	"github.com/sluice-sql/sluice/internal/data/rowcodec"
	"github.com/sluice-sql/sluice/internal/data/vector"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
	"github.com/sluice-sql/sluice/worker/state"
)

// streamStep is an Over node that gives a stream, without its grace period.
type streamStep interface {
	// take gets rows that have values. If they are sorted, all that share a time are in the one batch.
	take(b *vector.Batch, sorted bool)
	finish(phase)
}

// atOnce gives a step its rows as they come.
type atOnce struct {
	streamStep
	scope *nodeScope
	live  selection
}

func (a *atOnce) push(b *vector.Batch) { a.take(a.live.withoutNullValues(a.scope, b), false) }

// The registers of a reorder, beside those of its step.
const (
	waitTimeRegister     = 'w'
	waitSeenRegister     = 'W'
	waitSequenceRegister = 'n'
)

// reorder holds each row until stream time is a grace period past it, and gives a step the rows in order.
// One that comes later than that goes at once. A waiting row is the payload of a timer:
//
//	sort key, the numbers of its Meta (varints), its headers (a part), its columns, the sort key's length (4 bytes)
type reorder struct {
	*nodeScope
	step      streamStep
	delay     int64
	keys      sortKeys
	waiting   *state.Timers
	now       streamTime
	deadlines *deadlines
	live      selection
	// ready has the rows that are due, and the time of the last is readyTime.
	ready     *output
	readyTime int64
	late      vector.Batch
	payload   []byte
}

func withGrace(s *nodeScope, spec *pb.Over, step streamStep) unary {
	if spec.GraceMs == nil {
		return &atOnce{streamStep: step, scope: s}
	}
	r := &reorder{
		nodeScope: s, step: step, delay: spec.GetGraceMs() + 1, keys: sortKeys{nodeScope: s, spec: spec, arrivals: s.register(waitSequenceRegister)},
		now: s.streamTime(waitTimeRegister, waitSeenRegister),
	}
	r.waiting = s.store(waitingStore).Timers(r.delay)
	r.ready = s.outputOf(columnTypes(s.inputs[0]), func(b *vector.Batch) {
		input := s.taking[0].Batch
		s.taking[0].Batch = b
		step.take(b, true)
		s.taking[0].Batch = input
	})
	r.deadlines = s.holds(deadlines{timers: r.waiting, delay: r.delay, streamTime: &r.now.value, follows: true})
	return r
}

func (r *reorder) push(b *vector.Batch) {
	b = r.live.withoutNullValues(r.nodeScope, b)
	r.now.load()
	for at, row := range b.Sel {
		meta := &b.Meta[row]
		if r.now.observe(meta); meta.Effective() > r.now.value-r.delay {
			r.hold(b, int(row))
			r.release(meta)
			continue
		}
		r.ready.send()
		r.late = vector.Batch{Columns: b.Columns, Meta: b.Meta, Sel: b.Sel[at : at+1]}
		r.step.take(&r.late, false)
	}
	r.ready.send()
}

func (r *reorder) hold(b *vector.Batch, row int) {
	meta := &b.Meta[row]
	p, ok := r.keys.append(r.payload[:0], b, row)
	keyBytes := len(p)
	for _, n := range [...]int64{meta.Time, meta.Ahead, meta.Offset, int64(meta.Partition), int64(meta.Scan), int64(meta.Flags)} {
		p = binary.AppendVarint(p, n)
	}
	p = varint.AppendSized(p, meta.Headers)
	if r.payload = appendUint32(rowcodec.Append(p, b.Columns, row), keyBytes); ok && r.fits(len(r.payload), meta) {
		r.waiting.Add(meta.Effective(), r.payload)
	}
}

// release makes ready the rows whose grace period stream time has passed.
func (r *reorder) release(cause *vector.Meta) {
	if limit := r.now.value - r.delay; r.waiting.Due(limit) {
		r.waiting.Fire(limit, func(time int64, payload []byte) { r.addReady(time, payload, cause.Seq) })
	}
}

func (r *reorder) addReady(time int64, payload []byte, seq int32) {
	batch := r.ready.batch
	if full := len(batch.Sel) >= vector.BatchRows || r.ready.kept > maxOutputBytes; full && time != r.readyTime {
		r.ready.send()
	}
	p := payload[uint32At(payload[len(payload)-4:]):]
	next := func() int64 {
		n, width := binary.Varint(p)
		p = p[width:]
		return n
	}
	meta := vector.Meta{Time: next(), Ahead: next(), Offset: next(), Partition: int32(next()), Scan: uint16(next()), Flags: vector.Flags(next()), Seq: seq}
	headers, columns := cutPart(p)
	meta.Headers, r.readyTime = vector.Headers(headers), time
	r.ready.decode(columns, batch.Columns, batch.Append(meta))
}

func (r *reorder) finish(phase phase) {
	if r.now.catchUp() {
		r.release(&endOfStep)
	}
	r.deadlines.timeOut(phase, func(streamTime int64, cause *vector.Meta) {
		r.now.advance(streamTime)
		r.release(cause)
	})
	r.ready.send()
	if r.step.finish(phase); phase == flushing {
		r.waiting.Save()
		r.now.save()
		r.keys.arrivals.save()
	}
}
