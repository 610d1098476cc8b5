// Package e2e holds the tests that send SQL through whole servers in the test's process:
// statements, stateful operators against naive models, and the examples in the docs.
package e2e
