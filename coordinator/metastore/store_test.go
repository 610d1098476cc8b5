package metastore

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"

	"github.com/sluice-sql/sluice/coordinator/conns"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// serve opens a replica on a new port. The caller closes it.
func serve(t *testing.T, dir string, founder bool, options ...grpc.ServerOption) *Store {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	config := Config{ServiceID: "s", Address: listener.Addr().String(), Dir: dir, Conns: conns.NewPool(), Logger: slog.New(slog.DiscardHandler)}
	if founder {
		config.Founders = []string{config.Address}
	}
	store, err := Open(config)
	check(t, err)
	server := grpc.NewServer(options...)
	store.Register(server)
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(func() { server.Stop(); config.Conns.Close() })
	return store
}

func TestADropIsSeenAfterTheNameIsTakenAgain(t *testing.T) {
	store := serve(t, "", true)
	defer store.Close()
	change := func(change *pb.CatalogChange) *State {
		change.BaseRevision = store.State().Catalog.Revision
		receipt := &pb.Receipt{Key: fmt.Append(nil, change.BaseRevision)}
		_, err := store.Propose(t.Context(), &pb.Command{Kind: &pb.Command_ChangeCatalog_{ChangeCatalog: &pb.Command_ChangeCatalog{Change: change, Receipt: receipt}}})
		check(t, err)
		return store.State()
	}
	first := change(&pb.CatalogChange{PutSources: []*pb.Source{{Name: "A"}, {Name: "B"}}})
	change(&pb.CatalogChange{DropSources: []string{"A"}})
	last := change(&pb.CatalogChange{PutSources: []*pb.Source{{Name: "A"}, {Name: "B", Statement: "altered"}}})
	if !last.DroppedSince(first, "A") || last.DroppedSince(first, "B") || last.DroppedSince(last, "A") {
		t.Errorf("the sources were created at %v, and first at %v", last.created, first.created)
	}
}

func TestSnapshotReachesANewReplicaAndItsDisk(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	leader := serve(t, "", true)
	defer leader.Close()
	// The log must outgrow what Raft keeps behind a snapshot, and the snapshot a tunnel's buffer.
	for i := range 1200 {
		change := &pb.CatalogChange{BaseRevision: uint64(i), PutProperties: map[string]string{fmt.Sprint(i % 100): strings.Repeat("x", 2000)}}
		_, err := leader.Propose(ctx, &pb.Command{Kind: &pb.Command_ChangeCatalog_{ChangeCatalog: &pb.Command_ChangeCatalog{Change: change, Receipt: &pb.Receipt{Key: fmt.Append(nil, i)}}}})
		check(t, err)
	}
	check(t, leader.raft.Snapshot().Error())

	dir := t.TempDir()
	joiner := serve(t, dir, false)
	// Adding it succeeds once, though a loaded machine may cost the leader its lease on the way.
	_ = leader.AddMember(ctx, Member{ID: joiner.ID(), Address: joiner.config.Address})
	state, err := joiner.Read(ctx)
	check(t, err)
	if !proto.Equal(state.Metastore, leader.State().Metastore) {
		t.Fatal("the new replica differs from the leader")
	}
	if _, err := Open(joiner.config); err == nil || !strings.Contains(err.Error(), "another process") {
		t.Errorf("opening a directory that is in use gave %v", err)
	}
	check(t, joiner.Close())

	reopened := serve(t, dir, false)
	if reopened.ID() != joiner.ID() || !proto.Equal(reopened.State().Metastore, state.Metastore) {
		t.Error("the replica is not the same after a restart")
	}
	check(t, reopened.storage.stable.Set([]byte("sluice.version"), fmt.Append(nil, directoryVersion+1)))
	check(t, reopened.Close())
	if _, err := Open(reopened.config); !errors.Is(err, errNewer) {
		t.Errorf("opening a newer directory gave %v", err)
	}
}
