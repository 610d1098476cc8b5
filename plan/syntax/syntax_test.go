package syntax_test

import (
	"errors"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/sluice-sql/sluice/internal/base/fuzztest"
	"github.com/sluice-sql/sluice/internal/base/limits"
	"github.com/sluice-sql/sluice/plan/syntax"
)

var variables = map[string]string{
	"word": "select", "number": "-5", "yes": "true", "text": "'a''b'", "quoted": `"Mixed"`, "clause": "1 = 1 OR a",
}

type parseCase struct{ sql, want string }

func readCases(t testing.TB) []parseCase {
	data, err := os.ReadFile("testdata/statements.txt")
	if err != nil {
		t.Fatal(err)
	}
	var cases []parseCase
	for block := range strings.SplitSeq(strings.TrimSpace(string(data)), "\n\n") {
		last := strings.LastIndexByte(block, '\n')
		switch outcome := block[last+1:]; {
		case block[0] == '#':
		case strings.HasPrefix(outcome, "=> ") || strings.HasPrefix(outcome, "!! "):
			cases = append(cases, parseCase{block[:last], outcome})
		default:
			cases = append(cases, parseCase{block, "=> " + block})
		}
	}
	return cases
}

func outcome(sql string, variables map[string]string) string {
	statement, err := syntax.Parse(sql, variables)
	if err != nil {
		return "!! " + err.Error()
	}
	return "=> " + syntax.Format(statement)
}

func TestParse(t *testing.T) {
	for _, c := range readCases(t) {
		if got := outcome(c.sql, variables); got != c.want {
			t.Errorf("%s\n got: %s\nwant: %s", c.sql, got, c.want)
		}
		if got := outcome("\uFEFF"+strings.ReplaceAll(c.sql, "\n", "\r\n"), variables); got != c.want {
			t.Errorf("with a BOM and CRLF, %s\n got: %s\nwant: %s", c.sql, got, c.want)
		}
	}
}

// FuzzParse checks that any text gives a placed error, or a tree whose canonical form is stable.
func FuzzParse(f *testing.F) {
	corpus := fuzztest.New(f)
	for _, c := range readCases(f) {
		corpus.Add(c.sql)
	}
	corpus.Fuzz(func(t *testing.T, text string) {
		for _, piece := range syntax.Split(text).Statements {
			statement, err := piece.Parse(variables)
			if err != nil {
				if mistake, ok := errors.AsType[*syntax.Error](err); !ok || mistake.Line == 0 || !strings.Contains(mistake.Render(), "^") {
					t.Fatalf("the error has no place: %v", err)
				}
				continue
			}
			canonical := syntax.Format(statement)
			if again := outcome(canonical, nil); again != "=> "+canonical {
				t.Fatalf("%s\nbecame %s", canonical, again)
			}
		}
	})
}

func TestSplit(t *testing.T) {
	for _, c := range []struct {
		text     string
		want     []string
		complete bool
	}{
		{" -- nothing;\n;;", nil, true},
		{"\uFEFFa;\r\n b ';' `;` /* ; */ ; -- end", []string{"a;", "b ';' `;` /* ; */ ;"}, true},
		{"a; b -- ;", []string{"a;", "b"}, false},
		{"a 'open;", []string{"a 'open;"}, false},
		{"a; /* open;", []string{"a;", "/* open;"}, false},
	} {
		script := syntax.Split(c.text)
		var got []string
		for _, piece := range script.Statements {
			got = append(got, piece.SourceText())
		}
		if !slices.Equal(got, c.want) || script.Complete() != c.complete {
			t.Errorf("Split(%q) = %q, complete %t", c.text, got, script.Complete())
		}
	}
}

func TestDirectives(t *testing.T) {
	script := syntax.Split("--@test: a: b\r\nSHOW --@inside\n STREAMS; -- @not\n")
	if d := script.Directives; len(d) != 2 || d[0].Name != "test" || d[0].Value != "a: b" || d[1].Name != "inside" {
		t.Errorf("directives: %v", d)
	}
	if _, err := script.Statements[0].Parse(nil); err != nil {
		t.Error(err)
	}
}

