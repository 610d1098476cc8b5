package jsonfmt

import "unicode/utf8"

var escapes = [utf8.RuneSelf]byte{'"': '"', '\\': '\\', '\b': 'b', '\f': 'f', '\n': 'n', '\r': 'r', '\t': 't'}

// AppendString appends text as a JSON string, with U+FFFD in place of what is not UTF-8.
func AppendString(dst, text []byte) []byte {
	return append(appendEscaped(append(dst, '"'), text), '"')
}

func appendEscaped(dst, text []byte) []byte {
	const hex = "0123456789ABCDEF"
	copied := 0
	for i := plainRun(text, 0); i < len(text); i = plainRun(text, i) {
		if end := skipRunes(text, i); end > i {
			i = end
			continue
		}
		dst = append(dst, text[copied:i]...)
		switch c := text[i]; {
		case c >= utf8.RuneSelf:
			dst = append(dst, "\uFFFD"...)
		case escapes[c] != 0:
			dst = append(dst, '\\', escapes[c])
		default:
			dst = append(dst, '\\', 'u', '0', '0', hex[c>>4], hex[c&15])
		}
		i++
		copied = i
	}
	return append(dst, text[copied:]...)
}

// skipRunes passes over well-formed characters that are not ASCII.
func skipRunes(text []byte, i int) int {
	for at(text, i) >= utf8.RuneSelf {
		_, size := utf8.DecodeRune(text[i:])
		if size == 1 {
			break
		}
		i += size
	}
	return i
}
