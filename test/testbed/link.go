package testbed

import (
	"bufio"
	"context"
	"encoding/binary"
	"io"
	"net"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// Link is a network path that can be cut or delayed. A cut one holds what is sent, as TCP
// does, and delivers it once it is mended, even if the sender has given up by then.
type Link struct {
	mu    sync.Mutex
	conns map[net.Conn]bool
	// mended is set during a cut, and closed at its end.
	mended chan struct{}

	// Delay is added in each direction, and produceDelay to each of Kafka's produce requests.
	Delay, ProduceDelay atomic.Int64
	Trap                atomic.Pointer[Trap]
}

// Trap takes the answer to the next Kafka request of one kind, after the broker has carried it out.
type Trap struct {
	Kind kmsg.Key
	// Garble sends an answer that cannot be read, where the connection would otherwise close.
	Garble bool
	// Before runs while the client still waits, and sprung is closed after it.
	Before func()
	Sprung chan struct{}
}

func newLink() *Link { return &Link{conns: map[net.Conn]bool{}} }

func (l *Link) Cut() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.mended == nil {
		l.mended = make(chan struct{})
	}
}

func (l *Link) Mend() {
	l.Delay.Store(0)
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.mended != nil {
		close(l.mended)
		l.mended = nil
	}
}

// Reset closes the link's connections.
func (l *Link) Reset() {
	l.mu.Lock()
	defer l.mu.Unlock()
	for conn := range l.conns {
		conn.Close()
	}
}

// A reader returns the next piece that one side has sent, and how much longer than others it is to take.
type reader func() (data []byte, delay time.Duration, err error)

// join passes what each side sends to the other until one of them hangs up.
func (l *Link) join(client, server net.Conn, requests, responses reader) {
	l.mu.Lock()
	l.conns[client] = true
	l.mu.Unlock()
	var both sync.WaitGroup
	both.Go(func() { l.carry(server, requests) })
	both.Go(func() { l.carry(client, responses) })
	both.Wait()
	l.mu.Lock()
	delete(l.conns, client)
	l.mu.Unlock()
}

func (l *Link) carry(to net.Conn, read reader) {
	type piece struct {
		data []byte
		due  time.Time
	}
	pieces := make(chan piece, 64)
	go func() {
		defer close(pieces)
		for data, delay, err := read(); err == nil; data, delay, err = read() {
			pieces <- piece{data, time.Now().Add(delay + time.Duration(l.Delay.Load()))}
		}
	}()
	for p := range pieces {
		time.Sleep(time.Until(p.due))
		l.awaitMended()
		_, _ = to.Write(p.data)
	}
	l.awaitMended()
	to.Close()
}

func (l *Link) awaitMended() {
	l.mu.Lock()
	mended := l.mended
	l.mu.Unlock()
	if mended != nil {
		<-mended
	}
}

// proxy listens on loopback until ctx ends, and gives serve each connection with one to the target.
func proxy(ctx context.Context, target string, serve func(client, server net.Conn)) (address string, err error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	context.AfterFunc(ctx, func() { listener.Close() })
	go func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			go func() {
				defer client.Close()
				if server, err := net.Dial("tcp", target); err == nil {
					defer server.Close()
					serve(client, server)
				}
			}()
		}
	}()
	return listener.Addr().String(), nil
}

// serveBytes carries any protocol.
func (l *Link) serveBytes(client, server net.Conn) {
	from := func(conn net.Conn) reader {
		buffer := make([]byte, 32<<10)
		return func() ([]byte, time.Duration, error) {
			n, err := conn.Read(buffer)
			return slices.Clone(buffer[:n]), 0, err
		}
	}
	l.join(client, server, from(client), from(server))
}

// Where things are in a Kafka frame, which starts with its size.
const (
	requestKindAt, requestNumberAt, clientIDAt = 4, 8, 12
	responseNumberAt                           = 4
	maxFrameBytes                              = 128 << 20
)

// serveKafka carries a connection over the link of the node that its client id names.
func serveKafka(linkOf func(node string) *Link, client, server net.Conn) {
	requests, responses := bufio.NewReader(client), bufio.NewReader(server)
	first, err := readFrame(requests)
	if err != nil || len(first) < clientIDAt+2 {
		return
	}
	id := first[clientIDAt+2:]
	id = id[:min(len(id), int(binary.BigEndian.Uint16(first[clientIDAt:])))]
	l := linkOf(strings.TrimSuffix(string(id), "-admin"))

	// kinds has the kind of each request that awaits its answer, by its number.
	var kinds sync.Map
	l.join(client, server, func() (frame []byte, delay time.Duration, err error) {
		if frame, first = first, nil; frame == nil {
			if frame, err = readFrame(requests); err != nil {
				return nil, 0, err
			}
		}
		kind := kmsg.Key(binary.BigEndian.Uint16(frame[requestKindAt:]))
		kinds.Store(binary.BigEndian.Uint32(frame[requestNumberAt:]), kind)
		if kind == kmsg.Produce {
			delay = time.Duration(l.ProduceDelay.Load())
		}
		return frame, delay, nil
	}, func() ([]byte, time.Duration, error) {
		frame, err := readFrame(responses)
		if err != nil {
			return nil, 0, err
		}
		kind, _ := kinds.LoadAndDelete(binary.BigEndian.Uint32(frame[responseNumberAt:]))
		if t := l.Trap.Load(); t != nil && kind == t.Kind && l.Trap.CompareAndSwap(t, nil) {
			return t.spring(frame)
		}
		return frame, 0, nil
	})
}

func (t *Trap) spring(frame []byte) ([]byte, time.Duration, error) {
	defer close(t.Sprung)
	if t.Before != nil {
		t.Before()
	}
	if !t.Garble {
		return nil, 0, io.EOF
	}
	// The request's number and an empty header, with no body.
	return append(append([]byte{0, 0, 0, 5}, frame[responseNumberAt:responseNumberAt+4]...), 0), 0, nil
}

func readFrame(r *bufio.Reader) ([]byte, error) {
	head, err := r.Peek(4)
	if err != nil {
		return nil, err
	}
	size := binary.BigEndian.Uint32(head)
	if size < 8 || size > maxFrameBytes {
		return nil, io.ErrUnexpectedEOF
	}
	frame := make([]byte, 4+size)
	_, err = io.ReadFull(r, frame)
	return frame, err
}
