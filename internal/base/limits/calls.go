package limits

import "time"

const (
	// CallsPerSecond bounds the gRPC calls that one user starts at one node, those made for REST requests included.
	CallsPerSecond = 100_000
	// OpenCalls bounds the queries and other calls that one user has under way at one node.
	OpenCalls = 20_000
	// PasswordWait bounds the time that a password waits behind others to be checked.
	PasswordWait = 10 * time.Second
)
