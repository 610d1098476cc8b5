package scalar

import (
	"cmp"

	"github.com/sluice-sql/sluice/internal/base/limits"
	fn "github.com/sluice-sql/sluice/internal/eval/function"
	"github.com/sluice-sql/sluice/internal/eval/javaregex"
)

func regexFunctions() []fn.Function {
	return []fn.Function{
		entry("REGEXP_EXTRACT", "The first match, or one of its groups. It is NULL if there is no match or no such group.",
			searching("(pattern STRING, text STRING, group INT?) STRING", extractMatch).SlowIf(mayBacktrack(0))),
		entry("REGEXP_EXTRACT_ALL", "Every match, or one group of each. It is NULL if there is no such group.",
			searching("(pattern STRING, text STRING, group INT?) ARRAY<STRING>", extractMatches).SlowIf(mayBacktrack(0))),
		entry("REGEXP_REPLACE", "The text with every match replaced. In the replacement, `$1` and `${name}` stand for groups, "+
			"and a backslash makes the next character plain.",
			perSite("(text STRING, pattern STRING, replacement STRING) STRING", replaceMatches).SlowIf(mayBacktrack(1))),
		entry("REGEXP_SPLIT_TO_ARRAY", "The parts between the matches, empty ones included. If the pattern matches the empty string, "+
			"empty parts at the end are dropped.",
			perSite("(text STRING, pattern STRING) ARRAY<STRING>", splitAtMatches).SlowIf(mayBacktrack(1))),
	}
}

// mayBacktrack reports whether the pattern in an argument can take long on a short text.
func mayBacktrack(arg int) func(*fn.Site) bool {
	return func(site *fn.Site) bool {
		pattern, constant := site.Text(arg)
		if !constant {
			return true
		}
		re, err := javaregex.Compile(string(pattern))
		return err == nil && re.MayBacktrack()
	}
}

// searching starts a search of the second argument with the first, for a group that exists.
func searching(signature string, body func(c *fn.Call, row int, re *javaregex.Regex, group int) error) fn.Overload {
	return perSite(signature, func() fn.Kernel {
		compile := fn.Memo(javaregex.Compile)
		return fn.Rows(func(c *fn.Call, row int) error {
			re, err := compile(c.Args[0].Texts[row])
			group := intOr(c, 2, row, 0)
			if err != nil || group < 0 || group > re.Groups() || c.Budget.Spent() {
				return err
			}
			re.Reset(c.Args[1].Texts[row])
			err = body(c, row, re, group)
			return cmp.Or(endSearch(c, re), err)
		})
	})
}

// endSearch charges a search to the row's budget, and tells whether it gave up.
func endSearch(c *fn.Call, re *javaregex.Regex) error {
	c.Budget.AddTime(re.SlowTime())
	return re.Err()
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
	return fn.AppendRows(func(dst []byte, c *fn.Call, row int) ([]byte, error) {
		text, replacement := c.Args[0].Texts[row], c.Args[2].Texts[row]
		re, err := compile(c.Args[1].Texts[row])
		if err != nil {
			return nil, err
		}
		done := 0
		for re.Reset(text); len(dst) <= limits.GeneratedBytes && re.Next(); {
			start, end := re.Bounds()
			if dst, err = re.Expand(append(dst, text[done:start]...), replacement); err != nil {
				return nil, cmp.Or(endSearch(c, re), err)
			}
			done = end
		}
		return append(dst, text[done:]...), endSearch(c, re)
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
		return cmp.Or(endSearch(c, re.Regex), parts.finish())
	})
}
