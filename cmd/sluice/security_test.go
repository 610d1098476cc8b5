package main

import (
	"context"
	"crypto/tls"
	"io"
	"log/slog"
	"net/http"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/coder/websocket"
	"github.com/coder/websocket/wsjson"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/sluice-sql/sluice/client"
	"github.com/sluice-sql/sluice/internal/kafka/kafkatest"
	"github.com/sluice-sql/sluice/internal/node/auth"
	"github.com/sluice-sql/sluice/internal/node/certs"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
	"github.com/sluice-sql/sluice/test/sluicetest"
)

// secured is what the documented commands make for a first cluster.
type secured struct {
	files  certs.Files
	users  string
	tokens map[auth.Role]string
	trust  *tls.Config
}

func secure(t *testing.T) *secured {
	dir := t.TempDir()
	s := &secured{
		files: certs.Files{CA: filepath.Join(dir, "ca.pem"), Certificate: filepath.Join(dir, "node.pem"), Key: filepath.Join(dir, "node-key.pem")},
		users: filepath.Join(dir, "users"), tokens: map[auth.Role]string{},
	}
	require.Contains(t, sluicetest.Run(t, "", "certs", dir, "sluice.example").Stdout, strings.Join(s.tlsFlags(), " "))
	for role := auth.Read; role <= auth.Admin; role++ {
		s.tokens[role] = strings.TrimSpace(sluicetest.Run(t, "", "user", "add", s.users, role.String(), role.String()).Stdout)
	}
	require.Equal(t, sluicetest.Outcome{}, sluicetest.Run(t, "open sesame\r\n", "user", "add", s.users, "analyst", "read", "--with-password"))
	roots, err := certs.ReadRoots(s.files.CA)
	require.NoError(t, err)
	s.trust = &tls.Config{RootCAs: roots}
	return s
}

func (s *secured) tlsFlags() []string {
	return []string{"--tls-ca", s.files.CA, "--tls-cert", s.files.Certificate, "--tls-key", s.files.Key}
}

func (s *secured) connect(t *testing.T, address string, role auth.Role) *client.Client {
	c, err := client.Connect([]string{address}, client.WithTLS(s.trust), client.WithToken(s.tokens[role]), client.WithRetryFor(time.Minute))
	require.NoError(t, err)
	t.Cleanup(func() { _ = c.Close() })
	return c
}

// call makes an RPC of any shape with a message that cannot be decoded, so that one which is admitted does nothing.
func call(t *testing.T, address string, transport credentials.TransportCredentials, token, method string) codes.Code {
	conn, err := grpc.NewClient(address, grpc.WithTransportCredentials(transport))
	require.NoError(t, err)
	defer conn.Close()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	if token != "" {
		ctx = metadata.AppendToOutgoingContext(ctx, "authorization", "Bearer "+token)
	}
	garbage := &emptypb.Empty{}
	garbage.ProtoReflect().SetUnknown([]byte{0xff})
	return status.Code(conn.Invoke(ctx, method, garbage, &emptypb.Empty{}))
}

// leastRole takes any RPC that it does not know for the nodes' own.
func leastRole(service, method string) auth.Role {
	switch name := service + "." + method; {
	case name == "Health.Check":
		return auth.Nobody
	case name == "SluiceService.Insert":
		return auth.Write
	case service == "SluiceService", service == "Health", service == "ServerReflection",
		service == "AdminService" && (strings.HasPrefix(method, "Get") || strings.HasPrefix(method, "List")):
		return auth.Read
	case service == "AdminService":
		return auth.Admin
	default:
		return auth.Node
	}
}

