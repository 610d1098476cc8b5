// Package postgres serves PostgreSQL's wire protocol as a thin layer over Sluice's gRPC services.
//
// A statement of Sluice's becomes a gRPC call that carries the connection's user and password, so
// the package decides nothing about who may do what. It answers two things itself: the statements
// with which drivers manage a session, and, through package catalog, queries of the system catalog.
//
// A [Server] is safe to share. Each connection is a session with one goroutine.
package postgres

import (
	"context"
	"crypto/subtle"
	"crypto/tls"
	"errors"
	"log/slog"
	"math"
	"net"
	"sync"
	"time"

	"github.com/jackc/pgx/v5/pgproto3"
	"google.golang.org/grpc"

	"github.com/sluice-sql/sluice/internal/base/bug"
	"github.com/sluice-sql/sluice/internal/base/limits"
	"github.com/sluice-sql/sluice/internal/base/sleep"
	"github.com/sluice-sql/sluice/proto/pipeline"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// Server is the front end of one coordinator.
type Server struct {
	sluice pb.SluiceServiceClient
	tls    *tls.Config
	logger *slog.Logger

	mu sync.Mutex
	// sessions are by process id, which is how a request to cancel names one.
	sessions map[uint32]*session
	lastID   uint32
	// lookups has one stream for all the sessions with the same credentials, so that their calls travel together.
	lookups map[string]*sharedLookups
}

type sharedLookups struct {
	*pipeline.Caller[*pb.LookupRequest_Call, *pb.LookupResponse_Answer]
	sessions int
	close    context.CancelFunc
}

// New returns the front end of the coordinator at the other end of conn. If config is not nil, clients must use TLS.
func New(conn grpc.ClientConnInterface, config *tls.Config, logger *slog.Logger) *Server {
	if config != nil {
		config = config.Clone()
		config.NextProtos = []string{"postgresql"}
	}
	return &Server{
		sluice: pb.NewSluiceServiceClient(conn), tls: config, logger: logger,
		sessions: map[uint32]*session{}, lookups: map[string]*sharedLookups{},
	}
}

// Serve takes connections until ctx ends. It then closes them and the listener.
func (s *Server) Serve(ctx context.Context, listener net.Listener) error {
	const acceptPause = 100 * time.Millisecond
	var connections sync.WaitGroup
	defer connections.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	context.AfterFunc(ctx, func() { _ = listener.Close() })
	for {
		conn, err := listener.Accept()
		switch {
		case err == nil:
			connections.Go(func() { s.serve(ctx, conn) })
		case errors.Is(err, net.ErrClosed):
			return ctx.Err()
		default: // The process may have run out of files for now.
			s.logger.Warn("the PostgreSQL port cannot take a connection", "error", err)
			_ = sleep.For(ctx, acceptPause)
		}
	}
}

func (s *Server) serve(ctx context.Context, conn net.Conn) {
	ctx, end := context.WithCancel(ctx)
	defer end()
	context.AfterFunc(ctx, func() { _ = conn.Close() })
	c := newSession(ctx, s, conn)
	// By then this may be TLS, which must say that it closes: libpq otherwise reports that a request to cancel has failed.
	defer func() { _ = c.conn.Close() }()
	admitted := s.register(c)
	defer s.unregister(c)
	err := bug.Contain(s.logger, "serve a PostgreSQL client", func() error {
		if signedIn, err := c.start(admitted); !signedIn {
			return err
		}
		defer s.shareLookups(c)()
		return c.serve()
	})
	if err != nil {
		c.sendFatal(err)
	}
}

// register gives a session its process id, and reports whether there is room for it.
func (s *Server) register(c *session) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	for c.id == 0 || s.sessions[c.id] != nil {
		s.lastID = s.lastID%math.MaxInt32 + 1
		c.id = s.lastID
	}
	s.sessions[c.id] = c
	return len(s.sessions) <= limits.PostgresConnections
}

func (s *Server) unregister(c *session) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.sessions, c.id)
}

func (s *Server) cancel(request *pgproto3.CancelRequest) {
	s.mu.Lock()
	c := s.sessions[request.ProcessID]
	s.mu.Unlock()
	if c != nil && subtle.ConstantTimeCompare(c.secret[:], request.SecretKey) == 1 {
		c.interrupt(errCanceled)
	}
}

// shareLookups gives a session its stream of lookups, and returns the function that takes it back.
func (s *Server) shareLookups(c *session) (release func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if c.lookups = s.lookups[c.authorization]; c.lookups == nil {
		ctx, cancel := context.WithCancel(context.WithoutCancel(c.ctx))
		c.lookups = &sharedLookups{Caller: pipeline.NewLookups(ctx, s.sluice), close: cancel}
		s.lookups[c.authorization] = c.lookups
	}
	c.lookups.sessions++
	return func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		if c.lookups.sessions--; c.lookups.sessions == 0 {
			c.lookups.close()
			delete(s.lookups, c.authorization)
		}
	}
}
