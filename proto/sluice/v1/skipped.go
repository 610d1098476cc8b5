package sluicev1

import "fmt"

// SkippedWarnings describes what a query has left out, in a sentence for each reason.
func SkippedWarnings(skipped []*SkippedRecords) (warnings []string) {
	for _, s := range skipped {
		format := "%d records were left out as %s. The first: %s"
		if s.GetCount() == 1 {
			format = "%d record was left out as %s: %s"
		}
		warnings = append(warnings, fmt.Sprintf(format, s.GetCount(), s.GetReason(), s.GetFirst()))
	}
	return warnings
}
