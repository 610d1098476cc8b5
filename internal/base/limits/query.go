package limits

import "time"

const (
	// TypeMembers bounds the members of one type, once its named types are expanded.
	TypeMembers = 100_000
	// JoinedSources bounds the streams and tables that one SELECT joins.
	JoinedSources = 64
	// ResultColumns bounds the columns that one SELECT gives, once its stars are expanded.
	ResultColumns = 10_000
	// KeyExpressions bounds the list of a GROUP BY or a PARTITION BY, and the conditions of an ON.
	KeyExpressions = 256
	// Orderings bounds the different pairs of PARTITION BY and ORDER BY among the OVER clauses of one SELECT.
	Orderings = 16
	// OverKeyBytes bounds the values by which OVER orders a row, with the key of a table's row.
	OverKeyBytes = 32 << 10
	// OverHistory is how late a stream's row can be and still be sure to find the rows that precede it in OVER.
	OverHistory = time.Hour
	// RepeatedTerms bounds the terms that BETWEEN and ->* add to a query by repeating their operands.
	RepeatedTerms = 1_000_000
	// WindowsPerRow bounds the hopping windows that one row falls into: their size over their advance.
	WindowsPerRow = 100_000
	// PullMemoryBytes is about what one pull query's GROUP BY and ORDER BY hold in memory.
	PullMemoryBytes = 16 << 20
	// PullSpillBytes bounds what each of the two puts in a temporary file.
	PullSpillBytes = 4 << 30
	// PullStateBytes bounds what one pull query writes to its temporary stores and files: those of its joins, windows, OVER and unstored tables.
	PullStateBytes = 16 << 30
	// BatchQueries bounds the pull queries that one worker computes at once. Others wait for their turn.
	BatchQueries = 32
	// LookupKeys bounds the keys that a pull query looks up. One that names more scans the table.
	LookupKeys = 10_000
)
