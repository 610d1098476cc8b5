package pipeline_test

import (
	"context"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice-sql/sluice/proto/pipeline"
)

type message struct {
	id uint64
	n  int
}

func (m message) GetId() uint64 { return m.id }

func end(ctx context.Context, out chan<- []message, in <-chan []message) pipeline.Stream[message, message] {
	return pipeline.Stream[message, message]{
		Send: func(batch []message) error {
			select {
			case out <- append([]message(nil), batch...):
				return nil
			case <-ctx.Done():
				return ctx.Err()
			}
		},
		Recv: func() ([]message, error) {
			select {
			case batch := <-in:
				return batch, nil
			case <-ctx.Done():
				return nil, ctx.Err()
			}
		},
	}
}

// The server doubles a number, but never answers hang, and breaks the stream at crash.
const hang, crash = -1, -2

func TestEachCallGetsItsOwnAnswerOrNone(t *testing.T) {
	var streams atomic.Int32
	hanging := make(chan struct{})
	caller := pipeline.NewCaller(t.Context(), func(ctx context.Context) (pipeline.Stream[message, message], error) {
		streams.Add(1)
		ctx, cut := context.WithCancel(ctx)
		up, down := make(chan []message), make(chan []message)
		go func() {
			_ = pipeline.Serve(ctx, end(ctx, down, up), func(ctx context.Context, call message) message {
				switch call.n {
				case hang:
					hanging <- struct{}{}
					<-ctx.Done()
				case crash:
					cut()
				}
				return message{call.id, 2 * max(call.n, 0)}
			})
		}()
		return end(ctx, up, down), nil
	})
	call := func(ctx context.Context, n int) int {
		return caller.Call(ctx, func(id uint64) message { return message{id, n} }).n
	}

	stuck := make(chan int)
	impatient, giveUp := context.WithCancel(t.Context())
	for _, ctx := range []context.Context{t.Context(), impatient} {
		go func() { stuck <- call(ctx, hang) }()
		<-hanging
	}
	var callers sync.WaitGroup
	for n := range 3000 {
		callers.Go(func() { assert.Equal(t, 2*n, call(t.Context(), n)) })
	}
	callers.Wait()
	giveUp()
	require.Zero(t, <-stuck)
	require.EqualValues(t, 1, streams.Load())

	require.Zero(t, call(t.Context(), crash))
	require.Zero(t, <-stuck)
	// A call may still meet the broken stream.
	for call(t.Context(), 4) != 8 {
	}
	require.EqualValues(t, 2, streams.Load())
}
