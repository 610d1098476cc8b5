package record

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/maphash"
	"time"

	"github.com/sluice-sql/sluice/internal/base/limits"
)

const (
	// DefaultBatchBytes is Kafka's default max.message.bytes.
	DefaultBatchBytes = 1<<20 + 12
	// FramingBytes is the most that a batch of one record takes besides the record's key, value and headers.
	FramingBytes = 92
)

// Rules say which records a topic takes. The zero value takes all. Rules never change, so they are safe to share.
type Rules struct {
	// BatchBytes is the topic's max.message.bytes.
	BatchBytes int
	// NeedsKey says that the topic is compacted.
	NeedsKey bool
	// AheadMs and BehindMs, if set, bound how far a record's time may be from the clock.
	AheadMs, BehindMs *int64
	// Refused has the broker's errors for records that it has refused, by Fingerprint.
	Refused map[uint64]error
}

var errNeedsKey = errors.New("the record has a null key, and the topic is compacted")

// Size returns the bytes that count towards a topic's limit.
func (r *Record) Size() int { return len(r.Key) + len(r.Value) + len(r.Headers) }

// MaxSize returns the largest Size that the topic takes.
func (rules *Rules) MaxSize() int {
	if rules.BatchBytes == 0 {
		return limits.InternalBatchBytes - FramingBytes
	}
	return min(rules.BatchBytes, limits.InternalBatchBytes) - FramingBytes
}

// Check returns why the topic would refuse a record when the clock shows now, or nil.
func (rules *Rules) Check(r *Record, now int64) error {
	switch {
	case r.Size() > rules.MaxSize():
		return fmt.Errorf("the record is too large: it has %d bytes, more than the limit of %d that the topic's max.message.bytes leaves", r.Size(), max(rules.MaxSize(), 0))
	case r.Key == nil && rules.NeedsKey:
		return errNeedsKey
	case rules.AheadMs != nil && r.Time-now > *rules.AheadMs:
		return timeError(r.Time, *rules.AheadMs, "ahead of")
	case rules.BehindMs != nil && now-r.Time > *rules.BehindMs:
		return timeError(r.Time, *rules.BehindMs, "behind")
	case rules.Refused == nil:
		return nil
	}
	if err := rules.Refused[Fingerprint(&Record{Time: r.Time})]; err != nil {
		return err
	}
	return rules.Refused[Fingerprint(r)]
}

func timeError(millis, limit int64, side string) error {
	return fmt.Errorf("the record's time, %s, is more than the %d ms %s the clock that the topic allows", time.UnixMilli(millis).UTC().Format(time.RFC3339), limit, side)
}

var seed = maphash.MakeSeed()

// Fingerprint identifies a record within this process. That of a record with only a time stands for all records of that time.
func Fingerprint(r *Record) uint64 {
	var h maphash.Hash
	h.SetSeed(seed)
	// A maphash.Hash takes every write.
	_, _ = h.Write(binary.AppendVarint(binary.AppendVarint(nil, r.Time), int64(len(r.Key))))
	_, _ = h.Write(r.Key)
	_, _ = h.Write(r.Value)
	return h.Sum64()
}
