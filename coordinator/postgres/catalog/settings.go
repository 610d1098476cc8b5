package catalog

import (
	_ "embed"
	"iter"
	"strings"
)

// settingList has name=value on each line, as scripts/postgres-catalog writes it.
//
//go:embed settings.txt
var settingList string

// DefaultSettings yields the name and the default of each setting that a session of PostgreSQL's has.
func DefaultSettings() iter.Seq2[string, string] {
	return func(yield func(name, value string) bool) {
		for line := range strings.Lines(settingList) {
			if name, value, _ := strings.Cut(strings.TrimSpace(line), "="); !yield(name, value) {
				return
			}
		}
	}
}
