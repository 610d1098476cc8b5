// Package watched keeps a value that is read from files up to date with them.
package watched

import (
	"bytes"
	"log/slog"
	"os"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"
)

// Interval is how long a change to the files can go unnoticed.
const Interval = time.Second

// Value is safe to share. It starts no goroutine: Get looks at the files when it is time to.
type Value[T any] struct {
	paths    []string
	parse    func(contents [][]byte) (*T, error)
	logger   *slog.Logger
	check    rate.Sometimes
	contents [][]byte
	current  atomic.Pointer[T]
}

// Open reads the files, and gives their contents to parse now and after each change.
func Open[T any](logger *slog.Logger, parse func(contents [][]byte) (*T, error), paths ...string) (*Value[T], error) {
	v := &Value[T]{paths: paths, parse: parse, logger: logger, check: rate.Sometimes{Interval: Interval}}
	return v, v.load()
}

// Get returns the value from the last contents that could be parsed.
func (v *Value[T]) Get() *T {
	v.check.Do(func() {
		if err := v.load(); err != nil {
			v.logger.Error("cannot reload; the earlier contents stay in use", "files", v.paths, "error", err)
		}
	})
	return v.current.Load()
}

func (v *Value[T]) load() (err error) {
	contents := make([][]byte, len(v.paths))
	for i, path := range v.paths {
		if contents[i], err = os.ReadFile(path); err != nil {
			return err
		}
	}
	if slices.EqualFunc(contents, v.contents, bytes.Equal) {
		return nil
	}
	v.contents = contents
	value, err := v.parse(contents)
	if err == nil {
		v.current.Store(value)
	}
	return err
}
