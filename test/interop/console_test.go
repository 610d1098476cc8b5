package interop_test

import (
	"context"
	"crypto/tls"
	"log/slog"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sluice-sql/sluice/cli/demo"
	"github.com/sluice-sql/sluice/client"
	"github.com/sluice-sql/sluice/internal/node/auth"
	"github.com/sluice-sql/sluice/internal/node/certs"
	"github.com/sluice-sql/sluice/standalone"
	"github.com/sluice-sql/sluice/test/sluicetest"
)

// The server has TLS and users, and runs the demo.
func TestConsoleInChromium(t *testing.T) {
	requireClients(t)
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
	output, err := run(t, "node", "testdata/node/console.mjs", server.ConsoleURL, tokens[auth.Read], tokens[auth.Write])
	require.NoError(t, err, output)
	t.Log(output)
}
