// Package deadletter describes the records of a cluster's own dead-letter topic, and the built-in
// stream that reads them. A record's key is the query's id, and its value a Letter as JSON.
package deadletter

// Stream is the name of the built-in stream.
const Stream = "SLUICE_DEAD_LETTERS"

// Header marks the topic's records. Queries pass headers on, so it also marks what they make of those.
const Header = "sluice.dead-letter"

// The values of Letter.Content.
const (
	// HoldsRecord says that the key, value and headers are those of the source record.
	HoldsRecord = "record"
	// HoldsRow says that the value is a JSON object of the columns that the query had.
	HoldsRow = "row"
	// HoldsNothing says that there is only the position.
	HoldsNothing = "none"
)

// Letter is one record that a query has left out.
type Letter struct {
	Reason  string `json:"REASON"`
	Message string `json:"MESSAGE"`
	// These are nil for a result that IDLE_TIMEOUT released.
	Topic     *string `json:"SOURCE_TOPIC"`
	Partition *int32  `json:"SOURCE_PARTITION"`
	Offset    *int64  `json:"SOURCE_OFFSET"`

	Time    int64          `json:"RECORD_TIME"`
	Content string         `json:"CONTENT"`
	Key     []byte         `json:"RECORD_KEY"`
	Value   []byte         `json:"RECORD_VALUE"`
	Headers []RecordHeader `json:"RECORD_HEADERS"`
}

// RecordHeader is one header of the record.
type RecordHeader struct {
	Name string `json:"NAME"`
	Data []byte `json:"DATA"`
}

// CreateStream returns the statement that defines the stream over a topic.
func CreateStream(topic string) string {
	return `CREATE SOURCE STREAM ` + Stream + ` (
  QUERY_ID STRING KEY, REASON STRING, MESSAGE STRING,
  SOURCE_TOPIC STRING, SOURCE_PARTITION INT, SOURCE_OFFSET BIGINT,
  RECORD_TIME BIGINT, CONTENT STRING, RECORD_KEY BYTES, RECORD_VALUE BYTES,
  RECORD_HEADERS ARRAY<STRUCT<NAME STRING, DATA BYTES>>
) WITH (KAFKA_TOPIC = '` + topic + `', KEY_FORMAT = 'KAFKA', VALUE_FORMAT = 'JSON');`
}
