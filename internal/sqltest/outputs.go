package sqltest

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// A failure lists at most this many of the records that differ.
const shownDifferences = 5

func (c *jsonCase) checkOutputs(ctx context.Context, e *engine) error {
	expected := map[string][]caseRecord{}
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
	m := matcher{anyScale: fmt.Sprint(c.Properties[exactDecimals]) == "false"}
	for _, name := range slices.Sorted(maps.Keys(expected)) {
		t := e.topics[name]
		if t == nil || t.layout == nil {
			return fmt.Errorf("outputs: no stream or table has the topic %q", name)
		}
		actual := make([]caseRecord, len(t.written))
		for i, written := range t.written {
			var like caseRecord
			if i < len(expected[name]) {
				like = expected[name][i]
			}
			var err error
			if actual[i], err = decodeRecord(ctx, e.registry, t.layout, written, like); err != nil {
				return fmt.Errorf("topic %s, record %d cannot be read back: %w", name, i+1, err)
			}
		}
		if err := m.diff(t.layout, expected[name], actual); err != nil {
			return err
		}
	}
	return nil
}

func (m matcher) diff(layout *pb.Topic, want, got []caseRecord) error {
	var lines []string
	for i := range max(len(want), len(got)) {
		switch {
		case i >= len(got):
			lines = append(lines, fmt.Sprintf("record %d is missing\n  - %s", i+1, want[i]))
		case i >= len(want):
			lines = append(lines, fmt.Sprintf("record %d is not expected\n  + %s", i+1, got[i]))
		default:
			if err := m.record(layout, want[i], got[i]); err != nil {
				lines = append(lines, fmt.Sprintf("record %d differs in %v\n  - %s\n  + %s", i+1, err, want[i], got[i]))
			}
		}
	}
	if len(lines) == 0 {
		return nil
	}
	if more := len(lines) - shownDifferences; more > 0 {
		lines = append(lines[:shownDifferences], fmt.Sprintf("and %d more", more))
	}
	return fmt.Errorf("topic %s: %d records expected (-), %d written (+)\n%s", layout.Name, len(want), len(got), strings.Join(lines, "\n"))
}

func (m matcher) record(layout *pb.Topic, want, got caseRecord) error {
	if err := m.part("key", layout.Key, want.Key, got.Key); err != nil {
		return err
	}
	if err := m.part("value", layout.Value, want.Value, got.Value); err != nil {
		return err
	}
	switch w, g := want.Window, got.Window; {
	case (w == nil) != (g == nil), w != nil && (w.Start != g.Start || w.End != g.End || !strings.EqualFold(w.Type, g.Type)):
		return fmt.Errorf("its window")
	case want.packedHeaders() != got.packedHeaders():
		return fmt.Errorf("its headers")
	case want.Timestamp != nil && *want.Timestamp != *got.Timestamp:
		return fmt.Errorf("its timestamp")
	}
	return nil
}

func (r caseRecord) String() string {
	r.Topic = ""
	text, err := json.Marshal(r)
	if err != nil {
		return err.Error()
	}
	return string(text)
}
