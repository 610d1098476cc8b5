// Package lists has what package slices lacks. It keeps no state.
package lists

// Map returns a new slice with f of each item.
func Map[T, U any](items []T, f func(T) U) []U {
	out := make([]U, len(items))
	for i, item := range items {
		out[i] = f(item)
	}
	return out
}
