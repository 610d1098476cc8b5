// Package interop holds the tests that drive Sluice with clients written by others: npm's
// ksqldb-client, grpcurl, PostgreSQL's clients and, for the web console, Chromium. They need
// programs that the other tests do not, so they run only with make test-clients.
package interop
