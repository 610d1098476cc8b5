package limits

const (
	// StatementBytes bounds the text of one statement, with its variables substituted.
	StatementBytes = 4 << 20
	// ExpressionDepth bounds the nesting of an expression. Each operator of a
	// chain such as a OR b OR c is one level.
	ExpressionDepth = 1000
	// QueryDepth bounds the nesting of subqueries.
	QueryDepth = 32
	// QueryRelations bounds the FROM and JOIN items in one statement.
	QueryRelations = 256
	// DeletedKeys bounds the keys that one DELETE names.
	DeletedKeys = 10_000
	// TopicPartitions bounds the partitions of a topic that a statement creates.
	TopicPartitions = 10_000
	// Parallelism bounds the tasks that a statement asks for after a shuffle.
	Parallelism = 1000
)
