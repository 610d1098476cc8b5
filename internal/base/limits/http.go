package limits

import "time"

const (
	// RequestBytes bounds the body of a REST request, and each line of /inserts-stream.
	RequestBytes = 16 << 20
	// RequestTime bounds the wait for the body of a REST request, except that of /inserts-stream.
	RequestTime = time.Minute
	// ConnectReplyBytes bounds a reply from Kafka Connect.
	ConnectReplyBytes = 64 << 20
)
