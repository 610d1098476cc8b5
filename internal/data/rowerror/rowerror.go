// Package rowerror names the reasons for which a record is skipped or a value
// is lost, so that each one is counted and shows in the processing log.
package rowerror

import (
	"strings"

	"github.com/sluice-sql/sluice/internal/data/vector"
)

const maxTextBytes = 2000

// Reason is the label under which a problem is counted.
type Reason string

// The reasons.
const (
	Undecodable  Reason = "undecodable"
	BadTimestamp Reason = "bad_timestamp"
	NullKey      Reason = "null_key"
	NullValue    Reason = "null_value"
	Late         Reason = "late"
	Expression   Reason = "expression"
	Ignored      Reason = "ignored_value"
	Unwritable   Reason = "unwritable"
	MissedWindow Reason = "missed_window"
)

// LeavesOut reports whether the record is lost to the result. After the other reasons it goes on, though with less.
func (r Reason) LeavesOut() bool { return r != Expression && r != Ignored && r != MissedWindow }

// IsError reports whether ON_ERROR = 'fail' stops a query for the reason.
func (r Reason) IsError() bool {
	return r == Undecodable || r == BadTimestamp || r == Expression || r == Unwritable
}

// Text makes a message that may quote a record's bytes fit to send.
func Text(err error) string {
	message := err.Error()
	return strings.ToValidUTF8(message[:min(len(message), maxTextBytes)], "\uFFFD")
}

// Reporter is told of a problem with the row that came from meta's position.
type Reporter func(reason Reason, meta vector.Meta, err error)
