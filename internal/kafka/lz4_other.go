//go:build !amd64

package kafka

func appendLZ4Block(dst, src []byte) []byte { return appendLZ4BlockPortable(dst, src) }
