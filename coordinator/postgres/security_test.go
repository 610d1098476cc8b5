package postgres_test

import (
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"path/filepath"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgproto3"
	"github.com/stretchr/testify/require"

	"github.com/sluice-sql/sluice/internal/node/auth"
	"github.com/sluice-sql/sluice/internal/node/certs"
	"github.com/sluice-sql/sluice/standalone"
	"github.com/sluice-sql/sluice/test/sluicetest"
)

// strictConn makes it an error, as OpenSSL does, for a connection to end before TLS has said that it closes.
type strictConn struct{ net.Conn }

func (c strictConn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	if errors.Is(err, io.EOF) {
		err = io.ErrUnexpectedEOF
	}
	return n, err
}

func TestASecuredPort(t *testing.T) {
	dir := t.TempDir()
	files, err := certs.Create(dir, nil)
	require.NoError(t, err)
	users := filepath.Join(dir, "users")
	token, tokenHash := auth.NewToken()
	passwordHash, err := auth.HashPassword("open:sesame")
	require.NoError(t, err)
	require.NoError(t, auth.SetUser(users, "loader", auth.Write, tokenHash))
	require.NoError(t, auth.SetUser(users, "analyst", auth.Read, passwordHash))
	address := start(t, func(c *standalone.Config) {
		c.TLS, err = certs.Load(files, slog.Default())
		require.NoError(t, err)
		c.Users, err = auth.OpenUsers(users, slog.Default())
		require.NoError(t, err)
	})
	url := func(user, password, options string) string {
		return fmt.Sprintf("postgres://%s:%s@%s/sluice?sslrootcert=%s&%s", user, password, address, files.CA, options)
	}
	const verify = "sslmode=verify-full"
	for refused, code := range map[string]string{
		url("analyst", "open:sesame", "sslmode=disable"): "28000",
		url("analyst", "wrong", verify):                  "28P01",
		url("analyst", token, verify):                    "28P01",
		url("nobody", "open:sesame", verify):             "28P01",
	} {
		_, err := pgx.Connect(t.Context(), refused)
		requireCode(t, err, code)
	}

	raw, err := new(net.Dialer).DialContext(t.Context(), "tcp", address)
	require.NoError(t, err)
	defer raw.Close()
	config, err := pgx.ParseConfig(url("analyst", "", verify))
	require.NoError(t, err)
	canceller := tls.Client(strictConn{raw}, config.TLSConfig)
	request, _ := (&pgproto3.CancelRequest{ProcessID: 1, SecretKey: make([]byte, 4)}).Encode(nil)
	_, err = canceller.Write(request)
	require.NoError(t, err)
	_, err = io.ReadAll(canceller)
	require.NoError(t, err, "TLS ends in order after a request to cancel")

	loader := connect(t, url("loader", token, verify+"&sslnegotiation=direct&max_protocol_version=3.2"))
	analyst := connect(t, url("analyst", "open:sesame", verify))
	loader.run(shop + "INSERT INTO deliveries VALUES ('cup', 3)")
	const lookup = "SELECT qty FROM stock WHERE sku = 'cup'"
	analyst.await(lookup, "3")
	require.Equal(t, "3", analyst.run("SELECT qty FROM deliveries EMIT CHANGES LIMIT 1")[:1])
	analyst.fails("INSERT INTO deliveries VALUES ('cup', 4)", "42501")
	loader.fails("ALTER SYSTEM 'auto.offset.reset' = 'earliest'", "42501")

	require.NoError(t, auth.RemoveUser(users, "analyst"))
	sluicetest.Eventually(t, func() error {
		if _, err := analyst.try(lookup); err == nil {
			return fmt.Errorf("a user who is removed can still look keys up")
		}
		return nil
	})
	analyst.fails("SELECT * FROM information_schema.tables", "28P01")
	require.Equal(t, "3", loader.run(lookup))
}

func TestThePortStaysOnLoopbackWithoutTLSAndUsers(t *testing.T) {
	var config standalone.Config
	config.PostgresListen = ":0"
	_, err := standalone.Start(t.Context(), config)
	require.ErrorContains(t, err, `(--postgres-listen): ":0" is not a loopback address`)
}
