// Package limits states how large an input may be. Each limit is set above real
// use, and input past one is refused with an error that names it.
package limits

const (
	// RecordBytes bounds the key and value of one record that a client inserts. It
	// leaves room for framing under Kafka's default limit of 1 MiB a batch.
	RecordBytes = 1_000_000
	// RowBytes bounds a row that a query repartitions or stores.
	RowBytes = 40_000_000
	// InternalBatchBytes is the max.message.bytes of internal topics, and bounds any record that a query writes.
	// It holds a row with the one that it replaces, and is under the 100 MiB that Kafka takes in a request.
	InternalBatchBytes = 81_000_000
	// StateValueBytes bounds one stored value, such as a group's accumulators.
	StateValueBytes = 8_000_000
	// CollectedBytes bounds the result of an aggregate that lists a group's values. Each counts for 4 bytes more than it has.
	CollectedBytes = 16 << 20
	// BroadcastBytes bounds the keys and columns of a BROADCAST table that one task of a join stores.
	BroadcastBytes = 64 << 20
	// MissedKeys bounds the keys that are remembered and shown for one table of a join, and MissedKeyBytes each of them.
	MissedKeys, MissedKeyBytes = 10, 4096
	// LostInputs bounds the gaps in its input that a task remembers from before its query's last SKIP LOST INPUT.
	LostInputs = 20
	// FutureMs bounds how far ahead of the clock a record may be and still move time. It is also how far Kafka 4 lets a timestamp be ahead.
	FutureMs = 60 * 60 * 1000
	// SchemaBytes bounds a request to the embedded schema registry.
	SchemaBytes = 4 << 20
	// RegistryReplyBytes bounds a reply from a schema registry.
	RegistryReplyBytes = 64 << 20
	// SchemaReferences bounds the schemas that one schema refers to, directly or not.
	SchemaReferences = 1000
	// SampleRecords and SampleBytes bound what DESCRIBE TOPIC reads.
	SampleRecords = 100_000
	SampleBytes   = 32 << 20
	// SchemaFields bounds the columns and members that are inferred from one schema.
	SchemaFields = 100_000
	// DecodedElements bounds the array elements and map entries of one key or value.
	DecodedElements = 4 << 20
	// MessageBytes bounds one gRPC message between nodes, and an unpacked backup.
	MessageBytes = 256 << 20
	// StreamWindowBytes and ConnectionWindowBytes bound what a node takes in ahead of its reading, for each gRPC call and connection.
	StreamWindowBytes, ConnectionWindowBytes = 1 << 20, 16 << 20
	// PushQueries bounds the push queries that one coordinator serves at once.
	PushQueries = 5000
	// ValueDepth bounds the nesting of types and of decoded values.
	ValueDepth = 100
	// GeneratedElements bounds the elements that a function may generate for one row.
	GeneratedElements = 1 << 20
	// GeneratedBytes bounds the text or bytes that a function may generate for one row.
	GeneratedBytes = 16 << 20
	// DecimalDigits bounds a DECIMAL's precision.
	DecimalDigits = 1000
	// BetweenOperandNodes bounds the operators and operands in the value before BETWEEN.
	BetweenOperandNodes = 10_000
)
