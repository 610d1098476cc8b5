package interop_test

import (
	"context"
	"crypto/tls"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice-sql/sluice/cli/demo"
	"github.com/sluice-sql/sluice/client"
	"github.com/sluice-sql/sluice/coordinator"
	"github.com/sluice-sql/sluice/internal/kafka/kafkatest"
	"github.com/sluice-sql/sluice/internal/node/auth"
	"github.com/sluice-sql/sluice/internal/node/certs"
	"github.com/sluice-sql/sluice/standalone"
	"github.com/sluice-sql/sluice/standalone/node"
	"github.com/sluice-sql/sluice/test/sluicetest"
)

// browse runs a file of browser tests, whose first argument is the console's URL.
func browse(t *testing.T, file string, args ...string) {
	t.Helper()
	output, err := run(t, "node", append([]string{"--test-reporter=spec", "testdata/node/console/" + file}, args...)...)
	require.NoError(t, err, output)
	t.Log(output)
}

func TestConsoleOnALargePipeline(t *testing.T) {
	requireClients(t)
	t.Parallel()
	browse(t, "pipeline.mjs", sluicetest.Start(t).ConsoleURL)
}

func TestConsoleRunsScripts(t *testing.T) {
	requireClients(t)
	t.Parallel()
	browse(t, "scripts.mjs", sluicetest.Start(t).ConsoleURL)
}

// The page is served by a follower. The browser test asks for each fault at a server of this test's.
func TestConsoleDuringAFailover(t *testing.T) {
	requireClients(t)
	t.Parallel()
	cluster := sluicetest.StartCluster(t, sluicetest.ClusterConfig{
		Coordinators: 3, Workers: 2, Node: node.Config{HTTPListen: "127.0.0.1:0"},
		// A busy machine must not lose a worker while that looks for the new leader.
		Coordinator: coordinator.Config{WorkerTimeout: 10 * time.Second},
	})
	faults := http.NewServeMux()
	for _, n := range cluster.Coordinators {
		faults.HandleFunc("POST /stop/"+n.Address, func(http.ResponseWriter, *http.Request) { assert.NoError(t, n.Stop()) })
	}
	for _, w := range cluster.Workers {
		faults.HandleFunc("POST /stop/"+w.Address, func(http.ResponseWriter, *http.Request) { w.Kill() })
	}
	server := httptest.NewServer(faults)
	defer server.Close()
	serving := cluster.Coordinators[2]
	browse(t, "failover.mjs", serving.ConsoleURL, serving.Address, server.URL, kafkatest.Name("clicks"))
}

func TestConsoleWithUsersOnTheDemo(t *testing.T) {
	requireClients(t)
	t.Parallel()
	files, err := certs.Create(t.TempDir(), nil)
	require.NoError(t, err)
	users, tokens := filepath.Join(t.TempDir(), "users"), map[auth.Role]string{}
	for _, role := range []auth.Role{auth.Read, auth.Write} {
		token, hash := auth.NewToken()
		require.NoError(t, auth.SetUser(users, role.String(), role, hash))
		tokens[role] = token
	}
	server := sluicetest.Start(t, func(config *standalone.Config) {
		config.TLS, err = certs.Load(files, slog.Default())
		require.NoError(t, err)
		config.Users, err = auth.OpenUsers(users, slog.Default())
		require.NoError(t, err)
	})
	roots, err := certs.ReadRoots(files.CA)
	require.NoError(t, err)
	c, err := client.Connect([]string{server.Address}, client.WithTLS(&tls.Config{RootCAs: roots}), client.WithToken(tokens[auth.Write]))
	require.NoError(t, err)
	defer c.Close()

	require.NoError(t, demo.Create(t.Context(), c))
	feeding, stop := context.WithCancel(t.Context())
	fed := make(chan error, 1)
	go func() { fed <- demo.Feed(feeding, c) }()
	defer func() {
		stop()
		<-fed
	}()
	browse(t, "demo.mjs", server.ConsoleURL, tokens[auth.Read], tokens[auth.Write], users)
}