func TestASecuredServer(t *testing.T) {
	t.Parallel()
	s := secure(t)
	server := sluicetest.Serve(t, "standalone", append(s.tlsFlags(), "--users", s.users, "--pprof")...)
	web := "https://" + server.Await(`http=(\S+) `)[1]

	t.Run("each RPC needs its role", func(t *testing.T) {
		tried := 0
		protoregistry.GlobalFiles.RangeFiles(func(file protoreflect.FileDescriptor) bool {
			if name := string(file.Package()); name != "sluice.v1" && !strings.HasPrefix(name, "grpc.health") && !strings.HasPrefix(name, "grpc.reflection") {
				return true
			}
			for i := range file.Services().Len() {
				service := file.Services().Get(i)
				for j := range service.Methods().Len() {
					method := string(service.Methods().Get(j).Name())
					path, least := "/"+string(service.FullName())+"/"+method, leastRole(string(service.Name()), method)
					for role := auth.Nobody; role <= auth.Admin; role++ {
						switch code := call(t, server.Address, credentials.NewTLS(s.trust), s.tokens[role], path); {
						case role >= least:
							require.NotContains(t, []codes.Code{codes.Unauthenticated, codes.PermissionDenied, codes.Unavailable}, code, "%s as %s", path, role)
						case role == auth.Nobody:
							require.Equal(t, codes.Unauthenticated, code, path)
						default:
							require.Equal(t, codes.PermissionDenied, code, "%s as %s", path, role)
						}
					}
					tried++
				}
			}
			return true
		})
		require.Greater(t, tried, 25)
	})

	t.Run("only the cluster's certificate makes a node", func(t *testing.T) {
		const method = pb.PeerService_Identify_FullMethodName
		own, err := certs.Load(s.files, slog.Default())
		require.NoError(t, err)
		require.Equal(t, codes.Internal, call(t, server.Address, credentials.NewTLS(own.ToNode()), "", method))
		files, err := certs.Create(t.TempDir(), nil)
		require.NoError(t, err)
		other, err := certs.Load(files, slog.Default())
		require.NoError(t, err)
		foreign := other.ToNode()
		foreign.RootCAs = s.trust.RootCAs
		require.Equal(t, codes.Unavailable, call(t, server.Address, credentials.NewTLS(foreign), "", method))
		require.Equal(t, codes.Unavailable, call(t, server.Address, insecure.NewCredentials(), "", method))
	})

	t.Run("each HTTP route needs its role", func(t *testing.T) {
		browser := &http.Client{Transport: &http.Transport{TLSClientConfig: s.trust.Clone(), ForceAttemptHTTP2: true}}
		defer browser.CloseIdleConnections()
		sluicetest.Exec(t, s.connect(t, server.Address, auth.Write), "CREATE STREAM web (a INT) WITH (kafka_topic='web', partitions=1, format='json');")
		for request, least := range map[string]auth.Role{
			"GET /livez": auth.Nobody, "GET /readyz": auth.Nobody,
			"GET /": auth.Read, "GET /info": auth.Read, "GET /healthcheck": auth.Read, "GET /status": auth.Read, "GET /status/a/b/c": auth.Read,
			"GET /clusterStatus": auth.Read, "GET /is_valid_property/a": auth.Read, "GET /v1/metadata": auth.Read, "GET /v1/metadata/id": auth.Read,
			"GET /ws/query": auth.Read, "POST /query": auth.Read, "POST /query-stream": auth.Read, "POST /close-query": auth.Read,
			"GET /metrics": auth.Read, "GET /no/such/route": auth.Read, "GET /livez/../info": auth.Read,
			`POST /ksql {"ksql":"SHOW STREAMS;"}`:          auth.Read,
			`POST /ksql {"ksql":"CREATE TYPE t AS INT;"}`:  auth.Write,
			`POST /ksql {"ksql":"DROP CONNECTOR c;"}`:      auth.Admin,
			`POST /inserts-stream {"target":"web"}` + "\n": auth.Write,
			"GET /schema-registry/subjects":                auth.Read, "POST /schema-registry/subjects/a/versions": auth.Write, "DELETE /schema-registry/subjects/a": auth.Write,
			"GET /ui": auth.Read, "GET /ui/": auth.Read, "GET /ui/main.js": auth.Read, "GET /ui/api/overview": auth.Read, "GET /ui/api/about": auth.Read,
			"GET /ui/api/missed-keys": auth.Read, "POST /ui/api/complete": auth.Read, "GET /ui/api/run": auth.Read,
			"GET /debug/pprof/": auth.Admin, "GET /debug/%70prof/heap": auth.Admin, "GET /debug/pprof/trace?seconds=0.01": auth.Admin,
		} {
			parts := append(strings.SplitN(request, " ", 3), "")
			for role := auth.Nobody; role <= least; role++ {
				r, err := http.NewRequest(parts[0], web+parts[1], strings.NewReader(parts[2]))
				require.NoError(t, err)
				if role != auth.Nobody {
					r.SetBasicAuth(role.String(), s.tokens[role])
				}
				response, err := browser.Do(r)
				require.NoError(t, err)
				body, _ := io.ReadAll(response.Body)
				require.NoError(t, response.Body.Close())
				switch role {
				case least:
					require.NotContains(t, []int{http.StatusUnauthorized, http.StatusForbidden}, response.StatusCode, "%s: %s", request, body)
				case auth.Nobody:
					require.Equal(t, http.StatusUnauthorized, response.StatusCode, "%s: %s", request, body)
				default:
					require.Equal(t, http.StatusForbidden, response.StatusCode, "%s as %s: %s", request, role, body)
				}
			}
		}
	})

	t.Run("each statement in the console needs its role", func(t *testing.T) {
		browser := &http.Client{Transport: &http.Transport{TLSClientConfig: s.trust.Clone()}}
		defer browser.CloseIdleConnections()
		for sql, least := range map[string]auth.Role{"DEFINE a = 'b';": auth.Read, "CREATE TYPE u AS INT;": auth.Write, "DROP CONNECTOR c;": auth.Admin} {
			for role := auth.Read; role <= least; role++ {
				options := &websocket.DialOptions{HTTPClient: browser, HTTPHeader: http.Header{"Authorization": {"Bearer " + s.tokens[role]}}}
				conn, _, err := websocket.Dial(t.Context(), web+"/ui/api/run", options) //nolint:bodyclose // Dial closes it.
				require.NoError(t, err)
				require.NoError(t, wsjson.Write(t.Context(), conn, map[string]string{"sql": sql}))
				require.NoError(t, conn.Write(t.Context(), websocket.MessageText, []byte("more")))
				var event struct{ End *struct{ Error string } }
				for event.End == nil {
					require.NoError(t, wsjson.Read(t.Context(), conn, &event))
				}
				_ = conn.CloseNow()
				require.Equal(t, role < least, strings.Contains(event.End.Error, "needs the role"), "%s as %s: %s", sql, role, event.End.Error)
			}
		}
	})

	t.Run("the console is closed to other sites", func(t *testing.T) {
		browser := &http.Client{Transport: &http.Transport{TLSClientConfig: s.trust.Clone()}}
		defer browser.CloseIdleConnections()
		for want, change := range map[int]func(*http.Request){
			http.StatusOK:                 func(r *http.Request) { r.Header.Set("Origin", web) },
			http.StatusForbidden:          func(r *http.Request) { r.Header.Set("Origin", "https://other.example") },
			http.StatusMisdirectedRequest: func(r *http.Request) { r.Host = "other.example" },
		} {
			r, err := http.NewRequest(http.MethodPost, web+"/ui/api/complete", strings.NewReader(`{"before":"SHOW T"}`))
			require.NoError(t, err)
			r.SetBasicAuth("analyst", "open sesame")
			change(r)
			response, err := browser.Do(r)
			require.NoError(t, err)
			require.NoError(t, response.Body.Close())
			require.Equal(t, want, response.StatusCode)
		}
	})

	t.Run("the commands take credentials", func(t *testing.T) {
		run := func(args ...string) sluicetest.Outcome {
			return sluicetest.Run(t, "", append(args, "--server", server.Address, "--tls-ca", s.files.CA)...)
		}
		require.Contains(t, run("sql", "-e", "SHOW STREAMS;").Stderr, "needs a token")
		require.Contains(t, run("sql", "-e", "SHOW STREAMS;", "--user=analyst", "--password=open sesame").Stdout, "KSQL_PROCESSING_LOG")
		require.Contains(t, run("cluster", "status", "--token", s.tokens[auth.Read]).Stdout, server.Address)
		require.Contains(t, run("export", "--token", s.tokens[auth.Write]).Stderr, "needs the role admin")
		require.NotContains(t, server.Output(), "sesame")
		require.NotContains(t, server.Output(), s.tokens[auth.Read])
	})
}

