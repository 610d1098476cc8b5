package load

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"

	"golang.org/x/text/encoding"
	"golang.org/x/text/runes"
	"golang.org/x/text/transform"

	"github.com/sluice-sql/sluice/internal/base/limits"
	"github.com/sluice-sql/sluice/internal/base/textfile"
)

// headBytes is how much of a file is looked at to find its format and its header.
const headBytes = 256 << 10

// input is a file's text.
type input struct {
	*bufio.Reader
	text *textReader
}

func newInput(file io.Reader) input {
	text := &textReader{from: textfile.NewReader(file)}
	in := input{bufio.NewReaderSize(text, headBytes), text}
	if head := in.head(); !bytes.Contains(head, []byte{'\n'}) && bytes.Contains(head, []byte{'\r'}) {
		// Some spreadsheets end lines with a carriage return alone.
		in.Reader = bufio.NewReaderSize(transform.NewReader(in.Reader, runes.Map(returnToNewline)), headBytes)
	}
	return in
}

func returnToNewline(r rune) rune {
	if r == '\r' {
		return '\n'
	}
	return r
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
	// err is given again to each later read, as looking ahead drops it.
	err error
}

func (r *textReader) Read(p []byte) (int, error) {
	if r.err != nil {
		return 0, r.err
	}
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
	r.err = err
	return n, err
}
