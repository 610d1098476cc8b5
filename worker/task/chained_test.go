package task

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	"github.com/sluice-sql/sluice/internal/base/lists"
	"github.com/sluice-sql/sluice/internal/kafka/record"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
	"github.com/sluice-sql/sluice/worker/chain"
)

// partitionLog is a partition whose committed end lags behind what has been written.
type partitionLog struct {
	records        []record.Record
	start, visible int64
	end            int64
}

func (l *partitionLog) add(r record.Record) {
	r.Offset = l.end
	l.records, l.end = append(l.records, r), l.end+1
}

// logCursor gives few records at a time, sometimes none, and overwrites them at its next call.
type logCursor struct {
	log  *partitionLog
	sim  *chainSim
	next int64
	lent []record.Record
}

func (c *logCursor) MoveTo(offset int64) { c.next = offset }
func (*logCursor) Close()                {}

func (c *logCursor) Read() (record.Batch, error) {
	for _, r := range c.lent {
		clear(r.Value)
	}
	c.next, c.lent = max(c.next, c.log.start), nil
	limit := max(c.next, min(c.log.visible, c.next+c.sim.random.Int64N(40)))
	first, _ := record.Search(c.log.records, c.next)
	for _, r := range c.log.records[first:] {
		if r.Offset >= limit {
			break
		}
		r.Value = bytes.Clone(r.Value)
		c.lent = append(c.lent, r)
	}
	c.next = limit
	return record.Batch{Records: c.lent, Next: limit, End: c.log.visible, Ends: c.sim.ends}, nil
}

type mapStore map[string][]byte

func (s mapStore) Get(key []byte) ([]byte, bool) { value, found := s[string(key)]; return value, found }
func (s mapStore) Put(key, value []byte)         { s[string(key)] = value }
func (s mapStore) Delete(key []byte)             { delete(s, string(key)) }

// chainSim is the tasks of one query, which work through a backlog at their own speeds, and a reader of one partition of their sink.
type chainSim struct {
	random         *rand.Rand
	sink, progress partitionLog
	// backlogs has the times that each task has yet to read, and ends how many it had.
	backlogs [][]int64
	ends     record.Ends
	foreign  int64
	// compacts has records vanish from the sink at any time, and removed keeps their offsets.
	compacts bool
	removed  map[int64]bool

	table       bool
	bufferBytes int
	source      *chainedSource
	store       mapStore
	left, got   []record.Record

	saved      *pb.InputCheckpoint
	savedStore mapStore
	savedGot   int
}

// commit has a task read a little. It writes the even times to the reader's partition, as "task time".
func (s *chainSim) commit(task int) error {
	n := min(len(s.backlogs[task]), 1+s.random.IntN(4))
	written := record.Range{From: s.sink.end}
	progress := &pb.ShuffleProgress{Time: s.backlogs[task][n-1]}
	for _, time := range s.backlogs[task][:n] {
		if time%2 == 0 {
			s.sink.add(record.Record{Time: time, Value: fmt.Append(nil, task, time)})
		}
	}
	written.To = s.sink.end
	s.sink.end++ // the transaction's marker
	if s.backlogs[task] = s.backlogs[task][n:]; len(s.backlogs[task]) == 0 {
		progress.Idle = true
		progress.Sources = []*pb.SourceOffset{{Topic: "in", Partition: int32(task), Offset: s.ends[record.Partition{Topic: "in", Index: int32(task)}]}}
	}
	entry := &pb.ProgressEntry{QueryUid: "q", Task: int32(task), Tasks: int32(len(s.backlogs)), Progress: progress}
	value, err := chain.Encode(entry, nil, slices.DeleteFunc([]record.Range{written, {Partition: 1, To: 9}}, func(r record.Range) bool { return r.From == r.To }))
	s.progress.add(record.Record{Value: value})
	return err
}

// compact removes a run of records.
func (s *chainSim) compact() {
	from := s.random.Int64N(s.sink.end + 1)
	to := from + s.random.Int64N(30)
	for offset := from; offset < min(to, s.sink.end); offset++ {
		s.removed[offset] = true
	}
	s.sink.records = slices.DeleteFunc(s.sink.records, func(r record.Record) bool { return from <= r.Offset && r.Offset < to })
}

