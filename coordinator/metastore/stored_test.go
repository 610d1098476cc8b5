package metastore

import (
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

var addFixtures = flag.Bool("add-fixtures", false, "write the fixtures that this version lacks")

func propose(ctx context.Context, t *testing.T, store *Store, format string, args ...any) {
	t.Helper()
	_, err := store.Propose(ctx, parse(t, format, args...))
	check(t, err)
}

// writeFixture leaves query q in a snapshot, query r only in the log, and both in a backup.
func writeFixture(ctx context.Context, t *testing.T, dir string) {
	store := serve(t, filepath.Join(dir, "raft"), true)
	propose(ctx, t, store, `initialize {service_id: "s"}`)
	propose(ctx, t, store, register, "a", "A")
	propose(ctx, t, store, createQuery, "1", 0, "q")
	check(t, store.raft.Snapshot().Error())
	propose(ctx, t, store, createQuery, "2", 1, "r")
	propose(ctx, t, store, placeTask, `grant: "a"`)
	backup, err := store.State().Backup()
	check(t, errors.Join(err, store.Close(), os.WriteFile(filepath.Join(dir, "backup"), backup, 0o644)))
}

func TestStoredDirectoriesAndBackupsCarryOn(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	current := fmt.Sprint("testdata/v", Version)
	if _, err := os.Stat(current); err != nil {
		if !*addFixtures {
			t.Fatalf("%v; run this test with -add-fixtures", err)
		}
		writeFixture(ctx, t, current)
	}
	fixtures, err := filepath.Glob("testdata/v*")
	check(t, err)
	for _, fixture := range fixtures {
		dir := t.TempDir()
		check(t, os.CopyFS(dir, os.DirFS(filepath.Join(fixture, "raft"))))
		store := serve(t, dir, false)
		propose(ctx, t, store, createQuery, "3", 2, "new")
		state := store.State()
		check(t, store.Close())
		if len(state.Catalog.Queries) != 3 || state.Tasks("q", 0)[0].Holder != "a" {
			t.Errorf("%s opened as %v", fixture, state.Metastore)
		}

		data, err := os.ReadFile(filepath.Join(fixture, "backup"))
		check(t, err)
		backup, err := ReadBackup(data)
		check(t, err)
		m := newMachine(t)
		m.do(`initialize {service_id: "s"}`)
		check(t, m.apply(&pb.Command{Kind: &pb.Command_Restore_{Restore: &pb.Command_Restore{Backup: backup, Key: []byte("k")}}}))
		if len(m.now().Tasks("q", 0)) != 2 || m.now().Query("r") == nil {
			t.Errorf("the backup in %s was restored as %v", fixture, m.now().Metastore)
		}
	}
}

func TestANewerBackupIsRefused(t *testing.T) {
	var backup bytes.Buffer
	w := gzip.NewWriter(&backup)
	check(t, errors.Join(writeMetastore(w, &pb.Metastore{Version: Version + 1}), w.Close()))
	if _, err := ReadBackup(backup.Bytes()); !errors.Is(err, errNewer) {
		t.Errorf("a newer backup gave %v", err)
	}
}
