package javaregex

import (
	"bytes"
	"errors"
	"fmt"

	"github.com/sluice-sql/sluice/internal/base/limits"
)

// Expand appends a replacement for the current match. In it, $1 and ${name} stand for groups,
// and a backslash makes the next character plain. It stops early once dst is longer
// than limits.GeneratedBytes.
func (re *Regex) Expand(dst, replacement []byte) ([]byte, error) {
	for at := 0; at < len(replacement) && len(dst) <= limits.GeneratedBytes; {
		ch := replacement[at]
		switch at++; {
		case ch == '$':
			n, length, err := re.groupReference(replacement[at:])
			if err != nil {
				return nil, err
			}
			group, _ := re.Group(n)
			dst, at = append(dst, group...), at+length
		case ch != '\\':
			dst = append(dst, ch)
		case at < len(replacement):
			dst, at = append(dst, replacement[at]), at+1
		default:
			return nil, errors.New("the replacement ends in a backslash")
		}
	}
	return dst, nil
}

// groupReference reads what follows a dollar sign.
func (re *Regex) groupReference(text []byte) (n, length int, err error) {
	if len(text) > 0 && text[0] == '{' {
		name, _, closed := bytes.Cut(text[1:], []byte("}"))
		if n = re.names[string(name)]; n == 0 || !closed {
			return 0, 0, fmt.Errorf("the replacement refers to a group %.64q, which the pattern lacks", string(name))
		}
		return n, len(name) + 2, nil
	}
	if n, length = groupNumber(text, re.groups); length == 0 {
		return 0, 0, errors.New(`a $ in the replacement must be followed by a group; write \$ for a dollar sign`)
	} else if n > re.groups {
		return 0, 0, fmt.Errorf("the replacement refers to group %d, which the pattern lacks", n)
	}
	return n, length, nil
}

// groupNumber reads one digit, and more for as long as there is such a group.
func groupNumber[T string | []byte](text T, groups int) (n, length int) {
	for ; length < len(text) && text[length]-'0' <= 9; length++ {
		longer := n*10 + int(text[length]-'0')
		if length > 0 && longer > groups {
			break
		}
		n = longer
	}
	return n, length
}
