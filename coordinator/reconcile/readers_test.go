package reconcile

import (
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// Tasks are named by fragment and partition, as a0 and b1. A sends to B, B to C, and C back to B.
func taskNamed(name string) *pb.TaskId {
	return &pb.TaskId{Fragment: uint32(name[0] - 'a'), Partition: int32(name[1] - '0')}
}

func flowsOf(facts string) *flows {
	f := &flows{reports: map[taskKey]*pb.TaskReport{}, plan: &pb.Plan{
		Fragments: slices.Repeat([]*pb.Fragment{{Partitions: 2}}, 3),
		Shuffles:  []*pb.Shuffle{{ToFragment: 1}, {Id: 1, FromFragment: 1, ToFragment: 2}, {Id: 2, FromFragment: 2, ToFragment: 1}},
	}}
	for name := range strings.FieldsSeq("a0 a1 b0 b1 c0 c1") {
		f.reports[keyOf(taskNamed(name))] = &pb.TaskReport{State: pb.TaskState_TASK_STATE_RUNNING, Flow: &pb.ShuffleFlow{}}
	}
	for fact := range strings.SplitSeq(facts, ",") {
		words := strings.Fields(fact)
		switch report := f.reports[keyOf(taskNamed(words[0]))]; words[1] {
		case "fills":
			report.Flow.SlowestReader = taskNamed(words[2])
		case "awaits":
			report.Flow.AwaitedSender = taskNamed(words[2])
		case "drained":
			report.Flow.Drained = true
		case "fails":
			report.State = pb.TaskState_TASK_STATE_FAILED
		}
	}
	return f
}

func TestAStoppedTaskMustRunOnlyToBreakACycle(t *testing.T) {
	for facts, want := range map[string]string{
		"a0 fills b0":                                                     "",
		"a0 fills b0, b0 awaits a1":                                       "",
		"a0 fills b0, b0 drained":                                         "",
		"a0 fills b0, b0 fails, b1 awaits a0":                             "",
		"a0 fills b0, b0 fills c0, c0 awaits b1":                          "",
		"a0 fills b0, b0 awaits a1, a1 fills b1":                          "",
		"a0 fills b0, b0 awaits a1, a1 fills b1, b1 awaits a0":            "a0",
		"a0 fills b0, b0 awaits a1, a1 fills b1, b1 awaits a0, b1 fails":  "",
		"b0 fills c1, c1 fills b0":                                        "b0",
		"a0 fills b0, b0 fills c1, c1 fills b1, b1 fills c0, c0 fills b0": "b0",
		"a0 fills b0, b0 fills c0, c0 awaits b1, b1 drained":              "a0",
		// b0 is free of its reader, but has to hear from a1 before it can take the responses.
		"b0 fills c0, c0 fills b0, b0 awaits a1, a1 fills b1, b1 fills c0": "a1 b0",
	} {
		f := flowsOf(facts)
		var running []string
		for name := range strings.FieldsSeq("a0 a1 b0 b1 c0 c1") {
			if f.mustRun(keyOf(taskNamed(name))) {
				running = append(running, name)
			}
		}
		require.Equal(t, want, strings.Join(running, " "), facts)
	}
}

func TestASenderWaitsForALostReaderButNotForOneOfVersion1(t *testing.T) {
	f, sender := flowsOf("a1 drained"), keyOf(taskNamed("a1"))
	f.reports[keyOf(taskNamed("b0"))].Flow.Read = []*pb.ShuffleOffsets{{Shuffle: 2, Offsets: []int64{1, 2}}, {Offsets: []int64{3, 4}}}
	f.reports[keyOf(taskNamed("b1"))].Flow = nil
	require.Equal(t, []int64{4, math.MaxInt64}, f.readOffsets(sender)[0].Offsets)
	delete(f.reports, keyOf(taskNamed("b1")))
	require.Equal(t, []int64{4, 0}, f.readOffsets(sender)[0].Offsets)
}
