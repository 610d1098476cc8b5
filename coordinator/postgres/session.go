package postgres

import (
	"context"
	"crypto/rand"
	"net"
	"sync"
	"time"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/sluice-sql/sluice/coordinator/postgres/pgsql"
	"github.com/sluice-sql/sluice/internal/base/limits"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// session is one connection.
type session struct {
	wire
	server *Server
	// ctx ends with the connection, and carries its credentials.
	ctx                           context.Context
	user, database, authorization string
	id                            uint32
	secret                        [4]byte
	lookups                       *sharedLookups

	// sluice is what Sluice's own SET and DEFINE have set, and settings is the same for PostgreSQL's SET.
	sluice      *pb.Session
	settings    settings
	transaction transaction
	codec       codec

	statements map[string]*statement
	// portals also has the cursors.
	portals map[string]*portal
	// held is the size of the statements, portals and savepoints.
	held int

	mu sync.Mutex
	// cancel ends the work on the current batch of messages, and is nil between batches.
	cancel context.CancelCauseFunc
}

func newSession(ctx context.Context, server *Server, conn net.Conn) *session {
	c := &session{server: server, ctx: ctx, codec: newCodec(), statements: map[string]*statement{}, portals: map[string]*portal{}}
	c.attach(conn)
	_, _ = rand.Read(c.secret[:]) // It never fails.
	return c
}

// interrupt is the only method that other goroutines call.
func (c *session) interrupt(cause error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.cancel != nil {
		c.cancel(cause)
	}
}

func (c *session) setCancel(cancel context.CancelCauseFunc) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.cancel = cancel
}

// serve answers messages until the client leaves, and returns why it must if that is the client's fault.
func (c *session) serve() error {
	for c.broken == nil {
		if more, err := c.serveBatch(); !more {
			return err
		}
		c.ready()
	}
	return nil
}

// serveBatch answers a simple query, or the messages up to a Sync. After an error it skips the rest of those.
func (c *session) serveBatch() (more bool, err error) {
	var ctx context.Context
	writes, failed := c.transaction.writes, false
	for {
		message, err := c.backend.Receive()
		if err != nil {
			return false, protocolError(err)
		}
		if ctx == nil {
			var cancel context.CancelCauseFunc
			ctx, cancel = context.WithCancelCause(c.ctx)
			c.setCancel(cancel)
			defer c.setCancel(nil)
			defer cancel(nil)
		}
		last := false
		switch message.(type) {
		case *pgproto3.Terminate:
			return false, nil
		case *pgproto3.Sync:
			return true, nil
		case *pgproto3.Query, *pgproto3.FunctionCall:
			last = !failed
		}
		if failed {
			continue
		}
		if err := c.answer(ctx, message); err != nil {
			c.report(ctx, err, c.transaction.writes > writes)
			failed = true
		}
		if last {
			return true, nil
		}
	}
}

func (c *session) answer(ctx context.Context, message pgproto3.FrontendMessage) error {
	if c.settings.timeout > 0 {
		defer time.AfterFunc(c.settings.timeout, func() { c.interrupt(errTimedOut) }).Stop()
	}
	switch m := message.(type) {
	case *pgproto3.Query:
		return c.simpleQuery(ctx, m.String)
	case *pgproto3.Parse:
		return c.parse(ctx, m)
	case *pgproto3.Bind:
		return c.bind(m)
	case *pgproto3.Describe:
		if m.ObjectType == 'S' {
			return c.describeStatement(ctx, m.Name)
		}
		return c.describePortal(ctx, m.Name)
	case *pgproto3.Execute:
		return c.executePortal(ctx, m)
	case *pgproto3.Close:
		if m.ObjectType == 'S' {
			c.dropStatement(m.Name)
		} else {
			c.dropPortal(m.Name)
		}
		c.send(&pgproto3.CloseComplete{})
	case *pgproto3.Flush:
		c.flush()
	case *pgproto3.CopyData, *pgproto3.CopyDone, *pgproto3.CopyFail: // These may trail a COPY that was refused.
	default:
		return pgsql.Errorf(pgsql.FeatureNotSupported, "Sluice does not take the message %T", m)
	}
	return nil
}

func (c *session) report(ctx context.Context, err error, afterWrites bool) {
	if ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	detail := ""
	if afterWrites {
		detail = "Sluice has no transactions: what the statements sent with this one have written is not undone."
	}
	c.sendError("ERROR", err, detail)
}

// ready ends a batch. Outside a transaction block, its portals end with it.
func (c *session) ready() {
	status := byte('T')
	if !c.transaction.open {
		status, c.transaction.committed = 'I', c.transaction.writes
		c.dropPortals(false)
	}
	c.reportSettings()
	c.send(&pgproto3.ReadyForQuery{TxStatus: status})
	c.flush()
}

// heldOverhead is what a statement, a portal or a savepoint counts for beside its text and values.
const heldOverhead = 1 << 10

func (c *session) hold(size int) error { return c.grow(size + heldOverhead) }

func (c *session) grow(size int) error {
	if c.held+size > limits.PostgresSessionBytes {
		return pgsql.Errorf(pgsql.ProgramLimitExceeded, "the connection's prepared statements, portals and savepoints would pass the limit of %d bytes", limits.PostgresSessionBytes).
			Suggest("close those that are no longer needed")
	}
	c.held += size
	return nil
}

func (c *session) release(size int) { c.held -= size + heldOverhead }

func (c *session) dropStatement(name string) {
	if s := c.statements[name]; s != nil {
		c.release(len(name) + s.size)
		delete(c.statements, name)
	}
}

func (c *session) addPortal(name string, p *portal) error {
	if p.named = name != ""; !p.named {
		c.dropPortal(name)
	} else if c.portals[name] != nil {
		return pgsql.Errorf(pgsql.DuplicateCursor, "the cursor or portal %q already exists", name)
	}
	p.size = len(name) + p.statement.size
	for _, argument := range p.arguments {
		if p.size += 8; argument != nil {
			p.size += len(*argument)
		}
	}
	if err := c.hold(p.size); err != nil {
		return err
	}
	c.portals[name] = p
	return nil
}

func (c *session) findPortal(name string) (*portal, error) {
	if p := c.portals[name]; p != nil {
		return p, nil
	}
	return nil, pgsql.Errorf(pgsql.InvalidCursorName, "the cursor or portal %q does not exist", name)
}

func (c *session) dropPortal(name string) {
	if p := c.portals[name]; p != nil {
		p.result.close()
		c.release(p.size)
		delete(c.portals, name)
	}
}

func (c *session) dropPortals(heldToo bool) {
	for name, p := range c.portals {
		if heldToo || !p.held {
			c.dropPortal(name)
		}
	}
}
