package sluicev1

import "errors"

// ErrTerminated says why a push query has ended early. The call itself succeeds.
var ErrTerminated = errors.New("the query has ended, because it was terminated")

// Terminated reports whether TERMINATE has ended a query whose call succeeded after so many rows.
// The only other such end of a push query is its LIMIT.
func (h *QueryHeader) Terminated(rows int64) bool {
	return h.GetPush() && (h.Limit == nil || rows < h.GetLimit())
}
