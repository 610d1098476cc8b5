// Package client is the Go SDK of Sluice. It is pure Go.
//
// Connect to one or more coordinators, then run statements with Exec, read rows with
// Query or Select, and write them with Insert or an Inserter. Each ? in the SQL takes one argument,
// which is bound as a value and never spliced into the text.
//
// A Client is safe for concurrent use. When its coordinator goes away it moves to
// another, and repeats the calls that are safe to repeat.
package client

import (
	"context"
	"crypto/rand"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"regexp"
	"strings"
	"sync/atomic"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/keepalive"
	"google.golang.org/grpc/resolver"
	"google.golang.org/grpc/resolver/manual"
	"google.golang.org/grpc/status"

	"github.com/sluice-sql/sluice/proto/pipeline"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

const (
	defaultRetryFor = 10 * time.Second
	maxReplyBytes   = 256 << 20
	// These bound what arrives ahead of its reading, for each query and for all.
	streamWindowBytes, connectionWindowBytes = 1 << 20, 16 << 20
)

// Client is a session with a Sluice cluster. SET and DEFINE last for its later calls.
type Client struct {
	conn     *grpc.ClientConn
	sluice   pb.SluiceServiceClient
	lookups  *lookups
	retryFor time.Duration
	session  atomic.Pointer[pb.Session]
}

// Option changes how a Client connects.
type Option func(*options)

type options struct {
	transport credentials.TransportCredentials
	dial      []grpc.DialOption
	retryFor  time.Duration
	// authorization is the value of the header of that name, if any.
	authorization string
}

// WithTLS connects over TLS. The default is clear text, which suits loopback only.
func WithTLS(config *tls.Config) Option {
	return func(o *options) { o.transport = credentials.NewTLS(config) }
}

// WithRetryFor sets how long a call is repeated while no coordinator can serve it. The default is 10 s.
func WithRetryFor(d time.Duration) Option { return func(o *options) { o.retryFor = d } }

// WithDialOptions passes options to gRPC, such as interceptors.
func WithDialOptions(dial ...grpc.DialOption) Option {
	return func(o *options) { o.dial = append(o.dial, dial...) }
}

// Connect returns a client of the coordinators at the host:port addresses.
// It does no I/O: an unreachable cluster shows at the first call.
func Connect(addresses []string, opts ...Option) (*Client, error) {
	if len(addresses) == 0 {
		return nil, errors.New("sluice: no coordinator address")
	}
	o := options{transport: insecure.NewCredentials(), retryFor: defaultRetryFor}
	for _, opt := range opts {
		opt(&o)
	}
	if err := o.addAuthorization(addresses); err != nil {
		return nil, err
	}
	var state resolver.State
	for _, address := range addresses {
		if _, _, err := net.SplitHostPort(address); err != nil || strings.Contains(address, "/") {
			return nil, fmt.Errorf("sluice: the address %q is not of the form host:port", address)
		}
		state.Addresses = append(state.Addresses, resolver.Address{Addr: address, ServerName: address})
	}
	coordinators := manual.NewBuilderWithScheme("sluice")
	coordinators.InitialState(state)
	conn, err := grpc.NewClient("sluice:///coordinators", append([]grpc.DialOption{
		grpc.WithResolvers(coordinators),
		grpc.WithTransportCredentials(o.transport),
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(maxReplyBytes)),
		grpc.WithStaticStreamWindowSize(streamWindowBytes), grpc.WithStaticConnWindowSize(connectionWindowBytes),
		// Without pings, a push query would wait for ever on a coordinator that has vanished.
		grpc.WithKeepaliveParams(keepalive.ClientParameters{Time: 10 * time.Second, Timeout: 20 * time.Second, PermitWithoutStream: true}),
		grpc.WithConnectParams(grpc.ConnectParams{
			Backoff:           backoff.Config{BaseDelay: firstRetryPause, Multiplier: 2, Jitter: 0.2, MaxDelay: maxRetryPause},
			MinConnectTimeout: 5 * time.Second,
		}),
	}, o.dial...)...)
	if err != nil {
		return nil, err
	}
	sluice := pb.NewSluiceServiceClient(conn)
	return &Client{conn: conn, sluice: sluice, lookups: pipeline.NewLookups(context.Background(), sluice), retryFor: o.retryFor}, nil
}