// The statements go to a follower, which asks the leader with a node's certificate.
func TestAFollowerHoldsStatementsToTheirCallersRole(t *testing.T) {
	t.Parallel()
	s := secure(t)
	shared := append(s.tlsFlags(), "--service-id", kafkatest.Name("secured"))
	coordinator := func(more ...string) string {
		flags := append([]string{"--users", s.users, "--data-dir", t.TempDir(), "--kafka"}, more...)
		return sluicetest.Serve(t, "coordinator", append(flags, shared...)...).Address
	}
	brokers, topic := strings.Join(kafkatest.Brokers(t), ","), kafkatest.Name("visits")
	leader := coordinator(brokers)
	follower := coordinator(brokers, "--join", leader)
	sluicetest.Serve(t, "worker", append(shared, "--join", follower)...)
	clients := map[auth.Role]*client.Client{}
	for role := range s.tokens {
		clients[role] = s.connect(t, follower, role)
	}
	for _, c := range []struct {
		least auth.Role
		sql   string
	}{
		{auth.Write, "SHOW STREAMS; CREATE STREAM visits (page STRING KEY, n INT) WITH (kafka_topic='" + topic + "', partitions=1, format='json');"},
		{auth.Write, "CREATE TABLE " + topic + "_n AS SELECT page, COUNT(*) n FROM visits GROUP BY page;"},
		{auth.Write, "INSERT INTO visits VALUES ('home', 1);"},
		{auth.Read, "SET 'auto.offset.reset'='earliest'; DEFINE a='b'; DESCRIBE visits; SHOW QUERIES; EXPLAIN SELECT * FROM visits EMIT CHANGES;"},
		{auth.Admin, "ALTER SYSTEM 'auto.offset.reset'='earliest';"},
		{auth.Write, "CREATE FUNCTION one() RETURNS INT RETURN 1;"},
		{auth.Admin, "CREATE FUNCTION IF NOT EXISTS one() RETURNS INT LANGUAGE WASM FROM 'one.wasm';"},
		{auth.Admin, "CREATE OR REPLACE FUNCTION sign() RETURNS INT RETURN 1;"},
		{auth.Write, "DROP FUNCTION one;"},
		{auth.Write, "PAUSE ALL; RESUME ALL;"},
	} {
		for role := auth.Read; role < c.least; role++ {
			results, err := clients[role].Exec(t.Context(), c.sql)
			require.ErrorContains(t, err, "needs the role "+c.least.String(), c.sql)
			require.Empty(t, results)
		}
		sluicetest.Exec(t, clients[c.least], c.sql)
	}
	// Anyone may see a plan, and it runs only for one who may run all its steps.
	request := &pb.ApplyRequest{Files: []*pb.SqlFile{{Text: "CREATE TYPE t AS INT; ALTER SYSTEM 'auto.offset.reset'='latest';"}}, DryRun: true}
	apply := func(role auth.Role) error {
		return clients[role].Apply(t.Context(), request, func(*pb.ApplyResponse) {})
	}
	require.NoError(t, apply(auth.Read))
	request.DryRun = false
	require.ErrorContains(t, apply(auth.Write), "needs the role admin")
	require.Empty(t, sluicetest.Exec(t, clients[auth.Read], "SHOW TYPES;")[0].GetTypes().GetTypes())
	require.NoError(t, apply(auth.Admin))

	_, err := clients[auth.Write].Admin().TransferLeadership(t.Context(), &pb.TransferLeadershipRequest{})
	require.Equal(t, codes.PermissionDenied, status.Code(err))

	// A reader may end its own push query, and no other.
	for owner, allowed := range map[auth.Role]bool{auth.Read: true, auth.Write: false} {
		rows, err := clients[owner].Query(t.Context(), "SELECT * FROM visits EMIT CHANGES;")
		require.NoError(t, err)
		_, err = clients[auth.Read].Exec(t.Context(), "TERMINATE "+rows.Header.QueryId+";")
		require.Equal(t, allowed, err == nil, err)
		rows.Close()
	}

	// A query ends with its user.
	sluicetest.Exec(t, clients[auth.Write], "SET 'auto.offset.reset'='latest';")
	rows, err := clients[auth.Write].Query(t.Context(), "SELECT * FROM visits EMIT CHANGES;")
	require.NoError(t, err)
	require.Equal(t, sluicetest.Outcome{}, sluicetest.Run(t, "", "user", "remove", s.users, "write"))
	require.Eventually(t, func() bool { _, err := clients[auth.Write].Exec(t.Context(), "SHOW TYPES;"); return err != nil }, time.Minute, 50*time.Millisecond)
	sluicetest.Exec(t, clients[auth.Admin], "INSERT INTO visits VALUES ('home', 2);")
	for _, err = range rows.Batches() {
		break
	}
	require.ErrorContains(t, err, "is wrong")
}

func TestHalfOfSecurityDoesNotStart(t *testing.T) {
	t.Parallel()
	s := secure(t)
	for want, flags := range map[string][]string{
		"not a loopback address": append(s.tlsFlags(), "--listen=0.0.0.0:0"),
		"--users needs TLS":      {"--users", s.users},
		"go together":            {"--tls-cert", s.files.Certificate},
		"unknown authority":      append(s.tlsFlags(), "--tls-ca", secure(t).files.CA),
		"the sandbox's broker":   append(s.tlsFlags(), "--users", s.users, "--kafka-listen=0.0.0.0:0"),
	} {
		outcome := sluicetest.Run(t, "", append([]string{"standalone", "--listen=127.0.0.1:0", "--http-listen=127.0.0.1:0", "--kafka-listen=127.0.0.1:0"}, flags...)...)
		require.Equal(t, exitFailed, outcome.Code)
		require.Contains(t, outcome.Stderr, want)
	}
}
