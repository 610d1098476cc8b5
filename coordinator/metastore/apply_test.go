package metastore

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/hashicorp/raft"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// machine drives an FSM with commands in Protobuf's text form.
type machine struct {
	*fsm
	t *testing.T
}

func newMachine(t *testing.T) machine { return machine{newFSM(), t} }

func (m machine) now() *State { return m.state.Load() }

func (m machine) try(format string, args ...any) error {
	m.t.Helper()
	return m.apply(parse(m.t, format, args...))
}

func (m machine) apply(command *pb.Command) error {
	command.Version = max(command.Version, Version)
	data, _ := proto.Marshal(command)
	err, _ := m.Apply(&raft.Log{Index: m.now().Index + 1, Data: data}).(error)
	return err
}

func (m machine) do(format string, args ...any) {
	m.t.Helper()
	if err := m.try(format, args...); err != nil {
		m.t.Fatal(err)
	}
}

const (
	register    = `register {worker {incarnation: %q worker_id: %q}}`
	createQuery = `change_catalog {receipt {key: %q} change {base_revision: %d put_queries {id: %[3]q uid: %[3]q plan {fragments {partitions: 2}}}}}`
	dropQuery   = `change_catalog {receipt {key: %q} change {base_revision: %d drop_queries: %q}}`
	placeTask   = `place {steps {task {query_uid: "q"} %s}}`
)

func (m machine) wantHolder(want string) {
	m.t.Helper()
	if got := m.now().Runs["q"].Tasks[0].Holder; got != want {
		m.t.Fatalf("the holder is %q, want %q", got, want)
	}
}

// running has workers a and b, and a query whose first task is on a.
func running(t *testing.T) machine {
	m := newMachine(t)
	m.do(`initialize {service_id: "s"}`)
	m.do(register, "a", "A")
	m.do(register, "b", "B")
	m.do(createQuery, "k", 0, "q")
	m.do(placeTask, `grant: "a" standbys: "b"`)
	return m
}

func TestTaskIsGrantedOnlyAfterFencing(t *testing.T) {
	m := running(t)
	for _, early := range []string{`fenced: "a"`, `revoke: "a"`} {
		m.do("%s", early)
		m.do(placeTask, `grant: "b"`)
		m.wantHolder("a")
	}
	if err := m.try(`confirm {incarnation: "a" transactional_id: "late"}`); !errors.Is(err, ErrRevoked) {
		t.Fatalf("a revoked worker confirmed an id: %v", err)
	}
	m.do(`fenced: "a"`)
	m.do(placeTask, `grant: "b"`)
	m.wantHolder("b")
	if err := m.try(register, "a", "A"); !errors.Is(err, ErrRevoked) {
		t.Fatalf("a fenced incarnation registered again: %v", err)
	}
}

func TestRestartRevokesTheEarlierIncarnation(t *testing.T) {
	m := running(t)
	m.do(`confirm {incarnation: "a" transactional_id: "id"}`)
	m.do(`confirm {incarnation: "a" transactional_id: "id"}`)
	m.do(register, "a2", "A")
	if a := m.now().Workers["a"]; !a.Revoked || !slices.Equal(a.TransactionalIds, []string{"id"}) || m.now().Assignment("a") != nil {
		t.Fatalf("the earlier incarnation is %v", a)
	}
}

func TestReleaseNeedsTheHoldersAnswer(t *testing.T) {
	m := running(t)
	m.do(`drain: "a"`)
	m.do(placeTask, `release: true target: "b"`)
	released := m.now().Index
	if a := m.now().Assignment("a"); len(a.Active) != 0 || a.Version != released || a.Drained {
		t.Fatalf("while releasing, the assignment is %v", a)
	}
	m.do(placeTask, fmt.Sprintf(`released: %d grant: "b"`, released-1))
	m.wantHolder("a")
	m.do(placeTask, fmt.Sprintf(`released: %d grant: "b"`, released))
	m.wantHolder("b")
	if !m.now().Assignment("a").Drained {
		t.Error("a worker with no tasks is not drained")
	}
}

func TestDroppedQueryIsKeptUntilItsTasksStop(t *testing.T) {
	m := running(t)
	m.do(dropQuery, "drop", 1, "q")
	dropped := m.now().Index
	m.do(`forget: "q"`)
	if b := m.now().Assignment("b"); m.now().Runs["q"] == nil || len(b.Standby)+len(b.LiveQueryUids) > 0 {
		t.Fatalf("after the drop: %v", m.now())
	}
	m.do(placeTask, fmt.Sprintf(`released: %d grant: "b"`, dropped))
	m.wantHolder("")
	if m.do(`forget: "q"`); len(m.now().Runs) != 0 {
		t.Error("the run is still there")
	}
}

func TestCatalogChangesApplyOnce(t *testing.T) {
	m := running(t)
	m.do(createQuery, "k", 0, "q")
	if err := m.try(createQuery, "other", 0, "r"); status.Code(err) != codes.Aborted || m.now().Catalog.Revision != 1 {
		t.Fatalf("a stale change gave %v at revision %d", err, m.now().Catalog.Revision)
	}
	for i := range keptReceipts {
		m.do(`change_catalog {receipt {key: "%d"} change {base_revision: %d}}`, i, i+1)
	}
	if state := m.now(); len(state.Receipts) != keptReceipts || state.Receipt([]byte("k")) != nil || state.Receipt([]byte("0")).GetRevision() != 2 {
		t.Errorf("%d receipts are kept", len(state.Receipts))
	}
}

