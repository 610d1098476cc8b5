// Package textfile reads the text files that users hand to Sluice.
package textfile

import (
	"fmt"
	"io"
	"os"
	"path/filepath"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// NewReader gives UTF-8 from UTF-8, or from UTF-16 with a byte order mark. It fails at
// bytes that are not valid in the encoding, where guessing another would corrupt data.
func NewReader(r io.Reader) io.Reader {
	return transform.NewReader(r, unicode.BOMOverride(encoding.UTF8Validator))
}

// Read returns a file's text, as NewReader reads it.
func Read(path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	text, err := io.ReadAll(NewReader(file))
	if err != nil {
		return "", fmt.Errorf("read %s as UTF-8 text: %w", path, err)
	}
	return string(text), nil
}

// Resolve takes a relative path in a script to be relative to that script.
func Resolve(script, path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(filepath.Dir(script), path)
}
