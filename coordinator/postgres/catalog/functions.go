package catalog

import (
	"math"
	"regexp"
	resyntax "regexp/syntax"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/sluice-sql/sluice/coordinator/postgres/pgsql"
	"github.com/sluice-sql/sluice/internal/base/lists"
	"github.com/sluice-sql/sluice/plan/syntax"
)

// function is a function or an operator.
type function struct {
	// result is 0 for the type of the arguments.
	result uint32
	// arguments is the least number that it takes.
	arguments int
	call      func(r *run, args row) value
	// alike is set if the arguments have one type, and takesArray if the first is an array.
	// Without takesNull, the result is NULL if an argument is.
	alike, takesArray, takesNull bool
}

const boolType, intType, textType = pgtype.BoolOID, pgtype.Int4OID, pgtype.TextOID

func strict(result uint32, arguments int, call func(r *run, args row) value) function {
	return function{result: result, arguments: arguments, call: call}
}

func always(result uint32, v value) function {
	return strict(result, 0, func(*run, row) value { return v })
}

func (f function) ofAlike() function { f.alike = true; return f }

func (f function) ofArray() function { f.takesArray = true; return f }

func (f function) withNulls() function { f.takesNull = true; return f }

func comparison(holds func(a, b value) bool) function {
	return strict(boolType, 2, func(_ *run, x row) value { return holds(x[0], x[1]) }).ofAlike()
}

// arithmetic works on integers unless there is a fraction among the operands and a rule for them.
func arithmetic(whole func(a, b int64) int64, fraction func(a, b float64) float64) function {
	return strict(0, 2, func(_ *run, x row) value {
		_, aIsFraction := x[0].(float64)
		_, bIsFraction := x[1].(float64)
		if (aIsFraction || bIsFraction) && fraction != nil {
			a, _ := asNumber(x[0])
			b, _ := asNumber(x[1])
			return fraction(a, b)
		}
		return whole(asInt(x[0]), asInt(x[1]))
	}).ofAlike()
}

func division(f function) function {
	return strict(0, 2, func(r *run, x row) value {
		if divisor, _ := asNumber(x[1]); divisor == 0 {
			r.fail(pgsql.Errorf(pgsql.DivisionByZero, "division by zero"))
			return nil
		}
		return f.call(r, x)
	}).ofAlike()
}

// compiledPattern has the size of its program, which a short pattern can make large by repeating its parts.
type compiledPattern struct {
	*regexp.Regexp
	size int
}

// regexp returns a pattern that is to search so many bytes. A search cannot be interrupted, so its worst case is paid for first.
func (r *run) regexp(pattern string, bytes int) *regexp.Regexp {
	compiled, known := r.patterns[pattern]
	if !known && r.step(compileSteps*len(pattern)) {
		compiled = r.compilePattern("(?s)" + pattern)
		r.patterns[pattern] = compiled
	}
	if !r.step(bytes * compiled.size / bytesPerStep) {
		return anything
	}
	return compiled.Regexp
}

func (r *run) compilePattern(pattern string) (compiled compiledPattern) {
	tree, err := resyntax.Parse(pattern, resyntax.Perl)
	if err == nil {
		if compiled.size = programSize(tree); r.step(compileSteps * compiled.size) {
			compiled.Regexp, err = regexp.Compile(pattern)
		}
	}
	if err != nil {
		r.fail(pgsql.Errorf(pgsql.InvalidRegularExpression, "%.200s", err))
	}
	return compiled
}

func programSize(tree *resyntax.Regexp) int {
	size := 1 + len(tree.Rune)
	for _, part := range tree.Sub {
		size += programSize(part)
	}
	return size * max(1, tree.Min, tree.Max)
}

var anything = regexp.MustCompile(`^`)

// matching is an operator that turns its further operands into a regular expression.
func matching(wanted bool, flags string, translate func(row) string) function {
	return strict(boolType, 2, func(r *run, x row) value {
		text, pattern := asString(x[0]), flags+translate(x[1:])
		_, bare := x[0].(bareName)
		re := r.regexp(pattern, len(text))
		return wanted == (re.MatchString(text) || bare && re.MatchString(strings.ToLower(text)))
	})
}