func TestRestoreFencesBeforeItGrants(t *testing.T) {
	data, err := running(t).now().Backup()
	if err != nil {
		t.Fatal(err)
	}
	backup, err := ReadBackup(data)
	if err != nil {
		t.Fatal(err)
	}
	restore := func(key string) *pb.Command {
		return &pb.Command{Kind: &pb.Command_Restore_{Restore: &pb.Command_Restore{Backup: backup, Key: []byte(key)}}}
	}
	other := newMachine(t)
	other.do(`initialize {service_id: "other"}`)
	if other.apply(restore("r")) == nil || running(t).apply(restore("r")) == nil {
		t.Error("a backup was restored into another service, or over running queries")
	}

	m := newMachine(t)
	m.do(`initialize {service_id: "s"}`)
	if err := errors.Join(m.apply(restore("r")), m.apply(restore("r"))); err != nil {
		t.Fatal(err)
	}
	m.do(register, "c", "C")
	m.do(placeTask, `grant: "c"`)
	m.wantHolder("")
	m.do(`restore_fenced: %d`, m.now().RestoreIndex)
	m.do(placeTask, `grant: "c"`)
	m.wantHolder("c")
}

func TestNewerFormatsAreRefused(t *testing.T) {
	m := running(t)
	before := m.now()
	if err := m.try(`version: %d revoke: "a"`, Version+1); !errors.Is(err, errNewer) {
		t.Fatalf("a newer command gave %v", err)
	}
	_, snapshotErr := m.Snapshot()
	if m.try(`revoke: "b"`) == nil || snapshotErr == nil || m.now() != before || !errors.Is(context.Cause(m.halted), errNewer) {
		t.Error("the replica went on after an entry that it could not read")
	}
	newer, _ := proto.Marshal(&pb.Metastore{Version: Version + 1})
	if err := newFSM().Restore(io.NopCloser(bytes.NewReader(newer))); !errors.Is(err, errNewer) {
		t.Errorf("a newer snapshot gave %v", err)
	}
	if _, err := ReadBackup([]byte("CREATE STREAM")); err == nil {
		t.Error("text was read as a backup")
	}
}

// TestRandomCommands checks that a replica which keeps restarting from snapshots agrees with one that
// does not, that no state changes once it is published, and that a worker hears of every change to its tasks.
func TestRandomCommands(t *testing.T) {
	for seed := range uint64(20) {
		random := rand.New(rand.NewPCG(seed, 0))
		steady, restarting := newMachine(t), newMachine(t)
		for i := range 300 {
			before := steady.now()
			frozen := proto.Clone(before.Metastore)
			command := randomCommand(random, before, i)
			if a, b := steady.try("%s", command), restarting.try("%s", command); status.Code(a) != status.Code(b) {
				t.Fatalf("seed %d: %s gave %v and %v", seed, command, a, b)
			}
			var saved bytes.Buffer
			if err := errors.Join(writeMetastore(&saved, restarting.now().Metastore), restarting.Restore(io.NopCloser(&saved))); err != nil {
				t.Fatal(err)
			}
			after := steady.now()
			if !proto.Equal(before.Metastore, frozen) || !proto.Equal(after.Metastore, restarting.now().Metastore) {
				t.Fatalf("seed %d: %s changed an earlier state, or the replicas differ", seed, command)
			}
			for incarnation := range after.Workers {
				was, is := before.Assignment(incarnation), after.Assignment(incarnation)
				if is != nil && was.GetVersion() == is.Version && !proto.Equal(was, is) {
					t.Fatalf("seed %d: %s changed an assignment but not its version", seed, command)
				}
			}
		}
	}
}

func randomCommand(random *rand.Rand, state *State, i int) string {
	worker := func() string { return fmt.Sprint("w", max(0, i/15-random.IntN(4))) }
	query := fmt.Sprint("q", max(0, i/50-random.IntN(2)))
	switch random.IntN(12) {
	case 0, 1:
		return fmt.Sprintf(register, worker(), strings.ToUpper(worker()))
	case 2:
		return fmt.Sprintf(`%s: %q`, []string{"revoke", "fenced", "fenced", "drain"}[random.IntN(4)], worker())
	case 3:
		if state.Runs[query] == nil {
			return fmt.Sprintf(createQuery, fmt.Sprint(i), state.Catalog.Revision, query)
		}
		return fmt.Sprintf(`forget: %q`, query)
	case 4:
		if random.IntN(4) == 0 {
			return fmt.Sprintf(dropQuery, fmt.Sprint(i), state.Catalog.Revision, query)
		}
		return fmt.Sprintf(`confirm {incarnation: %q transactional_id: "%d"}`, worker(), i)
	default:
		partition, released := random.IntN(2), uint64(0)
		if run := state.Runs[query]; run != nil {
			released = run.Tasks[partition].ReleaseIndex
		}
		return fmt.Sprintf(`place {steps {task {query_uid: %q partition: %d} released: %d grant: %q release: %t target: %q standbys: %q}}`,
			query, partition, released, worker(), random.IntN(3) == 0, worker(), worker())
	}
}

func TestRestoreGoesOnCleaningUpButRepeatsNoDeletionByName(t *testing.T) {
	old := running(t)
	old.do(`change_catalog {receipt {key: "drop"} change {base_revision: 1 drop_queries: "q"} delete_topics: "sink"}`)
	data, err := old.now().Backup()
	check(t, err)
	backup, err := ReadBackup(data)
	check(t, err)
	m := newMachine(t)
	m.do(`initialize {service_id: "s"}`)
	check(t, m.apply(&pb.Command{Kind: &pb.Command_Restore_{Restore: &pb.Command_Restore{Backup: backup, Key: []byte("r")}}}))
	if run := m.now().Runs["q"]; !run.GetDropped() || !Stopped(run) || len(backup.Deletions) != 1 || len(m.now().Deletions) != 0 {
		t.Errorf("%v was restored as %v", backup, m.now().Metastore)
	}
}
