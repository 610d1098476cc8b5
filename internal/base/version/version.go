// Package version says which release of Sluice this is.
package version

// Number is the release. A build may set another with the linker's -X flag.
var Number = "0.2.0"

// Cluster is the newest cluster version that this build supports. It rises with a release whose
// plans or catalog the one before could not handle; see package metastore.
const Cluster = 2