func asWritten(x row) string { return asString(x[0]) }

// wildcards translates a pattern of LIKE or SIMILAR TO, which leaves some characters their meaning in a regular expression.
func wildcards(special string) func(row) string {
	return func(x row) string {
		escape, escaped := `\`, false
		if len(x) > 1 {
			escape = asString(x[1])
		}
		var pattern strings.Builder
		for c := range strings.SplitSeq(asString(x[0]), "") {
			switch {
			case escaped:
				c, escaped = regexp.QuoteMeta(c), false
			case c == escape:
				c, escaped = "", true
			case c == "%":
				c = ".*"
			case c == "_":
				c = "."
			case !strings.Contains(special, c):
				c = regexp.QuoteMeta(c)
			}
			pattern.WriteString(c)
		}
		return "^(?:" + pattern.String() + ")$"
	}
}

func contains(array, element value) bool {
	return slices.ContainsFunc(asArray(array), func(v value) bool { return equal(v, element) })
}

// countIn returns how many elements of one array another has.
func (r *run) countIn(elements, array value) (n int) {
	for _, element := range asArray(elements) {
		if r.step(len(asArray(array))) && contains(array, element) {
			n++
		}
	}
	return n
}

const ignoreCase = "(?i)"

var operators = map[string]function{
	"=":   comparison(equal),
	"<>":  comparison(func(a, b value) bool { return !equal(a, b) }),
	"!=":  comparison(func(a, b value) bool { return !equal(a, b) }),
	"<":   comparison(func(a, b value) bool { return order(a, b) < 0 }),
	"<=":  comparison(func(a, b value) bool { return order(a, b) <= 0 }),
	">":   comparison(func(a, b value) bool { return order(a, b) > 0 }),
	">=":  comparison(func(a, b value) bool { return order(a, b) >= 0 }),
	"is":  comparison(equal).withNulls(),
	"not": strict(boolType, 1, func(_ *run, x row) value { return x[0] == false }),

	"+": arithmetic(func(a, b int64) int64 { return a + b }, func(a, b float64) float64 { return a + b }),
	"-": arithmetic(func(a, b int64) int64 { return a - b }, func(a, b float64) float64 { return a - b }),
	"*": arithmetic(func(a, b int64) int64 { return a * b }, func(a, b float64) float64 { return a * b }),
	"/": division(arithmetic(func(a, b int64) int64 { return a / b }, func(a, b float64) float64 { return a / b })),
	"%": division(arithmetic(func(a, b int64) int64 { return a % b }, math.Mod)),
	"&": arithmetic(func(a, b int64) int64 { return a & b }, nil),
	"|": arithmetic(func(a, b int64) int64 { return a | b }, nil),

	"||":         strict(textType, 2, concatenate),
	"~":          matching(true, "", asWritten),
	"!~":         matching(false, "", asWritten),
	"~*":         matching(true, ignoreCase, asWritten),
	"!~*":        matching(false, ignoreCase, asWritten),
	"~~":         matching(true, "", wildcards("")),
	"!~~":        matching(false, "", wildcards("")),
	"~~*":        matching(true, ignoreCase, wildcards("")),
	"!~~*":       matching(false, ignoreCase, wildcards("")),
	"similar to": matching(true, "", wildcards("|*+?{}()[]^-")),

	"@>": strict(boolType, 2, func(r *run, x row) value { return r.countIn(x[1], x[0]) == len(asArray(x[1])) }).ofAlike(),
	"<@": strict(boolType, 2, func(r *run, x row) value { return r.countIn(x[0], x[1]) == len(asArray(x[0])) }).ofAlike(),
	"&&": strict(boolType, 2, func(r *run, x row) value { return r.countIn(x[0], x[1]) > 0 }).ofAlike(),
}

var arrayConcatenation = strict(0, 2, func(_ *run, x row) value {
	var all []value
	for _, part := range x {
		if elements, isArray := part.([]value); isArray {
			all = append(all, elements...)
		} else if part != nil {
			all = append(all, part)
		}
	}
	return all
}).withNulls()

func concatenate(r *run, x row) value { return r.joinTexts(x, "") }

// joinTexts leaves out NULLs.
func (r *run) joinTexts(values row, separator string) string {
	if !r.step(len(values) * len(separator) / bytesPerStep) {
		return ""
	}
	present := slices.DeleteFunc(slices.Clone(values), isNull)
	return strings.Join(lists.Map(present, func(v value) string { return r.text(v, unknownType) }), separator)
}

func ofText(f func(string) string) function {
	return strict(textType, 1, func(_ *run, x row) value { return f(asString(x[0])) })
}

func trimming(trim func(text, cutset string) string) function {
	return strict(textType, 1, func(r *run, x row) value {
		text, cutset := asString(x[0]), asString(append(x, " ")[1])
		if !r.step(len(text) * len(cutset) / bytesPerStep) {
			return nil
		}
		return trim(text, cutset)
	})
}

// characters returns those of a text from one place up to another, counted from 0.
func characters(text value, from, to int64) string {
	all := []rune(asString(text))
	from = max(0, min(from, int64(len(all))))
	return string(all[from:max(from, min(to, int64(len(all))))])
}

func length(text value) int64 { return int64(utf8.RuneCountInString(asString(text))) }

// countOf is the characters that LEFT or RIGHT keeps. A negative count is of those that it drops.
func countOf(x row) int64 {
	if n := asInt(x[1]); n < 0 {
		return length(x[0]) + n
	}
	return asInt(x[1])
}

var position = strict(intType, 2, func(_ *run, x row) value {
	if before, _, found := strings.Cut(asString(x[0]), asString(x[1])); found {
		return length(before) + 1
	}
	return int64(0)
})

var substring = strict(textType, 2, func(r *run, x row) value {
	if pattern, isText := x[1].(string); isText {
		groups := r.regexp(pattern, len(asString(x[0]))).FindStringSubmatch(asString(x[0]))
		if groups == nil {
			return nil
		}
		return groups[min(1, len(groups)-1)]
	}
	from, to := asInt(x[1])-1, length(x[0])
	if len(x) > 2 {
		to = from + asInt(x[2])
	}
	return characters(x[0], from, to)
})

var plainName = regexp.MustCompile(`^[a-z_][a-z0-9_]*$`)

// QuoteName spells a name as PostgreSQL's quote_ident does.
func QuoteName(name string) string {
	if plainName.MatchString(name) && !pgsql.IsReserved(name) {
		return name
	}
	return `"` + strings.ReplaceAll(name, `"`, `""`) + `"`
}

// quoteValue keeps the quotes on a name of Sluice's that is in lower case, since it would otherwise fold.
func (r *run) quoteValue(v value) value {
	name := asString(v)
	if _, bare := v.(bareName); bare {
		return `"` + name + `"`
	} else if plainName.MatchString(name) && r.objects != nil && r.objects.names[name] {
		return `"` + name + `"`
	}
	return QuoteName(name)
}

func quoteLiteral(text string) string { return "'" + strings.ReplaceAll(text, "'", "''") + "'" }

var formatVerb = regexp.MustCompile(`%[sIL%]`)

func format(r *run, x row) value {
	next := 0
	return formatVerb.ReplaceAllStringFunc(asString(x[0]), func(verb string) string {
		if verb == "%%" {
			return "%"
		}
		if next++; next >= len(x) {
			r.fail(pgsql.Errorf(pgsql.InvalidParameterValue, "format has too few arguments"))
			return ""
		}
		switch text := r.text(x[next], unknownType); verb {
		case "%I":
			return asString(r.quoteValue(x[next]))
		case "%L":
			return quoteLiteral(text)
		default:
			return text
		}
	})
}

// roomToReplace reports whether the query can afford a replacement at each place in a text.
func (r *run) roomToReplace(x row) bool {
	return r.step(len(asString(x[0])) * len(asString(x[2])) / bytesPerStep)
}

var groupReference = regexp.MustCompile(`\\(\d)`)

func regexpReplace(r *run, x row) value {
	text, flags, pattern := asString(x[0]), asString(append(x, "")[3]), asString(x[1])
	if strings.Contains(flags, "i") {
		pattern = ignoreCase + pattern
	}
	searched := len(text)
	if strings.Contains(flags, "g") {
		searched *= 1 + len(text)/bytesPerStep // The search for each match may read on to the end.
	}
	re, template := r.regexp(pattern, searched), groupReference.ReplaceAllString(strings.ReplaceAll(asString(x[2]), "$", "$$"), "$${$1}")
	switch match := re.FindStringSubmatchIndex(text); {
	case match == nil || !r.roomToReplace(x):
		return text
	case strings.Contains(flags, "g"):
		return re.ReplaceAllString(text, template)
	default:
		return text[:match[0]] + string(re.ExpandString(nil, template, text, match)) + text[match[1]:]
	}
}

func (r *run) split(text, separator value) []value {
	if !r.step(keepSteps * strings.Count(asString(text), asString(separator))) {
		return nil
	}
	return lists.Map(strings.Split(asString(text), asString(separator)), func(part string) value { return part })
}

// ofElements is a function of an array that is NULL for an empty one.
func ofElements(f func(count int) int) function {
	return strict(intType, 1, func(_ *run, x row) value {
		if count := len(asArray(x[0])); count > 0 {
			return int64(f(count))
		}
		return nil
	}).ofArray()
}

func choosing(choose func(row) value) function {
	return strict(0, 1, func(_ *run, x row) value {
		if x = slices.DeleteFunc(x, isNull); len(x) > 0 {
			return choose(x)
		}
		return nil
	}).ofAlike().withNulls()
}

var now = strict(pgtype.TimestamptzOID, 0, func(*run, row) value { return time.Now().UTC().Format("2006-01-02 15:04:05.999-07") })

var generalFunctions = map[string]function{
	"coalesce": choosing(first),
	"least":    choosing(func(x row) value { return slices.MinFunc(x, order) }),
	"greatest": choosing(func(x row) value { return slices.MaxFunc(x, order) }),
	"nullif": strict(0, 2, func(_ *run, x row) value {
		if equal(x[0], x[1]) {
			return nil
		}
		return x[0]
	}).ofAlike().withNulls(),
	"row":               strict(pgtype.RecordOID, 0, func(_ *run, x row) value { return record{values: x} }).withNulls(),
	"now":               now,
	"current_timestamp": now,

	"lower":          ofText(strings.ToLower),
	"upper":          ofText(strings.ToUpper),
	"quote_literal":  ofText(quoteLiteral),
	"quote_ident":    strict(textType, 1, func(r *run, x row) value { return r.quoteValue(x[0]) }),
	"btrim":          trimming(strings.Trim),
	"ltrim":          trimming(strings.TrimLeft),
	"rtrim":          trimming(strings.TrimRight),
	"length":         strict(intType, 1, func(_ *run, x row) value { return length(x[0]) }),
	"char_length":    strict(intType, 1, func(_ *run, x row) value { return length(x[0]) }),
	"substr":         substring,
	"substring":      substring,
	"left":           strict(textType, 2, func(_ *run, x row) value { return characters(x[0], 0, countOf(x)) }),
	"right":          strict(textType, 2, func(_ *run, x row) value { return characters(x[0], length(x[0])-countOf(x), length(x[0])) }),
	"concat":         strict(textType, 1, concatenate).withNulls(),
	"concat_ws":      strict(textType, 2, func(r *run, x row) value { return r.joinTexts(x[1:], asString(x[0])) }).withNulls(),
	"format":         strict(textType, 1, format).withNulls(),
	"regexp_replace": strict(textType, 3, regexpReplace),
	"starts_with":    strict(boolType, 2, func(_ *run, x row) value { return strings.HasPrefix(asString(x[0]), asString(x[1])) }),
	"replace": strict(textType, 3, func(r *run, x row) value {
		if asString(x[1]) == "" || !r.roomToReplace(x) {
			return x[0]
		}
		return strings.ReplaceAll(asString(x[0]), asString(x[1]), asString(x[2]))
	}),
	"strpos":   position,
	"position": position,
	"split_part": strict(textType, 3, func(r *run, x row) value {
		if parts, n := r.split(x[0], x[1]), asInt(x[2]); n >= 1 && n <= int64(len(parts)) {
			return parts[n-1]
		}
		return ""
	}),

	"string_to_array": strict(pgtype.TextArrayOID, 2, func(r *run, x row) value { return r.split(x[0], x[1]) }),
	"array_to_string": strict(textType, 2, func(r *run, x row) value { return r.joinTexts(asArray(x[0]), asString(x[1])) }).ofArray(),
	"array_append":    arrayConcatenation,
	"array_cat":       arrayConcatenation,
	"array_lower":     ofElements(func(int) int { return 1 }),
	"array_upper":     ofElements(func(count int) int { return count }),
	"array_length":    ofElements(func(count int) int { return count }),
	"cardinality":     strict(intType, 1, func(_ *run, x row) value { return int64(len(asArray(x[0]))) }).ofArray(),
	"array_position": strict(intType, 2, func(_ *run, x row) value {
		if i := slices.IndexFunc(asArray(x[0]), func(v value) bool { return equal(v, x[1]) }); i >= 0 {
			return int64(i + 1)
		}
		return nil
	}).ofArray(),
}

func (r *run) series(from, to, by int64) (all []value) {
	for n := from; (by > 0 && n <= to || by < 0 && n >= to) && r.step(2*keepSteps); n += by {
		all = append(all, n)
	}
	return all
}

// setFunctions return rows, here as the elements of an array.
var setFunctions = map[string]function{
	"unnest":              strict(0, 1, func(_ *run, x row) value { return x[0] }).ofArray(),
	"generate_series":     strict(pgtype.Int4ArrayOID, 2, func(r *run, x row) value { return r.series(asInt(x[0]), asInt(x[1]), asInt(append(x, int64(1))[2])) }),
	"generate_subscripts": strict(pgtype.Int4ArrayOID, 2, func(r *run, x row) value { return r.series(asInt(x[1]), asInt(x[1])+int64(len(asArray(x[0])))-1, 1) }),
	"_pg_expandarray": strict(pgtype.RecordArrayOID, 1, func(_ *run, x row) value {
		var all []value
		for i, element := range asArray(x[0]) {
			all = append(all, record{recordFunctions["_pg_expandarray"], row{element, int64(i + 1)}})
		}
		return all
	}),
	"pg_get_keywords": strict(pgtype.RecordArrayOID, 0, func(*run, row) value {
		return lists.Map(syntax.Keywords(), func(word string) value {
			if syntax.QuoteName(word) != word {
				return record{values: row{strings.ToLower(word), "R", "reserved"}}
			}
			return record{values: row{strings.ToLower(word), "U", "unreserved"}}
		})
	}),
	"pg_partition_ancestors": always(pgtype.OIDArrayOID, nil),
	"pg_options_to_table":    always(pgtype.RecordArrayOID, nil),
	"aclexplode":             always(pgtype.RecordArrayOID, nil),
}

// recordFunctions gives the columns of those that have their own.
var recordFunctions = map[string][]field{
	"_pg_expandarray":        {{"x", intType}, {"n", intType}},
	"pg_get_keywords":        {{"word", textType}, {"catcode", pgtype.QCharOID}, {"catdesc", textType}},
	"pg_options_to_table":    {{"option_name", textType}, {"option_value", textType}},
	"pg_partition_ancestors": {{"relid", relationRefType}},
	"aclexplode":             {{"grantor", pgtype.OIDOID}, {"grantee", pgtype.OIDOID}, {"privilege_type", textType}, {"is_grantable", boolType}},
}

// setCall reports false if the function does not return rows.
func (r *run) setCall(e *pgsql.Expr, sc *scope) (operand, bool) {
	f, found := setFunctions[e.Name]
	if !found {
		return operand{}, false
	}
	args := r.expressions(e.Args, sc)
	if len(args) < f.arguments {
		r.failf(e.At, pgsql.UndefinedFunction, "%s needs %d arguments", e.Name, f.arguments)
		return constant(unknownType, nil), true
	}
	if e.Name == "generate_subscripts" {
		// Arrays here have one dimension, so its number makes way for the first subscript.
		args[1] = constant(intType, firstSubscript(args[0].typ))
	}
	return r.apply(f, args), true
}
