package digest

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/maphash"

	"github.com/sluice-sql/sluice/bench/nexmark"
)

const keyBytes = 8

// A Kind says which of a sink's records replace earlier ones.
type Kind int

const (
	// Stream keeps every record, so a duplicate is a difference.
	Stream Kind = iota
	// Table keeps the last record of each key.
	Table
	// Windows keeps the last record of each windowed key. An engine that writes each window
	// once, under the plain key, is read as a stream.
	Windows
)

// A Column is a value column of a result.
type Column struct {
	Name string
	Text bool // otherwise it is a number
}

// A Layout describes a sink.
type Layout struct {
	Kind    Kind
	Format  nexmark.Format
	Columns []Column
}

// A Sink digests the records of one partition. It leaves out those with negative keys, which come from closing events.
type Sink struct {
	Digest
	decoder
	latest map[uint64]entry
}

type entry struct {
	row    Row
	weight int64
}

// NewSink returns the digest of an empty partition.
func NewSink(layout Layout) *Sink {
	return &Sink{decoder: decoder{Layout: layout}, latest: map[uint64]entry{}}
}

// Apply takes the partition's next record.
func (s *Sink) Apply(key, value []byte) error {
	if len(key) < keyBytes {
		return fmt.Errorf("the key %q does not start with a 64-bit integer", key)
	}
	id := int64(binary.BigEndian.Uint64(key))
	if id < 0 {
		return nil
	}
	var slot uint64
	replaces := s.Kind == Table || s.Kind == Windows && len(key) > keyBytes
	if replaces {
		slot = maphash.Bytes(seed, key)
		if old, ok := s.latest[slot]; ok {
			s.Merge(Digest{-1, -old.weight, -uint64(old.row)})
		}
	}
	if value == nil {
		if !replaces {
			return errors.New("a stream holds a tombstone")
		}
		delete(s.latest, slot)
		return nil
	}
	e, err := s.decode(id, value)
	if err != nil {
		return fmt.Errorf("the value %q: %w", value, err)
	}
	if replaces {
		s.latest[slot] = e
	}
	s.Add(e.row, e.weight)
	return nil
}