// restart builds the reader anew from its last checkpoint.
func (s *chainSim) restart() {
	s.store, s.got, s.left = maps.Clone(s.savedStore), s.got[:s.savedGot], nil
	open := func(log *partitionLog) func(int64) record.Source {
		return func(offset int64) record.Source { return &logCursor{log: log, sim: s, next: offset} }
	}
	s.source = &chainedSource{Source: open(&s.sink)(chain.StartOffset(s.saved)), merger: merger{batchRows: 16, byTime: true, waits: true}}
	s.source.reader = chain.NewReader(chain.Config{
		Input:  &pb.ChainInput{ProgressTopic: "progress", Writers: []*pb.ChainWriter{{Id: "Q", Uid: "q", Tasks: int32(len(s.backlogs))}}},
		Source: s.source.Source, OpenAgain: open(&s.sink), OpenProgress: open(&s.progress), Store: s.store, BufferBytes: s.bufferBytes, Table: s.table,
		Future: func() int64 { return 1 << 20 },
		ListEnds: func([]record.Partition) <-chan record.Ends {
			answer := make(chan record.Ends, 1)
			answer <- record.Ends{{Topic: "progress"}: s.progress.end}
			return answer
		},
	}, s.saved, 0)
}

// step processes a part of what the reader has given, and may commit or restart.
func (s *chainSim) step() error {
	if len(s.left) == 0 {
		batch, err := s.source.Read()
		if s.left = batch.Records; err != nil {
			return err
		}
	}
	n := s.random.IntN(len(s.left) + 1)
	for _, r := range s.left[:n] {
		r.Value = bytes.Clone(r.Value)
		s.got = append(s.got, r)
	}
	s.left = s.left[n:]
	if offset := s.source.offset(len(s.left)); s.random.IntN(10) == 0 {
		s.saved, s.savedStore, s.savedGot = &pb.InputCheckpoint{Offset: offset, Chain: s.source.reader.Checkpoint()}, maps.Clone(s.store), len(s.got)
	}
	if s.random.IntN(100) == 0 {
		s.restart()
	}
	return nil
}

// run returns once the reader has processed the whole partition.
func (s *chainSim) run(foreign, expiry bool) error {
	s.restart()
	for range 1_000_000 {
		// The first task gets far ahead of the others.
		task := s.random.IntN(len(s.backlogs)) * s.random.IntN(2)
		writing := slices.ContainsFunc(s.backlogs, func(times []int64) bool { return len(times) > 0 })
		if len(s.backlogs[task]) > 0 {
			if err := s.commit(task); err != nil {
				return err
			}
		}
		if foreign && writing && s.random.IntN(20) == 0 {
			s.foreign++
			s.sink.add(record.Record{Time: s.random.Int64N(5000), Value: fmt.Append(nil, -1, s.foreign)})
		}
		for _, log := range []*partitionLog{&s.sink, &s.progress} {
			if s.random.IntN(3) == 0 {
				log.visible = log.end
			}
		}
		if s.compacts && writing && s.random.IntN(10) == 0 {
			s.compact()
		}
		if expiry && writing && s.random.IntN(50) == 0 {
			s.progress.start = s.progress.visible
			for task, times := range s.backlogs {
				if len(times) == 0 {
					// An idle task repeats its last word.
					s.backlogs[task] = []int64{1}
				}
			}
		}
		if err := s.step(); err != nil {
			return err
		}
		if !writing && s.source.offset(len(s.left)) == s.sink.end {
			return nil
		}
	}
	return fmt.Errorf("the reader is stuck at offset %d of %d", s.source.offset(len(s.left)), s.sink.end)
}

