package wasm

import (
	"runtime"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice-sql/sluice/internal/base/limits"
	"github.com/sluice-sql/sluice/internal/eval/wasm/wasmtest"
)

func TestCallersBeyondTheLimitGetNoFurtherInstance(t *testing.T) {
	m, err := compile(wasmtest.Module{Result: "INTEGER"}.Code())
	require.NoError(t, err)
	limit := limits.ModuleInstancesPerCore * runtime.GOMAXPROCS(0)
	borrowed, release := make(chan *instance, 3*limit), make(chan struct{})
	var started, callers sync.WaitGroup
	for range cap(borrowed) {
		started.Add(1)
		callers.Go(func() {
			started.Done()
			assert.NoError(t, m.use(false, func(in *instance) error {
				borrowed <- in
				<-release
				return nil
			}))
		})
	}
	started.Wait()
	instances := map[*instance]bool{}
	for i := range cap(borrowed) {
		if i == limit {
			close(release)
		}
		instances[<-borrowed] = true
	}
	callers.Wait()
	require.Len(t, instances, limit)
}
