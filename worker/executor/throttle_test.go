package executor

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

type sender struct {
	idle       bool
	sent, time int64
}

func (s sender) Sending() (bool, int64) { return !s.idle, s.sent }
func (s sender) Time() int64            { return s.time }

func TestATaskIsPutOffOnlyForAWorkingTaskFarBehindIt(t *testing.T) {
	now := time.Unix(100, 0)
	for name, c := range map[string]struct {
		own, other sender
		otherQuery string
		otherAge   time.Duration
		ahead      bool
	}{
		"far ahead":       {own: sender{sent: 2 * leadBytes, time: 9}, ahead: true},
		"a little ahead":  {own: sender{sent: leadBytes / 2, time: 9}},
		"slowest":         {own: sender{sent: 2 * leadBytes}, other: sender{time: 9}},
		"of an idle task": {own: sender{sent: 2 * leadBytes, time: 9}, other: sender{idle: true}},
		"of a stuck task": {own: sender{sent: 2 * leadBytes, time: 9}, otherAge: progressLife},
		"of other work":   {own: sender{sent: 2 * leadBytes, time: 9}, otherQuery: "other"},
	} {
		var group throttles
		group.join(taskKey{query: c.otherQuery, partition: 1}).publish(c.other, now.Add(-c.otherAge))
		require.Equal(t, c.ahead, group.join(taskKey{}).ahead(c.own, now), name)
	}
}
