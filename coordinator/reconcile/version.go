package reconcile

import (
	"time"

	"github.com/sluice-sql/sluice/coordinator/metastore"
)

// versionCheck is how often a cluster below this build's version asks its nodes for theirs.
const versionCheck = 500 * time.Millisecond

// watchVersion raises the cluster version once every node supports this build's.
func (l *Leader) watchVersion() {
	for l.Store.State().Version < metastore.Version {
		select {
		case <-time.After(versionCheck):
		case <-l.lasting.Done():
			return
		}
		if err := l.Store.RaiseVersion(l.lasting); err != nil && l.lasting.Err() == nil {
			l.Logger.Warn("cannot raise the cluster version", "error", err)
		}
	}
}
