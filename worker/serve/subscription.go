package serve

import (
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/sluice-sql/sluice/internal/base/bug"
	"github.com/sluice-sql/sluice/internal/base/wake"
	"github.com/sluice-sql/sluice/internal/data/rowerror"
	"github.com/sluice-sql/sluice/internal/data/vector"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
	"github.com/sluice-sql/sluice/worker/operator"
)

const (
	// A subscriber is woken within a round of its reader once it has wakeBytes to send.
	wakeBytes = 32 << 10
	// It is detached if it has maxUnsentBytes when a batch comes, or makes maxStepBytes of one batch, or takes costlyStep over it.
	maxUnsentBytes = 512 << 10
	maxStepBytes   = 2 << 20
	costlyStep     = 50 * time.Millisecond
	// It then reads alone for a second, and for this many times what its last batch took.
	aloneFactor = 100
)

var errLargeStep = errors.New("one batch gives too many rows to hold")

// subscription is one push query's use of a shared reader.
type subscription struct {
	push   *push
	reader *sharedReader
	// updated is notified when there are rows to take or the subscription has ended.
	updated wake.Signal

	// The reader's lock guards these. start has the first offset that the query wants of each partition.
	start    []int64
	pipeline *operator.Pipeline
	inputs   [1]*vector.Batch
	later    vector.Batch
	packer   rowPacker
	// needsWake says that it has rows which it has not been woken for.
	needsWake bool

	mu     sync.Mutex
	unsent []byte
	// left is packer.left as of the unsent rows.
	left int64
	// ended is set when the reader has detached it. start then says where to go on.
	ended bool
	// aloneFor is how long the query is then to read alone.
	aloneFor time.Duration
}

func newSubscription(p *push, start []int64) (s *subscription, err error) {
	s = &subscription{push: p, updated: wake.NewSignal(), start: slices.Clone(start), left: p.rows.left, packer: rowPacker{left: p.rows.left}}
	s.pipeline, err = operator.New(p.query.Plan.Fragments[0], operator.Config{
		Settings: p.query.Plan.Settings,
		Reject:   func(f operator.Failure) { s.report(f.Reason, f.Meta, f.Err) },
		Emit: func(_ *pb.Node, b *vector.Batch) error {
			return s.packer.add(b, maxStepBytes, func() error { return errLargeStep })
		},
	})
	return s, err
}

func (s *subscription) report(reason rowerror.Reason, meta vector.Meta, err error) {
	meta.Scan = uint16(s.push.query.Start[0].Node)
	if s.push.report(reason, meta, err); reason.LeavesOut() {
		s.needsWake = true
	}
}

// step takes all of a batch, or reports false and takes none.
func (s *subscription) step(b *vector.Batch, scratch *[]byte) bool {
	if s.packer.left == 0 {
		return true
	}
	if s.unsentBytes() >= maxUnsentBytes {
		return false
	}
	s.packer.data = (*scratch)[:0]
	err := s.process(b)
	rows := s.packer.data
	if *scratch, s.packer.data = rows, nil; err != nil && !errors.Is(err, errLimit) {
		return false
	}
	if len(rows) > 0 {
		s.mu.Lock()
		defer s.mu.Unlock()
		if s.unsent, s.left, s.needsWake = append(s.unsent, rows...), s.packer.left, true; len(s.unsent) >= wakeBytes {
			s.updated.Notify()
		}
	}
	return true
}

func (s *subscription) process(b *vector.Batch) (err error) {
	defer bug.Recover(&err)
	first := b.Meta[b.Sel[0]]
	if start := s.start[first.Partition]; first.Offset < start {
		wanted := slices.IndexFunc(b.Sel, func(row int32) bool { return b.Meta[row].Offset >= start })
		if wanted < 0 {
			return nil
		}
		s.later = vector.Batch{Columns: b.Columns, Meta: b.Meta, Sel: b.Sel[wanted:]}
		b = &s.later
	}
	s.inputs[0] = b
	return s.pipeline.Step(s.inputs[:])
}

func (s *subscription) unsentBytes() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.unsent)
}

// detach ends the subscription, which has been given all before the offsets next.
func (s *subscription) detach(next []int64, lastStep time.Duration) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for partition, offset := range next {
		s.start[partition] = max(s.start[partition], offset)
	}
	s.ended, s.aloneFor = true, time.Second+aloneFactor*lastStep
	s.updated.Notify()
}

// take returns the unsent rows, and whether they are the last.
func (s *subscription) take() (rows rowPacker, ended bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	rows, s.unsent = rowPacker{s.unsent, s.left}, nil
	s.reader.drained.Notify()
	return rows, s.ended
}
