package kafka

import (
	"context"
	"errors"
	"math"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sluice-sql/sluice/internal/base/sleep"
)

const (
	// A client counts as throttled for this long after its last wait, as the next one usually follows.
	throttleShown = 2 * time.Second
	// Under a quota, a transaction gets about as many bytes as the quota gives in transactionShare.
	transactionShare    = 2 * time.Second
	minTransactionBytes = 16 << 10
)

// ErrThrottled says that a quota has kept a request or a transaction from being carried out.
var ErrThrottled = errors.New("throttled by Kafka's quota")

// throttle has the time until which brokers have told a client to send nothing (KIP-219). It is safe to share.
type throttle struct {
	mu    sync.Mutex
	until time.Time
}

func (t *throttle) note(millis int32) {
	if millis <= 0 {
		return
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if until := time.Now().Add(time.Duration(millis) * time.Millisecond); until.After(t.until) {
		t.until = until
	}
}

// left is negative once the wait is over.
func (t *throttle) left() time.Duration {
	t.mu.Lock()
	defer t.mu.Unlock()
	return time.Until(t.until)
}

// Throttled reports whether a quota has lately held the client back.
func (t *throttle) Throttled() bool { return t.left() > -throttleShown }

// Quota is what producers, one after the other, have learned of their quota. It is safe to share.
type Quota struct {
	throttle
	// limit is zero until a transaction has been too large.
	limit atomic.Int64
}

// Limit returns the bytes that the next transaction should keep within.
func (q *Quota) Limit() int64 {
	if limit := q.limit.Load(); limit > 0 {
		return limit
	}
	return math.MaxInt64
}

// binds reports whether there is a quota that has held a producer back.
func (q *Quota) binds() bool { return q.limit.Load() > 0 || q.Throttled() }

// Raise is for a transaction that is full: the next one tries whether the quota gives more by now.
func (q *Quota) Raise() {
	if limit := q.limit.Load(); limit < math.MaxInt32 {
		q.limit.Store(limit + limit/4)
	}
}

// adapt takes the bytes that a transaction has got written, and how long it was throttled for them.
func (q *Quota) adapt(written int64, throttled time.Duration) {
	if throttled > transactionShare {
		q.limit.Store(max(written*transactionShare.Milliseconds()/throttled.Milliseconds(), minTransactionBytes))
	}
}

// wait sleeps while the quota says so, and returns how long that was. It fails at once if ctx would end first.
func (q *Quota) wait(ctx context.Context) (time.Duration, error) {
	left := q.left()
	if left <= 0 {
		return 0, nil
	}
	if deadline, set := ctx.Deadline(); set && time.Until(deadline) < left {
		return 0, ErrThrottled
	}
	return left, sleep.For(ctx, left)
}
