package limits

import "time"

const (
	// PostgresConnections bounds the open connections to one node's PostgreSQL port.
	PostgresConnections = 10_000
	// PostgresSignInTime bounds the time from connecting to being signed in.
	PostgresSignInTime = 30 * time.Second
	// PostgresMessageBytes bounds a message from a client that has signed in.
	PostgresMessageBytes = 16 << 20
	// PostgresSessionBytes bounds the prepared statements, portals and savepoints of one connection. Each counts for 1 KiB more than its text, tokens and values.
	PostgresSessionBytes = 32 << 20
	// PostgresSettingBytes bounds the value of one of PostgreSQL's settings.
	PostgresSettingBytes = 8 << 10
	// CatalogQueryTokens bounds the words, values and symbols in a query of pg_catalog or information_schema.
	CatalogQueryTokens = 20_000
	// CatalogQuerySteps bounds the work of such a query: the rows that it tries, the values that it computes and each 16 bytes of their text.
	CatalogQuerySteps = 20_000_000
)
