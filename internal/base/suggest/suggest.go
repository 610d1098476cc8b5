// Package suggest finds the name that a user most likely meant. Its functions
// are pure and safe for concurrent use.
package suggest

import "strings"

// longestWord bounds the quadratic comparison; nobody mistypes a longer name.
const longestWord = 200

// Nearest returns the candidate closest to word, ignoring case, or "" if none
// is close enough to be a slip of the hand. Ties go to the first in sort order.
func Nearest(word string, candidates []string) string {
	if len(word) > longestWord {
		return ""
	}
	word = strings.ToUpper(word)
	best, bestDistance := "", min(3, (len(word)+1)/3)
	for _, candidate := range candidates {
		if gap := len(candidate) - len(word); max(gap, -gap) > bestDistance {
			continue
		}
		d := distance(word, strings.ToUpper(candidate))
		if d < bestDistance || d == bestDistance && (best == "" || candidate < best) {
			best, bestDistance = candidate, d
		}
	}
	return best
}

// DidYouMean words the result of Nearest as a question, or returns "".
func DidYouMean(word string, candidates []string) string {
	if nearest := Nearest(word, candidates); nearest != "" {
		return "did you mean " + nearest + "?"
	}
	return ""
}

// distance counts the insertions, deletions, replacements and swaps of
// neighbours that turn a into b.
func distance(a, b string) int {
	older, previous, row := make([]int, len(b)+1), make([]int, len(b)+1), make([]int, len(b)+1)
	for j := range previous {
		previous[j] = j
	}
	for i := 1; i <= len(a); i++ {
		row[0] = i
		for j := 1; j <= len(b); j++ {
			replace := previous[j-1]
			if a[i-1] != b[j-1] {
				replace++
			}
			row[j] = min(replace, previous[j]+1, row[j-1]+1)
			if i > 1 && j > 1 && a[i-1] == b[j-2] && a[i-2] == b[j-1] {
				row[j] = min(row[j], older[j-2]+1)
			}
		}
		older, previous, row = previous, row, older
	}
	return previous[len(b)]
}
