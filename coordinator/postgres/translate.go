package postgres

import (
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/sluice-sql/sluice/coordinator/postgres/catalog"
	"github.com/sluice-sql/sluice/coordinator/postgres/pgsql"
	"github.com/sluice-sql/sluice/internal/base/lists"
	"github.com/sluice-sql/sluice/plan/syntax"
)

// translation is a statement for Sluice. Only what drivers write by themselves is respelled: numbered
// parameters, = ANY of one, strings with escapes, bytea constants and the schema before a name.
type translation struct {
	sql string
	// uses has one for each of the client's parameters in the text.
	uses []use
	// verb is the first words, such as CREATE STREAM.
	verb string
	// position is where it starts in the client's text. Each new spelling is padded to the length of the old, so places carry over.
	position int
	// mayLookUp is set for a query that has WHERE and no EMIT.
	mayLookUp bool
}

// use is a place where a parameter stands.
type use struct {
	index int
	// list is set in "= ANY ($1)", where its elements become those of IN.
	list bool
}

// translate writes a ? for each use of a parameter.
func translate(from source) (*translation, error) {
	return translateWith(from, func(use) string { return "?" })
}

func translateWith(from source, spell func(use) string) (*translation, error) {
	tokens := from.tokens
	has := func(word string) bool {
		return slices.ContainsFunc(tokens, func(t pgsql.Token) bool { return t.Is(word) })
	}
	t := &translation{verb: verbOf(tokens), position: tokens[0].Position, mayLookUp: has("where") && !has("emit")}
	var sql strings.Builder
	copied := tokens[0].Start
	respell := func(first, last pgsql.Token, spelling string) {
		padding := utf8.RuneCountInString(from.text[first.Start:last.End]) - utf8.RuneCountInString(spelling)
		sql.WriteString(from.text[copied:first.Start] + spelling + strings.Repeat(" ", max(0, padding)))
		copied = last.End
	}
	depth := 0
	for i, token := range tokens {
		switch rest := tokens[i+1:]; {
		case token.Start < copied:
		case token.Is("("):
			depth++
		case token.Is(")"):
			depth--
		case t.verb == "INSERT" && depth == 1 && token.Is("::") && isAssignmentCast(tokens[max(0, i-2):]):
			respell(token, rest[0], "")
		case isParameter(token) && !from.prepared:
			return nil, errNoValue(token)
		case isParameter(token), from.prepared && isListTest(tokens[i:]):
			first, last, layout := token, token, "%s"
			if !isParameter(token) {
				token, last, layout = rest[2], rest[3], " IN (%s)"
			}
			index, err := pgsql.ParameterIndex(token)
			if err != nil {
				return nil, err
			}
			u := use{index, !isParameter(first)}
			t.uses = append(t.uses, u)
			respell(first, last, fmt.Sprintf(layout, spell(u)))
		case token.Kind == pgsql.Respelled:
			respell(token, token, token.Text)
		case token.Is("?"):
			return nil, pgsql.Errorf(pgsql.SyntaxError, "in PostgreSQL's protocol, parameters are numbered").At(token).Suggest("write $1, $2 and so on")
		case token.Kind == pgsql.String && (pgsql.NewReader(rest).At("::", "bytea") || pgsql.NewReader(rest).At("as", "bytea", ")")):
			data, err := parseBytea(token.Text)
			if err != nil {
				return nil, clientError(err).At(token)
			}
			respell(token, token, quoteBytes(data))
		case token.Kind == pgsql.String && from.text[token.Start] != '\'':
			respell(token, token, syntax.QuoteString(token.Text))
		case i > 0 && token.IsName():
			if n := schemaPrefix(tokens[i-1], tokens[i:]); n > 0 {
				respell(token, tokens[i+n-1], "")
			}
		}
	}
	sql.WriteString(from.text[copied:tokens[len(tokens)-1].End])
	t.sql = sql.String()
	return t, nil
}

func isListTest(tokens []pgsql.Token) bool {
	r := pgsql.NewReader(tokens)
	return r.Accept("=", "any", "(") && isParameter(r.Next()) && r.At(")")
}

var assignedTypes = []string{"smallint", "integer", "bigint", "float", "json", "jsonb"}

// isAssignmentCast reports whether the tokens start with a value of INSERT such as ", $1::BIGINT,". Libraries write
// that for a number or JSON, and count on the server to convert it to its column's type. Without the cast, Sluice does.
func isAssignmentCast(tokens []pgsql.Token) bool {
	r := pgsql.NewReader(tokens)
	return r.Choose("(", ",") != "" && isParameter(r.Next()) && r.Accept("::") && r.Choose(assignedTypes...) != "" && r.Choose(",", ")") != ""
}

var beforeRelation = []string{"from", "join", "into", "describe", "stream", "table", "view", "exists"}

// schemaPrefix returns how many of the tokens spell "public." or "database.public." before a relation's name.
func schemaPrefix(previous pgsql.Token, tokens []pgsql.Token) int {
	r := pgsql.NewReader(tokens)
	schemaAt := func(i int) bool {
		return r.Peek(i).IsName() && r.Peek(i).Text == catalog.Schema && r.Peek(i+1).Is(".")
	}
	switch startsRelation := slices.ContainsFunc(beforeRelation, previous.Is); {
	case previous.Is("."), previous.Is("print"), previous.Is("topic"), previous.Is("subject"): // A topic's name may have dots.
		return 0
	case schemaAt(0) && (startsRelation || r.Peek(3).Is(".")):
		return 2
	case startsRelation && r.Peek(1).Is(".") && schemaAt(2):
		return 4
	}
	return 0
}

func verbOf(tokens []pgsql.Token) string {
	r := pgsql.NewReader(tokens)
	verb := r.Next().Text
	if verb == "create" || verb == "drop" || verb == "alter" {
		r.Accept("or", "replace")
		r.Choose("source", "sink", "materialized")
		verb += " " + r.Next().Text
	}
	return strings.ToUpper(verb)
}

// parameterCount counts those that the client has declared and does not use, too.
func (t *translation) parameterCount(declared []uint32) int {
	count := len(declared)
	for _, u := range t.uses {
		count = max(count, u.index+1)
	}
	return count
}

// inspects reports whether the statement only gives tables.
func (t *translation) inspects() bool {
	return slices.Contains([]string{"SHOW", "LIST", "DESCRIBE", "EXPLAIN"}, t.verb)
}

// writes reports whether a statement for Execute may change anything beyond the session.
func (t *translation) writes() bool {
	return !t.inspects() && !slices.Contains([]string{"SET", "UNSET", "DEFINE", "UNDEFINE", "ASSERT"}, t.verb)
}

// tag is what CommandComplete says.
func (t *translation) tag(records int64) string {
	switch t.verb {
	case "INSERT":
		return fmt.Sprint("INSERT 0 ", records)
	case "DELETE":
		return fmt.Sprint("DELETE ", records)
	}
	return t.verb
}

const statementSeparator = ";\n"

func joinSQL(texts []*translation) string {
	return strings.Join(lists.Map(texts, func(t *translation) string { return t.sql }), statementSeparator)
}

// locate returns the position in the client's text of a line and column of joinSQL, or 0.
func locate(texts []*translation, line, column int) int {
	for _, t := range texts {
		position := t.position
		for text := range strings.SplitSeq(t.sql, "\n") {
			if line--; line == 0 {
				return position + column - 1
			}
			position += utf8.RuneCountInString(text) + 1
		}
	}
	return 0
}
