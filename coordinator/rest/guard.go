package rest

import (
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"
)

// Refuse answers a request with a gRPC error, in the API's form.
func Refuse(w http.ResponseWriter, err error) { writeFailure(w, err) }

// Guard keeps web pages of other sites away from a server that their browser can reach.
//
// It refuses a request whose Origin is not the server's own. A page can also become the server's
// own origin by pointing its name at 127.0.0.1, so a server that listens on loopback, or is given
// names, answers only to localhost, to IP addresses and to those names.
func Guard(next http.Handler, listen *net.TCPAddr, names []string) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("X-Content-Type-Options", "nosniff")
		host := (&url.URL{Host: r.Host}).Hostname()
		named := func(name string) bool { return strings.EqualFold(name, strings.TrimSuffix(host, ".")) }
		switch origin := r.Header.Get("Origin"); {
		case (listen.IP.IsLoopback() || len(names) > 0) && net.ParseIP(host) == nil && !named("localhost") && !slices.ContainsFunc(names, named):
			writeFailure(w, failf(codeMisdirected, "this server does not answer to the name %q: use localhost, or start it with --http-host", host))
		case origin != "" && !strings.EqualFold(origin, "http://"+r.Host) && !strings.EqualFold(origin, "https://"+r.Host):
			writeFailure(w, failf(codeForbidden, "a page from %q may not use this server", origin))
		default:
			next.ServeHTTP(w, r)
		}
	})
}
