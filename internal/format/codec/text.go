package codec

import (
	"bytes"
	"unicode/utf8"
	"unsafe"
)

// ValidText returns text, or a copy with U+FFFD in place of what is not UTF-8.
func ValidText(text []byte) []byte {
	if utf8.Valid(text) {
		return text
	}
	return bytes.ToValidUTF8(text, []byte("\uFFFD"))
}

// View returns text as a string without copying it. The string must not outlive a change to text.
func View(text []byte) string { return unsafe.String(unsafe.SliceData(text), len(text)) }