func TestAChainedSourceGivesEachRecordOnceAndInOrder(t *testing.T) {
	for seed := range uint64(40) {
		random := rand.New(rand.NewPCG(seed, 0))
		foreign, expiry := seed%2 == 1, seed%3 == 2
		s := &chainSim{
			random: random, backlogs: make([][]int64, 1+random.IntN(10)), ends: record.Ends{}, table: seed%4 == 3,
			bufferBytes: 1 << random.IntN(20), saved: &pb.InputCheckpoint{}, savedStore: mapStore{},
			compacts: seed >= 24, removed: map[int64]bool{},
		}
		for time := range int64(5000) {
			task := random.IntN(len(s.backlogs))
			s.backlogs[task] = append(s.backlogs[task], time)
			s.ends[record.Partition{Topic: "in", Index: int32(task)}]++
		}
		if err := s.run(foreign, expiry); err != nil {
			t.Fatalf("seed %d: %v", seed, err)
		}
		if len(s.store) > 0 {
			t.Errorf("seed %d: %d pages of spans are left", seed, len(s.store))
		}

		s.got = slices.DeleteFunc(s.got, func(r record.Record) bool { return s.removed[r.Offset] })
		byOffset := func(a, b record.Record) int { return cmp.Compare(a.Offset, b.Offset) }
		same := func(a, b record.Record) bool { return a.Offset == b.Offset && bytes.Equal(a.Value, b.Value) }
		if !slices.EqualFunc(slices.SortedFunc(slices.Values(s.got), byOffset), s.sink.records, same) {
			t.Fatalf("seed %d: got %d records of %d, or not the same", seed, len(s.got), len(s.sink.records))
		}
		isForeign := func(r record.Record) bool { return r.Value[0] == '-' }
		for i, r := range s.got {
			if s.table && !expiry && isForeign(r) && s.sink.records[i].Offset != r.Offset {
				t.Fatalf("seed %d: another producer's row at offset %d has changed places", seed, r.Offset)
			}
		}
		written := slices.DeleteFunc(s.got, isForeign)
		if !expiry && !s.table && !slices.IsSortedFunc(written, func(a, b record.Record) int { return cmp.Compare(a.Time, b.Time) }) {
			t.Fatalf("seed %d: the records are out of order", seed)
		}
	}
}

// The checkpoint is of a reader that had sorted offsets 0 to 9 and processed 0 and 1. The first task
// wrote the even ones, of which 4 and 6 are in a page. The second wrote the others, and is idle.
func TestAStoredChainCheckpointIsResumed(t *testing.T) {
	stored, err := os.ReadFile("testdata/v1.chain")
	require.NoError(t, err)
	page, err := os.ReadFile("testdata/v1.spans")
	require.NoError(t, err)
	s := &chainSim{
		random: rand.New(rand.NewPCG(1, 0)), backlogs: make([][]int64, 2), bufferBytes: 1 << 20,
		saved: new(pb.InputCheckpoint), savedStore: mapStore{"spans/0/0/q/0/0": page},
	}
	require.NoError(t, proto.Unmarshal(stored, s.saved))
	for offset := range int64(10) {
		s.sink.add(record.Record{Time: offset + 100*(1-offset%2), Value: []byte("x")})
	}
	require.NoError(t, s.run(false, false))
	require.Equal(t, []int64{3, 5, 7, 9, 2, 4, 6, 8}, lists.Map(s.got, func(r record.Record) int64 { return r.Offset }))
	require.Empty(t, s.store)
}

func TestBackdatingLeavesTheRecordsOfOtherReadersAlone(t *testing.T) {
	s := &chainSim{random: rand.New(rand.NewPCG(1, 0))}
	s.sink.add(record.Record{Time: 500, Value: []byte("x")})
	entry, err := chain.Encode(&pb.ProgressEntry{QueryUid: "q", Tasks: 1, MergedSince: 100, Progress: &pb.ShuffleProgress{Time: 500}}, nil, []record.Range{{To: 1}})
	require.NoError(t, err)
	s.progress.add(record.Record{Value: entry})
	s.sink.visible, s.progress.visible = 1, 1
	cursor := &logCursor{log: &s.sink, sim: s}
	source := &chainedSource{Source: cursor, merger: merger{batchRows: 16}, reader: chain.NewReader(chain.Config{
		Input: &pb.ChainInput{Backdate: true}, Source: cursor, Store: mapStore{}, Future: func() int64 { return 1 << 20 },
		OpenProgress: func(int64) record.Source { return &logCursor{log: &s.progress, sim: s} },
	}, new(pb.InputCheckpoint), 0)}
	var batch record.Batch
	for len(batch.Records) == 0 {
		batch, err = source.Read()
		require.NoError(t, err)
	}
	require.EqualValues(t, 100, batch.Records[0].Time)
	require.EqualValues(t, 500, cursor.lent[0].Time)
}
