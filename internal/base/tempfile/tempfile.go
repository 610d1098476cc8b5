// Package tempfile makes files that cannot outlive the process.
package tempfile

import (
	"errors"
	"os"
)

// New returns an empty file under TMPDIR. It has no name, so its space is freed when it is closed, however the process ends.
func New(prefix string) (*os.File, error) {
	file, err := os.CreateTemp("", prefix)
	if err != nil {
		return nil, err
	}
	if err := os.Remove(file.Name()); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return file, nil
}
