package kafka

import (
	"bufio"
	"context"
	"crypto/rand"
	"encoding/binary"
	"io"
	"net"
	"sync"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// franz-go reads each response into new memory. Clearing and collecting that was a quarter of a filter's CPU
// on uncompressed input. So a connection for fetches reads a large response into a buffer that is used again,
// and gives franz-go only its head and a ticket. The response's ReadFrom trades the ticket for the buffer.

const (
	// No answer to a handshake is as large as minTicketed. Past maxTicketed, franz-go says what is wrong with a size.
	minTicketed, maxTicketed = 64 << 10, 64 << 20
	// headBytes has a response's header, which franz-go must see.
	headBytes = 64
	sizeBytes = 4
)

type ticket [16]byte

// ticketed maps each ticket that franz-go has yet to read to its *sharedBuffer.
var ticketed sync.Map

// fetchDialing returns the options of a client that only fetches, through broker.fetch.
func fetchDialing(dial dialFunc) []kgo.Opt {
	return []kgo.Opt{kgo.DialTLSConfig(nil), kgo.Dialer(func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := dial(ctx, network, address)
		if err != nil {
			return nil, err
		}
		c := &fetchConn{Conn: conn, in: bufio.NewReader(conn)}
		_, _ = rand.Read(c.ticket[:]) // It never fails.
		return c, nil
	})}
}

// fetchConn needs only one ticket, as franz-go parses a response before it reads the next. It closes a connection after any error.
type fetchConn struct {
	net.Conn
	in     *bufio.Reader
	ticket ticket
	// standIn is the unread part of what stands for a large response, and passing counts the unread bytes of a small one.
	standIn []byte
	passing int
}

func (c *fetchConn) Read(p []byte) (n int, err error) {
	if len(c.standIn) == 0 && c.passing == 0 {
		if err := c.beginResponse(); err != nil {
			return 0, err
		}
	}
	if c.passing > 0 {
		n, err = c.in.Read(p[:min(len(p), c.passing)])
		c.passing -= n
		return n, err
	}
	n = copy(p, c.standIn)
	c.standIn = c.standIn[n:]
	return n, nil
}

func (c *fetchConn) beginResponse() error {
	prefix, err := c.in.Peek(sizeBytes)
	if err != nil {
		return err
	}
	size := int(binary.BigEndian.Uint32(prefix))
	if size < minTicketed || size > maxTicketed {
		c.passing = sizeBytes + size
		return nil
	}
	_, _ = c.in.Discard(sizeBytes) // They have been peeked at.
	body := newSharedBuffer(size)
	if _, err := io.ReadFull(c.in, body.data); err != nil {
		return err
	}
	ticketed.Store(c.ticket, body)
	c.standIn = binary.BigEndian.AppendUint32(nil, uint32(headBytes+len(c.ticket)))
	c.standIn = append(append(c.standIn, body.data[:headBytes]...), c.ticket[:]...)
	return nil
}

func (c *fetchConn) Close() error {
	defer ticketed.Delete(c.ticket)
	return c.Conn.Close()
}

// fetchResponse has records that are views of body, which is nil if they are in franz-go's memory.
type fetchResponse struct {
	*kmsg.FetchResponse
	body  *sharedBuffer
	bytes int
}

// ReadFrom implements kmsg.Response. franz-go has taken the header off src.
func (r *fetchResponse) ReadFrom(src []byte) error {
	if left := len(src) - len(ticket{}); left >= 0 && left <= headBytes {
		if body, found := ticketed.LoadAndDelete(ticket(src[left:])); found {
			r.body = body.(*sharedBuffer)
			src = r.body.data[headBytes-left:]
		}
	}
	r.bytes = len(src)
	return r.FetchResponse.ReadFrom(src)
}

type fetchCall struct{ *kmsg.FetchRequest }

// ResponseKind implements kmsg.Request.
func (c fetchCall) ResponseKind() kmsg.Response {
	return &fetchResponse{FetchResponse: c.FetchRequest.ResponseKind().(*kmsg.FetchResponse)}
}

// fetch returns a response whose body the caller holds.
func (b broker) fetch(ctx context.Context, request *kmsg.FetchRequest) (*fetchResponse, error) {
	response, err := b.Request(ctx, fetchCall{request})
	if err != nil {
		return nil, err
	}
	return response.(*fetchResponse), nil
}
