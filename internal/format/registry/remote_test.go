package registry_test

import (
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice-sql/sluice/internal/format/registry"
)

// canned answers each request URI with its JSON, and any other as a registry that lacks the schema.
type canned map[string]string

func (c canned) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if reply, ok := c[r.RequestURI]; ok {
		fmt.Fprint(w, reply)
	} else {
		http.Error(w, `{"error_code":40403,"message":"Schema not found"}`, http.StatusNotFound)
	}
}

func TestTheNextURLIsTriedAfterAServerErrorOrAMiss(t *testing.T) {
	var failures atomic.Int32
	_, broken := connect(t, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		failures.Add(1)
		http.Error(w, `{"error_code":50001,"message":"store error"}`, http.StatusInternalServerError)
	}), registry.Auth{})
	_, lagging := connect(t, canned{}, registry.Auth{})
	_, healthy := connect(t, registry.Handler(registry.NewMemory()), registry.Auth{})

	client, err := registry.Connect(broken.URL+","+healthy.URL, registry.Auth{})
	require.NoError(t, err)
	id, err := client.Register(t.Context(), "s", avro(""))
	require.NoError(t, err)
	require.EqualValues(t, 1, failures.Load())

	client, err = registry.Connect(lagging.URL+","+healthy.URL, registry.Auth{})
	require.NoError(t, err)
	_, err = client.ByID(t.Context(), "s", id)
	require.ErrorIs(t, err, registry.ErrNotFoundYet)
	_, err = client.ByID(t.Context(), "s", id)
	require.NoError(t, err)
}

func TestAnIDIsLookedUpInItsSubjectsContext(t *testing.T) {
	client, _ := connect(t, canned{
		"/schemas/ids/1":                           `{"schema":"default"}`,
		"/schemas/ids/1?subject=linked-value":      `{"subject":":.eu:linked-value","schema":"eu","references":[{"name":"R","subject":"r","version":1}]}`,
		"/subjects/r/versions/1?deleted=true":      `{"schema":"default's part"}`,
		"/subjects/:.eu:r/versions/1?deleted=true": `{"schema":"eu's part"}`,
	}, registry.Auth{})
	schema, err := client.ByID(t.Context(), "other-value", 1)
	require.NoError(t, err)
	require.Equal(t, "default", schema.Text)
	schema, err = client.ByID(t.Context(), "linked-value", 1)
	require.NoError(t, err)
	require.Equal(t, "eu", schema.Text)
	require.Equal(t, "eu's part", schema.References[0].Schema.Text)
	_, err = client.ByID(t.Context(), ":.us:linked-value", 1)
	require.ErrorIs(t, err, registry.ErrNotFound)
}

func TestConcurrentRequestsWithAPassword(t *testing.T) {
	client, _ := connect(t, registry.Handler(registry.NewMemory()), registry.Auth{User: "u", Password: "p"})
	var group sync.WaitGroup
	for i := range 32 {
		group.Go(func() {
			id, err := client.Register(t.Context(), strconv.Itoa(i), avro(""))
			assert.NoError(t, err)
			_, err = client.ByID(t.Context(), strconv.Itoa(i), id)
			assert.NoError(t, err)
		})
	}
	group.Wait()
}

func TestARenewedBearerTokenIsSentOverTLS(t *testing.T) {
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "Bearer fresh" {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		fmt.Fprint(w, `{"id":1,"schema":"x"}`)
	}))
	defer server.Close()
	auth := registry.Auth{TokenFile: filepath.Join(t.TempDir(), "token"), CAFile: filepath.Join(t.TempDir(), "ca")}
	require.NoError(t, os.WriteFile(auth.CAFile, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}), 0o600))
	_, err := registry.Connect(server.URL, auth)
	require.ErrorIs(t, err, os.ErrNotExist)

	require.NoError(t, os.WriteFile(auth.TokenFile, []byte("expired"), 0o600))
	client, err := registry.Connect(server.URL, auth)
	require.NoError(t, err)
	_, err = client.Latest(t.Context(), "s")
	require.ErrorIs(t, err, registry.ErrUnavailable)
	require.NoError(t, os.WriteFile(auth.TokenFile, []byte("fresh\n"), 0o600))
	_, err = client.Latest(t.Context(), "s")
	require.NoError(t, err)
}
