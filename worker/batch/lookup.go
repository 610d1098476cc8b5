package batch

import (
	"google.golang.org/protobuf/proto"

	"github.com/sluice-sql/sluice/internal/base/limits"
	"github.com/sluice-sql/sluice/internal/data/sqlvalue"
	"github.com/sluice-sql/sluice/internal/data/types"
	"github.com/sluice-sql/sluice/internal/data/vector"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// maxLookupBytes keeps the keys of a lookup within one message.
const maxLookupBytes = 1 << 20

// lookupKeys gathers the keys of a stored table that a join can match, until they are so many that a scan is better.
// A nil one gathers none.
type lookupKeys struct {
	// parts has the part of the join key for each key column, and checks a vector of that column's type.
	parts  []int32
	checks []*vector.Vector

	keys    []*pb.ValueList
	seen    map[string]bool
	bytes   int
	tooMany bool
}

func newLookupKeys(parts []int32, read *pb.StoredRead) *lookupKeys {
	l := &lookupKeys{parts: parts, seen: map[string]bool{}}
	for _, t := range read.KeyTypes {
		l.checks = append(l.checks, vector.New(types.FromProto(t)))
	}
	return l
}

// add takes a join key.
func (l *lookupKeys) add(joinKey []*vector.Vector, row int) {
	if l == nil || l.tooMany {
		return
	}
	key := &pb.ValueList{}
	for i, part := range l.parts {
		value := sqlvalue.ToProto(joinKey[part], row)
		l.checks[i].Reset(1)
		if sqlvalue.FromProto(value, l.checks[i], 0) != nil {
			// No row has a BIGINT that its INT key cannot hold. Any other such value can only be found by a scan.
			l.tooMany = l.checks[i].Type.Kind != types.KindInt
			return
		}
		key.Values = append(key.Values, value)
	}
	// Join keys that differ in their other parts name one row, which must be read once.
	encoded, err := proto.Marshal(key)
	if err == nil && !l.seen[string(encoded)] {
		l.keys, l.seen[string(encoded)], l.bytes = append(l.keys, key), true, l.bytes+len(encoded)
	}
	if err != nil || len(l.keys) > limits.LookupKeys || l.bytes > maxLookupBytes {
		*l = lookupKeys{tooMany: true}
	}
}

// all returns the keys, unless the table must be scanned.
func (l *lookupKeys) all() (keys []*pb.ValueList, known bool) {
	if l == nil || l.tooMany {
		return nil, false
	}
	return l.keys, true
}
