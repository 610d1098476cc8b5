package interop_test

import (
	"context"
	"net"
	"os"
	"os/exec"
	"testing"
	"time"

	"github.com/sluice-sql/sluice/test/sluicetest"
)

func requireClients(t *testing.T) {
	t.Helper()
	if os.Getenv("SLUICE_TEST_CLIENTS") == "" {
		t.Skip("needs Node, grpcurl and Chromium: run make test-clients")
	}
}

// run returns what a program has written to either stream.
func run(t *testing.T, program string, args ...string) (string, error) {
	ctx, cancel := context.WithTimeout(t.Context(), 5*time.Minute)
	defer cancel()
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.WaitDelay = time.Second
	output, err := cmd.CombinedOutput()
	return string(output), err
}

func TestNodeClient(t *testing.T) {
	requireClients(t)
	_, port, _ := net.SplitHostPort(sluicetest.Start(t).HTTPAddress)
	if output, err := run(t, "node", "testdata/node/client.js", port); err != nil || output != "done\n" {
		t.Fatalf("%v\n%s", err, output)
	}
}
