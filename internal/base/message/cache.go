package message

import (
	"sync/atomic"

	"github.com/zeebo/xxh3"
	"google.golang.org/protobuf/proto"
)

// cacheSlots is enough for the messages that a worker's tasks get from one round of commits to be read in turn.
const cacheSlots = 512

// Cache parses a message once for all who read the same bytes at about the same time.
// The zero value is ready, and it is safe to share.
type Cache[T any, M interface {
	*T
	proto.Message
}] struct {
	slots [cacheSlots]atomic.Pointer[parsed[T]]
}

type parsed[T any] struct {
	encoded string
	message T
}

// Parse returns a message that others may have too, and that must not be changed.
func (c *Cache[T, M]) Parse(encoded []byte) (M, error) {
	slot := &c.slots[xxh3.Hash(encoded)%cacheSlots]
	if known := slot.Load(); known != nil && known.encoded == string(encoded) {
		return &known.message, nil
	}
	fresh := &parsed[T]{encoded: string(encoded)}
	if err := proto.Unmarshal(encoded, M(&fresh.message)); err != nil {
		return nil, err
	}
	slot.Store(fresh)
	return &fresh.message, nil
}
