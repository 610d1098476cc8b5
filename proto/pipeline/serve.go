package pipeline

import (
	"context"
	"errors"
	"io"
	"sync"
)

// inFlight bounds the calls of one stream that are being answered. Later ones wait in the stream.
const inFlight = 512

// Serve answers a stream's calls, many at once, until the caller has sent its last or ctx ends.
// Calls of answer may outlast it for as long as they take to notice that their context has ended.
func Serve[Call, Answer any](ctx context.Context, stream Stream[Answer, Call], answer func(context.Context, Call) Answer) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	answers := make(chan Answer, batchCalls)
	go func() {
		defer close(answers)
		dispatch(ctx, cancel, stream.Recv, func(call Call) {
			select {
			case answers <- answer(ctx, call):
			case <-ctx.Done():
			}
		})
	}()
	if err := sendBatches(ctx, answers, stream.Send); err != nil {
		return err
	}
	return context.Cause(ctx)
}

// dispatch keeps its goroutines for later calls, as growing a new stack costs more than a lookup.
func dispatch[Call any](ctx context.Context, fail context.CancelCauseFunc, recv func() ([]Call, error), handle func(Call)) {
	var handlers sync.WaitGroup
	defer handlers.Wait()
	idle := make(chan Call)
	defer close(idle)
	for started := 0; ctx.Err() == nil; {
		calls, err := recv()
		if err != nil {
			if !errors.Is(err, io.EOF) {
				fail(err)
			}
			return
		}
		for _, call := range calls {
			select {
			case idle <- call:
				continue
			default:
			}
			if started < inFlight {
				started++
				handlers.Go(func() {
					for next, more := call, true; more; next, more = <-idle {
						handle(next)
					}
				})
				continue
			}
			select {
			case idle <- call:
			case <-ctx.Done():
				return
			}
		}
	}
}
