package metastore

import (
	"context"
	"fmt"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"github.com/hashicorp/raft"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/prototext"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"

	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

func parse(t *testing.T, format string, args ...any) *pb.Command {
	t.Helper()
	command := &pb.Command{}
	check(t, prototext.Unmarshal(fmt.Appendf(nil, format, args...), command))
	return command
}

// serveOlder opens a replica that answers as one of version 1 does, until upgraded is set.
func serveOlder(t *testing.T, upgraded *atomic.Bool) (*Store, Member) {
	store := serve(t, "", false, grpc.UnaryInterceptor(func(ctx context.Context, request any, info *grpc.UnaryServerInfo, handle grpc.UnaryHandler) (any, error) {
		if info.FullMethod == pb.ReplicaService_GetVersions_FullMethodName && !upgraded.Load() {
			return nil, status.Error(codes.Unimplemented, "unknown method")
		}
		return handle(ctx, request)
	}))
	t.Cleanup(func() { store.Close() })
	return store, Member{ID: store.ID(), Address: store.config.Address}
}

func TestTheClusterVersionWaitsForEveryNode(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	leader := serve(t, "", true)
	defer leader.Close()
	initialize := parse(t, `initialize {service_id: "s"}`)
	_, err := leader.Read(ctx)
	check(t, err)
	_, err = leader.commitAt(ctx, firstVersion, initialize)
	check(t, err)
	var upgraded atomic.Bool
	follower, member := serveOlder(t, &upgraded)
	// Without a vote it cannot take the leadership, however slow the machine is.
	check(t, wait(ctx, leader.raft.AddNonvoter(raft.ServerID(member.ID), raft.ServerAddress(member.Address), 0, 0)))
	check(t, leader.AddWorker(ctx, &pb.Worker{Incarnation: "old", WorkerId: "W", Address: "w:1"}, 0))
	raise := func() uint32 {
		check(t, leader.RaiseVersion(ctx))
		return leader.State().Version
	}

	// All that older nodes know goes on, in their version.
	propose(ctx, t, follower, `initialize {service_id: "s"}`)
	propose(ctx, t, follower, createQuery, "1", 0, "q")
	propose(ctx, t, leader, dropQuery, "2", 1, "q")
	data, err := leader.State().Backup()
	check(t, err)
	backup, err := ReadBackup(data)
	check(t, err)
	require.EqualValues(t, firstVersion, backup.Version)

	newer := parse(t, `change_catalog {receipt {key: "3"} change {base_revision: 2 put_queries {id: "r" uid: "r" plan {version: 2}}}}`)
	_, direct := leader.Commit(ctx, newer)
	_, forwarded := follower.Propose(ctx, newer)
	require.ErrorContains(t, direct, "its plan of version 2. Upgrade the coordinator at "+member.Address+", the worker at w:1")
	require.ErrorContains(t, forwarded, "the worker at w:1")
	require.Equal(t, codes.FailedPrecondition, status.Code(direct))

	check(t, leader.AddWorker(ctx, &pb.Worker{Incarnation: "new", WorkerId: "W"}, Version))
	require.EqualValues(t, firstVersion, raise(), "with an older coordinator")
	upgraded.Store(true)
	check(t, leader.AddWorker(ctx, &pb.Worker{Incarnation: "older", WorkerId: "X"}, 0))
	require.EqualValues(t, firstVersion, raise(), "with an older worker")
	propose(ctx, t, leader, register, "unheard", "X")
	require.EqualValues(t, firstVersion, raise(), "with a worker that has not attached to this leader")
	leader.NoteWorkerVersion("unheard", Version)
	require.EqualValues(t, Version, raise())

	state, err := follower.Propose(ctx, newer)
	check(t, err)
	require.EqualValues(t, Version, state.Version)
	require.NotNil(t, state.Query("r"))
}

func TestANewClusterStartsAtTheNewestVersionAndRefusesOlderNodes(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	leader := serve(t, "", true)
	defer leader.Close()
	propose(ctx, t, leader, `initialize {service_id: "s"}`)
	require.EqualValues(t, Version, leader.State().Version)
	_, member := serveOlder(t, new(atomic.Bool))
	for _, err := range []error{leader.AddMember(ctx, member), leader.AddWorker(ctx, &pb.Worker{Incarnation: "a", WorkerId: "A"}, 0)} {
		require.Equal(t, codes.PermissionDenied, status.Code(err))
		require.ErrorContains(t, err, fmt.Sprintf("supports cluster version 1, and this cluster is at version %d: upgrade it", Version))
	}
	require.Len(t, leader.Members(), 1)
	require.Empty(t, leader.State().Workers)
}

func TestFieldsAndValuesThatOlderNodesLackAreFound(t *testing.T) {
	known := schemas()[firstVersion]
	command := parse(t, `change_catalog {change {put_sources {name: "s" broadcast: true columns {role: ROLE_HEADER}}}}`)
	require.Empty(t, tooNew(command, firstVersion))

	command.GetChangeCatalog().Change.PutSources[0].Columns[0].Role = 99
	require.Equal(t, "the value 99 of sluice.v1.Column.Role", tooNew(command, firstVersion))
	require.Empty(t, tooNew(command, Version))

	command.GetChangeCatalog().Change.PutSources[0].Columns = nil
	whole := known["sluice.v1.Source"]
	defer func() { known["sluice.v1.Source"] = whole }()
	known["sluice.v1.Source"] = []string{"1"}
	require.Equal(t, "the field sluice.v1.Source.broadcast", tooNew(command, firstVersion))
}

// A renamed message would look new, and stop an older cluster's commands.
func TestOlderSchemasNameWhatStillExists(t *testing.T) {
	for _, known := range schemas() {
		for name, numbers := range known {
			descriptor, err := protoregistry.GlobalFiles.FindDescriptorByName(name)
			require.NoError(t, err, name)
			if m, ok := descriptor.(protoreflect.MessageDescriptor); ok {
				for _, text := range numbers {
					number, _ := strconv.Atoi(text)
					require.NotNil(t, m.Fields().ByNumber(protoreflect.FieldNumber(number)), "%s has lost field %d", name, number)
				}
			}
		}
	}
}

// fill gives a value to every field of a message that has none.
func fill[M proto.Message](message M) M {
	m := message.ProtoReflect()
	sample := func(field protoreflect.FieldDescriptor, empty func() protoreflect.Value) protoreflect.Value {
		switch field.Kind() {
		case protoreflect.MessageKind:
			return empty()
		case protoreflect.StringKind:
			return protoreflect.ValueOf("x")
		case protoreflect.BytesKind:
			return protoreflect.ValueOf([]byte("x"))
		case protoreflect.BoolKind:
			return protoreflect.ValueOf(true)
		case protoreflect.EnumKind:
			return protoreflect.ValueOf(protoreflect.EnumNumber(1))
		case protoreflect.Int32Kind:
			return protoreflect.ValueOf(int32(1))
		case protoreflect.Int64Kind:
			return protoreflect.ValueOf(int64(1))
		case protoreflect.Uint32Kind:
			return protoreflect.ValueOf(uint32(1))
		case protoreflect.DoubleKind:
			return protoreflect.ValueOf(1.0)
		default:
			return protoreflect.ValueOf(uint64(1))
		}
	}
	for i := range m.Descriptor().Fields().Len() {
		switch field := m.Descriptor().Fields().Get(i); {
		case m.Has(field):
		case field.IsMap():
			entries := m.Mutable(field).Map()
			entries.Set(sample(field.MapKey(), nil).MapKey(), sample(field.MapValue(), entries.NewValue))
		case field.IsList():
			list := m.Mutable(field).List()
			list.Append(sample(field, list.NewElement))
		default:
			m.Set(field, sample(field, func() protoreflect.Value { return m.NewField(field) }))
		}
	}
	return message
}

func requireEveryField(t *testing.T, message proto.Message, except ...string) {
	t.Helper()
	m := message.ProtoReflect()
	var unset []string
	for i := range m.Descriptor().Fields().Len() {
		if field := m.Descriptor().Fields().Get(i); !m.Has(field) {
			unset = append(unset, string(field.Name()))
		}
	}
	require.ElementsMatch(t, except, unset, "the fields that %s has lost", m.Descriptor().Name())
}

func TestNoFieldIsLostOnTheWay(t *testing.T) {
	m := newMachine(t)
	m.publish(fill(&pb.Metastore{
		ServiceId: "s",
		Catalog: fill(&pb.Catalog{
			Sources:   map[string]*pb.Source{"x": {Topic: &pb.Topic{Name: "x"}}},
			Queries:   map[string]*pb.Query{"q": fill(&pb.Query{Id: "q", Uid: "q"})},
			Functions: map[string]*pb.Function{"x": {Module: "x"}},
		}),
		Runs: map[string]*pb.Run{"q": fill(&pb.Run{Tasks: []*pb.Placement{fill(&pb.Placement{Task: &pb.TaskId{QueryUid: "q"}})}})},
	}))
	m.do(placeTask, "")
	check(t, m.apply(&pb.Command{Kind: &pb.Command_Register_{Register: &pb.Command_Register{Worker: fill(&pb.Worker{Incarnation: "a"})}}}))
	change := &pb.Command_ChangeCatalog{Change: &pb.CatalogChange{BaseRevision: 1}, Receipt: fill(&pb.Receipt{})}
	check(t, m.apply(&pb.Command{Kind: &pb.Command_ChangeCatalog_{ChangeCatalog: change}}))
	state := m.now()
	for _, message := range []proto.Message{state.Metastore, state.Catalog, state.Query("q"), state.Runs["q"], state.Runs["q"].Tasks[0], state.Workers["a"], state.Receipt([]byte("x"))} {
		requireEveryField(t, message)
	}

	data, err := state.Backup()
	check(t, err)
	backup, err := ReadBackup(data)
	check(t, err)
	requireEveryField(t, backup, "index", "queries_index", "restore_index", "workers", "retired", "receipts")
	restored := newMachine(t)
	restored.do(`initialize {service_id: "s"}`)
	check(t, restored.apply(&pb.Command{Kind: &pb.Command_Restore_{Restore: &pb.Command_Restore{Backup: backup, Key: []byte("k")}}}))
	requireEveryField(t, restored.now().Catalog)
	requireEveryField(t, restored.now().Runs["q"], "tasks", "suspended")
}
