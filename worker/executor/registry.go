package executor

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"sync"
	"time"

	"github.com/sluice-sql/sluice/internal/base/bug"
	"github.com/sluice-sql/sluice/internal/format/registry"
)

const (
	// An executor waits this long for the registry. The request goes on without it, up to lookupTimeout.
	lookupWait    = 500 * time.Millisecond
	lookupTimeout = 15 * time.Second
	// A late answer is kept until it has not been asked for in this time, which is many retries.
	lateAnswerLife = time.Minute
)

var errSlowRegistry = fmt.Errorf("%w: it is slow to answer", registry.ErrUnavailable)

// lookups keeps a silent schema registry from holding executors up. A task whose request is
// overdue pauses, and finds the answer when it is retried. It is safe to share.
type lookups struct {
	mu sync.Mutex
	// overdue counts the requests that go on alone. While there is one, no other is started.
	overdue int
}

// taskRegistry is the registry as one task sees it.
type taskRegistry struct {
	registry.Client
	shared *lookups
	// late has the requests that the task has given up on. The lock of shared guards it.
	late map[requestKey]*lookup
}

// requestKey tells requests apart.
type requestKey struct {
	subject, text string
	id            int
	guid          registry.GUID
	// call names the method, where the other fields leave it open.
	call string
}

// lookup is one request. The lock of lookups guards done and asked.
type lookup struct {
	answer
	done  bool
	asked time.Time
}

type answer struct {
	schema  *registry.Schema
	history []*registry.Schema
	id      int
	err     error
}

func (l *lookups) client(remote registry.Client) registry.Client {
	if remote == nil {
		return nil
	}
	return &taskRegistry{Client: remote, shared: l, late: map[requestKey]*lookup{}}
}

func (r *taskRegistry) ByID(_ context.Context, subject string, id int) (*registry.Schema, error) {
	a := r.ask(requestKey{subject: subject, id: id}, func(ctx context.Context, a *answer) { a.schema, a.err = r.Client.ByID(ctx, subject, id) })
	return a.schema, a.err
}

func (r *taskRegistry) ByGUID(_ context.Context, subject string, guid registry.GUID) (*registry.Schema, error) {
	a := r.ask(requestKey{subject: subject, guid: guid}, func(ctx context.Context, a *answer) { a.schema, a.err = r.Client.ByGUID(ctx, subject, guid) })
	return a.schema, a.err
}

func (r *taskRegistry) History(_ context.Context, subject string) ([]*registry.Schema, error) {
	a := r.ask(requestKey{subject: subject, call: "History"}, func(ctx context.Context, a *answer) { a.history, a.err = r.Client.History(ctx, subject) })
	return a.history, a.err
}

func (r *taskRegistry) Find(_ context.Context, subject string, schema *registry.Schema) (int, error) {
	a := r.ask(requestKey{subject: subject, text: schema.Text, call: "Find"}, func(ctx context.Context, a *answer) { a.id, a.err = r.Client.Find(ctx, subject, schema) })
	return a.id, a.err
}

func (r *taskRegistry) Latest(_ context.Context, subject string) (*registry.Schema, error) {
	a := r.ask(requestKey{subject: subject, call: "Latest"}, func(ctx context.Context, a *answer) { a.schema, a.err = r.Client.Latest(ctx, subject) })
	return a.schema, a.err
}

func (r *taskRegistry) Register(_ context.Context, subject string, schema *registry.Schema) (int, error) {
	a := r.ask(requestKey{subject: subject, text: schema.Text}, func(ctx context.Context, a *answer) { a.id, a.err = r.Client.Register(ctx, subject, schema) })
	return a.id, a.err
}

func (r *taskRegistry) ask(key requestKey, request func(context.Context, *answer)) answer {
	a, known := r.cached(key)
	if !known {
		a = r.await(key, request)
	}
	// As an error, a bug would pass for a bad record.
	if p, ok := errors.AsType[*bug.Panic](a.err); ok {
		panic(p.Value)
	}
	return a
}

// cached returns what can be said without a new request, if anything.
func (r *taskRegistry) cached(key requestKey) (_ answer, known bool) {
	r.shared.mu.Lock()
	defer r.shared.mu.Unlock()
	maps.DeleteFunc(r.late, func(_ requestKey, l *lookup) bool { return l.done && time.Since(l.asked) > lateAnswerLife })
	l := r.late[key]
	if l == nil || !l.done {
		return answer{err: errSlowRegistry}, r.shared.overdue > 0
	}
	switch {
	case l.err == nil:
		l.asked = time.Now()
	case !errors.Is(l.err, registry.ErrNotFound) || errors.Is(l.err, registry.ErrNotFoundYet):
		// A failure is told once. What is missing stays so for a while, as the task may need that to get further.
		delete(r.late, key)
	}
	return l.answer, true
}

func (r *taskRegistry) await(key requestKey, request func(context.Context, *answer)) answer {
	l, finished := &lookup{asked: time.Now()}, make(chan struct{})
	go func() {
		defer close(finished)
		defer r.finish(key, l)
		defer bug.Recover(&l.err)
		ctx, cancel := context.WithTimeout(context.Background(), lookupTimeout)
		defer cancel()
		request(ctx, &l.answer)
	}()
	select {
	case <-finished:
	case <-time.After(lookupWait):
	}
	r.shared.mu.Lock()
	defer r.shared.mu.Unlock()
	if l.done {
		return l.answer
	}
	r.late[key] = l
	r.shared.overdue++
	return answer{err: errSlowRegistry}
}

func (r *taskRegistry) finish(key requestKey, l *lookup) {
	r.shared.mu.Lock()
	defer r.shared.mu.Unlock()
	if l.done = true; r.late[key] == l {
		r.shared.overdue--
	}
}
