package load

import (
	"bufio"
	"bytes"
	"encoding/csv"
	"io"
	"strings"
)

// quoteReader reads CSV records, and restores from their text the two things that encoding/csv
// loses: which fields were in quotes, and the carriage returns of line breaks inside them.
type quoteReader struct {
	*csv.Reader
	// quoted parallels the last record.
	quoted []bool
	// unread is the text after the last record, which ended at offset and with lines line breaks before that.
	unread bytes.Buffer
	offset int64
	lines  int
	// text is what the library reads from, and emptyLines counts the lines that were taken before it saw them.
	text       *bufio.Reader
	emptyLines int
}

func newQuoteReader(text io.Reader, delimiter rune) *quoteReader {
	r := &quoteReader{}
	r.text = bufio.NewReader(io.TeeReader(text, &r.unread))
	r.Reader = newRecords(r.text, delimiter)
	return r
}

// takeEmptyLine reads the next line if that is empty, which Read would pass over, and returns its number or else 0.
func (r *quoteReader) takeEmptyLine() int {
	if next, _ := r.text.Peek(1); string(next) != "\n" {
		return 0
	}
	_, _ = r.text.Discard(1) // It has been peeked at.
	r.unread.Next(1)
	r.quoted = append(r.quoted[:0], false)
	r.emptyLines++
	return r.lines + r.emptyLines
}

func (r *quoteReader) Read() ([]string, error) {
	record, err := r.Reader.Read()
	if err != nil {
		return nil, err
	}
	text := r.unread.Next(int(r.InputOffset() - r.offset))
	r.offset, r.quoted = r.InputOffset(), r.quoted[:0]
	for i, field := range record {
		line, column := r.FieldPos(i)
		for ; r.lines+1 < line; r.lines++ {
			_, text, _ = bytes.Cut(text, []byte{'\n'})
		}
		quoted := column <= len(text) && text[column-1] == '"'
		if r.quoted = append(r.quoted, quoted); quoted && strings.Contains(field, "\n") {
			record[i] = withReturns(field, text)
		}
	}
	r.lines += bytes.Count(text, []byte{'\n'})
	return record, nil
}

// withReturns gives each line break of a field the form that it has in text, which starts with the field's first line.
func withReturns(field string, text []byte) string {
	var out strings.Builder
	for part := range strings.Lines(field) {
		var line []byte
		line, text, _ = bytes.Cut(text, []byte{'\n'})
		if content, broken := strings.CutSuffix(part, "\n"); broken && bytes.HasSuffix(line, []byte{'\r'}) {
			part = content + "\r\n"
		}
		out.WriteString(part)
	}
	return out.String()
}
