// Package console is the web console: the files in web, which browsers run as they are, and the
// routes that they call. web/types.d.ts mirrors the replies, which are not a public API.
//
// Serve the handler of [New], which is safe to share, only to callers with the role read. It runs
// statements with the credentials of their request, so the gRPC services decide who may do more.
package console

import (
	"embed"
	"io/fs"
	"net/http"
	"strings"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/sluice-sql/sluice/client"
	"github.com/sluice-sql/sluice/coordinator/rest"
)

// Path is where the console is served.
const Path = "/ui/"

// policy allows the console's own files and routes and nothing else. Trusted Types with no
// policy make the browser refuse any string that a script would have it parse as HTML.
const policy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"

//go:embed web/*.html web/*.css web/*.js web/*.svg web/*.txt
var files embed.FS

//go:embed signin.html
var signInPage []byte

type console struct{ client *client.Client }

// New returns the console of the coordinator that c calls, which must have no credentials of its own.
func New(c *client.Client) http.Handler {
	web, _ := fs.Sub(files, "web")
	s, mux := &console{c}, http.NewServeMux()
	mux.Handle("GET "+Path, http.StripPrefix(strings.TrimSuffix(Path, "/"), http.FileServerFS(web)))
	mux.Handle("GET "+Path+"api/about", rest.Document(s.about))
	mux.Handle("GET "+Path+"api/overview", rest.Document(s.overview))
	mux.Handle("GET "+Path+"api/missed-keys", rest.Document(s.missedKeys))
	mux.Handle("GET "+Path+"api/run", rest.Endpoint(s.run))
	mux.Handle("POST "+Path+"api/complete", rest.Endpoint(s.complete))
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Security-Policy", policy)
		w.Header().Set("Cross-Origin-Opener-Policy", "same-origin")
		w.Header().Set("Cross-Origin-Resource-Policy", "same-origin")
		w.Header().Set("Cache-Control", "no-store")
		mux.ServeHTTP(w, r)
	})
}

// IsPage reports whether a request is for the console's page, so that a person will read the reply.
func IsPage(r *http.Request) bool { return r.URL.Path == Path || r.URL.Path+"/" == Path }

// Refuse answers such a request with a gRPC error. A browser shows the reply once its user gives up signing in.
func Refuse(w http.ResponseWriter, err error) {
	if status.Code(err) != codes.Unauthenticated {
		http.Error(w, "Sluice cannot sign you in now: "+status.Convert(err).Message(), http.StatusServiceUnavailable)
		return
	}
	w.Header().Set("WWW-Authenticate", rest.Challenge)
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	// The page has its style within it, since the console's files need a user too.
	w.Header().Set("Content-Security-Policy", "default-src 'none'; style-src 'unsafe-inline'; frame-ancestors 'none'")
	w.WriteHeader(http.StatusUnauthorized)
	_, _ = w.Write(signInPage)
}
