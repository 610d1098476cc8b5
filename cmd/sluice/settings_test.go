package main

import (
	"flag"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/stretchr/testify/require"

	"github.com/sluice-sql/sluice/internal/node/settings"
)

var update = flag.Bool("update", false, "rewrite the table in docs/configuration.md")

func TestTheReferenceIsCurrent(t *testing.T) {
	const path = "../../docs/configuration.md"
	page, err := os.ReadFile(path)
	require.NoError(t, err)
	prose, _, _ := strings.Cut(string(page), "| Setting |")
	current := prose + settings.Reference(rootCommand())
	if *update {
		require.NoError(t, os.WriteFile(path, []byte(current), 0o644))
		return
	}
	require.Equal(t, current, string(page), "run go test ./cmd/sluice -run Reference -update")
}

// configure returns the worker command as it would start with a file and flags.
func configure(t *testing.T, file string, flags ...string) (*cobra.Command, error) {
	path := filepath.Join(t.TempDir(), "sluice.properties")
	require.NoError(t, os.WriteFile(path, []byte(file), 0o600))
	t.Setenv("SLUICE_CONFIG", path)
	root := rootCommand()
	worker, _, err := root.Find([]string{"worker"})
	require.NoError(t, err)
	worker.RunE = func(*cobra.Command, []string) error { return nil }
	root.SetArgs(append([]string{"worker"}, flags...))
	return worker, root.Execute()
}

func TestFlagsWinOverTheEnvironmentAndThatOverTheFile(t *testing.T) {
	t.Setenv("SLUICE_ZONE", "environment")
	t.Setenv("SLUICE_SERVICE_ID", "environment")
	t.Setenv("SLUICE_PORT", "tcp://127.0.0.1:7400")
	worker, err := configure(t, "\uFEFF# shared\r\nzone=file\r\nservice-id=file\r\n\r\njoin = a:1, b:2 \r\nmemory: 2GiB\r\npprof=true\r\nstandbys=2\r\n", "--zone=flag")
	require.NoError(t, err)
	for name, want := range map[string]string{"zone": "flag", "service-id": "environment", "join": "[a:1,b:2]", "memory": "2.0 GiB", "pprof": "true"} {
		require.Equal(t, want, worker.Flag(name).Value.String())
	}
}

func TestAMistakenSettingIsRefusedWithTheNearest(t *testing.T) {
	for file, want := range map[string]string{
		"data.dir=x":  `no setting "data.dir": did you mean data-dir?`,
		"execute=x":   `no setting "execute"`,
		"memory=lots": "sluice.properties: memory: invalid argument",
	} {
		_, err := configure(t, file)
		require.ErrorContains(t, err, want)
	}
	_, err := configure(t, "", "--jion=a:1")
	require.ErrorContains(t, err, "did you mean --join?")
	t.Setenv("SLUICE_TLS_CRET", "x")
	_, err = configure(t, "")
	require.ErrorContains(t, err, "did you mean SLUICE_TLS_CERT?")
}
