// Package interop holds the tests that drive Sluice with clients written by others: npm's
// ksqldb-client and grpcurl. They need Node and the tools of scripts/tools, so they run only
// with make test-clients.
package interop
