package serve

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/sluice-sql/sluice/internal/base/bug"
	"github.com/sluice-sql/sluice/internal/base/sleep"
	"github.com/sluice-sql/sluice/internal/base/wake"
	"github.com/sluice-sql/sluice/internal/data/rowerror"
	"github.com/sluice-sql/sluice/internal/data/vector"
	"github.com/sluice-sql/sluice/internal/eval/wasm"
	"github.com/sluice-sql/sluice/internal/format/registry"
	"github.com/sluice-sql/sluice/internal/kafka"
	"github.com/sluice-sql/sluice/internal/kafka/record"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
	"github.com/sluice-sql/sluice/worker/internal/cursors"
	"github.com/sluice-sql/sluice/worker/local"
	"github.com/sluice-sql/sluice/worker/task"
)

const (
	// A reader that has caught up pauses this long for each subscriber, so that more rows share a
	// response. Passing a response to a client costs about a third of that in CPU.
	pausePerSubscriber = 100 * time.Microsecond
	// maxReaderWait bounds that pause, and the wait for subscribers that all have rows to send.
	maxReaderWait = 100 * time.Millisecond
)

// sharedReaders holds the readers that simple push queries share. It is safe to share.
//
// A shared reader reads and decodes a source once, and runs each subscriber's operators on the batch. It
// only saves work: a query whose client falls behind, or that is costly or fails, is detached with
// its offsets, and goes on from there with a reader of its own.
type sharedReaders struct {
	// ctx ends all readers.
	ctx      context.Context
	fetcher  *kafka.Fetcher
	registry registry.Client

	mu    sync.Mutex
	byKey map[string]*sharedReader
}

type sharedReader struct {
	key  string
	stop context.CancelFunc
	// users counts the subscriptions that have not left. The lock of sharedReaders guards it.
	users int
	// drained is notified when a subscriber has taken its rows.
	drained wake.Signal

	mu          sync.Mutex
	subscribers []*subscription
	// next has, for each partition, the offset after all that the subscribers have been given.
	next   []int64
	failed bool
	// scratch holds what one subscriber makes of one batch.
	scratch []byte
}

// sharedQuery returns the query that reads what a simple query reads, or nil for any other.
// A simple query has one source and no state. The settings are taken whole, so only queries that agree on all of them share.
func sharedQuery(query *pb.Query) *pb.Query {
	plan := query.Plan
	if len(plan.Fragments) != 1 || len(query.Start) != 1 || len(query.Start[0].Offsets) != int(plan.Fragments[0].Partitions) {
		return nil
	}
	if plan.Settings.GetUsePartitionTime() {
		// Each partition's time is state, which would be lost when the query changed readers.
		return nil
	}
	nodes := plan.Fragments[0].Nodes
	if len(nodes) < 2 || nodes[0].GetScan() == nil || slices.ContainsFunc(nodes[1:], func(n *pb.Node) bool {
		return n.GetFilter() == nil && n.GetProject() == nil && n.GetExplode() == nil && n.GetDeliver() == nil
	}) {
		return nil
	}
	if len(wasm.Used(plan)) > 0 {
		// A user's function can take any time, and the others would wait for it.
		return nil
	}
	scan := proto.CloneOf(nodes[0])
	scan.Id, scan.GetScan().FromLatest = 0, false
	deliver := &pb.Node{Id: 1, Inputs: []*pb.Port{{}}, Operator: &pb.Node_Deliver{Deliver: &pb.Deliver{}}}
	return &pb.Query{
		Start: []*pb.StartPosition{{TopicId: query.Start[0].TopicId}},
		Plan: &pb.Plan{
			Version:   plan.Version,
			Fragments: []*pb.Fragment{{Nodes: []*pb.Node{scan, deliver}, Partitions: plan.Fragments[0].Partitions}},
			Settings:  plan.Settings,
		},
	}
}

// join reports false if the reader has gone past the subscription's start. After true, call leave.
func (rs *sharedReaders) join(s *subscription) bool {
	rs.mu.Lock()
	r := rs.byKey[s.push.sharedKey]
	created := r == nil
	if created {
		ctx, stop := context.WithCancel(rs.ctx)
		r = &sharedReader{key: s.push.sharedKey, stop: stop, drained: wake.NewSignal(), next: slices.Clone(s.start), subscribers: []*subscription{s}}
		rs.byKey[r.key] = r
		query := proto.CloneOf(s.push.sharedQuery)
		query.Start[0].Offsets = slices.Clone(s.start)
		go func() {
			// Each subscriber meets the error again on its own, and reports it.
			_ = r.run(ctx, rs.fetcher, rs.registry, query)
			rs.forget(r)
			r.fail()
		}()
	}
	r.users++
	rs.mu.Unlock()
	s.reader = r
	if !created && !r.admit(s) {
		rs.leave(s)
		return false
	}
	return true
}

