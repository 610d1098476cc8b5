package javastring

import (
	"math/rand/v2"
	"testing"
	"unicode/utf16"
)

func TestAgreesWithUTF16(t *testing.T) {
	r, alphabet := rand.New(rand.NewPCG(1, 2)), []rune("aaaaaaaé€😀")
	units := func(runes []rune) int { return len(utf16.Encode(runes)) }
	for range 2000 {
		runes := make([]rune, r.IntN(14))
		for i := range runes {
			runes[i] = alphabet[r.IntN(len(alphabet))]
		}
		text, n := []byte(string(runes)), r.IntN(20)
		started, whole := 0, 0
		for i := range runes {
			if units(runes[:i]) < n {
				started++
			}
			if units(runes[:i+1]) <= n {
				whole++
			}
		}
		if Length(text) != units(runes) || IsASCII(text) != (len(text) == len(runes)) ||
			Offset(text, n) != len(string(runes[:started])) || string(Prefix(text, n)) != string(runes[:whole]) {
			t.Fatalf("%q at %d: length %d, offset %d, prefix %q", text, n, Length(text), Offset(text, n), Prefix(text, n))
		}
	}
}
