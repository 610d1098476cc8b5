package client_test

import (
	"context"
	"net"
	"strings"
	"sync/atomic"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/sluice-sql/sluice/client"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// scripted is a coordinator that is unavailable for some calls, and then echoes what it is sent.
type scripted struct {
	pb.UnimplementedSluiceServiceServer
	address  string
	server   *grpc.Server
	failures atomic.Int32
	firstKey atomic.Value
}

func newScripted(t *testing.T) *scripted {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	s := &scripted{address: listener.Addr().String(), server: grpc.NewServer()}
	pb.RegisterSluiceServiceServer(s.server, s)
	go func() { _ = s.server.Serve(listener) }()
	t.Cleanup(s.server.Stop)
	return s
}

func (s *scripted) Execute(ctx context.Context, request *pb.ExecuteRequest) (*pb.ExecuteResponse, error) {
	if s.failures.Add(-1) >= 0 {
		s.firstKey.CompareAndSwap(nil, request.GetIdempotencyKey())
		return nil, status.Error(codes.Unavailable, "no leader")
	}
	authorization := strings.Join(metadata.ValueFromIncomingContext(ctx, "authorization"), "")
	return &pb.ExecuteResponse{Results: []*pb.StatementResult{{Message: authorization, QueryId: request.GetIdempotencyKey(), Statement: s.address}}}, nil
}

func echo(t *testing.T, c *client.Client) *client.Result {
	t.Helper()
	results, err := c.Exec(t.Context(), "DROP STREAM s")
	if err != nil {
		t.Fatal(err)
	}
	return results[0]
}

func dial(t *testing.T, addresses []string, opts ...client.Option) *client.Client {
	c, err := client.Connect(addresses, opts...)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = c.Close() })
	return c
}

func TestOnlyWhatIsSafeIsRepeated(t *testing.T) {
	s := newScripted(t)
	c := dial(t, []string{s.address})
	s.failures.Store(2)
	if key := echo(t, c).GetQueryId(); key == "" || key != s.firstKey.Load() {
		t.Errorf("the retry has the key %q, and the first try %q", key, s.firstKey.Load())
	}
	for sql, repeated := range map[string]bool{
		"insert into s\nvalues (1)":                                    false,
		"DELETE FROM t WHERE id = 1":                                   false,
		"DROP STREAM s; delete\n\tfrom t where id = 1":                 false,
		"DELETE /* old */ -- rows\nFROM t WHERE id = 1":                false,
		"DROP TABLE t DELETE TOPIC; CREATE TABLE t AS SELECT * FROM u": true,
	} {
		s.failures.Store(1)
		if _, err := c.Exec(t.Context(), sql); (err == nil) != repeated {
			t.Errorf("%q reached a server that was unavailable: got %v, want repeated = %v", sql, err, repeated)
		}
	}
}

func TestAClientMovesToAnotherCoordinator(t *testing.T) {
	a, b := newScripted(t), newScripted(t)
	c := dial(t, []string{a.address, b.address})
	if echo(t, c).GetStatement() == b.address {
		a, b = b, a
	}
	a.server.Stop()
	if got := echo(t, c).GetStatement(); got != b.address {
		t.Errorf("%s answered", got)
	}
}

func TestCredentials(t *testing.T) {
	s := newScripted(t)
	for want, option := range map[string]client.Option{"Bearer t0k": client.WithToken("t0k"), "Basic bWU6cHc=": client.WithBasicAuth("me", "pw")} {
		if got := echo(t, dial(t, []string{s.address}, option)).GetMessage(); got != want {
			t.Errorf("sent %q, want %q", got, want)
		}
		// Connect does no I/O, so nothing is sent to this name.
		if _, err := client.Connect([]string{s.address, "sluice.invalid:7400"}, option); err == nil {
			t.Error("credentials may leave the machine in clear text")
		}
	}
}