func (rs *sharedReaders) leave(s *subscription) {
	r := s.reader
	r.mu.Lock()
	r.subscribers = slices.DeleteFunc(r.subscribers, func(other *subscription) bool { return other == s })
	r.mu.Unlock()
	rs.mu.Lock()
	defer rs.mu.Unlock()
	if r.users--; r.users == 0 {
		r.stop()
		rs.remove(r)
	}
}

func (rs *sharedReaders) forget(r *sharedReader) {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	rs.remove(r)
}

func (rs *sharedReaders) remove(r *sharedReader) {
	if rs.byKey[r.key] == r {
		delete(rs.byKey, r.key)
	}
}

func (r *sharedReader) admit(s *subscription) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	for partition, offset := range s.start {
		if offset < r.next[partition] || r.failed {
			return false
		}
	}
	r.subscribers = append(r.subscribers, s)
	return true
}

func (r *sharedReader) fail() {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, s := range r.subscribers {
		s.detach(r.next, 0)
	}
	r.subscribers, r.failed = nil, true
}

func (r *sharedReader) run(ctx context.Context, fetcher *kafka.Fetcher, schemas registry.Client, query *pb.Query) (err error) {
	defer bug.Recover(&err)
	arrived := wake.NewSignal()
	runner, err := local.New(query, local.Config{
		Registry: schemas, Deliver: r.deliver, Report: r.report,
		Open: func(in task.Input) record.Source { return cursors.Open(fetcher, in, 0, arrived.Notify) },
	})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, runner.Drop()) }()
	for ctx.Err() == nil {
		worked, err := runner.Round()
		if err != nil {
			return err
		}
		positions := runner.Positions()
		subscribers := r.endRound(positions)
		if !worked {
			select {
			case <-arrived:
			case <-ctx.Done():
			}
		} else if !slices.ContainsFunc(positions, func(p task.Position) bool { return p.Lag() > 0 }) {
			_ = sleep.For(ctx, min(time.Duration(subscribers)*pausePerSubscriber, maxReaderWait))
		}
	}
	return nil
}

// endRound wakes the subscribers that have rows, and returns how many there are of those.
func (r *sharedReader) endRound(positions []task.Position) (woken int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, at := range positions {
		r.next[at.Partition.Index] = max(r.next[at.Partition.Index], at.Offset)
	}
	for _, s := range r.subscribers {
		if s.needsWake {
			s.needsWake, woken = false, woken+1
			s.updated.Notify()
		}
	}
	return woken
}

func (r *sharedReader) report(reason rowerror.Reason, meta vector.Meta, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, s := range r.subscribers {
		if meta.Offset >= s.start[meta.Partition] {
			s.report(reason, meta, err)
		}
	}
}

// deliver takes rows of one partition, in the order of their offsets.
func (r *sharedReader) deliver(b *vector.Batch) error {
	r.awaitRoom()
	r.mu.Lock()
	defer r.mu.Unlock()
	last := b.Meta[b.Sel[len(b.Sel)-1]]
	before := time.Now()
	r.subscribers = slices.DeleteFunc(r.subscribers, func(s *subscription) bool {
		took := s.step(b, &r.scratch)
		now := time.Now()
		spent := now.Sub(before)
		before = now
		if took && spent < costlyStep {
			return false
		}
		if took {
			s.start[last.Partition] = max(s.start[last.Partition], last.Offset+1)
		}
		s.detach(r.next, spent)
		return true
	})
	r.next[last.Partition] = last.Offset + 1
	return nil
}

// awaitRoom keeps a burst from outrunning all the subscribers at once. It waits only while each has rows to send.
func (r *sharedReader) awaitRoom() {
	var timeout <-chan time.Time
	for r.congested() {
		if timeout == nil {
			timeout = time.After(maxReaderWait)
		}
		select {
		case <-r.drained:
		case <-timeout:
			return
		}
	}
}

// congested reports whether every subscriber has rows to send, and one is near its limit.
func (r *sharedReader) congested() (congested bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, s := range r.subscribers {
		unsent := s.unsentBytes()
		if unsent < wakeBytes {
			return false
		}
		congested = congested || unsent >= maxUnsentBytes/2
	}
	return congested
}
