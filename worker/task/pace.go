package task

import "time"

// stepTime is how long a step should take in a query that calls WebAssembly.
const stepTime = 100 * time.Millisecond

// pacedStep is step for a query whose rows take as long as a user's function likes. It sizes the next step by how
// fast this one went, so that a slow function leaves time to commit and to stop, and a fast one gets whole batches.
func (t *Task) pacedStep() (bool, error) {
	began, before := t.cfg.Clock(), t.taken
	worked, err := t.step()
	if rows := t.taken - before; rows > 0 {
		took := max(t.cfg.Clock().Sub(began), 1)
		t.stepRows = int(max(1, min(rows*int64(stepTime)/int64(took), int64(t.cfg.BatchRows))))
	}
	return worked, err
}
