package chain

import (
	"fmt"
	"slices"

	"google.golang.org/protobuf/proto"

	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// pageSpans bounds what a sender adds to each checkpoint, however far ahead it is.
const pageSpans = 128

// Store is a part of the task's state. A page of spans is a pb.Spans under the key
// "spans/<node>/<partition>/<query uid>/<task>/<page>".
type Store interface {
	Get(key []byte) ([]byte, bool)
	Put(key, value []byte)
	Delete(key []byte)
}

// span is a range of offsets whose records are all one sender's.
type span struct {
	from, to int64
	// backdate, unless zero, is the latest time that its rows may have.
	backdate int64
	// held is at most the time of any row that the sender held back and gives from here on.
	held int64
}

// spanQueue holds its first and last spans in memory, and those in between in pages. The head is empty only if all is.
type spanQueue struct {
	store               Store
	keyPrefix           string
	head, tail          []span
	firstPage, nextPage int64
}

func newSpanQueue(store Store, node uint32, partition int32, id senderID) spanQueue {
	return spanQueue{store: store, keyPrefix: fmt.Sprintf("spans/%d/%d/%s/%d/", node, partition, id.queryUID, id.task)}
}

func (q *spanQueue) load(c *pb.ChainSenderCheckpoint) {
	q.head, q.tail, q.firstPage, q.nextPage = decodeSpans(c.Head), decodeSpans(c.Tail), c.FirstPage, c.NextPage
}

func (q *spanQueue) save(c *pb.ChainSenderCheckpoint) {
	c.Head, c.Tail, c.FirstPage, c.NextPage = encodeSpans(q.head), encodeSpans(q.tail), q.firstPage, q.nextPage
}

func (q *spanQueue) key(page int64) []byte { return fmt.Append(nil, q.keyPrefix, page) }

// push adds a span. If no other sender's record lies before it, it may extend the last.
func (q *spanQueue) push(s span, adjacent bool) error {
	end := &q.tail
	if len(q.tail) == 0 && q.firstPage == q.nextPage && len(q.head) < pageSpans {
		end = &q.head
	}
	if n := len(*end); adjacent && n > 0 && (*end)[n-1].backdate == s.backdate && (*end)[n-1].held == s.held {
		(*end)[n-1].to = s.to
		return nil
	}
	if *end = append(*end, s); len(q.tail) < pageSpans {
		return nil
	}
	page, err := proto.Marshal(encodeSpans(q.tail))
	q.store.Put(q.key(q.nextPage), page)
	q.tail, q.nextPage = nil, q.nextPage+1
	return err
}

// dropBefore forgets the offsets below one.
func (q *spanQueue) dropBefore(offset int64) error {
	for len(q.head) > 0 && q.head[0].to <= offset {
		if q.head = q.head[1:]; len(q.head) == 0 {
			if err := q.refill(); err != nil {
				return err
			}
		}
	}
	if len(q.head) > 0 {
		q.head[0].from = max(q.head[0].from, offset)
	}
	return nil
}

func (q *spanQueue) refill() error {
	if q.firstPage == q.nextPage {
		q.head, q.tail = q.tail, nil
		return nil
	}
	key, page := q.key(q.firstPage), new(pb.Spans)
	if stored, found := q.store.Get(key); !found || proto.Unmarshal(stored, page) != nil {
		return fmt.Errorf("reading state: %s is missing", key)
	}
	q.store.Delete(key)
	q.head, q.firstPage = decodeSpans(page), q.firstPage+1
	return nil
}

func encodeSpans(spans []span) *pb.Spans {
	encoded := new(pb.Spans)
	for _, s := range spans {
		encoded.Numbers = append(encoded.Numbers, s.from, s.to-s.from, s.backdate, s.held)
	}
	return encoded
}

func decodeSpans(encoded *pb.Spans) (spans []span) {
	for n := range slices.Chunk(encoded.GetNumbers(), 4) {
		spans = append(spans, span{n[0], n[0] + n[1], n[2], n[3]})
	}
	return spans
}
