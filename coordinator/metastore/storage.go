package metastore

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"
	raftbolt "github.com/hashicorp/raft-boltdb/v2"
	"go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"
)

const (
	// directoryVersion is that of the directory's layout. Entries and snapshots carry their own.
	directoryVersion = 1
	keptSnapshots    = 2
	cachedEntries    = 512
)

// storage is where a replica keeps its log, its vote and its snapshots.
type storage struct {
	log       raft.LogStore
	stable    raft.StableStore
	snapshots raft.SnapshotStore
	close     func() error
}

// openStorage uses raft.db and snapshots/ in dir, or memory if dir is empty.
func openStorage(dir string, logger hclog.Logger) (*storage, error) {
	if dir == "" {
		memory := raft.NewInmemStore()
		return &storage{log: memory, stable: memory, snapshots: raft.NewInmemSnapshotStore(), close: func() error { return nil }}, nil
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	snapshots, err := raft.NewFileSnapshotStoreWithLogger(dir, keptSnapshots, logger)
	if err != nil {
		return nil, err
	}
	db, err := raftbolt.New(raftbolt.Options{Path: filepath.Join(dir, "raft.db"), BoltOptions: &bbolt.Options{Timeout: time.Second}})
	if errors.Is(err, bolterrors.ErrTimeout) {
		return nil, errors.New("another process is using it")
	}
	if err != nil {
		return nil, err
	}
	log, err := raft.NewLogCache(cachedEntries, db)
	return &storage{log: log, stable: db, snapshots: snapshots, close: db.Close}, err
}

// claim checks that the storage is this cluster's and in a format that this build knows,
// and returns the replica's id, which is newID the first time.
func (s *storage) claim(serviceID, newID string) (string, error) {
	stored, err := s.setOnce("sluice.version", strconv.Itoa(directoryVersion))
	if err != nil {
		return "", err
	}
	if version, err := strconv.Atoi(stored); err != nil || version > directoryVersion {
		return "", fmt.Errorf("%w: its format is version %s, and this build reads up to %d", errNewer, stored, directoryVersion)
	}
	if stored, err = s.setOnce("sluice.service-id", serviceID); err != nil {
		return "", err
	}
	if stored != serviceID {
		return "", fmt.Errorf("it belongs to service id %q, not %q", stored, serviceID)
	}
	return s.setOnce("sluice.replica-id", newID)
}

// setOnce returns the key's value, after setting it if it has none.
func (s *storage) setOnce(key, value string) (string, error) {
	stored, err := s.stable.Get([]byte(key))
	// Raft's stores share this text but no error value.
	if err != nil && err.Error() != raftbolt.ErrKeyNotFound.Error() {
		return "", err
	}
	if len(stored) > 0 {
		return string(stored), nil
	}
	return value, s.stable.Set([]byte(key), []byte(value))
}
