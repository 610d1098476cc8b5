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
	index int // -1 unless the name is a number
}

var (
	pathStepText = regexp.MustCompile(`^(?:\.?\["((?:[^"\\]|\\.)*)"\]|\.?\[([^\]"*]+)\]|\.([^.\[*]+))`)
	pathEscape   = regexp.MustCompile(`\\(.)`)
)

func compilePath(path string) (steps []pathStep, err error) {
	rest, ok := strings.CutPrefix(path, "$")
	for ok && rest != "" {
		match := pathStepText.FindStringSubmatch(rest)
		if ok = match != nil; ok {
			step := pathStep{name: pathEscape.ReplaceAllString(match[1], "$1") + match[2] + match[3]}
			if step.index, err = strconv.Atoi(step.name); err != nil {
				step.index = -1
			}
			steps, rest = append(steps, step), rest[len(match[0]):]
		}
	}
	if !ok {
		return nil, fmt.Errorf(`invalid JSON path %.64q: expected $ and then steps such as .name, [0] or ["any key"]`, path)
	}
	return steps, nil
}

func extractJSONField() fn.Kernel {
	var r jsonReader
	compile := fn.Memo(compilePath)
	return fn.Rows(func(c *fn.Call, row int) error {
		path, err := compile(c.Args[1].Texts[row])
		if err == nil {
			err = r.open(c.Args[0].Texts[row], anyJSON)
		}
		if err != nil {
			return err
		}
		found, err := r.follow(path)
		if err == nil && found != nil {
			r.setContent(c.Out, row, found)
		}
		return r.malformed(err)
	})
}

// follow passes over the next value, and returns the text of the one at a path inside it, or nil.
func (r *jsonReader) follow(path []pathStep) (found []byte, err error) {
	if len(path) == 0 {
		return r.raw()
	}
	visit := func(onPath bool) (err error) {
		if !onPath {
			return r.d.Skip()
		}
		found, err = r.follow(path[1:])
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
