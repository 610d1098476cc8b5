// Package version says which release of Sluice this is.
package version

// Number is the release. A build may set another with the linker's -X flag.
var Number = "0.1.0"
