package vector

const (
	minArenaBytes = 256
	// A chunk larger than this served an unusual batch and is not kept.
	maxKeptArenaBytes = 4 << 20
)

// Arena hands out bytes that stay where they are until Reset. The zero value is ready.
type Arena struct {
	chunk []byte
}

// Reset reuses the arena's memory, which invalidates all that it handed out.
func (a *Arena) Reset() {
	if cap(a.chunk) > maxKeptArenaBytes {
		a.chunk = nil
	}
	a.chunk = a.chunk[:0]
}

// Tail returns an empty slice with room for at least n bytes. Append to it, and
// pass the result to Keep before using the arena again.
func (a *Arena) Tail(n int) []byte {
	if cap(a.chunk)-len(a.chunk) < max(n, 1) {
		// Earlier values keep the old chunk alive; doubling soon fits a whole batch in one.
		a.chunk = make([]byte, 0, max(n, min(2*cap(a.chunk), maxKeptArenaBytes), minArenaBytes))
	}
	return a.chunk[len(a.chunk):]
}

// Keep reserves what was appended to Tail's result, and returns it.
func (a *Arena) Keep(b []byte) []byte {
	if free := a.chunk[len(a.chunk):cap(a.chunk)]; len(b) > 0 && len(free) > 0 && &b[0] == &free[0] {
		a.chunk = a.chunk[:len(a.chunk)+len(b)]
	} else if len(b) > len(free) {
		// The append outgrew the chunk and moved to the heap: make room for the next one.
		a.Tail(min(len(b), maxKeptArenaBytes))
	}
	return b[:len(b):len(b)]
}

// Copy returns a copy of b, never nil.
func (a *Arena) Copy(b []byte) []byte { return a.Keep(append(a.Tail(len(b)), b...)) }
