package scalar

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/sluice-sql/sluice/internal/data/sqlvalue"
	fn "github.com/sluice-sql/sluice/internal/eval/function"
	"github.com/sluice-sql/sluice/internal/format/jsonfmt"
)

type jsonPath struct {
	*jsonfmt.Path
	hasWildcard bool
}

var (
	pathStepText = regexp.MustCompile(`^(?:\.?\["((?:[^"\\]|\\.)*)"\]|\.?\['((?:[^'\\]|\\.)*)'\]|(\.?\[\*\]|\.\*)|\.?\[([^\]"*]+)\]|\.([^.\[*]+))`)
	pathEscape   = regexp.MustCompile(`\\(.)`)
)

func compilePath(text string) (path jsonPath, err error) {
	var steps []jsonfmt.Selector
	rest, ok := strings.CutPrefix(text, "$")
	for ok && rest != "" {
		match := pathStepText.FindStringSubmatch(rest)
		if ok = match != nil; ok {
			quoted, wildcard, plain := match[1]+match[2], match[3], match[4]+match[5]
			step := jsonfmt.Selector{Name: pathEscape.ReplaceAllString(quoted, "$1") + plain, All: wildcard != ""}
			if step.Index, err = strconv.Atoi(step.Name); err != nil {
				step.Index = -1
			}
			steps, path.hasWildcard = append(steps, step), path.hasWildcard || step.All
			rest = rest[len(match[0]):]
		}
	}
	if !ok {
		return path, fmt.Errorf(`invalid JSON path %.64q: expected $ and then steps such as .name, [0], [*] or ["any key"]`, text)
	}
	path.Path = jsonfmt.NewPath(steps)
	return path, nil
}

func extractJSONField() fn.Kernel {
	var r jsonReader
	compile := fn.Memo(compilePath)
	return fn.Rows(func(c *fn.Call, row int) error {
		path, err := compile(c.Args[1].Texts[row])
		if err != nil {
			return err
		}
		r.text = c.Args[0].Texts[row]
		found, err := path.Find(r.text)
		switch {
		case err != nil && len(sqlvalue.Trim(r.text)) == 0:
			return fn.ErrNull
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
