package task

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/sluice-sql/sluice/internal/data/vector"
	"github.com/sluice-sql/sluice/internal/format"
	"github.com/sluice-sql/sluice/internal/format/registry"
	"github.com/sluice-sql/sluice/internal/kafka/record"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

const (
	// Records are decoded for a group only if another of its scans is at most this many offsets before them.
	sharingDistance = 2 * vector.BatchRows
	// Between records that the group could not decode, a run shorter than this is not worth a step of its own.
	minSharedRun = 64
)

// Scans lets the tasks of any queries decode a record once, if they come to it at about the same time.
// The zero value is ready. It and the tasks that share it belong to one goroutine.
//
// The first to come decodes the columns that any of them reads. A record in which that fails is left to each
// task's own decoder, so a column that one query cannot read makes no difference to another.
type Scans struct{ groups map[scanKey]*scanGroup }

// scanKey is equal for the scans that make the same rows of a partition, but for their choice of columns.
type scanKey struct {
	partition record.Partition
	layout    string
	// chained says that their sources sort the records by time, each in memory of its own.
	chained bool
}

// scanGroup is the scans that have one key.
type scanGroup struct {
	key     scanKey
	members []*scanInput
	// union reads the columns of all members. It is nil from a change of members until it is needed.
	union *pb.Node
	// decoded is all that union has filled. What no member holds is filled again.
	decoded []*sharedRows
}

// sharedRows is some records, decoded for a group. Its holders keep the records alive: each has
// them from its source's last read. Those of chained sources are copies.
type sharedRows struct {
	decoder *recordDecoder
	records []record.Record
	copies  record.Copies
	// good and failed list rows in order. A record in neither stands for no row.
	good, failed []int32
	holders      int
}

// sharedScan is what a scanInput needs to take part.
type sharedScan struct {
	group *scanGroup
	// columns has the place in the group's union of each of the scan's columns.
	columns []int32
	held    *sharedRows
	// view has columns of held, and its own Meta.
	view vector.Batch
}

// Share has the task decode with the others in scans, until Unshare. It returns the partition that it shares, if that is its only input.
func (t *Task) Share(scans *Scans) (only record.Partition, ok bool) {
	for _, in := range t.inputs {
		// The time of a partition depends on where its reader began.
		if scan, isScan := in.(*scanInput); isScan && !t.plan.Settings.GetUsePartitionTime() {
			scans.add(scan)
			only, ok = scan.base.partition, len(t.inputs) == 1
		}
	}
	return only, ok
}

// Unshare ends Share. The task must take no more steps.
func (t *Task) Unshare(scans *Scans) {
	for _, in := range t.inputs {
		if scan, isScan := in.(*scanInput); isScan && scan.shared.group != nil {
			scans.remove(scan)
		}
	}
}

func keyOf(in *scanInput) scanKey {
	scan := in.base.node.GetScan()
	layout := &pb.Scan{Topic: scan.Topic}
	if clock := scan.Timestamp; clock != nil {
		layout.Columns = scan.Columns[clock.Column : clock.Column+1]
		layout.Timestamp = &pb.TimestampColumn{Pattern: clock.Pattern, Members: clock.Members}
	}
	// A plan has been marshalled before, so this cannot fail.
	encoded, _ := proto.MarshalOptions{Deterministic: true}.Marshal(layout)
	return scanKey{in.base.partition, fmt.Sprint(in.base.node.Table, string(encoded)), in.chained != nil}
}

func (s *Scans) add(in *scanInput) {
	key := keyOf(in)
	if s.groups == nil {
		s.groups = map[scanKey]*scanGroup{}
	}
	g := cmp.Or(s.groups[key], &scanGroup{key: key})
	g.members, g.union, g.decoded = append(g.members, in), nil, nil
	s.groups[key], in.shared.group = g, g
}

func (s *Scans) remove(in *scanInput) {
	g := in.shared.group
	g.members, g.union, g.decoded = slices.DeleteFunc(g.members, func(m *scanInput) bool { return m == in }), nil, nil
	if in.shared.group = nil; len(g.members) == 0 {
		delete(s.groups, g.key)
	}
}

// find returns the rows that have the first of the records, its place in them, and how many of the records follow there in order.
func (g *scanGroup) find(records []record.Record) (_ *sharedRows, from, n int) {
	first := &records[0]
	for _, rows := range g.decoded {
		if !g.key.chained {
			if from, found := record.Search(rows.records, first.Offset); found && &rows.records[from] == first {
				return rows, from, len(records)
			}
		} else if from = indexOf(rows.records, first.Offset); from >= 0 {
			for n < len(records) && from+n < len(rows.records) && rows.records[from+n].Equal(&records[n]) {
				n++
			}
			if n > 0 {
				return rows, from, n
			}
		}
	}
	return nil, 0, 0
}

// awaits reports whether another member is about to need some of the records, which are the next of first.
func (g *scanGroup) awaits(records []record.Record, first *scanInput) bool {
	at := first.offset()
	return slices.ContainsFunc(g.members, func(m *scanInput) bool {
		return m != first && m.offset() >= at-sharingDistance && m.offset() <= max(at, records[len(records)-1].Offset)
	})
}

