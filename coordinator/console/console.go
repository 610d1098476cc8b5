// Package console is the web console: the files in web, which browsers run as they are, and the three
// routes that they call. web/types.d.ts mirrors the replies, which are not a public API.
//
// Serve the handler of [New], which is safe to share, only to callers with the role read. It runs
// statements with the credentials of their request, so the gRPC services decide who may do more.
package console

import (
	"context"
	"embed"
	"io/fs"
	"net/http"
	"strings"

	"github.com/sluice-sql/sluice/client"
	"github.com/sluice-sql/sluice/coordinator/rest"
)

// Path is where the console is served.
const Path = "/ui/"

// policy allows the console's own files and routes and nothing else. Trusted Types with no
// policy make the browser refuse any string that a script would have it parse as HTML.
const policy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"

//go:embed web/*.html web/*.css web/*.js web/*.svg
var files embed.FS

type console struct {
	client *client.Client
	log    func(context.Context) ([][]byte, error)
}

// New returns the console of the coordinator that c calls, which must have no credentials of its
// own. The function log returns the latest entries of the processing log.
func New(c *client.Client, log func(context.Context) ([][]byte, error)) http.Handler {
	web, _ := fs.Sub(files, "web")
	s, mux := &console{c, log}, http.NewServeMux()
	mux.Handle("GET "+Path, http.StripPrefix(strings.TrimSuffix(Path, "/"), http.FileServerFS(web)))
	mux.Handle("GET "+Path+"api/overview", rest.Document(s.overview))
	mux.Handle("GET "+Path+"api/errors", rest.Document(s.recentErrors))
	mux.Handle("POST "+Path+"api/run", rest.Endpoint(s.run))
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Security-Policy", policy)
		w.Header().Set("Cross-Origin-Opener-Policy", "same-origin")
		w.Header().Set("Cross-Origin-Resource-Policy", "same-origin")
		w.Header().Set("Cache-Control", "no-store")
		mux.ServeHTTP(w, r)
	})
}
