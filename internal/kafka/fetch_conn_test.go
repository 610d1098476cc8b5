package kafka

import (
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"
)

func TestResponsesOfAnySizeArriveWhole(t *testing.T) {
	// From version 12 on, a response's header is a byte longer.
	for _, version := range []int16{11, 12} {
		versions := kversion.Stable()
		versions.SetMaxKeyVersion(kmsg.Fetch.Int16(), version)
		cluster, err := kfake.NewCluster(kfake.NumBrokers(1), kfake.MaxVersions(versions))
		require.NoError(t, err)
		t.Cleanup(cluster.Close)
		sent := make(chan []byte, 1)
		cluster.ControlKey(kmsg.Fetch.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
			cluster.KeepControl()
			response := request.ResponseKind().(*kmsg.FetchResponse)
			response.Topics = []kmsg.FetchResponseTopic{{Partitions: []kmsg.FetchResponseTopicPartition{{RecordBatches: <-sent}}}}
			return response, nil, true
		})
		r, err := newRouter(Settings{Brokers: cluster.ListenAddrs()})
		require.NoError(t, err)
		t.Cleanup(r.close)
		r.addresses[0] = cluster.ListenAddrs()[0]
		random := rand.NewChaCha8([32]byte{1})
		for _, size := range []int{1, minTicketed, 20, minTicketed / 2, 3 << 20, 3 << 20, minTicketed, 100} {
			records := make([]byte, size)
			_, _ = random.Read(records)
			sent <- records
			response, err := broker{r, 0, forPolls}.fetch(t.Context(), fetchRequest(nil, 0))
			require.NoError(t, err)
			require.Equal(t, version, response.Version)
			require.Equal(t, records, response.Topics[0].Partitions[0].RecordBatches)
			require.Equal(t, size >= minTicketed, response.body != nil, size)
			response.body.release()
		}
	}
}
