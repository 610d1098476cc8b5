package chain

import (
	"os"
	"testing"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	"github.com/sluice-sql/sluice/internal/kafka/record"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

func TestAStoredEntryIsReadAndANewerOneRefused(t *testing.T) {
	stored, err := os.ReadFile("testdata/v1.entry")
	require.NoError(t, err)
	got, err := decode(stored)
	require.NoError(t, err)
	want := &pb.ProgressEntry{QueryUid: "q", Task: 1, Tasks: 2, Progress: &pb.ShuffleProgress{Time: 9}, MergedSince: 4}
	_, err = Encode(want, []byte{7}, []record.Range{{From: 5, To: 8}})
	require.NoError(t, err)
	require.True(t, proto.Equal(want, got), "got %v", got)

	newer, err := proto.Marshal(&pb.ProgressEntry{Version: version + 1})
	require.NoError(t, err)
	_, err = decode(newer)
	require.ErrorContains(t, err, "upgrade this worker")
}
