package sqltest

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/sluice-sql/sluice/cli/sqltest/testcase"
)

func (c *jsonCase) checkOutputs(ctx context.Context, e *engine) error {
	expected := map[string][]testcase.Record{}
	for _, output := range c.Outputs {
		expected[output.Topic] = append(expected[output.Topic], output)
	}
	if len(expected) == 0 {
		for _, q := range e.queries {
			_, sinks := q.topics()
			for _, sink := range sinks {
				expected[sink] = nil
			}
		}
	}
	m := testcase.Matcher{AnyScale: fmt.Sprint(c.Properties[exactDecimals]) == "false"}
	for _, name := range slices.Sorted(maps.Keys(expected)) {
		t := e.topics[name]
		if t == nil || t.layout == nil {
			return fmt.Errorf("outputs: no stream or table has the topic %q", name)
		}
		actual := make([]testcase.Record, len(t.written))
		for i, written := range t.written {
			var like testcase.Record
			if i < len(expected[name]) {
				like = expected[name][i]
			}
			var err error
			if actual[i], err = testcase.DecodeRecord(ctx, e.registry, t.layout, written, like); err != nil {
				return fmt.Errorf("topic %s, record %d cannot be read back: %w", name, i+1, err)
			}
		}
		if err := m.Diff(t.layout, expected[name], actual); err != nil {
			return err
		}
	}
	return nil
}
