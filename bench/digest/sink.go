package digest

import (
	"errors"
	"fmt"
	"hash/maphash"

	"github.com/sluice-sql/sluice/bench/dataset"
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
	Text bool
	// Nested is any JSON value, whose numbers are doubles and whose fields' names count in lower case.
	// A column that is neither is an integer or a decimal.
	Nested bool
}

// A Layout describes a sink.
type Layout struct {
	Kind    Kind
	Format  dataset.Format
	Columns []Column
	// Keys are the key's columns: one of text as its bytes, or several as a JSON object. With none, the key is a 64-bit integer.
	Keys []Column
}

// KeyIsObject reports whether keys are JSON.
func (l Layout) KeyIsObject() bool { return len(l.Keys) > 1 }

// A Sink digests the records of one partition. It leaves out those with negative keys, in binary or as text, which come from closing events.
type Sink struct {
	Digest
	decoder
	latest map[uint64]entry
}

type entry struct {
	row    Row
	weight int64
}

// A decoded is the entry of a record, as far as it has been read.
type decoded struct {
	entry
	closing bool
}

// NewSink returns the digest of an empty partition.
func NewSink(layout Layout) *Sink {
	return &Sink{decoder: decoder{Layout: layout}, latest: map[uint64]entry{}}
}

// Apply takes the partition's next record.
func (s *Sink) Apply(key, value []byte) error {
	e, err := s.decodeKey(key)
	if err != nil {
		return fmt.Errorf("the key %q: %w", key, err)
	}
	if e.closing {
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
	if err := s.decode(&e, value); err != nil {
		return fmt.Errorf("the value %q: %w", value, err)
	}
	if replaces {
		s.latest[slot] = e.entry
	}
	s.Add(e.row, e.weight)
	return nil
}
