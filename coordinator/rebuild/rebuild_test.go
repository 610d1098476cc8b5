package rebuild_test

import (
	"context"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/sluice-sql/sluice/coordinator/rebuild"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// script plays the workers and Kafka for a query that shuffles one topic of two partitions, with one task on each side.
type script struct {
	rebuild.Facts
	t      *testing.T
	driver *rebuild.Driver
	ends   []int64
	// reader and writer are the old version's reports, and next is the new one's.
	reader, writer, next *pb.TaskReport
}

func newScript(t *testing.T, table bool) *script {
	plan := &pb.Plan{
		Shuffles: []*pb.Shuffle{{ToFragment: 1}},
		Fragments: []*pb.Fragment{{Nodes: []*pb.Node{
			{Id: 1, Operator: &pb.Node_Scan{Scan: &pb.Scan{Topic: &pb.Topic{Name: "in", Partitions: 2}}}},
			{Id: 2, Inputs: []*pb.Port{{Node: 1}}, Operator: &pb.Node_ShuffleWrite{ShuffleWrite: &pb.ShuffleWrite{}}},
		}}, {Id: 1, Nodes: []*pb.Node{
			{Id: 3, Operator: &pb.Node_ShuffleRead{ShuffleRead: &pb.ShuffleRead{}}},
			{Id: 4, Table: table, Inputs: []*pb.Port{{Node: 3}}, Operator: &pb.Node_Sink{Sink: &pb.Sink{}}},
		}}},
	}
	s := &script{t: t, ends: []int64{10, 20}, reader: &pb.TaskReport{}, writer: &pb.TaskReport{}, next: &pb.TaskReport{}}
	s.Query = &pb.Query{Plan: plan, Rebuild: &pb.Rebuild{Next: &pb.Query{Plan: plan, Start: []*pb.StartPosition{{Node: 1, Offsets: []int64{0, 0}}}}}}
	s.Old.Tasks, s.Next.Tasks = map[*pb.TaskId]*pb.TaskReport{{}: s.reader, {Fragment: 1}: s.writer}, map[*pb.TaskId]*pb.TaskReport{{}: s.next}
	s.Now = time.Unix(1, 0)
	s.stands(10, 20)
	s.changeLeader()
	return s
}

func (s *script) changeLeader() {
	s.driver = &rebuild.Driver{Ends: func(context.Context, []string) (map[string][]int64, time.Duration, error) {
		return map[string][]int64{"in": slices.Clone(s.ends)}, 0, nil
	}}
}

func (s *script) stands(offsets ...int64) {
	s.reader.Positions = nil
	for partition, offset := range offsets {
		s.reader.Positions = append(s.reader.Positions, &pb.InputPosition{Topic: "in", Partition: int32(partition), Offset: offset, UntouchedFrom: offset})
	}
}

// step takes one, and requires the phase that it leaves the rebuild in.
func (s *script) step(phase pb.Rebuild_Phase) rebuild.Step {
	s.t.Helper()
	step, err := s.driver.Step(s.t.Context(), s.Facts)
	require.NoError(s.t, err)
	if step.Put != nil {
		s.Query = step.Put
	}
	require.Equal(s.t, phase, s.Query.Rebuild.Phase)
	return step
}

func (s *script) nextPasses() { s.next.Mark = s.Query.Rebuild.Next.Mark.Id }
func (s *script) oldPasses() {
	s.reader.Mark, s.writer.Mark = s.Query.Rebuild.Cut.Id, s.Query.Rebuild.Cut.Id
}

func (s *script) limit() []int64 { return s.Query.Rebuild.Next.Mark.Scans[0].Offsets }

// catchUp has the new version pass two marks at once.
func (s *script) catchUp() {
	for range 2 {
		s.step(pb.Rebuild_PHASE_BUILDING)
		s.nextPasses()
	}
}

func TestAStreamSwitchesAtACutThatBothVersionsHaveReached(t *testing.T) {
	s := newScript(t, false)
	s.stands(9, 20)
	s.step(pb.Rebuild_PHASE_UNSPECIFIED)
	s.stands(11, 20)
	s.catchUp()
	require.Equal(t, []int64{10, 20}, s.Query.Rebuild.Next.Start[0].Offsets)

	s.step(pb.Rebuild_PHASE_HOLDING)
	s.changeLeader()
	s.step(pb.Rebuild_PHASE_HOLDING)
	// A deposed broker may give an end that the old version has passed.
	s.ends = []int64{10, 25}
	s.oldPasses()
	s.step(pb.Rebuild_PHASE_DRAINING)
	s.reader.Mark, s.ends = s.Query.Rebuild.Cut.Id, []int64{99, 99}
	s.step(pb.Rebuild_PHASE_DRAINING)
	s.oldPasses()
	s.step(pb.Rebuild_PHASE_FINISHING)
	require.Equal(t, []int64{11, 25}, s.limit())

	s.nextPasses()
	require.False(t, s.step(pb.Rebuild_PHASE_FINISHING).Switch)
	s.Old.Stopped = true
	require.True(t, s.step(pb.Rebuild_PHASE_FINISHING).Switch)
}

func TestAFailingStreamIsCutWhereItStandsUnlessRowsWaitInItsShuffle(t *testing.T) {
	s := newScript(t, false)
	s.stands(4, 20)
	s.reader.State = pb.TaskState_TASK_STATE_FAILED
	require.Contains(t, s.step(pb.Rebuild_PHASE_UNSPECIFIED).WaitsFor, "recover")
	s.reader.AtBadRecord, s.writer.AtBadRecord = true, true
	require.Contains(t, s.step(pb.Rebuild_PHASE_UNSPECIFIED).WaitsFor, "ON_ERROR")

	s.writer.AtBadRecord = false
	s.catchUp()
	require.Equal(t, []int64{4, 20}, s.limit())
	s.step(pb.Rebuild_PHASE_HOLDING)
	s.oldPasses()
	s.step(pb.Rebuild_PHASE_DRAINING)
	require.Equal(t, []int64{4, 20}, s.Query.Rebuild.Cut.Scans[0].Offsets)
}

func TestATableKeepsServingUntilItsNextVersionIsClose(t *testing.T) {
	s := newScript(t, true)
	s.catchUp()
	s.Now = s.Now.Add(time.Minute)
	s.step(pb.Rebuild_PHASE_BUILDING)
	s.nextPasses()
	s.step(pb.Rebuild_PHASE_STOPPING)
	s.step(pb.Rebuild_PHASE_STOPPING)
	s.Old.Stopped, s.ends = true, []int64{30, 40}
	s.step(pb.Rebuild_PHASE_FINISHING)
	require.Equal(t, s.ends, s.limit())
	require.False(t, s.step(pb.Rebuild_PHASE_FINISHING).Switch)
}

func TestAMarkThatNeverReachedTheCatalogIsNoSignOfHavingCaughtUp(t *testing.T) {
	s := newScript(t, true)
	s.catchUp()
	s.Now = s.Now.Add(time.Hour)
	before := s.Query
	s.step(pb.Rebuild_PHASE_BUILDING)
	s.Query = before
	s.step(pb.Rebuild_PHASE_BUILDING)
	s.nextPasses()
	s.step(pb.Rebuild_PHASE_STOPPING)
}

func TestASwitchThatCannotFinishGivesWayToTheOldVersion(t *testing.T) {
	for name, trouble := range map[string]func(*script){
		"slow":    func(s *script) { s.Now = s.Now.Add(time.Minute) },
		"failing": func(s *script) { s.next.State = pb.TaskState_TASK_STATE_FAILED },
		"paused":  func(s *script) { s.Query.Rebuild.Next.Paused = true },
	} {
		t.Run(name, func(t *testing.T) {
			s := newScript(t, false)
			s.catchUp()
			s.step(pb.Rebuild_PHASE_HOLDING)
			s.step(pb.Rebuild_PHASE_HOLDING)
			trouble(s)
			s.step(pb.Rebuild_PHASE_BUILDING)
			require.Nil(t, s.Query.Rebuild.Cut)
			require.Nil(t, s.step(pb.Rebuild_PHASE_BUILDING).Put)
		})
	}
}

func TestASwitchBeginsOnceRoundsHaveLevelledOff(t *testing.T) {
	const never = 30
	for name, c := range map[string]struct {
		first  time.Duration
		growth float64
		rounds int
	}{
		"quick commits":               {time.Second, 1, 2},
		"slow commits":                {12 * time.Second, 1, 3},
		"a backlog that shrinks":      {time.Minute, 0.85, 17},
		"a version that falls behind": {12 * time.Second, 1.5, never},
	} {
		t.Run(name, func(t *testing.T) {
			s, round := newScript(t, true), c.first
			for i := range c.rounds {
				if i > 0 {
					round = time.Duration(float64(round) * c.growth)
				}
				s.step(pb.Rebuild_PHASE_BUILDING)
				s.Now = s.Now.Add(round)
				s.nextPasses()
			}
			if c.rounds != never {
				s.step(pb.Rebuild_PHASE_STOPPING)
				s.step(pb.Rebuild_PHASE_STOPPING)
				s.Now = s.Now.Add(3 * round)
				s.step(pb.Rebuild_PHASE_STOPPING)
			}
		})
	}
}
