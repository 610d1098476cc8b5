package metastore

import (
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"sync/atomic"

	"github.com/hashicorp/raft"
	"google.golang.org/protobuf/proto"

	"github.com/sluice-sql/sluice/internal/base/limits"
	"github.com/sluice-sql/sluice/internal/base/message"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// fsm is the state machine that Raft drives.
type fsm struct {
	state atomic.Pointer[State]
	// halted ends, with the cause, at the first entry that this build cannot read.
	// Skipping that entry would let the replicas differ.
	halted context.Context
	halt   context.CancelCauseFunc
}

func newFSM() *fsm {
	f := &fsm{}
	f.halted, f.halt = context.WithCancelCause(context.Background())
	f.state.Store(newState(&pb.Metastore{Version: firstVersion, Catalog: &pb.Catalog{}}))
	return f
}

func (f *fsm) publish(m *pb.Metastore) {
	close(f.state.Swap(f.state.Load().follow(m)).superseded)
}

// Apply returns the command's error, or nil.
func (f *fsm) Apply(entry *raft.Log) any {
	command := &pb.Command{}
	if err := decode(entry.Data, command); err != nil {
		f.halt(fmt.Errorf("metastore log entry %d: %w", entry.Index, err))
	}
	if err := context.Cause(f.halted); err != nil {
		return err
	}
	next, err := apply(f.state.Load().Metastore, entry.Index, command)
	f.publish(next)
	return err
}

func (f *fsm) Snapshot() (raft.FSMSnapshot, error) {
	return snapshot{f.state.Load().Metastore}, context.Cause(f.halted)
}

func (f *fsm) Restore(r io.ReadCloser) error {
	m, err := readMetastore(r)
	if err != nil {
		err = fmt.Errorf("metastore snapshot: %w", err)
		if errors.Is(err, errNewer) {
			f.halt(err)
		}
		return err
	}
	f.publish(m)
	return nil
}

type snapshot struct{ *pb.Metastore }

func (s snapshot) Persist(sink raft.SnapshotSink) error {
	if err := writeMetastore(sink, s.Metastore); err != nil {
		return errors.Join(err, sink.Cancel())
	}
	return sink.Close()
}

func (snapshot) Release() {}

// Backup returns the state in the form that ReadBackup reads.
func (s *State) Backup() ([]byte, error) {
	// All is kept but what belongs to this cluster's log and workers.
	saved := message.ShallowCopy(s.Metastore)
	saved.Index, saved.QueriesIndex, saved.RestoreIndex = 0, 0, 0
	saved.Workers, saved.Retired, saved.Receipts = nil, nil, nil
	var backup bytes.Buffer
	w := gzip.NewWriter(&backup)
	err := errors.Join(writeMetastore(w, saved), w.Close())
	return backup.Bytes(), err
}

// ReadBackup decodes a backup, for a Restore command.
func ReadBackup(backup []byte) (*pb.Metastore, error) {
	r, err := gzip.NewReader(bytes.NewReader(backup))
	if err != nil {
		return nil, err
	}
	data, err := io.ReadAll(io.LimitReader(r, limits.MessageBytes+1))
	if err != nil {
		return nil, err
	}
	if len(data) > limits.MessageBytes {
		return nil, fmt.Errorf("it unpacks to more than the limit of %d bytes", limits.MessageBytes)
	}
	return readMetastore(bytes.NewReader(data))
}

func writeMetastore(w io.Writer, m *pb.Metastore) error {
	data, err := proto.MarshalOptions{Deterministic: true}.Marshal(m)
	if err == nil {
		_, err = w.Write(data)
	}
	return err
}

func readMetastore(r io.Reader) (*pb.Metastore, error) {
	data, err := io.ReadAll(r)
	if err != nil {
		return nil, err
	}
	m := &pb.Metastore{Catalog: &pb.Catalog{}}
	return m, decode(data, m)
}

var errNewer = errors.New("it was written by a newer Sluice")

type versioned interface {
	proto.Message
	GetVersion() uint32
}

func decode(data []byte, into versioned) error {
	if err := (proto.UnmarshalOptions{Merge: true}).Unmarshal(data, into); err != nil {
		return err
	}
	switch version := into.GetVersion(); {
	case version == 0:
		return errors.New("it has no format version")
	case version > Version:
		return fmt.Errorf("%w: its format is version %d, and this build reads up to %d", errNewer, version, Version)
	}
	return nil
}
