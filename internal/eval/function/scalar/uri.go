package scalar

import (
	"bytes"
	"fmt"
	"net/netip"
	"unicode"
	"unicode/utf8"
)

// uri is a URI taken apart by the rules of java.net.URI, as views. An absent part is nil.
// Unlike net/url, it is as strict as the dialect and allocates nothing.
type uri struct {
	scheme, authority, path, query, fragment []byte
}

// The places in a URI where a byte may appear as it is.
const (
	alphabetic = 1 << iota
	numeric
	inScheme
	inLabel
	inPath
	inQuery
	alphanumeric = alphabetic | numeric
)

var uriBytes = func() (places [256]uint8) {
	const anywhere = inScheme | inLabel | inPath | inQuery
	for characters, place := range map[string]uint8{
		"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ": alphabetic | anywhere,
		"0123456789": numeric | anywhere, "-": anywhere, "+.": anywhere &^ inLabel,
		"_!~*'();/:@&=$,": inPath | inQuery, "?[]": inQuery,
	} {
		for _, ch := range characters {
			places[ch] = place
		}
	}
	return places
}()

// spanOf returns the number of leading bytes that may appear in a place.
func spanOf(text []byte, place uint8) int {
	for at, b := range text {
		if uriBytes[b]&place == 0 {
			return at
		}
	}
	return len(text)
}

// fits reports whether text holds only a place's bytes, escapes and visible characters outside ASCII.
func fits(text []byte, place uint8) bool {
	for text = text[spanOf(text, place):]; len(text) > 0; text = text[spanOf(text, place):] {
		r, width := utf8.DecodeRune(text)
		ok := r >= utf8.RuneSelf && !unicode.IsControl(r) && !unicode.IsSpace(r)
		if r == '%' {
			_, ok = escapeAt(text, 0)
		}
		if !ok {
			return false
		}
		text = text[width:]
	}
	return true
}

// cutAt splits text around a byte. If there is none, after is nil.
func cutAt(text []byte, separator byte) (before, after []byte) {
	if at := bytes.IndexByte(text, separator); at >= 0 {
		return text[:at], text[at+1:]
	}
	return text, nil
}

func parseURI(text []byte) (u uri, err error) {
	if text == nil {
		text = []byte{} // so that the path is present
	}
	if fault := u.read(text); fault != "" {
		return uri{}, fmt.Errorf("%.64q is not a URL: its %s is malformed", string(text), fault)
	}
	return u, nil
}

// read returns the name of a part that is malformed, if there is one.
func (u *uri) read(text []byte) (fault string) {
	if text, u.fragment = cutAt(text, '#'); !fits(u.fragment, inQuery) {
		return "fragment"
	}
	if n := spanOf(text, inScheme); n > 0 && n < len(text) && text[n] == ':' && uriBytes[text[0]]&alphabetic != 0 {
		if u.scheme, text = text[:n], text[n+1:]; len(text) == 0 || text[0] != '/' {
			// An opaque URI, such as mailto:name@example.com, has no further parts.
			if len(text) == 0 || !fits(text, inQuery) {
				return "body"
			}
			return ""
		}
	} else if at := bytes.IndexAny(text, ":/?"); at >= 0 && text[at] == ':' {
		return "scheme"
	}
	if u.path, u.query = cutAt(text, '?'); !fits(u.query, inQuery) {
		return "query"
	}
	if rest, ok := bytes.CutPrefix(u.path, []byte("//")); ok {
		u.authority, _ = cutAt(rest, '/')
		u.path = rest[len(u.authority):]
		if len(text) == len("//") && u.fragment == nil {
			return "host"
		}
		if !fits(u.authority, inPath) {
			if host, _ := u.server(); host == nil {
				return "host"
			}
		}
	}
	if !fits(u.path, inPath) {
		return "path"
	}
	return ""
}

// server returns the host and port, unless the authority is some other kind of name.
func (u *uri) server() (host, port []byte) {
	user, host := cutAt(u.authority, '@')
	if host == nil {
		user, host = nil, user
	}
	if at := bytes.LastIndexByte(host, ':'); at >= 0 && host[len(host)-1] != ']' {
		host, port = host[:at], host[at+1:]
	}
	const maxPortDigits = 9
	if !fits(user, inPath) || spanOf(port, numeric) < len(port) || len(port) > maxPortDigits || !isHost(host) {
		return nil, nil
	}
	return host, port
}

func isHost(host []byte) bool {
	if len(host) > 2 && host[0] == '[' && host[len(host)-1] == ']' {
		address, err := netip.ParseAddr(string(host[1 : len(host)-1]))
		return err == nil && address.Is6()
	}
	var label []byte
	labels, octets := 0, 0
	for rest := host; len(rest) > 0; labels++ {
		label, rest = cutAt(rest, '.')
		if len(label) == 0 || spanOf(label, inLabel) < len(label) || label[0] == '-' || label[len(label)-1] == '-' {
			return false
		}
		if spanOf(label, numeric) == len(label) && (len(label) < 3 || len(label) == 3 && string(label) <= "255") {
			octets++
		}
	}
	return labels == 1 || labels == 4 && octets == 4 || labels > 1 && uriBytes[label[0]]&alphabetic != 0
}
