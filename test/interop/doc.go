// Package interop holds the tests that drive Sluice with clients written by others: npm's
// ksqldb-client, grpcurl and, for the web console, Chromium. They need Node, Chromium and the
// tools of scripts/tools, so they run only with make test-clients.
package interop
