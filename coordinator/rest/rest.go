// Package rest serves ksqlDB's REST API as a thin layer over Sluice's gRPC services.
//
// Every request becomes gRPC calls that carry its Authorization header as metadata, so the
// package decides nothing about who may do what. Serve the handler of [New] behind [Guard].
// Both are safe to share. Replies keep ksqlDB's order of fields, since clients match on prefixes.
package rest

import (
	"net/http"
	"strings"

	"google.golang.org/grpc"
	health "google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/metadata"

	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

type server struct {
	sql    pb.SluiceServiceClient
	admin  pb.AdminServiceClient
	health health.HealthClient
}

// Endpoint answers a request, whose context passes its credentials on to gRPC calls.
// It returns an error only if it has written nothing.
type Endpoint func(http.ResponseWriter, *http.Request) error

// New returns the API of the coordinator at the other end of conn.
func New(conn grpc.ClientConnInterface) http.Handler {
	s := &server{pb.NewSluiceServiceClient(conn), pb.NewAdminServiceClient(conn), health.NewHealthClient(conn)}
	mux := http.NewServeMux()
	for pattern, serve := range map[string]Endpoint{
		"POST /ksql":                    s.execute,
		"POST /query":                   s.query,
		"POST /query-stream":            s.queryStream,
		"POST /close-query":             s.closeQuery,
		"POST /inserts-stream":          s.insertsStream,
		"GET /ws/query":                 s.socketQuery,
		"GET /info":                     Document(s.info),
		"GET /healthcheck":              Document(s.healthcheck),
		"GET /status":                   Document(s.statuses),
		"GET /status/{id...}":           Document(s.status),
		"GET /clusterStatus":            Document(s.clusterStatus),
		"GET /is_valid_property/{name}": Document(s.isValidProperty),
		"GET /v1/metadata":              Document(s.metadata),
		"GET /v1/metadata/id":           Document(s.metadataID),
	} {
		method, path, _ := strings.Cut(pattern, " ")
		mux.Handle(pattern, serve)
		mux.Handle(path, onlyMethod(method))
	}
	mux.Handle("GET /{$}", http.RedirectHandler("/info", http.StatusTemporaryRedirect))
	mux.Handle("/", Endpoint(func(_ http.ResponseWriter, r *http.Request) error {
		return failf(codeNotFound, "there is no endpoint %s", r.URL.Path)
	}))
	return mux
}

func (e Endpoint) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	ctx := r.Context()
	for _, credentials := range r.Header.Values("Authorization") {
		if strings.ContainsFunc(credentials, func(c rune) bool { return c < ' ' || c > '~' }) {
			writeFailure(w, failf(codeUnauthenticated, "the Authorization header must be printable ASCII"))
			return
		}
		ctx = metadata.AppendToOutgoingContext(ctx, "authorization", credentials)
	}
	if err := e(w, r.WithContext(ctx)); err != nil {
		writeFailure(w, err)
	}
}

func onlyMethod(method string) Endpoint {
	return func(w http.ResponseWriter, r *http.Request) error {
		w.Header().Set("Allow", method)
		return failf(codeWrongMethod, "%s takes %s, not %s", r.URL.Path, method, r.Method)
	}
}

// Document makes an endpoint of a function whose whole reply is one JSON value.
func Document(answer func(*http.Request) (any, error)) Endpoint {
	return func(w http.ResponseWriter, r *http.Request) error {
		media, err := negotiate(r, mediaJSON, mediaV1)
		if err != nil {
			return err
		}
		reply, err := answer(r)
		if err == nil {
			writeJSON(w, http.StatusOK, media, reply)
		}
		return err
	}
}
