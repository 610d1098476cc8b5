package javaregex

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/sluice-sql/sluice/internal/base/fuzztest"
)

// marked puts each match in angle brackets, with its groups after colons.
func marked(re *Regex, text string) string {
	var out strings.Builder
	done := 0
	for re.Next() {
		start, end := re.Bounds()
		out.WriteString(text[done:start] + "<" + text[start:end])
		for n := 1; n <= re.Groups(); n++ {
			if group, ok := re.Group(n); ok {
				fmt.Fprintf(&out, ":%s", group)
			} else {
				out.WriteString(":~")
			}
		}
		out.WriteString(">")
		done = end
	}
	return out.String() + text[done:]
}

var javaCases = [][3]string{
	{`b*`, "abc", "<>a<b><>c<>"},
	{`^a`, "aa", "<a>a"},
	{`\bé?a`, "a ba é a", "<a> ba é <a>"},
	{`.+`, "a\rb\u2028c\n", "<a>\r<b>\u2028<c>\n"},
	{`(?s).+`, "a\nb", "<a\nb>"},
	{`(?d).+`, "a\rb\n", "<a\rb>\n"},
	{`a$`, "aa\r\n", "a<a>\r\n"},
	{`$`, "a\r\n", "a<>\r\n<>"},
	{`a\z`, "a\n", "a\n"},
	{`(?m)^\w$`, "a\r\nb\ncd", "<a>\r\n<b>\ncd"},
	{`\s+`, "a\v\u00a0", "a<\v>\u00a0"},
	{`\h\R`, "a\u00a0\r\n", "a<\u00a0\r\n>"},
	{`\w+`, "né", "<n>é"},
	{`(?U)\w+\b`, "né", "<né>"},
	{`(?i)ké`, "Ké KÉ \u212Aé", "<Ké> KÉ \u212Aé"},
	{`(?iu)é`, "É", "<É>"},
	{`(a(?i)b)c`, "aBc aBC", "<aBc:aB> aBC"},
	{`(?i)[^a]`, "aAb", "aA<b>"},
	{"(?x) a + # letters\n b", "aab", "<aab>"},
	{`[a-z&&[^aeiou]]+`, "gate", "<g>a<t>e"},
	{`[^a[0-9]]`, "a1b", "a1<b>"},
	{`[]a-]+`, "]-a", "<]-a>"},
	{`[\w-.]+`, "a-b.c", "<a-b.c>"},
	{`[[:alpha:]]+`, "b:al", "b<:al>"},
	{`\Qa.*\E+`, "a.**", "<a.**>"},
	{`\\Q.`, `\Qa`, `<\Qa>`},
	{`\p{Lu}\p{IsGreek}\P{Alpha}\pN`, "Éλé7", "<Éλé7>"},
	{`\x41\0101\u0041\cA\x{1F600}\uD83D\uDE00`, "AAA\x01😀😀", "<AAA\x01😀😀>"},
	{`(?<x>a)(b)\k<x>\2`, "abab", "<abab:a:b>"},
	{`(a)\11`, "aa1", "<aa1:a>"},
	{`(?<=a)b(?!c)`, "éab abc", "éa<b> abc"},
	{`a++a`, "aaa", "aaa"},
	{`(?>a|ab)c`, "abc ac", "abc <ac>"},
	{`\Ga`, "aaba", "<a><a>ba"},
	{`a{2}b{1,}?c{0,1}`, "aabbc", "<aab>bc"},
	{`a{1001}`, strings.Repeat("a", 1002), "<" + strings.Repeat("a", 1001) + ">a"},
	{`(a)|b`, "ab", "<a:a><b:~>"},
	{`ab?c|d`, "ac", "<ac>"},
	{`x(?:ab)*y+z`, "xyyz", "<xyyz>"},
	{`a]}`, "a]}", "<a]}>"},
}

func TestJavaSyntax(t *testing.T) {
	for _, c := range javaCases {
		re, err := Compile(c[0])
		if err != nil {
			t.Error(err)
			continue
		}
		re.Reset([]byte(c[1]))
		if got := marked(re, c[1]); got != c[2] || re.Err() != nil {
			t.Errorf("%s finds %q (%v), want %q", c[0], got, re.Err(), c[2])
		}
	}
}

