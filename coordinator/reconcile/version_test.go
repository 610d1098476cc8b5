package reconcile_test

import (
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/sluice-sql/sluice/coordinator/metastore"
)

func TestTheClusterVersionRisesWhenTheLastOlderWorkerHasGone(t *testing.T) {
	dir := t.TempDir()
	require.NoError(t, os.CopyFS(dir, os.DirFS("../metastore/testdata/v1/raft")))
	script(t, dir, func(c *cluster) {
		older := c.attachAt("b1", 0)
		c.attach("c1")
		c.pass(time.Minute)
		require.EqualValues(c.t, 1, c.store.State().Version)

		// A new leader has not heard from the older worker, which is no reason to pass over it.
		c.elect()
		<-older.ended
		c.attach("c1")
		c.pass(workerTimeout / 2)
		require.EqualValues(c.t, 1, c.store.State().Version)

		c.attach("b2")
		c.pass(time.Second)
		require.EqualValues(c.t, metastore.Version, c.store.State().Version)
		require.ErrorContains(c.t, <-c.attachAt("d1", 0).ended, "upgrade it")
	})
}
