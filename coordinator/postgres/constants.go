package postgres

import (
	"context"
	"encoding/base64"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/sluice-sql/sluice/coordinator/postgres/catalog"
	"github.com/sluice-sql/sluice/coordinator/postgres/pgsql"
	"github.com/sluice-sql/sluice/plan/syntax"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

var (
	beforeConstant = strings.Fields("= <> != < <= > >= ( , [ between and then else limit offset")
	numberText     = regexp.MustCompile(`^-?\d+(\.\d+)?([eE][-+]?\d+)?$`)
)

// typeConstants gives constants in quotes the types of their places, as PostgreSQL does, and reports whether any has changed.
// Drivers that write values into the SQL rely on it: id = '7'. In Sluice that is a STRING, so it is only for a
// statement that Sluice has refused, and one that it accepts keeps its meaning.
func (c *session) typeConstants(ctx context.Context, from source, t *translation, refusal error) (source, bool) {
	if clientError(refusal).Code != pgsql.SyntaxOrAccessRule || !slices.Contains([]string{"SELECT", "WITH", "INSERT", "DELETE"}, t.verb) {
		return from, false
	}
	trial, first := from.with(slices.Clone(from.tokens)), t.parameterCount(from.declared)
	trial.prepared = true
	var places []int
	for i, token := range from.tokens {
		_, isBoolean := catalog.ParseBoolean(token.Text)
		mayConvert := isBoolean || numberText.MatchString(token.Text) || strings.HasPrefix(token.Text, `\x`)
		isCast := pgsql.NewReader(from.tokens[i+1:]).At("::")
		if token.Kind == pgsql.String && mayConvert && !isCast && slices.ContainsFunc(beforeConstant, from.tokens[i-1].Is) {
			places = append(places, i)
			trial.tokens[i].Kind, trial.tokens[i].Text = pgsql.Parameter, strconv.Itoa(first+len(places))
		}
	}
	described, err := translate(trial)
	if err != nil || places == nil {
		return from, false
	}
	parameters, _, err := c.describe(ctx, described, from.declared)
	if err != nil {
		return from, false
	}
	typed, changed := from.with(slices.Clone(from.tokens)), false
	for n, i := range places {
		if spelling := spellConstant(from.tokens[i].Text, parameters[first+n].typ); spelling != "" {
			typed.tokens[i].Kind, typed.tokens[i].Text, changed = pgsql.Respelled, " "+spelling+" ", true
		}
	}
	return typed, changed
}

// spellConstant returns "" if the text is to stay a string.
func spellConstant(text string, t *pb.Type) string {
	switch t.GetKind() {
	case pb.TypeKind_TYPE_KIND_INT, pb.TypeKind_TYPE_KIND_BIGINT, pb.TypeKind_TYPE_KIND_DOUBLE, pb.TypeKind_TYPE_KIND_DECIMAL:
		return numberText.FindString(text)
	case pb.TypeKind_TYPE_KIND_BOOLEAN:
		if b, ok := catalog.ParseBoolean(text); ok {
			return strconv.FormatBool(b)
		}
	case pb.TypeKind_TYPE_KIND_BYTES:
		if data, err := parseBytea(text); err == nil {
			return quoteBytes(data) + "::BYTES"
		}
	}
	return ""
}

// quoteBytes returns the string that Sluice casts to these bytes.
func quoteBytes(data []byte) string {
	return syntax.QuoteString(base64.RawStdEncoding.EncodeToString(data))
}
