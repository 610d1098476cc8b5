package executor

import (
	"context"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/sluice-sql/sluice/internal/format/registry"
)

// gatedRegistry answers one request for each value sent to gate.
type gatedRegistry struct {
	registry.Client
	gate     chan struct{}
	requests atomic.Int32
}

func (r *gatedRegistry) ByID(_ context.Context, _ string, id int) (*registry.Schema, error) {
	r.requests.Add(1)
	<-r.gate
	return &registry.Schema{ID: id}, nil
}

func TestALateSchemaIsKeptForTheRetryAndNoRequestsPileUp(t *testing.T) {
	t.Parallel()
	var shared lookups
	remote := &gatedRegistry{gate: make(chan struct{})}
	first, second := shared.client(remote), shared.client(remote)
	for _, client := range []registry.Client{first, second, first} {
		_, err := client.ByID(t.Context(), "", 7)
		require.ErrorIs(t, err, registry.ErrUnavailable)
	}
	remote.gate <- struct{}{}
	require.Eventually(t, func() bool {
		schema, err := first.ByID(t.Context(), "", 7)
		return err == nil && schema.ID == 7
	}, time.Minute, time.Millisecond)
	require.EqualValues(t, 1, remote.requests.Load())
}
