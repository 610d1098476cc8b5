package sqltest

import (
	"strconv"
	"time"

	"github.com/sluice-sql/sluice/plan/syntax"
)

// setClock carries out "--@clock:", and lets the queries act on the time that has passed.
func (e *engine) setClock(directive syntax.Directive) error {
	millis, err := strconv.ParseInt(directive.Value, 10, 64)
	if err != nil || millis < e.clock {
		return describeError(syntax.Errorf(directive, "the clock takes epoch milliseconds, and cannot go back from %d", e.clock).
			Suggest("write, for example, --@clock: %d", e.clock+60_000))
	}
	// What is still held for a commit reached its windows before the time passed.
	if err := e.commit(); err != nil {
		return err
	}
	e.clock = millis
	for _, q := range e.queries {
		q.inbox = append(q.inbox, delivery{})
		if err := e.turn(q); err != nil {
			return err
		}
	}
	return nil
}

func (e *engine) clockTime() time.Time { return time.UnixMilli(e.clock) }

// presentTime is the clock that records must not be ahead of. A script's clock starts
// in 1970, where every record would be, so it counts only once it is past the machine's.
func (e *engine) presentTime() time.Time { return time.UnixMilli(max(e.clock, e.Now().UnixMilli())) }
