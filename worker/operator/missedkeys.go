package operator

import (
	"bytes"
	"errors"
	"maps"
	"slices"
	"strconv"
	"sync"

	"github.com/sluice-sql/sluice/internal/base/limits"
	"github.com/sluice-sql/sluice/internal/data/rowcodec"
	"github.com/sluice-sql/sluice/internal/data/sqlvalue"
	"github.com/sluice-sql/sluice/internal/data/types"
	"github.com/sluice-sql/sluice/internal/data/vector"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
	"github.com/sluice-sql/sluice/worker/state"
)

// MissedKeys remembers the last keys that a task's joins did not find. It is only in memory, and may
// outlive the task's pipelines. It is safe to share, and its zero value is empty.
type MissedKeys struct {
	mu     sync.Mutex
	tables map[joinInput]*recentMisses
}

type joinInput struct {
	node  uint32
	input int
}

// recentMisses has the last different keys that were missed in one table of a join.
type recentMisses struct {
	joinInput
	keyTypes []*types.Type
	// rowsHaveTimes says that each value in the table's store is one row, which starts with its time.
	rowsHaveTimes bool

	mu    sync.Mutex
	table *state.Store
	// misses has the latest first.
	misses []miss
}

type miss struct {
	key  []byte
	time int64
}

// recentMisses returns the list for an input of a join, whose rows are in table. It is nil if nobody will ask for it.
func (s *nodeScope) recentMisses(input int, keys []int32, table *state.Store) *recentMisses {
	m, id := s.pipeline.cfg.MissedKeys, joinInput{s.node.Id, input}
	if m == nil {
		return nil
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.tables == nil {
		m.tables = map[joinInput]*recentMisses{}
	}
	if m.tables[id] == nil {
		m.tables[id] = &recentMisses{joinInput: id, keyTypes: pickTypes(columnTypes(s.inputs[input]), keys), rowsHaveTimes: s.node.GetGeneralJoin() == nil}
	}
	r := m.tables[id]
	r.mu.Lock()
	defer r.mu.Unlock()
	r.table = table
	return r
}

// add puts a key first. It takes the buffer of its own earlier entry or else of the oldest, so a full list allocates nothing.
func (r *recentMisses) add(key []byte, time int64) {
	if r == nil || len(key) > limits.MissedKeyBytes {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	at := slices.IndexFunc(r.misses, func(m miss) bool { return bytes.Equal(m.key, key) })
	if at < 0 {
		if len(r.misses) < limits.MissedKeys {
			r.misses = append(r.misses, miss{})
		}
		at = len(r.misses) - 1
	}
	latest := miss{append(r.misses[at].key[:0], key...), time}
	copy(r.misses[1:], r.misses[:at])
	r.misses[0] = latest
}

// Append adds the keys to dst, each with what the table's committed state has for it now.
func (m *MissedKeys) Append(dst []*pb.MissedKey) ([]*pb.MissedKey, error) {
	m.mu.Lock()
	tables := slices.Collect(maps.Values(m.tables))
	m.mu.Unlock()
	for _, r := range tables {
		table, misses := r.snapshot()
		for _, missed := range misses {
			described, err := r.describe(missed, table)
			if errors.Is(err, state.ErrClosed) {
				break // The task is leaving, or being restored.
			} else if err != nil {
				return nil, err
			}
			dst = append(dst, described)
		}
	}
	return dst, nil
}

// snapshot copies the list, so that the join does not wait while the disk is read.
func (r *recentMisses) snapshot() (table *state.Store, misses []miss) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, m := range r.misses {
		misses = append(misses, miss{slices.Clone(m.key), m.time})
	}
	return r.table, misses
}

func (r *recentMisses) describe(missed miss, table *state.Store) (*pb.MissedKey, error) {
	key := vector.NewBatch(r.keyTypes)
	key.Reset(1)
	if _, err := rowcodec.Decode(missed.key, key.Columns, 0); err != nil {
		return nil, err
	}
	described := &pb.MissedKey{Node: r.node, Input: int32(r.input), RecordTime: missed.time}
	for i, column := range key.Columns {
		described.Key = append(described.Key, keyText(column, r.keyTypes[i]))
	}
	// An outer join stores rows under a NULL key, but nothing matches them.
	if slices.ContainsFunc(key.Columns, func(v *vector.Vector) bool { return v.IsNull(0) }) {
		return described, nil
	}
	stored, present, err := table.ReadCommitted(missed.key, nil)
	if described.Present = present; present && r.rowsHaveTimes {
		described.RowTime = new(int64At(stored))
	}
	return described, err
}

// keyText spells out the blanks and invisible characters of a string, since those are what often keeps keys apart.
func keyText(v *vector.Vector, t *types.Type) string {
	switch {
	case v.IsNull(0):
		return "NULL"
	case t.Kind == types.KindString:
		return strconv.Quote(string(v.Texts[0]))
	default:
		return string(bytes.ToValidUTF8(sqlvalue.AppendText(nil, v, 0), []byte("\uFFFD")))
	}
}
