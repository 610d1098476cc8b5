// Package lists has what package slices lacks. It keeps no state.
package lists

import (
	"strings"
)

// Map returns a new slice with f of each item.
func Map[T, U any](items []T, f func(T) U) []U {
	out := make([]U, len(items))
	for i, item := range items {
		out[i] = f(item)
	}
	return out
}

// Words writes "A, B and C", with the given word in place of "and".
func Words(words []string, conjunction string) string {
	last := len(words) - 1
	if last < 1 {
		return strings.Join(words, "")
	}
	return strings.Join(words[:last], ", ") + " " + conjunction + " " + words[last]
}
