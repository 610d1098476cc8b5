package sluicev1

import "fmt"

// LostText says which of a partition's records were lost. Offsets that held a transaction's marker,
// or that compaction had emptied, cannot be told from the others any more, so a count is a bound.
func LostText(lost *LostInput) string {
	switch count := lost.GetTo() - lost.GetFrom(); {
	case lost.GetRecreated():
		return fmt.Sprintf("any records from offset %d on, when the topic was deleted", lost.GetFrom())
	case count == 1:
		return fmt.Sprintf("offset %d, at most 1 record", lost.GetFrom())
	default:
		return fmt.Sprintf("offsets %d to %d, at most %d records", lost.GetFrom(), lost.GetTo()-1, count)
	}
}