func TestRefusals(t *testing.T) {
	for pattern, want := range map[string]string{
		`(a`: "not closed", `a)`: "closes no group", `[a`: "not closed", `*a`: "to repeat", `a{x}`: "count", `a{2,1}`: "count",
		`[b-a]`: "range", `\`: "too early", `\y`: "escape", `\p{Nope}`: "property", `(?z)`: "flag", `\k<a>`: "no earlier group",
		`(?<a>.)(?<a>.)`: "taken", `\x{110000}`: "code",
		strings.Repeat("(", 5000): "deeper", strings.Repeat("[", 5000): "deeper",
		strings.Repeat("a", 70_000): "larger", strings.Repeat(`\pL`, 2000): "larger",
	} {
		if _, err := Compile(pattern); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.20s: got %v, want an error with %q", pattern, err, want)
		}
	}
}

func TestSearchesEnd(t *testing.T) {
	for _, c := range []struct {
		pattern string
		length  int
		want    error
	}{
		{`(a+)+[bc]`, 200, nil},             // exponential for a backtracker, so the linear engine takes over
		{`(?=a)(a+)+[bc]`, 200, ErrTooSlow}, // which cannot look ahead
		{`a*b|a`, 500_000, ErrTooSlow},      // a pass over the text for each match
	} {
		t.Run(c.pattern, func(t *testing.T) {
			t.Parallel()
			re, _ := Compile(c.pattern)
			text := strings.Repeat("a", c.length)
			re.Reset([]byte(text))
			if marked(re, text); !errors.Is(re.Err(), c.want) {
				t.Errorf("got %v, want %v", re.Err(), c.want)
			}
		})
	}
}

func randomPattern(r *rand.Rand, depth int) string {
	pick := func(choices ...string) string { return choices[r.IntN(len(choices))] }
	var out string
	for range 1 + r.IntN(3) {
		switch repeat := pick("", "", "", "*", "+", "?", "*?", "+?", "??", "{2}", "{1,2}", "{0,2}?", "{2,}"); {
		case r.IntN(8) == 0:
			out += pick("^", "$", `\b`, `\B`)
		case depth > 0 && r.IntN(3) == 0:
			// A repeated group never matches nothing: engines differ in what it then captures.
			out += pick("(", "(?:", "(?i:") + randomPattern(r, depth-1) + "[ab]" + pick("", "|b", "|[a ]"+randomPattern(r, depth-1)) + ")" + repeat
		default:
			out += pick("a", "b", "ab", "A", " ", ".", "[ab]", "[^a]", `\w`, "é", "[^é]", `\p{Lt}`) + repeat
		}
	}
	return out
}

func randomText(r *rand.Rand) string {
	text := make([]rune, r.IntN(12))
	for i := range text {
		text[i] = []rune("aaaabbbA \né😀\u2028")[r.IntN(13)]
	}
	return string(text)
}

// checkEngines compares the search that Reset picks with those of the slower engines, without the prefilter.
func checkEngines(t *testing.T, re *Regex, pattern, text string, slowest engine) {
	re.Reset([]byte(text))
	want, required := marked(re, text), re.required
	re.required = nil
	re.Reset([]byte(text))
	for e := re.engine; e <= slowest; e++ {
		re.Reset([]byte(text))
		re.engine = e
		if got := marked(re, text); got != want && re.Err() == nil {
			t.Fatalf("%q in %q: engine %d finds %q, but the search finds %q", pattern, text, e, got, want)
		}
	}
	re.required = required
}

func TestEnginesAgree(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	for range 1500 {
		pattern := randomPattern(r, 2)
		re, err := Compile(pattern)
		if err != nil {
			t.Fatal(err)
		}
		for range 8 {
			checkEngines(t, re, pattern, randomText(r), engineGeneral)
		}
	}
}

func FuzzSearch(f *testing.F) {
	corpus := fuzztest.New(f)
	for _, c := range javaCases {
		corpus.Add(c[0], c[1])
	}
	corpus.Fuzz(func(t *testing.T, pattern, text string) {
		if re, err := Compile(pattern); err == nil && re.size > 0 {
			checkEngines(t, re, pattern, text, engineLinear)
		}
	})
}

func BenchmarkEngines(b *testing.B) {
	text := []byte("https://shop.example.com/outdoor/tents/item.htm?query=1&channel_id=48151623")
	for _, pattern := range []string{`(&|^)channel_id=([^&]*)`, `^https?://([^/]+)/(\w+)`, `[aeiou]`} {
		for e, name := range []string{"quick", "linear", "general"} {
			b.Run(pattern+"/"+name, func(b *testing.B) {
				re, _ := Compile(pattern)
				for b.Loop() {
					re.Reset(text)
					for re.engine = engine(e); re.Next(); {
					}
				}
			})
		}
	}
}
