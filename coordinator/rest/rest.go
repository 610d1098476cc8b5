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

// endpoint answers a request. It returns an error only if it has written nothing.
type endpoint func(http.ResponseWriter, *http.Request) error

// New returns the API of the coordinator at the other end of conn.
func New(conn grpc.ClientConnInterface) http.Handler {
	s := &server{pb.NewSluiceServiceClient(conn), pb.NewAdminServiceClient(conn), health.NewHealthClient(conn)}
	mux := http.NewServeMux()
	for pattern, serve := range map[string]endpoint{
		"POST /ksql":                    s.execute,
		"POST /query":                   s.query,
		"POST /query-stream":            s.queryStream,
		"POST /close-query":             s.closeQuery,
		"POST /inserts-stream":          s.insertsStream,
		"GET /ws/query":                 s.socketQuery,
		"GET /info":                     document(s.info),
		"GET /healthcheck":              document(s.healthcheck),
		"GET /status":                   document(s.statuses),
		"GET /status/{id...}":           document(s.status),
		"GET /clusterStatus":            document(s.clusterStatus),
		"GET /is_valid_property/{name}": document(s.isValidProperty),
		"GET /v1/metadata":              document(s.metadata),
		"GET /v1/metadata/id":           document(s.metadataID),
	} {
		method, path, _ := strings.Cut(pattern, " ")
		mux.Handle(pattern, serve)
		mux.Handle(path, onlyMethod(method))
	}
	mux.Handle("GET /{$}", http.RedirectHandler("/info", http.StatusTemporaryRedirect))
	mux.Handle("/", endpoint(func(_ http.ResponseWriter, r *http.Request) error {
		return failf(codeNotFound, "there is no endpoint %s", r.URL.Path)
	}))
	return mux
}

func (e endpoint) ServeHTTP(w http.ResponseWriter, r *http.Request) {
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

func onlyMethod(method string) endpoint {
	return func(w http.ResponseWriter, r *http.Request) error {
		w.Header().Set("Allow", method)
		return failf(codeWrongMethod, "%s takes %s, not %s", r.URL.Path, method, r.Method)
	}
}

// document makes an endpoint of a function whose whole reply is one JSON value.
func document(answer func(*http.Request) (any, error)) endpoint {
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
