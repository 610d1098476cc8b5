package operator

import (
	"encoding/binary"
	"errors"
	"math"

	"github.com/sluice-sql/sluice/internal/base/limits"
	"github.com/sluice-sql/sluice/internal/data/rowerror"
	"github.com/sluice-sql/sluice/internal/data/types"
	"github.com/sluice-sql/sluice/internal/data/vector"
	"github.com/sluice-sql/sluice/internal/eval/expr"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
	"github.com/sluice-sql/sluice/worker/state"
)

// maxStoredBytes bounds one row, one entry of a collection, and what a group keeps outside those. The rest of a stored value is left for what frames it.
const maxStoredBytes = limits.StateValueBytes / 4 * 3

var (
	errNullValue = errors.New("the record has a null value")
	errNullKey   = errors.New("the key to group or join by is NULL")
)

// nodeScope is a node's place in a pipeline: what every operator needs.
type nodeScope struct {
	pipeline   *Pipeline
	node       *pb.Node
	inputs     []*pb.Node
	upstream   *upstream
	columns    []*types.Type
	firstStore uint32
	emit       emitter
	wantsOld   bool
	stats      *NodeStats
	// taking parallels inputs.
	taking []inputBatch
}

// store returns one of the node's eight stores.
func (s *nodeScope) store(n uint32) *state.Store { return s.pipeline.cfg.State.Store(s.firstStore + n) }

func (s *nodeScope) mergesUpdates() bool {
	return s.pipeline.cfg.Settings.GetMergeUpdates() && !s.node.EveryUpdate
}

func (s *nodeScope) retracts() bool { return s.node.WithOldRows && s.wantsOld }

// evaluator runs expressions over batches, and reports the rows that fail.
type evaluator struct {
	programs []*expr.Program
	batch    *vector.Batch
	report   func(row int, err error)
	// While trying, failures wait in held, and tooLarge says that the batch must go in parts.
	trying, tooLarge bool
	held             []rowFailure
	part             vector.Batch
	// withheld and kept are for withoutFailed.
	withheld, kept []int32
}

type rowFailure struct {
	row int
	err error
}

func (s *nodeScope) evaluator(expressions ...*pb.Expr) (*evaluator, error) {
	e := &evaluator{}
	e.report = func(row int, err error) {
		if e.trying {
			e.held = append(e.held, rowFailure{row, err})
			return
		}
		s.reject(rowerror.Expression, &e.batch.Meta[row], err, Row{s.operand(), e.batch.Columns, row})
		if s.withholds() {
			e.withheld = append(e.withheld, int32(row))
		}
	}
	for _, expression := range expressions {
		program, err := expr.Compile(expression, s.pipeline.cfg.Settings.GetExpressions())
		if err != nil {
			return nil, err
		}
		e.programs = append(e.programs, program)
		s.pipeline.slow = s.pipeline.slow || program.MayBeSlow()
	}
	return e, nil
}

// eval returns expression i, valid at b's selected rows until its next call.
// Inside inParts it returns nil once the batch has proved too large.
func (e *evaluator) eval(i int, b *vector.Batch) *vector.Vector {
	e.batch = b
	if !e.trying {
		return e.programs[i].Eval(b.Columns, b.Len(), b.Sel, e.report)
	}
	if !e.tooLarge {
		if result, ok := e.programs[i].TryEval(b.Columns, b.Len(), b.Sel, e.report); ok {
			return result
		}
	}
	e.tooLarge = true
	return nil
}

// inParts calls compute, which evaluates the expressions, and then send. If that builds too much
// for one batch, it does both for one row at a time. An old row stays with its new one.
func (e *evaluator) inParts(b *vector.Batch, compute, send func(*vector.Batch)) {
	e.trying, e.tooLarge, e.held = true, false, e.held[:0]
	compute(b)
	if e.trying = false; !e.tooLarge {
		for _, failed := range e.held {
			e.report(failed.row, failed.err)
		}
		send(b)
		return
	}
	start := 0
	for i, row := range b.Sel {
		if b.Meta[row].Flags&vector.Retract == 0 || i == len(b.Sel)-1 {
			e.part, start = vector.Batch{Columns: b.Columns, Meta: b.Meta, Sel: b.Sel[start : i+1]}, i+1
			compute(&e.part)
			send(&e.part)
		}
	}
}

