package node

import (
	"errors"
	"net"
	"net/http"
	"strings"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"

	"github.com/sluice-sql/sluice/coordinator/console"
	"github.com/sluice-sql/sluice/coordinator/rest"
	"github.com/sluice-sql/sluice/internal/node/auth"
)

// newGuard gives strangers no role if there are users, or if TLS leaves them nothing to come for.
func newGuard(config Config, roles Roles) (*auth.Guard, error) {
	guard := &auth.Guard{Users: config.Users}
	switch {
	case config.TLS == nil && config.Users != nil:
		return nil, errors.New("--users needs TLS, by which nodes know each other: sluice certs makes the files for --tls-ca, --tls-cert and --tls-key")
	case config.TLS == nil:
		guard.Anonymous = auth.Node
	case config.Users == nil && roles.Coordinator != nil:
		guard.Anonymous = auth.Admin
	}
	return guard, nil
}

func (c Config) mayLeaveLoopback(guard *auth.Guard) bool {
	return c.Insecure || guard.Anonymous == auth.Nobody
}

// dialOptions secure the connections to other nodes.
func (c Config) dialOptions() []grpc.DialOption {
	if c.TLS == nil {
		return nil
	}
	return []grpc.DialOption{grpc.WithTransportCredentials(credentials.NewTLS(c.TLS.ToNode()))}
}

func (c Config) serverCredentials(inner net.Listener) credentials.TransportCredentials {
	if c.TLS == nil {
		return insecure.NewCredentials()
	}
	return exceptInner{credentials.NewTLS(c.TLS.ForAll()), inner.Addr()}
}

// exceptInner leaves the connection in memory without TLS, and so without a node's identity.
type exceptInner struct {
	credentials.TransportCredentials
	inner net.Addr
}

func (c exceptInner) ServerHandshake(conn net.Conn) (net.Conn, credentials.AuthInfo, error) {
	if conn.LocalAddr().Network() == c.inner.Network() {
		return insecure.NewCredentials().ServerHandshake(conn)
	}
	return c.TransportCredentials.ServerHandshake(conn)
}

// authenticated stands before every HTTP route. The gRPC services behind the REST API may ask for more.
func (n *Node) authenticated(w http.ResponseWriter, r *http.Request) {
	switch err := n.admit(r, n.roleFor(r)); {
	case err == nil:
		n.Mux.ServeHTTP(w, r)
	case console.IsPage(r):
		console.Refuse(w, err)
	default:
		rest.Refuse(w, err)
	}
}

func (n *Node) admit(r *http.Request, role auth.Role) error {
	_, err := n.guard.Admit(r.Context(), r.Header.Values("Authorization"), role)
	return err
}

// roleFor goes by the route that will serve a request, however its path is spelled.
func (n *Node) roleFor(r *http.Request) auth.Role {
	switch _, route := n.Mux.Handler(r); {
	case route == liveRoute || route == readyRoute:
		return auth.Nobody
	case strings.HasPrefix(route, pprofRoute):
		return auth.Admin
	case route == registryPath+"/" && r.Method != http.MethodGet:
		return auth.Write
	default:
		return auth.Read
	}
}
