package worker

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/sluice-sql/sluice/internal/base/bug"
	"github.com/sluice-sql/sluice/internal/data/rowerror"
	"github.com/sluice-sql/sluice/internal/data/vector"
	"github.com/sluice-sql/sluice/internal/kafka/record"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
	"github.com/sluice-sql/sluice/worker/local"
	"github.com/sluice-sql/sluice/worker/task"
)

const (
	// A feed that has caught up rests this long for each subscriber, so that more rows share a
	// response. Passing a response to a client costs about a third of that in CPU.
	restPerSubscriber = 100 * time.Microsecond
	// maxFeedWait bounds that rest, and the wait for subscribers that all have rows to send.
	maxFeedWait = 100 * time.Millisecond
)

// feeds are the readers that simple push queries share. It is safe to share.
//
// A feed reads and decodes a source once, and runs each subscriber's operators on the batch. It
// only saves work: a query whose client falls behind, or that is costly or fails, is let go with
// its offsets, and goes on from there with a reader of its own.
type feeds struct {
	mu    sync.Mutex
	byKey map[string]*feed
}

type feed struct {
	key  string
	stop context.CancelFunc
	// users counts the subscriptions that have not left. The lock of feeds guards it.
	users int
	// drained rings when a subscriber has taken its rows.
	drained bell

	mu          sync.Mutex
	subscribers []*subscription
	// next has, for each partition, the offset after all that the subscribers have been given.
	next   []int64
	failed bool
	// scratch holds what one subscriber makes of one batch.
	scratch []byte
}

// feedQuery returns the query that reads what a simple query reads, or nil for any other.
// A simple query has one source and no state.
func feedQuery(query *pb.Query) *pb.Query {
	plan := query.Plan
	if len(plan.Fragments) != 1 || len(query.Start) != 1 || len(query.Start[0].Offsets) != int(plan.Fragments[0].Partitions) {
		return nil
	}
	nodes := plan.Fragments[0].Nodes
	if len(nodes) < 2 || nodes[0].GetScan() == nil || slices.ContainsFunc(nodes[1:], func(n *pb.Node) bool {
		return n.GetFilter() == nil && n.GetProject() == nil && n.GetExplode() == nil && n.GetDeliver() == nil
	}) {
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
			Settings: &pb.QuerySettings{
				FailOnBadRecord: plan.Settings.GetFailOnBadRecord(), FailOnBadTimestamp: plan.Settings.GetFailOnBadTimestamp(),
			},
		},
	}
}

// join reports false if the feed has gone past the subscription's start. After true, call leave.
func (fs *feeds) join(w *Worker, s *subscription) bool {
	fs.mu.Lock()
	f := fs.byKey[s.feedKey]
	fresh := f == nil
	if fresh {
		if fs.byKey == nil {
			fs.byKey = map[string]*feed{}
		}
		ctx, stop := context.WithCancel(w.stopping)
		f = &feed{key: s.feedKey, stop: stop, drained: newBell(), next: slices.Clone(s.start), subscribers: []*subscription{s}}
		fs.byKey[f.key] = f
		query := proto.CloneOf(s.feedQuery)
		query.Start[0].Offsets = slices.Clone(s.start)
		go func() {
			// Each subscriber meets the error again on its own, and reports it.
			_ = f.run(ctx, w, query)
			fs.forget(f)
			f.fail()
		}()
	}
	f.users++
	fs.mu.Unlock()
	if s.feed = f; !fresh && !f.admit(s) {
		fs.leave(s)
		return false
	}
	return true
}

func (fs *feeds) leave(s *subscription) {
	f := s.feed
	f.mu.Lock()
	f.subscribers = slices.DeleteFunc(f.subscribers, func(other *subscription) bool { return other == s })
	f.mu.Unlock()
	fs.mu.Lock()
	defer fs.mu.Unlock()
	if f.users--; f.users == 0 {
		f.stop()
		fs.remove(f)
	}
}

func (fs *feeds) forget(f *feed) {
	fs.mu.Lock()
	defer fs.mu.Unlock()
	fs.remove(f)
}

func (fs *feeds) remove(f *feed) {
	if fs.byKey[f.key] == f {
		delete(fs.byKey, f.key)
	}
}

func (f *feed) admit(s *subscription) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	for partition, offset := range s.start {
		if offset < f.next[partition] || f.failed {
			return false
		}
	}
	f.subscribers = append(f.subscribers, s)
	return true
}

func (f *feed) fail() {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, s := range f.subscribers {
		s.release(f.next, 0)
	}
	f.subscribers, f.failed = nil, true
}

func (f *feed) run(ctx context.Context, w *Worker, query *pb.Query) (err error) {
	defer bug.Recover(&err)
	arrived := newBell()
	runner, err := local.New(query, local.Config{
		Registry: w.cfg.Registry, Deliver: f.deliver, Report: f.report,
		Open: func(in task.Input) record.Source { return openInput(w.pushFetcher(), in, arrived.ring) },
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
		subscribers := f.endRound(positions)
		if !worked {
			select {
			case <-arrived:
			case <-ctx.Done():
			}
		} else if !slices.ContainsFunc(positions, func(p task.Position) bool { return p.Lag() > 0 }) {
			sleep(ctx, min(time.Duration(subscribers)*restPerSubscriber, maxFeedWait))
		}
	}
	return nil
}

// endRound wakes the subscribers that have rows, and returns how many there are of those.
func (f *feed) endRound(positions []task.Position) (woken int) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, at := range positions {
		f.next[at.Partition.Index] = max(f.next[at.Partition.Index], at.Offset)
	}
	for _, s := range f.subscribers {
		if s.fresh {
			s.fresh, woken = false, woken+1
			s.news.ring()
		}
	}
	return woken
}

func (f *feed) report(reason rowerror.Reason, meta vector.Meta, err error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, s := range f.subscribers {
		if meta.Offset >= s.start[meta.Partition] {
			s.report(reason, meta, err)
		}
	}
}

// deliver takes rows of one partition, in the order of their offsets.
func (f *feed) deliver(b *vector.Batch) error {
	f.awaitRoom()
	f.mu.Lock()
	defer f.mu.Unlock()
	last := b.Meta[b.Sel[len(b.Sel)-1]]
	before := time.Now()
	f.subscribers = slices.DeleteFunc(f.subscribers, func(s *subscription) bool {
		took := s.step(b, &f.scratch)
		now := time.Now()
		spent := now.Sub(before)
		if before = now; took && spent < costlyStep {
			return false
		}
		if took {
			s.start[last.Partition] = max(s.start[last.Partition], last.Offset+1)
		}
		s.release(f.next, spent)
		return true
	})
	f.next[last.Partition] = last.Offset + 1
	return nil
}

// awaitRoom keeps a burst from outrunning all the subscribers at once. It waits only while each has rows to send.
func (f *feed) awaitRoom() {
	var timeout <-chan time.Time
	for f.crowded() {
		if timeout == nil {
			timeout = time.After(maxFeedWait)
		}
		select {
		case <-f.drained:
		case <-timeout:
			return
		}
	}
}

func (f *feed) crowded() (crowded bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, s := range f.subscribers {
		unsent := s.unsentBytes()
		if unsent < wakeBytes {
			return false
		}
		crowded = crowded || unsent >= maxUnsentBytes/2
	}
	return crowded
}
