package worker

import (
	"crypto/rand"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/sluice-sql/sluice/worker/state"
)

func (w *Worker) openState() error {
	if w.cfg.DataDir == "" {
		w.id, w.db = randomID(), state.Open(state.NewMemoryDisk(), w.budget.cache)
		return nil
	}
	if err := os.MkdirAll(w.cfg.DataDir, 0o700); err != nil {
		return err
	}
	// The disk's lock keeps a second process from taking the id.
	disk, err := w.cfg.OpenDisk(filepath.Join(w.cfg.DataDir, "state"), w.budget.disk)
	if err != nil {
		return err
	}
	w.closers = append(w.closers, disk.Close)
	if err := state.CheckLayout(disk); err != nil {
		return err
	}
	w.db = state.Open(disk, w.budget.cache)
	w.id, err = loadID(filepath.Join(w.cfg.DataDir, "worker-id"))
	return err
}

func loadID(path string) (string, error) {
	stored, err := os.ReadFile(path)
	if id := strings.TrimSpace(string(stored)); id != "" || err != nil && !errors.Is(err, fs.ErrNotExist) {
		return id, err
	}
	id := randomID()
	return id, os.WriteFile(path, []byte(id+"\n"), 0o600)
}

func randomID() string { return strings.ToLower(rand.Text()[:16]) }
