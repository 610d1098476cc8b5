package postgres

import (
	"cmp"
	"crypto/tls"
	"encoding/base64"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgproto3"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/sluice-sql/sluice/coordinator/postgres/pgsql"
	"github.com/sluice-sql/sluice/internal/base/limits"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// strangerBytes bounds a message from a client that has not signed in, as pgproto3 does the first.
const strangerBytes = 10_000

// start takes a connection up to its first ReadyForQuery. One that only asks to cancel a statement gets no further.
func (c *session) start(admitted bool) (signedIn bool, err error) {
	_ = c.conn.SetDeadline(time.Now().Add(limits.PostgresSignInTime))
	startup, err := c.negotiate()
	if startup == nil {
		return false, err
	}
	_, encrypted := c.conn.(*tls.Conn)
	c.user, c.database = startup.Parameters["user"], cmp.Or(startup.Parameters["database"], "sluice")
	switch {
	case !admitted:
		return false, pgsql.Errorf(pgsql.TooManyConnections, "this node already has the limit of %d PostgreSQL connections", limits.PostgresConnections)
	case c.server.tls != nil && !encrypted:
		return false, pgsql.Errorf(pgsql.InvalidAuthorization, "this server needs TLS").Suggest("connect with sslmode=verify-full")
	case c.user == "":
		return false, pgsql.Errorf(pgsql.InvalidAuthorization, "the client has named no user")
	}
	extensions := slices.DeleteFunc(slices.Sorted(maps.Keys(startup.Parameters)), func(name string) bool { return !strings.HasPrefix(name, "_pq_.") })
	if startup.ProtocolVersion != pgproto3.ProtocolVersion30 || len(extensions) > 0 {
		c.send(&pgproto3.NegotiateProtocolVersion{NewestMinorProtocol: pgproto3.ProtocolVersion30, UnrecognizedOptions: extensions})
	}
	if err := c.signIn(); err != nil {
		return false, err
	}
	c.send(&pgproto3.AuthenticationOk{})
	if err := c.applyStartupSettings(startup.Parameters); err != nil {
		return false, err
	}
	c.send(&pgproto3.BackendKeyData{ProcessID: c.id, SecretKey: c.secret[:]})
	c.backend.SetMaxBodyLen(limits.PostgresMessageBytes)
	c.ready()
	return true, c.conn.SetDeadline(time.Time{})
}

// negotiate settles the encryption, and returns the startup message if one follows.
func (c *session) negotiate() (*pgproto3.StartupMessage, error) {
	const tlsHandshake = 0x16
	if first, err := c.input.Peek(1); err == nil && first[0] == tlsHandshake && c.server.tls != nil {
		c.attach(tls.Server(peekedConn{c.conn, c.input}, c.server.tls))
	}
	for {
		message, err := c.backend.ReceiveStartupMessage()
		if err != nil {
			return nil, protocolError(err)
		}
		_, encrypted := c.conn.(*tls.Conn)
		switch message := message.(type) {
		case *pgproto3.StartupMessage:
			return message, nil
		case *pgproto3.CancelRequest:
			c.server.cancel(message)
			return nil, nil
		case *pgproto3.SSLRequest:
			if c.server.tls != nil && !encrypted {
				c.output = append(c.output, 'S')
				c.flush()
				// This drops whatever came in clear text behind the request.
				c.attach(tls.Server(c.conn, c.server.tls))
				continue
			}
		}
		c.output = append(c.output, 'N')
		c.flush()
	}
}

// signIn asks for a password if the gRPC server will not do without. Only a server with TLS has users.
func (c *session) signIn() error {
	try := func() error {
		_, err := c.server.sluice.Describe(c.ctx, &pb.DescribeRequest{Sql: "SELECT 1"})
		return err
	}
	if err := try(); status.Code(err) != codes.Unauthenticated {
		return err
	}
	c.send(&pgproto3.AuthenticationCleartextPassword{})
	c.flush()
	message, err := c.backend.Receive()
	if err != nil {
		return protocolError(err)
	}
	password, ok := message.(*pgproto3.PasswordMessage)
	if !ok {
		return pgsql.Errorf(pgsql.ProtocolViolation, "expected a password")
	}
	c.authorization = "Basic " + base64.StdEncoding.EncodeToString([]byte(c.user+":"+password.Password))
	c.ctx = metadata.AppendToOutgoingContext(c.ctx, "authorization", c.authorization)
	return try()
}
