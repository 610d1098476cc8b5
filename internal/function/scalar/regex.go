package scalar

import (
	"cmp"

	fn "github.com/sluice-sql/sluice/internal/function"
	"github.com/sluice-sql/sluice/internal/javaregex"
	"github.com/sluice-sql/sluice/internal/limits"
)

func regexFunctions() []fn.Function {
	return []fn.Function{
		entry("REGEXP_EXTRACT", "The first match, or one of its groups. It is NULL if there is no match or no such group.",
			searching("(pattern STRING, text STRING, group INT?) STRING", extractMatch)),
		entry("REGEXP_EXTRACT_ALL", "Every match, or one group of each. It is NULL if there is no such group.",
			searching("(pattern STRING, text STRING, group INT?) ARRAY<STRING>", extractMatches)),
		entry("REGEXP_REPLACE", "The text with every match replaced. In the replacement, `$1` and `${name}` stand for groups, "+
			"and a backslash makes the next character plain.",
			perSite("(text STRING, pattern STRING, replacement STRING) STRING", replaceMatches)),
		entry("REGEXP_SPLIT_TO_ARRAY", "The parts between the matches, empty ones included. If the pattern matches the empty string, "+
			"empty parts at the end are dropped.",
			perSite("(text STRING, pattern STRING) ARRAY<STRING>", splitAtMatches)),
	}
}

// searching starts a search of the second argument with the first, for a group that exists.
func searching(signature string, body func(c *fn.Call, row int, re *javaregex.Regex, group int) error) fn.Overload {
	return perSite(signature, func() fn.Kernel {
		compile := fn.Memo(javaregex.Compile)
		return fn.Rows(func(c *fn.Call, row int) error {
			re, err := compile(c.Args[0].Texts[row])
			group := intOr(c, 2, row, 0)
			if err != nil || group < 0 || group > re.Groups() {
				return err
			}
			re.Reset(c.Args[1].Texts[row])
			return cmp.Or(body(c, row, re, group), re.Err())
		})
	})
}

func extractMatch(c *fn.Call, row int, re *javaregex.Regex, group int) error {
	if re.Next() {
		if text, ok := re.Group(group); ok {
			c.Out.SetText(row, text)
		}
	}
	return nil
}

func extractMatches(c *fn.Call, row int, re *javaregex.Regex, group int) error {
	matches := newList(c.Out, row)
	for !matches.isOverfull() && re.Next() {
		if text, ok := re.Group(group); ok {
			matches.addText(text)
		} else {
			matches.add()
		}
	}
	return matches.finish()
}

func replaceMatches() fn.Kernel {
	compile := fn.Memo(javaregex.Compile)
	return fn.Append3(func(dst, text, pattern, replacement []byte) ([]byte, error) {
		re, err := compile(pattern)
		if err != nil {
			return nil, err
		}
		done := 0
		for re.Reset(text); len(dst) <= limits.GeneratedBytes && re.Next(); {
			start, end := re.Bounds()
			if dst, err = re.Expand(append(dst, text[done:start]...), replacement); err != nil {
				return nil, err
			}
			done = end
		}
		return append(dst, text[done:]...), re.Err()
	})
}

// splitter is a pattern, and which of two sets of rules it splits by.
type splitter struct {
	*javaregex.Regex
	matchesEmpty bool
}

func splitAtMatches() fn.Kernel {
	compile := fn.Memo(func(pattern string) (splitter, error) {
		re, err := javaregex.Compile(pattern)
		if err != nil {
			return splitter{}, err
		}
		re.Reset(nil)
		return splitter{re, re.Next()}, nil
	})
	return fn.Rows(func(c *fn.Call, row int) error {
		re, err := compile(c.Args[1].Texts[row])
		if err != nil {
			return err
		}
		text, done, parts := c.Args[0].Texts[row], 0, newList(c.Out, row)
		for re.Reset(text); !parts.isOverfull() && re.Next(); {
			start, end := re.Bounds()
			if idle := end == 0 || !re.matchesEmpty && start == end && (start == done || start == len(text)); !idle {
				parts.addText(text[done:start])
				done = end
			}
		}
		parts.addText(text[done:])
		for re.matchesEmpty && done > 0 && !parts.isOverfull() && parts.end > parts.first && len(c.Out.Children[0].Texts[parts.end-1]) == 0 {
			parts.end--
		}
		return cmp.Or(re.Err(), parts.finish())
	})
}