// Close ends the connection, for the sessions made from this client too.
func (c *Client) Close() error { return c.conn.Close() }

// NewSession returns a client on the same connection whose SET and DEFINE are its own.
// It starts with this one's settings.
func (c *Client) NewSession() *Client { return c.ResumeSession(c.Session()) }

// Session returns what SET and DEFINE have set, for ResumeSession. The caller must not change it.
func (c *Client) Session() *pb.Session { return c.session.Load() }

// ResumeSession is NewSession with settings that were saved earlier, from any client.
func (c *Client) ResumeSession(settings *pb.Session) *Client {
	session := &Client{conn: c.conn, sluice: c.sluice, lookups: c.lookups, retryFor: c.retryFor}
	session.session.Store(settings)
	return session
}

// Variables returns what DEFINE has set. The caller must not change the map.
func (c *Client) Variables() map[string]string { return c.session.Load().GetVariables() }

// Result is the outcome of one statement.
type Result = pb.StatementResult

// mayWriteRecords matches INSERT ... VALUES and DELETE FROM, whose two words may have comments between
// them. The server applies a repeated request's DDL once, but would write these records again:
// a second INSERT is a duplicate, and a second DELETE erases a row that was written in between.
var mayWriteRecords = regexp.MustCompile(`(?is)\bINSERT\b.*\bVALUES\b|\bDELETE(?:\W|--[^\n]*|/\*.*\*/)+FROM\b`)

type joinedTablesKey struct{}

// WithJoinedTables is for a script that is run in several calls of Exec. It names, as they are stored, the tables that
// the script joins a stream with. A query that is created to fill one emits every update, so that the join is exact.
func WithJoinedTables(ctx context.Context, tables ...string) context.Context {
	return context.WithValue(ctx, joinedTablesKey{}, tables)
}

// Exec runs statements that are not queries, in order. If one fails, Exec returns the
// results of those before it and an *Error.
func (c *Client) Exec(ctx context.Context, sql string, args ...any) ([]*Result, error) {
	parameters, err := toValues(args)
	if err != nil {
		return nil, err
	}
	request := &pb.ExecuteRequest{Sql: sql, Session: c.session.Load(), Parameters: parameters, IdempotencyKey: rand.Text()}
	request.JoinedTables, _ = ctx.Value(joinedTablesKey{}).([]string)
	request.Modules = modulesOf(ctx)
	var response *pb.ExecuteResponse
	err = c.retry(ctx, !mayWriteRecords.MatchString(sql), func(call grpc.CallOption) (err error) {
		response, err = c.sluice.Execute(ctx, request, call)
		return err
	})
	if err != nil {
		response = detail[*pb.ExecuteResponse](status.Convert(err))
	}
	if session := response.GetSession(); session != nil {
		c.session.Store(session)
	}
	return response.GetResults(), asError(err)
}

var sqlName = regexp.MustCompile("^(?:[\\w@]+|`(?:[^`]|``)+`|\"(?:[^\"]|\"\")+\")$")

// Describe returns the definition of a stream or table, whose name is spelled as in SQL.
func (c *Client) Describe(ctx context.Context, name string) (*pb.Source, error) {
	if !sqlName.MatchString(name) {
		return nil, fmt.Errorf("sluice: %q is not a name: put it in backquotes", name)
	}
	if !strings.ContainsAny(name, "`\"") {
		name = quoteName(strings.ToUpper(name))
	}
	results, err := c.Exec(ctx, "DESCRIBE "+name)
	if err != nil {
		return nil, err
	}
	if results[0].GetViews() != nil {
		return nil, fmt.Errorf("sluice: %s is a view, not a stream or table", name)
	}
	return results[0].GetSources().GetSources()[0].GetSource(), nil
}

func quoteName(name string) string { return "`" + strings.ReplaceAll(name, "`", "``") + "`" }
