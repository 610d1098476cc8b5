package sluicev1

import "slices"

// KeepLatest puts e in a list that has the latest error of each reason. It may change the list in place.
func KeepLatest(latest []*RecordError, e *RecordError) []*RecordError {
	i := slices.IndexFunc(latest, func(other *RecordError) bool { return other.Reason == e.Reason })
	if i < 0 {
		return append(latest, e)
	}
	if latest[i].Time <= e.Time {
		latest[i] = e
	}
	return latest
}
