package rest_test

import (
	"net"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sluice-sql/sluice/coordinator/rest"
)

func TestGivenNamesAlsoBindAPortBeyondLoopback(t *testing.T) {
	answer := func(host string, names ...string) int {
		reply := httptest.NewRecorder()
		guarded := rest.Guard(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}), &net.TCPAddr{IP: net.IPv4zero}, names)
		guarded.ServeHTTP(reply, httptest.NewRequest(http.MethodGet, "http://"+host+"/info", nil))
		return reply.Code
	}
	require.Equal(t, http.StatusOK, answer("site.example"))
	require.Equal(t, http.StatusOK, answer("sluice.example", "sluice.example"))
	require.Equal(t, http.StatusMisdirectedRequest, answer("site.example", "sluice.example"))
}
