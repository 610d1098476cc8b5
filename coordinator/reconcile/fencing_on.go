//go:build !nofence

package reconcile

const fencing = true
