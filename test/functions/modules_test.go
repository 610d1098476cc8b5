package functions

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sluice-sql/sluice/client"
)

const examples = "../../examples/functions"

// modules is the two modules of one language: the example, and the tests' own.
type modules struct{ functions, probes []byte }

var buildGo = sync.OnceValues(func() (modules, error) {
	dir, err := os.MkdirTemp("", "sluice-modules")
	if err != nil {
		return modules{}, err
	}
	defer os.RemoveAll(dir)
	for name, source := range map[string]string{"functions.wasm": examples + "/go", "probes.wasm": "./testdata/go"} {
		build := exec.Command("go", "build", "-buildmode=c-shared", "-o", filepath.Join(dir, name), source)
		build.Env = append(os.Environ(), "GOOS=wasip1", "GOARCH=wasm")
		if output, err := build.CombinedOutput(); err != nil {
			return modules{}, fmt.Errorf("%w\n%s", err, output)
		}
	}
	return readModules(dir)
})

func readModules(dir string) (m modules, err error) {
	if m.functions, err = os.ReadFile(filepath.Join(dir, "functions.wasm")); err == nil {
		m.probes, err = os.ReadFile(filepath.Join(dir, "probes.wasm"))
	}
	return m, err
}

func languages(t testing.TB) map[string]modules {
	built, err := buildGo()
	require.NoError(t, err)
	all := map[string]modules{"go": built}
	if dir := os.Getenv("SLUICE_TEST_RUST"); dir != "" {
		all["rust"], err = readModules(dir)
		require.NoError(t, err)
	}
	return all
}

func inEachLanguage(t *testing.T, test func(*testing.T, modules)) {
	for language, m := range languages(t) {
		t.Run(language, func(t *testing.T) { test(t, m) })
	}
}

func read(t testing.TB, path string) string {
	text, err := os.ReadFile(path)
	require.NoError(t, err)
	return string(text)
}

// declarations creates the functions of both modules.
func declarations(t testing.TB) string {
	return read(t, examples+"/functions.sql") + read(t, "testdata/declare.sql")
}

// save writes a script with the modules beside it, and returns its path.
func (m modules) save(t *testing.T, script string) string {
	dir := t.TempDir()
	for name, content := range map[string][]byte{
		"functions.wasm": m.functions, "probes.wasm": m.probes, "functions.sql": []byte(declarations(t)), "script.sql": []byte(script),
	} {
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), content, 0o600))
	}
	return filepath.Join(dir, "script.sql")
}

// attach has the SDK send the modules.
func (m modules) attach(ctx context.Context) context.Context {
	return client.WithModule(client.WithModule(ctx, "functions.wasm", m.functions), "probes.wasm", m.probes)
}

func saveBeside(t *testing.T, script, name string, code []byte) {
	require.NoError(t, os.WriteFile(filepath.Join(filepath.Dir(script), name), code, 0o600))
}
