package wasm

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/sluice-sql/sluice/internal/base/limits"
	"github.com/sluice-sql/sluice/internal/data/vector"
	"github.com/sluice-sql/sluice/internal/eval/function"
)

const (
	// messageBytes bounds the text of an error that a function returns.
	messageBytes = 1000
	// keptRequestBytes bounds the buffer that a call site keeps between batches.
	keptRequestBytes = 4 << 20
)

func printable(message []byte) string {
	return strings.ToValidUTF8(string(message[:min(len(message), messageBytes)]), "?")
}

// caller calls a module for one site of a query.
type caller struct {
	module *Module
	// request holds the arguments for the next call, and failures the errors that the last returned.
	request  []byte
	failures []failure
	reader   reader
	// overruns counts the rows that have met a limit, each soon after the one before. healthy counts the rows since.
	overruns, healthy int
	// stopped is a function.ErrFatal, after which nothing more is called.
	stopped error
}

// call sends the request, and has read take the column of results. A batch that fails should be tried row by row.
// The error of one row is that row's own: it does not come from what earlier calls left in the instance.
func (c *caller) call(index, rows int, read func(*reader) error) error {
	if c.stopped != nil {
		return c.stopped
	}
	used, err := c.attempt(false, index, rows, read)
	if err != nil && rows == 1 && used && !errors.Is(err, errTime) {
		_, err = c.attempt(true, index, rows, read)
	}
	if cap(c.request) > keptRequestBytes {
		c.request = nil
	}
	switch {
	case err == nil:
		if c.healthy += rows; c.healthy >= vector.BatchRows {
			c.overruns = 0
		}
	case errors.Is(err, errStart):
		c.stopped = fmt.Errorf("%w: %w", function.ErrFatal, err)
	case rows == 1 && isOverrun(err):
		// Each such row takes up to the limit on time, so a query could not get far with many.
		if c.overruns, c.healthy = c.overruns+1, 0; c.overruns == limits.FunctionOverruns {
			c.stopped = fmt.Errorf("%w: %d rows close together have met a limit: %w", function.ErrFatal, c.overruns, err)
		}
	}
	return cmp.Or(c.stopped, err)
}

// attempt also reports whether the instance had been used before.
func (c *caller) attempt(fresh bool, index, rows int, read func(*reader) error) (used bool, err error) {
	err = c.module.use(fresh, func(in *instance) (err error) {
		used = in.used
		if c.reader.rest, err = in.run(index, rows, c.request); err != nil {
			return err
		}
		if c.failures, err = c.reader.failures(c.failures[:0], rows); err != nil {
			return err
		}
		if err = read(&c.reader); err == nil && len(c.reader.rest) > 0 {
			return errMalformedResult
		}
		return err
	})
	c.reader = reader{}
	return used, err
}
