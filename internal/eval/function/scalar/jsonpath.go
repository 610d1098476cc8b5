package scalar

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/go-faster/jx"

	fn "github.com/sluice-sql/sluice/internal/eval/function"
)

// pathStep picks an object's member by name, or an array's element if the name is an index.
type pathStep struct {
	name  string
	index int  // -1 unless the name is a number
	all   bool // the step is *, which picks every member or element
}

type jsonPath struct {
	steps       []pathStep
	hasWildcard bool
}

var (
	pathStepText = regexp.MustCompile(`^(?:\.?\["((?:[^"\\]|\\.)*)"\]|\.?\['((?:[^'\\]|\\.)*)'\]|(\.?\[\*\]|\.\*)|\.?\[([^\]"*]+)\]|\.([^.\[*]+))`)
	pathEscape   = regexp.MustCompile(`\\(.)`)
)

func compilePath(text string) (path jsonPath, err error) {
	rest, ok := strings.CutPrefix(text, "$")
	for ok && rest != "" {
		match := pathStepText.FindStringSubmatch(rest)
		if ok = match != nil; ok {
			quoted, wildcard, plain := match[1]+match[2], match[3], match[4]+match[5]
			step := pathStep{name: pathEscape.ReplaceAllString(quoted, "$1") + plain, all: wildcard != ""}
			if step.index, err = strconv.Atoi(step.name); err != nil {
				step.index = -1
			}
			path.steps, path.hasWildcard = append(path.steps, step), path.hasWildcard || step.all
			rest = rest[len(match[0]):]
		}
	}
	if !ok {
		return path, fmt.Errorf(`invalid JSON path %.64q: expected $ and then steps such as .name, [0], [*] or ["any key"]`, text)
	}
	return path, nil
}

func extractJSONField() fn.Kernel {
	var r jsonReader
	var found [][]byte
	compile := fn.Memo(compilePath)
	return fn.Rows(func(c *fn.Call, row int) error {
		path, err := compile(c.Args[1].Texts[row])
		if err == nil {
			err = r.open(c.Args[0].Texts[row], anyJSON)
		}
		if err != nil {
			return err
		}
		found, err = r.follow(found[:0], path.steps)
		switch {
		case err != nil || len(found) == 0:
		case path.hasWildcard:
			array := append(c.Out.Arena.Tail(0), '[')
			for _, value := range found {
				array = append(r.compact(array, value), ',')
			}
			c.Out.SetText(row, c.Out.Arena.Keep(closeJSON(array, ']')))
		default:
			r.setContent(c.Out, row, found[0])
		}
		return r.malformed(err)
	})
}

// follow passes over the next value, and appends the text of those at a path inside it.
func (r *jsonReader) follow(found [][]byte, path []pathStep) (_ [][]byte, err error) {
	if len(path) == 0 {
		value, err := r.raw()
		return append(found, value), err
	}
	before := len(found)
	visit := func(named bool) (err error) {
		switch {
		case path[0].all:
			found, err = r.follow(found, path[1:])
		case named:
			found, err = r.follow(found[:before], path[1:]) // Of repeated keys, the last wins.
		default:
			err = r.d.Skip()
		}
		return err
	}
	switch r.d.Next() {
	case jx.Object:
		err = r.d.ObjBytes(func(_ *jx.Decoder, key []byte) error { return visit(string(key) == path[0].name) })
	case jx.Array:
		index := -1
		err = r.d.Arr(func(*jx.Decoder) error { index++; return visit(index == path[0].index) })
	default:
		err = r.d.Skip()
	}
	return found, err
}
