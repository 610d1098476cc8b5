package operator

import (
	"errors"

	"github.com/zeebo/xxh3"

	"github.com/sluice-sql/sluice/internal/data/rowerror"
)

// A general join forgets windows, but their results stay in its sink and in the groups that have counted them.
// A later change to the plain table that they were joined with cannot reach those, so it is reported.
//
// The store has an empty value for each join key that has lost a window. The key is a hash of forgottenBits bits, in 4 bytes,
// so that the store is bounded though join keys come and go. Keys that share a hash can only cause a report too many.
const forgottenBits = 22

var errWindowsForgotten = errors.New("the change does not reach the windows of its join key that are older than the join's retention: " +
	"give the windows a longer RETENTION if their results must follow the table")

func (j *generalJoin) forgottenKey(joinKey []byte) []byte {
	j.hashedKey = appendUint32(j.hashedKey[:0], int(xxh3.Hash(joinKey)>>(64-forgottenBits)))
	return j.hashedKey
}

func (j *generalJoin) hasForgotten(joinKey []byte) bool {
	_, found := j.forgotten.Get(j.forgottenKey(joinKey))
	return found
}

// noteForgotten takes the join key of a window that has gone from a side.
func (j *generalJoin) noteForgotten(side int, joinKey []byte) {
	if j.sides[1-side].OutlivesWindows && !j.hasForgotten(joinKey) {
		j.forgotten.Put(j.forgottenKey(joinKey), nil)
	}
}

// reportForgotten takes a change to a table's row before it is stored.
func (j *generalJoin) reportForgotten(c *joinChange, old sideRow) {
	if !j.sides[c.side].OutlivesWindows || c.unmatchable || j.spec.Mark && j.condition == nil && !j.flipsMarks(c, old) {
		return
	}
	if j.hasForgotten(c.joinKey) {
		j.report(rowerror.MissedWindow, c.cause, errWindowsForgotten)
	}
}
