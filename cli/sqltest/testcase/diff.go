package testcase

import (
	"encoding/json"
	"fmt"
	"strings"

	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// A failure lists at most this many of the records that differ.
const shownDifferences = 5

// Diff lists how the records of a topic differ from those expected, if they do.
func (m Matcher) Diff(layout *pb.Topic, want, got []Record) error {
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

func (m Matcher) record(layout *pb.Topic, want, got Record) error {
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

func (r Record) String() string {
	r.Topic = ""
	text, err := json.Marshal(r)
	if err != nil {
		return err.Error()
	}
	return string(text)
}
