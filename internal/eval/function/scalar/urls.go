package scalar

import (
	"bytes"
	"encoding/hex"
	"fmt"
	"strconv"

	fn "github.com/sluice-sql/sluice/internal/eval/function"
	"github.com/sluice-sql/sluice/internal/format/codec"
)

func urlFunctions() []fn.Function {
	part := func(name, description string, pick func(u uri) []byte) fn.Function {
		return entry(name, description, fn.Sig("(url STRING) STRING", fn.Rows(func(c *fn.Call, row int) error {
			u, err := parseURI(c.Args[0].Texts[row])
			if err == nil {
				setUnescaped(c, row, pick(u))
			}
			return err
		})))
	}
	return []fn.Function{
		part("URL_EXTRACT_PROTOCOL", "The scheme.", func(u uri) []byte { return u.scheme }),
		part("URL_EXTRACT_HOST", "The host's name or address.", func(u uri) []byte { host, _ := u.server(); return host }),
		entry("URL_EXTRACT_PORT", "The port, if the URL states one.", fn.Sig("(url STRING) INT", fn.Try1(urlPort))),
		part("URL_EXTRACT_PATH", "The path, which may be empty.", func(u uri) []byte { return u.path }),
		part("URL_EXTRACT_QUERY", "What follows the question mark, up to the fragment.", func(u uri) []byte { return u.query }),
		part("URL_EXTRACT_FRAGMENT", "What follows the hash sign.", func(u uri) []byte { return u.fragment }),
		entry("URL_EXTRACT_PARAMETER", "The value of the first query parameter with a name. It is empty if the name has no equals sign after it.",
			withScratch("(url STRING, name STRING) STRING", urlParameter)),
		entry("URL_ENCODE_PARAM", "The text in the encoding of HTML forms: a space becomes `+`, and all but letters, digits and `-_.*` is percent-encoded.",
			fn.Sig("(text STRING) STRING", fn.Append1(encodeForm))),
		entry("URL_DECODE_PARAM", "The reverse of URL_ENCODE_PARAM. A malformed escape fails.",
			fn.Sig("(text STRING) STRING", fn.Append1(func(dst, text []byte) ([]byte, error) { return appendUnescaped(dst, text, ' ') }))),
	}
}

// setUnescaped sets a row to a part of a URI, whose escapes are known to be valid. A nil part is absent.
func setUnescaped(c *fn.Call, row int, part []byte) {
	if bytes.IndexByte(part, '%') >= 0 {
		part, _ = appendUnescaped(c.Out.Arena.Tail(len(part)), part, '+')
		part = c.Out.Arena.Keep(part)
	}
	if part != nil {
		c.Out.SetText(row, part)
	}
}

func urlPort(text []byte) (int64, error) {
	u, err := parseURI(text)
	if err != nil {
		return 0, err
	}
	if _, port := u.server(); len(port) > 0 {
		return strconv.ParseInt(string(port), 10, 32)
	}
	return 0, fn.ErrNull
}

// urlParameter splits the query before it decodes it, so that an escaped & or = stays text.
func urlParameter(unescaped *[]byte, c *fn.Call, row int) error {
	u, err := parseURI(c.Args[0].Texts[row])
	for rest := u.query; rest != nil && err == nil; {
		var parameter []byte
		parameter, rest = cutAt(rest, '&')
		name, value := cutAt(parameter, '=')
		if bytes.IndexByte(name, '%') >= 0 {
			*unescaped, err = appendUnescaped((*unescaped)[:0], name, '+')
			name = *unescaped
		}
		if bytes.Equal(name, c.Args[1].Texts[row]) {
			c.Out.SetText(row, parameter[:0])
			setUnescaped(c, row, value)
			break
		}
	}
	return err
}

func encodeForm(dst, text []byte) ([]byte, error) {
	for _, b := range text {
		switch {
		case uriBytes[b]&alphanumeric != 0 || b == '-' || b == '_' || b == '.' || b == '*':
			dst = append(dst, b)
		case b == ' ':
			dst = append(dst, '+')
		default:
			dst = appendUpperHex(append(dst, '%'), b)
		}
	}
	return dst, nil
}

// appendUnescaped decodes percent escapes into an empty dst, and writes each plus sign as plus.
func appendUnescaped(dst, text []byte, plus byte) ([]byte, error) {
	for at := 0; at < len(text); at++ {
		b := text[at]
		switch b {
		case '+':
			b = plus
		case '%':
			var ok bool
			if b, ok = escapeAt(text, at); !ok {
				return nil, fmt.Errorf("%.64q has a malformed escape at position %d", string(text), at+1)
			}
			at += 2
		}
		dst = append(dst, b)
	}
	return codec.ValidText(dst), nil
}

func escapeAt(text []byte, at int) (byte, bool) {
	var b [1]byte
	n, _ := hex.Decode(b[:], text[at+1:min(at+3, len(text))])
	return b[0], n == 1
}
