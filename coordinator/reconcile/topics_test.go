package reconcile_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestTopicsAreCreatedAgainUntilThatIsRecorded(t *testing.T) {
	script(t, "", func(c *cluster) {
		c.attach("a1")
		c.kafka.inject("create", fails)
		c.createQuery()
		c.want("")
		require.Equal(c.t, []string{"unexpected EOF"}, c.leader.Describe([]string{"q"}, false)[0].Errors)
		c.wantCalls("create " + changelog)

		c.kafka.inject("create", hangs)
		c.pass(time.Second)
		c.want("")
		c.wantCalls("create " + changelog)

		c.kafka.inject("create", nil)
		c.elect()
		c.attach("a1")
		c.want("a1")
		c.wantCalls("create " + changelog)
		c.elect()
		c.wantCalls()

		c.change(`put_queries {id: "q" uid: "q" generation: 1 plan {fragments {partitions: 2}}}`, "")
		c.wantCalls("create "+changelog, "grow "+changelog)
	})
}

func TestTopicsAreRemovedOnceTheirWritersStopAndAgainUntilThatIsRecorded(t *testing.T) {
	running(t, func(c *cluster, a, _ *worker) {
		a.stuck.Store(true)
		c.change(`drop_queries: "q"`, `delete_topics: "sink"`)
		c.pass(workerTimeout)
		c.wantCalls()

		c.kafka.inject("delete", hangs)
		a.disconnect()
		c.pass(2 * time.Second)
		require.Equal(c.t, "fence txn-a1", c.kafka.takeCalls()[0])
		require.Len(c.t, c.store.State().Deletions, 1)
		require.NotNil(c.t, c.store.State().Runs["q"])

		c.kafka.inject("delete", nil)
		c.elect()
		// The changelog went in the first attempt, whose answer never came.
		require.ElementsMatch(c.t, []string{"delete", "delete sink", "delete-group " + names.Group("q")}, c.kafka.takeCalls())
		require.Empty(c.t, c.store.State().Deletions)
		require.Empty(c.t, c.store.State().Runs)

		// The sink's name is free now, and must not be deleted again.
		c.elect()
		c.wantCalls()
	})
}
