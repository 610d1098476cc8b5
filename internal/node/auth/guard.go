package auth

import (
	"context"
	"sync"
	"sync/atomic"

	"golang.org/x/time/rate"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/sluice-sql/sluice/internal/base/limits"
)

// Guard admits the callers of one node. The zero value admits only nodes.
type Guard struct {
	// Users is nil if there are none.
	Users *Users
	// Anonymous is the role of a caller with no certificate and no credentials. Without Users, credentials are ignored.
	Anonymous Role

	// quotas has one for each caller's name.
	quotas sync.Map
}

// Admit returns the caller who sent these Authorization headers, or a gRPC error if it lacks the role.
func (g *Guard) Admit(ctx context.Context, authorization []string, role Role) (caller Caller, err error) {
	switch {
	case g.Users == nil || len(authorization) == 0:
		caller.Role = g.Anonymous
	case len(authorization) > 1:
		return caller, errWrongCredentials
	default:
		if caller, err = g.Users.identify(ctx, authorization[0]); err != nil {
			return caller, err
		}
	}
	return caller, caller.require(role)
}

// quota holds one user to the limits on calls.
type quota struct {
	rate *rate.Limiter
	open atomic.Int64
}

func (g *Guard) quotaOf(name string) *quota {
	q, ok := g.quotas.Load(name)
	if !ok {
		q, _ = g.quotas.LoadOrStore(name, &quota{rate: rate.NewLimiter(limits.CallsPerSecond, limits.CallsPerSecond)})
	}
	return q.(*quota)
}

// run makes a call unless it is past a limit.
func (q *quota) run(call func() error) error {
	if !q.rate.Allow() {
		return status.Errorf(codes.ResourceExhausted, "this user is past the limit of %d requests a second", limits.CallsPerSecond)
	}
	defer q.open.Add(-1)
	if q.open.Add(1) > limits.OpenCalls {
		return status.Errorf(codes.ResourceExhausted, "this user already has the limit of %d queries and other requests under way", limits.OpenCalls)
	}
	return call()
}
