package executor

import (
	"github.com/sluice-sql/sluice/internal/eval/wasm"
)

// prepareModules fetches and compiles a query's WebAssembly, which would hold up an executor for seconds.
// It also isolates the query, since a user's function can take any time.
func (s *slot) prepareModules(sp spec) error {
	var modules []*wasm.Module
	for _, hash := range wasm.Used(sp.query.Plan) {
		module, err := wasm.Load(hash)
		if err != nil {
			return err
		}
		modules = append(modules, module)
	}
	if s.modules = modules; len(modules) == 0 {
		return nil
	}
	// A replacement may bring the first such function. What the task sent before must be decided before it moves.
	if s.executor != nil && s.executor.number < s.inc.cfg.Executors {
		if _, err := s.executor.confirmedLoop(sp.ctx); err != nil {
			return err
		}
	}
	s.inc.isolate(s.key.query)
	return nil
}
