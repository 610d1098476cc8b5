package connect_test

import (
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sluice-sql/sluice/coordinator/connect"
)

func TestARequestIsRepeatedAfterARebalance(t *testing.T) {
	var requests atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		if requests.Add(1) < 3 {
			http.Error(w, `{"error_code":409,"message":"Cannot complete request because of a conflicting operation (e.g. worker rebalance)"}`, http.StatusConflict)
		}
	}))
	defer server.Close()
	client, err := connect.New(server.URL)
	require.NoError(t, err)
	require.NoError(t, client.Drop(t.Context(), "mail"))
	require.EqualValues(t, 3, requests.Load())
}
