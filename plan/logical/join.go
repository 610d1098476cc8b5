package logical

import (
	"slices"

	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// JoinMethod tells which operator runs a join.
type JoinMethod uint8

// The ways to join.
const (
	StreamStream JoinMethod = iota
	StreamTable
	TableTable
	ForeignKey
)

// Join joins its left input to its right one where LeftKeys equal RightKeys.
type Join struct {
	Method JoinMethod
	Kind   pb.JoinKind
	// The last WindowKeys of LeftKeys and RightKeys are window bounds, which play no part in partitioning.
	LeftKeys, RightKeys []Column
	WindowKeys          int
	// Keys identify an output row: new columns that hold the join key, or for a
	// foreign-key join the left table's own key columns.
	Keys                      []Column
	LeftColumns, RightColumns []Column
	// Kept are those of RightColumns that stay even if nothing reads them.
	Kept []Column
	// Condition, over the output, is what ON asks beside equal keys. A foreign-key join has none.
	Condition *pb.Expr
	// The time limits of a stream-stream join, in milliseconds.
	Before, After int64
	Grace         *int64
	// TTL is that of a stream-table join's table.
	TTL int64
	// History is how long that join keeps the table's earlier rows.
	History int64
	// NullKeysInput, if set, is the input of a table-table join whose rows with a NULL key are padded.
	NullKeysInput *int32
	// Preload puts that table's rows before the stream's. Broadcast is its name, if every task gets all of it.
	Preload   bool
	Broadcast string
	// General is set if a table may have many rows for a join key. The method is StreamTable or TableTable.
	General *GeneralJoin
	// RightWindowStart is set if the right side of a stream-stream join has the final results of windows.
	RightWindowStart *Column
}

// GeneralJoin is what a join needs to tell apart the rows of one join key.
type GeneralJoin struct {
	Sides [2]JoinSide
	// Key identifies a row of the output, if that is a table.
	Key []Column
	// Mark, if set, ends the output. It says whether a left row has a match, and each comes out once.
	Mark *Column
	// Window is set if that key ends with a window's bounds.
	Window *pb.Window
	// Retention is how long after its end a window is kept.
	Retention int64
}

// JoinSide is one input of a general join.
type JoinSide struct {
	// Key is the table's own. The side's columns in the output start with it.
	Key []Column
	// Moves is set if a row's join key can change.
	Moves bool
	// WindowEnd is set if the rows are windows that the join may forget.
	WindowEnd *Column
	// OutlivesWindows is set for a table without windows, if the join forgets those of the other side.
	OutlivesWindows bool
}

// Pads reports whether an input's columns are NULL in some results.
func (j *Join) Pads(input int) bool {
	padsOther := [...]pb.JoinKind{pb.JoinKind_JOIN_KIND_RIGHT, pb.JoinKind_JOIN_KIND_LEFT}
	return j.Kind == pb.JoinKind_JOIN_KIND_FULL || j.Kind == padsOther[input]
}

// side returns an input's join keys, and its columns in the output.
func (j *Join) side(input int) (keys, columns []Column) {
	if input == 0 {
		return j.LeftKeys, j.LeftColumns
	}
	return j.RightKeys, j.RightColumns
}

// hashed leaves the window bounds out of a join key.
func (j *Join) hashed(keys []Column) []Column { return keys[:len(j.LeftKeys)-j.WindowKeys] }

func (*Join) State() State             { return Stateful }
func (*Join) Retractions() Retractions { return Retracts }
func (*Join) RowWise() bool            { return false }
func (*Join) KeepsNullValues() bool    { return false }

func (j *Join) Key([]*Node) []Column {
	if j.General != nil {
		return j.General.Key
	}
	return j.Keys
}

func (j *Join) Columns([]*Node) []Column {
	columns := slices.Concat(j.Keys, j.LeftColumns, j.RightColumns)
	if j.General != nil && j.General.Mark != nil {
		columns = append(columns, *j.General.Mark)
	}
	return columns
}

func (j *Join) Prune(needed ColumnSet) {
	needed.Add(j.Kept).AddReads(j.Condition)
	if j.General != nil {
		needed.Add(j.General.Sides[0].Key).Add(j.General.Sides[1].Key)
	}
	j.LeftColumns, j.RightColumns = needed.Among(j.LeftColumns), needed.Among(j.RightColumns)
}

func (j *Join) Reads(input int, _ ColumnSet) ColumnSet {
	keys, columns := j.side(input)
	read := ColumnSet{}.Add(keys).Add(columns)
	if input == 0 {
		read.Add(j.Keys) // those of a foreign-key join are the left table's
	} else if j.RightWindowStart != nil {
		read[j.RightWindowStart.ID] = true
	}
	return read
}

func (j *Join) RewriteExpressions(f func(*pb.Expr) *pb.Expr) {
	if j.Condition != nil {
		j.Condition = f(j.Condition)
	}
}

func (j *Join) Requires(input int) (Placement, []Column) {
	keys, _ := j.side(input)
	switch {
	case j.Method != ForeignKey && j.Broadcast == "":
		return Hashed, j.hashed(keys)
	case input == 0 && j.Method == ForeignKey:
		return Grouped, j.Keys
	case input == 0:
		return AnyTask, nil
	case j.Method == ForeignKey:
		// The left rows stay where they are and send requests, by Sluice's hash, to the right ones.
		return Hashed, j.hashed(keys)
	default:
		return EveryTask, nil
	}
}

func (j *Join) Distribution(inputs []Distribution) Distribution {
	switch left := inputs[0]; {
	case j.Method == ForeignKey:
		return left.through(Pass(j.Keys))
	case left.KeyedBy(j.hashed(j.LeftKeys)):
		left.Partitions = max(left.Partitions, inputs[1].Partitions)
		return j.withSideKeys(left.withKeys(j.hashed(j.Keys)))
	default: // the table is broadcast
		return left.through(Pass(j.LeftColumns))
	}
}

// withSideKeys adds the columns in which a general join's sides hold the join key. A table's own key may be among them.
func (j *Join) withSideKeys(d Distribution) Distribution {
	for input := range 2 {
		keys, _ := j.side(input)
		for i := range d.keys {
			if j.General != nil && !j.Pads(input) {
				d.keys[i] = append(d.keys[i], keys[i].ID)
			}
		}
	}
	return d
}

// Updates keeps a stream's table from merging them, since each event must find the row of its own time.
func (j *Join) Updates(input int) Updates {
	updates := LatestRows
	if j.Method == StreamTable && input == 1 {
		updates |= EveryUpdate
	}
	if j.General != nil && j.General.Sides[input].Moves {
		updates |= OldRows // which go to the task of the old join key
	}
	return updates
}

func (j *Join) PassFilter(input int, condition *pb.Expr) (*pb.Expr, bool) {
	// Every row moves the clock by which a stream-stream join forgets rows and emits
	// padded ones. Only an inner join with the default day of grace does not depend on it.
	eitherSide := j.Method == StreamStream && j.Kind == pb.JoinKind_JOIN_KIND_INNER && j.Grace == nil
	streamSide := j.Method == StreamTable && input == 0
	if !eitherSide && !streamSide {
		return nil, false
	}
	keys, _ := j.side(input)
	own := map[ID]*pb.Expr{}
	for i, key := range j.Keys {
		own[key.ID] = keys[i].Ref()
	}
	return Substitute(condition, own), j.Method == StreamStream
}