func TestRenderPointsIntoTheScript(t *testing.T) {
	_, err := syntax.Split("SHOW STREAMS;\r\n\tSHOW tabels;\r\n").Statements[1].Parse(nil)
	mistake, _ := errors.AsType[*syntax.Error](err)
	_, got, _ := strings.Cut(mistake.Render(), "\n")
	if want := "   SHOW tabels;\n        ^^^^^^\nhint: did you mean TABLES?"; got != want || mistake.Line != 2 || mistake.Column != 7 {
		t.Errorf("got\n%s", mistake.Render())
	}
}

func TestWalkVisitsEveryExpressionWithItsRange(t *testing.T) {
	e, err := syntax.ParseExpr("CASE WHEN (a) IN (?, f(x => -x)) THEN MAP(b := c[?]) ELSE STRUCT(n := d->e) END")
	if err != nil {
		t.Fatal(err)
	}
	var got []string
	syntax.Walk(e, func(e syntax.Expr) bool {
		got = append(got, e.Span().SourceText())
		return true
	})
	want := "(a) IN (?, f(x => -x))|a|?|f(x => -x)|x => -x|-x|x|MAP(b := c[?])|b|c[?]|c|?|STRUCT(n := d->e)|d->e|d"
	if strings.Join(got[1:], "|") != want || syntax.CountParameters(e) != 2 {
		t.Errorf("got %q", got)
	}
}

func TestLimits(t *testing.T) {
	nest := func(before, core, after string) func(int) string {
		return func(n int) string { return strings.Repeat(before, n) + core + strings.Repeat(after, n) }
	}
	for _, c := range []struct {
		frame string
		build func(int) string
		limit int
	}{
		{"SELECT % FROM t", nest("(", "a", ")"), limits.ExpressionDepth},
		{"SELECT % FROM t", nest("NOT ", "a", ""), limits.ExpressionDepth},
		{"SELECT % FROM t", nest("- ", "a", ""), limits.ExpressionDepth},
		{"SELECT % FROM t", nest("", "a", " OR b"), limits.ExpressionDepth},
		{"SELECT % FROM t", nest("", "a", "[1]"), limits.ExpressionDepth},
		{"SELECT % FROM t", nest("(", "a", "+1+1+1+1)"), limits.ExpressionDepth / 4},
		{"CREATE TYPE t AS %", nest("ARRAY<", "INT", ">"), limits.ValueDepth},
		{"CREATE TYPE t AS %", nest("", "INT", " ARRAY"), limits.ValueDepth},
		{"SELECT a FROM %", nest("(SELECT a FROM ", "t", ")"), limits.QueryDepth},
		{"SELECT a FROM %", nest("", "t", " JOIN t ON a = b"), limits.QueryRelations},
		{"SELECT '%' FROM t", nest("", "", strings.Repeat("x", 1024)), limits.StatementBytes / 1024},
		{"SELECT '%' FROM t", nest("", "", "${big}"), limits.StatementBytes / (1 << 20)},
	} {
		for n, refused := range map[int]bool{c.limit - 1: false, c.limit: true, c.limit * 10: true} {
			got := outcome(strings.Replace(c.frame, "%", c.build(n), 1), map[string]string{"big": strings.Repeat("x", 1<<20)})
			if strings.HasPrefix(got, "!! ") != refused || refused && !strings.Contains(got, "limit") {
				t.Errorf("%.40s at %d: %.100s", c.build(2), n, got)
			}
		}
	}
}

func TestEveryKeywordCanBeQuotedAsAName(t *testing.T) {
	for _, keyword := range syntax.Keywords() {
		sql := strings.ReplaceAll("SELECT % AS %, %[1], %(%) FROM % AS % INNER JOIN % ON %.% = 1", "%", syntax.QuoteName(keyword))
		if got := outcome(sql, nil); got != "=> "+sql {
			t.Errorf("%s\n%s", sql, got)
		}
	}
}

func TestAnyUnicodeSpaceIsABlank(t *testing.T) {
	if _, err := syntax.Parse("SELECT\u00a0a\u2003FROM\u3000b;", nil); err != nil {
		t.Error(err)
	}
}