// selection is a view of another's batch with fewer rows selected.
type selection struct {
	view vector.Batch
	sel  []int32
}

// without leaves out the rows that have any of the flags. If none has, it returns b itself.
func (s *selection) without(b *vector.Batch, flags vector.Flags) *vector.Batch {
	var seen vector.Flags
	for _, row := range b.Sel {
		seen |= b.Meta[row].Flags
	}
	if seen&flags == 0 {
		return b
	}
	s.sel = s.sel[:0]
	for _, row := range b.Sel {
		if b.Meta[row].Flags&flags == 0 {
			s.sel = append(s.sel, row)
		}
	}
	s.view = vector.Batch{Columns: b.Columns, Meta: b.Meta, Sel: s.sel}
	return &s.view
}

// withoutNullValues leaves out a stream's null values, and reports them.
func (s *selection) withoutNullValues(at *nodeScope, b *vector.Batch) *vector.Batch {
	rest := s.without(b, vector.Delete)
	if rest != b {
		for _, row := range b.Sel {
			if meta := &b.Meta[row]; meta.Flags&vector.Delete != 0 {
				at.report(rowerror.NullValue, meta, errNullValue)
			}
		}
	}
	return rest
}

// withoutNullKeys leaves out the rows that keys rejects, and reports them.
func (s *selection) withoutNullKeys(at *nodeScope, b *vector.Batch, keys *keyBatch) *vector.Batch {
	keys.picker.load(b)
	s.sel = s.sel[:0]
	for _, row := range b.Sel {
		if keys.rejects(int(row)) {
			at.report(rowerror.NullKey, &b.Meta[row], errNullKey)
		} else {
			s.sel = append(s.sel, row)
		}
	}
	s.view = vector.Batch{Columns: b.Columns, Meta: b.Meta, Sel: s.sel}
	return &s.view
}

// registerStore is the store in which a node keeps its registers.
const registerStore = 1

// The registers' keys.
const (
	streamTimeRegister = 't'
	sequenceRegister   = 's'
	versionRegister    = 'v'
	leftTimeRegister   = 'l'
	rightTimeRegister  = 'r'
	// These have the latest time that a node has seen while its times were held back.
	seenRegister      = 'T'
	leftSeenRegister  = 'L'
	rightSeenRegister = 'R'

	timedOutRegister   = 'i'
	bytesRegister      = 'b'
	collectionRegister = 'c'
	undatedRegister    = 'u'
)

// register is a number that outlives the task, such as stream time. It starts
// at zero, and is stored as 8 bytes under a key of one byte.
type register struct {
	value, saved int64
	store        *state.Store
	key          []byte
}

func (s *nodeScope) register(key byte) register {
	r := register{store: s.store(registerStore), key: []byte{key}}
	if stored, ok := r.store.Get(r.key); ok {
		r.value = int64At(stored)
		r.saved = r.value
	}
	return r
}

func (r *register) advance(to int64) { r.value = max(r.value, to) }

func (r *register) save() {
	if r.value != r.saved {
		r.store.Put(r.key, appendInt64(nil, r.value))
		r.saved = r.value
	}
}

// Stored numbers of fixed width are big-endian, so that keys sort by them.
const int64Bytes = 8

func int64At(b []byte) int64                 { return int64(binary.BigEndian.Uint64(b)) }
func putInt64(b []byte, n int64)             { binary.BigEndian.PutUint64(b, uint64(n)) }
func appendInt64(dst []byte, n int64) []byte { return binary.BigEndian.AppendUint64(dst, uint64(n)) }
func uint32At(b []byte) int                  { return int(binary.BigEndian.Uint32(b)) }
func putUint32(b []byte, n int)              { binary.BigEndian.PutUint32(b, uint32(n)) }
func appendUint32(dst []byte, n int) []byte  { return binary.BigEndian.AppendUint32(dst, uint32(n)) }

// cutPart takes off what varint.AppendSized has appended.
func cutPart(b []byte) (part, rest []byte) {
	length, width := binary.Uvarint(b)
	end := width + int(length)
	return b[width:end], b[end:]
}

// plus adds a duration that is not negative, and stops at the end of time.
func plus(time, duration int64) int64 {
	if sum := time + duration; sum >= time {
		return sum
	}
	return math.MaxInt64
}
