// Package pipeline carries many small calls over one long-lived stream. Calls that are made
// together travel in one message, none waits for the answer to another, and answers come in
// any order. A Caller is one end and Serve is the other.
//
// A pipeline is a shortcut, so a call has no errors of its own: without an answer, the caller
// takes the ordinary way, which knows how to retry and how to say what went wrong.
package pipeline

import (
	"context"
	"runtime"
	"sync"
)

// batchCalls bounds the calls or answers in one message.
const batchCalls = 64

// Identified is a call or an answer.
type Identified interface{ GetId() uint64 }

// Stream is one end of an open stream. The slice that Send is given lasts only for the call.
type Stream[Out, In any] struct {
	Send func([]Out) error
	Recv func() ([]In, error)
}

// Caller opens its stream at the first call, and again after it has failed. It is safe to share.
type Caller[Call any, Answer Identified] struct {
	ctx  context.Context
	open func(context.Context) (Stream[Call, Answer], error)

	mu     sync.Mutex
	lastID uint64
	// link is nil while there is no stream.
	link *link[Call, Answer]
}

// link is the calls on one stream.
type link[Call, Answer any] struct {
	unsent  chan Call
	waiting map[uint64]chan Answer
}

// NewCaller returns a caller whose streams last no longer than ctx.
func NewCaller[Call any, Answer Identified](ctx context.Context, open func(context.Context) (Stream[Call, Answer], error)) *Caller[Call, Answer] {
	return &Caller[Call, Answer]{ctx: ctx, open: open}
}

// Call sends what build makes for an id, and waits for the answer with that id. It returns the zero
// Answer if ctx or the stream ends first. The call may still be read afterwards, so it must not change.
func (c *Caller[Call, Answer]) Call(ctx context.Context, build func(id uint64) Call) (answer Answer) {
	answered := make(chan Answer, 1)
	c.mu.Lock()
	if c.link == nil {
		c.link = c.connect()
	}
	c.lastID++
	l, id := c.link, c.lastID
	l.waiting[id] = answered
	c.mu.Unlock()

	for unsent, call := l.unsent, build(id); ; {
		select {
		case unsent <- call:
			unsent = nil
		case answer = <-answered:
			return answer
		case <-ctx.Done():
			c.mu.Lock()
			defer c.mu.Unlock()
			delete(l.waiting, id)
			return answer
		}
	}
}

func (c *Caller[Call, Answer]) connect() *link[Call, Answer] {
	ctx, cancel := context.WithCancel(c.ctx)
	l := &link[Call, Answer]{unsent: make(chan Call, 4*batchCalls), waiting: map[uint64]chan Answer{}}
	go func() {
		defer c.disconnect(l)
		defer cancel()
		stream, err := c.open(ctx)
		if err != nil {
			return
		}
		go func() {
			defer cancel()
			_ = sendBatches(ctx, l.unsent, stream.Send) // Recv fails too.
		}()
		for err == nil {
			var answers []Answer
			answers, err = stream.Recv()
			c.deliver(l, answers)
		}
	}()
	return l
}

func (c *Caller[Call, Answer]) deliver(l *link[Call, Answer], answers []Answer) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, answer := range answers {
		if answered := l.waiting[answer.GetId()]; answered != nil {
			answered <- answer
			delete(l.waiting, answer.GetId())
		}
	}
}

func (c *Caller[Call, Answer]) disconnect(l *link[Call, Answer]) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.link = nil
	for _, answered := range l.waiting {
		close(answered)
	}
}

// sendBatches sends all that is waiting in one message, until items is closed or ctx ends.
func sendBatches[T any](ctx context.Context, items <-chan T, send func([]T) error) error {
	for batch := make([]T, 0, batchCalls); ; batch = batch[:0] {
		select {
		case item, more := <-items:
			if !more {
				return nil
			}
			batch = append(batch, item)
		case <-ctx.Done():
			return context.Cause(ctx)
		}
		// Goroutines that are ready to run are likely to add to the batch. On an idle machine this costs nothing.
		runtime.Gosched()
		for len(batch) < batchCalls && len(items) > 0 {
			batch = append(batch, <-items)
		}
		if err := send(batch); err != nil {
			return err
		}
		clear(batch)
	}
}
