package operator

import (
	"encoding/binary"
	"errors"

	"github.com/sluice-sql/sluice/internal/data/vector"
)

// A foreign-key join runs in two halves. Each change to a left row becomes a numbered
// version, and the left half asks the task that owns the foreign key for the right row.
// A left row also subscribes to that key, and is sent the right row whenever it changes.
// The left half emits only on a response, so a key's results come in the order of its
// versions, and a response to a version that a later one has overtaken is dropped.

// message is the BYTES column of a request or a response:
//
//	flags (1 byte), uvarint(partition), uvarint(subscription), uvarint(version), the left key
type message struct {
	flags messageFlags
	// partition is the left task's.
	partition int64
	// subscription is the version at which the row took its foreign key, or zero if it has none.
	subscription int64
	// version is the one that is asked for or answered. It is zero if the
	// request wants no answer, or if a change on the right caused the response.
	version int64
	leftKey []byte
}

type messageFlags byte

const (
	subscribe messageFlags = 1 << iota
	unsubscribe
	rightExists
)

var errBadMessage = errors.New("a foreign-key join received a corrupt message")

func (m *message) append(dst []byte) []byte {
	dst = append(dst, byte(m.flags))
	for _, n := range [...]int64{m.partition, m.subscription, m.version} {
		dst = binary.AppendUvarint(dst, uint64(n))
	}
	return append(dst, m.leftKey...)
}

func parseMessage(b []byte) (m message, err error) {
	if len(b) == 0 {
		return m, errBadMessage
	}
	m.flags, b = messageFlags(b[0]), b[1:]
	var numbers [3]int64
	for i := range numbers {
		n, width := binary.Uvarint(b)
		if width <= 0 {
			return m, errBadMessage
		}
		numbers[i], b = int64(n), b[width:]
	}
	m.partition, m.subscription, m.version, m.leftKey = numbers[0], numbers[1], numbers[2], b
	return m, nil
}

// put sets a row's BYTES column to the message.
func (m *message) put(out *output, column, row int) {
	const mostFraming = 1 + 3*binary.MaxVarintLen64
	out.batch.Columns[column].SetText(row, out.arena.Keep(m.append(out.arena.Tail(mostFraming+len(m.leftKey)))))
}

// send adds the message to requests, for the task that owns a foreign key.
func (m *message) send(requests *output, cause *vector.Meta, foreignKey []byte) {
	row, columns := requests.add(cause, cause.Time, 0), requests.batch.Columns
	requests.decode(foreignKey, columns[:len(columns)-1], row)
	m.put(requests, len(columns)-1, row)
}
