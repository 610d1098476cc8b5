package node

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sluice-sql/sluice/coordinator"
	"github.com/sluice-sql/sluice/internal/node/auth"
	"github.com/sluice-sql/sluice/internal/node/certs"
	"github.com/sluice-sql/sluice/worker"
)

// This is the check of Start, short of opening the port.
func TestOnlyASecuredNodeMayLeaveLoopback(t *testing.T) {
	coordinating, working := Roles{Coordinator: &coordinator.Config{}}, Roles{Worker: &worker.Config{}}
	for name, c := range map[string]struct {
		config  Config
		roles   Roles
		allowed bool
	}{
		"a plain coordinator":              {Config{}, coordinating, false},
		"a plain worker":                   {Config{}, working, false},
		"a coordinator with TLS alone":     {Config{TLS: &certs.Identity{}}, coordinating, false},
		"a coordinator with TLS and users": {Config{TLS: &certs.Identity{}, Users: &auth.Users{}}, coordinating, true},
		"a worker that admits only nodes":  {Config{TLS: &certs.Identity{}}, working, true},
		"--insecure":                       {Config{Insecure: true}, coordinating, true},
	} {
		guard, err := newGuard(c.config, c.roles)
		require.NoError(t, err, name)
		for address, loopback := range map[string]bool{"127.0.0.1:7400": true, "[::1]:7400": true, ":7400": false, "0.0.0.0:7400": false, "192.0.2.1:7400": false} {
			_, err := checkAddress(address, c.config.mayLeaveLoopback(guard))
			require.Equal(t, loopback || c.allowed, err == nil, "%s on %s: %v", name, address, err)
		}
	}
}