func (g *scanGroup) buildUnion() {
	first := g.members[0].base.node
	scan := &pb.Scan{Topic: first.GetScan().Topic, Timestamp: proto.CloneOf(first.GetScan().Timestamp)}
	g.union = &pb.Node{Table: first.Table, Operator: &pb.Node_Scan{Scan: scan}}
	for _, m := range g.members {
		m.shared.columns = m.shared.columns[:0]
		for i, column := range m.base.node.GetScan().Columns {
			at := slices.IndexFunc(scan.Columns, func(c *pb.ScanColumn) bool { return proto.Equal(c, column) })
			if at < 0 {
				at, scan.Columns, g.union.Columns = len(scan.Columns), append(scan.Columns, column), append(g.union.Columns, m.base.node.Columns[i])
			}
			m.shared.columns = append(m.shared.columns, int32(at))
		}
	}
	if scan.Timestamp != nil {
		scan.Timestamp.Column = g.members[0].shared.columns[scan.Timestamp.Column]
	}
}

// unheld returns rows that are free to be filled.
func (g *scanGroup) unheld() (*sharedRows, error) {
	if i := slices.IndexFunc(g.decoded, func(rows *sharedRows) bool { return rows.holders == 0 }); i >= 0 {
		return g.decoded[i], nil
	}
	if g.union == nil {
		g.buildUnion()
	}
	decoder, err := newRecordDecoder(g.union, g.key.partition.Index, g.members[0].task.cfg.Registry)
	if err != nil {
		return nil, err
	}
	for _, m := range g.members {
		for i, own := range m.decoder.batch.Columns {
			if v := decoder.batch.Columns[m.shared.columns[i]]; slices.Contains(m.decoder.keyTexts, own) && !slices.Contains(decoder.keyTexts, v) {
				decoder.keyTexts = append(decoder.keyTexts, v)
			}
		}
	}
	g.decoded = append(g.decoded, &sharedRows{decoder: decoder})
	return g.decoded[len(g.decoded)-1], nil
}

func (rows *sharedRows) fill(records []record.Record) {
	rows.decoder.batch.Reset(len(records))
	rows.records, rows.good, rows.failed = records, rows.good[:0], rows.failed[:0]
	for row := range records {
		_, err := rows.decoder.decode(&records[row], row)
		// Only a scan that reads the key learns that it spells NULL.
		spellsNull := rows.decoder.batch.Meta[row].Flags&vector.NullKey != 0 && records[row].Key != nil
		switch {
		case err == nil && !spellsNull:
			rows.good = append(rows.good, int32(row))
		case errors.Is(err, format.ErrNoRow):
		default:
			if rows.failed = append(rows.failed, int32(row)); errors.Is(err, registry.ErrUnavailable) {
				rows.records = records[:row+1]
				return
			}
		}
	}
}

// nextRun returns the first stretch from a row on that has no failures and is worth taking. It may be empty, at the end.
func (rows *sharedRows) nextRun(from int) (first, end int) {
	later, _ := slices.BinarySearch(rows.failed, int32(from))
	first = from
	for _, failed := range rows.failed[later:] {
		if int(failed)-first >= minSharedRun {
			return first, int(failed)
		}
		first = int(failed) + 1
	}
	return first, len(rows.records)
}

// hold replaces the rows that the scan uses. It must let go of them before its source is called.
func (s *sharedScan) hold(rows *sharedRows) {
	if rows != nil {
		rows.holders++
	}
	if old := s.held; old != nil {
		if old.holders--; old.holders == 0 {
			// Its views would keep whole fetches alive.
			old.decoder.batch.Reset(0)
			old.records = nil
		}
	}
	s.held = rows
}

// takeShared gets the rows of the next records from the scan's group. If it cannot, it returns how many to decode alone.
func (in *scanInput) takeShared() (alone int, taken bool) {
	g, records := in.shared.group, in.read.Records
	alone = min(len(records), in.task.cfg.BatchRows)
	if g == nil || len(g.members) == 1 || len(records) == 0 {
		return alone, false
	}
	rows, from, found := g.find(records)
	if in.shared.hold(rows); rows == nil {
		if records = records[:min(len(records), vector.BatchRows)]; !g.awaits(records, in) {
			return alone, false
		}
		var err error
		if rows, err = g.unheld(); err != nil {
			return alone, false
		}
		if found = len(records); g.key.chained {
			records = rows.copies.Of(records)
		}
		rows.fill(records)
		in.shared.hold(rows)
	}
	first, end := rows.nextRun(from)
	if first > from {
		return min(alone, first-from), false
	}
	in.viewShared(rows, first, min(end, first+alone, first+found))
	return 0, true
}

// viewShared makes the rows from first up to end the scan's batch.
func (in *scanInput) viewShared(rows *sharedRows, first, end int) {
	view, decoded := &in.shared.view, rows.decoder.batch
	view.Columns = view.Columns[:0]
	for _, at := range in.shared.columns {
		view.Columns = append(view.Columns, decoded.Columns[at])
	}
	view.Meta = slices.Grow(view.Meta[:0], decoded.Len())[:decoded.Len()]
	copy(view.Meta[first:end], decoded.Meta[first:end])
	for row := first; row < end; row++ {
		view.Meta[row].Scan = uint16(in.base.node.Id)
	}
	low, _ := slices.BinarySearch(rows.good, int32(first))
	high, _ := slices.BinarySearch(rows.good, int32(end))
	in.good = append(in.good[:0], rows.good[low:high]...)
	in.task.recordsIn += int64(end - first - len(in.good))
	in.batch, in.waiting, in.decoded, in.read.Records = view, in.good, rows.records[:end], in.read.Records[end-first:]
}
