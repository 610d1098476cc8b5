// Package rowerror names the reasons for which a record is skipped or a value
// is lost, so that each one is counted and shows in the processing log.
package rowerror

import "github.com/sluice-sql/sluice/internal/vector"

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
)

// Reporter is told of a problem with the row that came from meta's position.
type Reporter func(reason Reason, meta vector.Meta, err error)
