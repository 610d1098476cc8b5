//go:build nofence

package reconcile

// A build without fencing duplicates results. It exists to show that the chaos checker notices.
const fencing = false
