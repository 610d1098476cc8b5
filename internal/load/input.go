package load

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"

	"golang.org/x/text/encoding"

	"github.com/sluice-sql/sluice/internal/limits"
)

// headBytes is how much of a file is looked at to find its format and its header.
const headBytes = 256 << 10

// input is a file's text.
type input struct {
	*bufio.Reader
	text *textReader
}

// head returns the start of the text without reading it. An error shows when it is read.
func (in input) head() []byte {
	head, _ := in.Peek(headBytes)
	return head
}

// startRow is called before each row, which is what the limit on a row's size counts from.
func (in input) startRow() { in.text.sinceRow = 0 }

// textReader gives its errors a line, and refuses a row that does not end.
type textReader struct {
	from               io.Reader
	newlines, sinceRow int
	// rowLine is a line of the current row: reading is ahead of parsing, so not always its first.
	rowLine int
}

func (r *textReader) Read(p []byte) (int, error) {
	if r.sinceRow == 0 {
		r.rowLine = r.newlines + 1
	}
	if r.sinceRow > limits.LoadRowBytes {
		return 0, fmt.Errorf("the row that covers line %d is longer than the limit of %d bytes: is a quote left open?", r.rowLine, limits.LoadRowBytes)
	}
	n, err := r.from.Read(p)
	r.newlines, r.sinceRow = r.newlines+bytes.Count(p[:n], []byte{'\n'}), r.sinceRow+n
	if errors.Is(err, encoding.ErrInvalidUTF8) {
		err = &LineError{r.newlines + 1, errors.New("the text is not valid UTF-8: save the file as UTF-8")}
	}
	return n, err
}
