package wasm

import (
	"fmt"
	"io"
	"os"

	"github.com/sluice-sql/sluice/internal/base/limits"
	"github.com/sluice-sql/sluice/internal/base/textfile"
)

// Beside returns what reads the modules that a script names, relative to the script's own path. It is
// for the tools and for an operator's own files: a server never opens one that a client names.
func Beside(script string) func(name string) ([]byte, error) {
	return func(name string) ([]byte, error) { return readFile(textfile.Resolve(script, name)) }
}

func readFile(name string) ([]byte, error) {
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
