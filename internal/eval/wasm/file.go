package wasm

import (
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/sluice-sql/sluice/internal/base/limits"
)

// Beside returns what reads the modules that a script names, relative to the script's own path. It is
// for the tools and for an operator's own files: a server never opens one that a client names.
func Beside(script string) func(name string) ([]byte, error) {
	return func(name string) ([]byte, error) { return readFile(script, name) }
}

func readFile(script, name string) ([]byte, error) {
	if !filepath.IsAbs(name) {
		name = filepath.Join(filepath.Dir(script), name)
	}
	file, err := os.Open(name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	code, err := io.ReadAll(io.LimitReader(file, limits.ModuleBytes+1))
	if len(code) > limits.ModuleBytes {
		return nil, fmt.Errorf("%s is larger than the limit of %d MiB for a module", name, limits.ModuleBytes>>20)
	}
	return code, err
}
