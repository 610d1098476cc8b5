package node

import (
	"context"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/http/pprof"
	"time"

	"google.golang.org/grpc/status"

	"github.com/sluice-sql/sluice/coordinator/console"
	"github.com/sluice-sql/sluice/coordinator/rest"
	"github.com/sluice-sql/sluice/internal/format/registry"
	"github.com/sluice-sql/sluice/internal/node/auth"
)

const (
	readyTimeout = 3 * time.Second

	liveRoute    = "GET /livez"
	readyRoute   = "GET /readyz"
	pprofRoute   = "GET /debug/pprof/"
	registryPath = "/schema-registry"
)

// newHTTPServer speaks HTTP/1.1 and HTTP/2 on one port.
func newHTTPServer(handler http.Handler, config Config, ports *ports) *http.Server {
	if ports.http != nil {
		handler = rest.Guard(handler, ports.http.Addr().(*net.TCPAddr), config.HTTPHosts)
	}
	server := &http.Server{
		Handler: handler, Protocols: &http.Protocols{},
		ReadHeaderTimeout: 10 * time.Second, IdleTimeout: 5 * time.Minute,
		ErrorLog: slog.NewLogLogger(config.Logger.Handler(), slog.LevelWarn),
	}
	server.Protocols.SetHTTP1(true)
	server.Protocols.SetHTTP2(true)
	server.Protocols.SetUnencryptedHTTP2(true)
	return server
}

// mount adds the node's HTTP routes.
func (n *Node) mount(config Config, ports *ports) {
	if n.Coordinator != nil {
		n.Mux.Handle("/", rest.New(ports.self))
		n.Mux.Handle(console.Path, console.New(ports.sdk))
		if ports.http != nil {
			n.ConsoleURL = n.url(config, console.Path)
		}
	}
	n.Mux.HandleFunc(liveRoute, func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "live") })
	n.Mux.HandleFunc(readyRoute, func(w http.ResponseWriter, r *http.Request) {
		ctx, cancel := context.WithTimeout(r.Context(), readyTimeout)
		defer cancel()
		if err := n.Ready(ctx); err != nil {
			reason := "not ready"
			if n.admit(r, auth.Read) == nil {
				reason = status.Convert(err).Message()
			}
			http.Error(w, reason, http.StatusServiceUnavailable)
			return
		}
		fmt.Fprintln(w, "ready")
	})
	n.Mux.Handle("GET /metrics", n.metricsHandler(config))
	if config.Pprof {
		n.Mux.HandleFunc(pprofRoute, pprof.Index)
		n.Mux.HandleFunc(pprofRoute+"profile", pprof.Profile)
		n.Mux.HandleFunc(pprofRoute+"trace", pprof.Trace)
	}
}

func (n *Node) embedRegistry(config Config) registry.Client {
	schemas := registry.NewMemory()
	n.Mux.Handle(registryPath+"/", http.StripPrefix(registryPath, registry.Handler(schemas)))
	n.RegistryURL = n.url(config, registryPath)
	return schemas
}

func (n *Node) url(config Config, path string) string {
	if config.TLS != nil {
		return "https://" + n.HTTPAddress + path
	}
	return "http://" + n.HTTPAddress + path
}
