package functions

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sluice-sql/sluice/internal/eval/wasm/wasmtest"
	"github.com/sluice-sql/sluice/test/sluicetest"
)

// constant is a module whose function gives n.
func constant(n byte) []byte {
	return wasmtest.Module{Result: "INTEGER", Response: []byte{0, 0, 0, 0, 0, n, 0, 0, 0, 0, 0, 0, 0}}.Code()
}

const pipeline = `
CREATE STREAM o AS SELECT k, f() AS n FROM s;
CREATE STREAM s (k INT KEY, text STRING) WITH (KAFKA_TOPIC = 's', FORMAT = 'JSON', PARTITIONS = 1);
CREATE FUNCTION f() RETURNS INT LANGUAGE WASM FROM 'f.wasm';`

func TestApplyMovesAQueryToANewModule(t *testing.T) {
	address := sluicetest.Start(t).Address
	c, path := sluicetest.Connect(t, address), modules{}.save(t, pipeline)
	saveBeside(t, path, "f.wasm", constant(1))
	sluice(t, "apply", "--server", address, "--wait", path)
	sluicetest.Exec(t, c, "INSERT INTO s VALUES (1, '')")
	await(t, c, "SELECT * FROM o", "[1 1]")
	sluice(t, "apply", "--server", address, "--dry-run", path)

	saveBeside(t, path, "f.wasm", constant(2))
	sluice(t, "apply", "--server", address, "--wait", path)
	sluicetest.Exec(t, c, "INSERT INTO s VALUES (2, '')")
	await(t, c, "SELECT * FROM o", "[1 1]", "[2 2]")

	saveBeside(t, path, "script.sql", []byte(strings.Split(pipeline, "\n")[2]))
	sluice(t, "apply", "--server", address, "--prune", path)
	_, err := c.Exec(t.Context(), "DESCRIBE FUNCTION f")
	require.ErrorContains(t, err, "no function named F")
}

func TestAHeadlessServerReadsModulesBesideItsFile(t *testing.T) {
	path := modules{}.save(t, pipeline)
	saveBeside(t, path, "f.wasm", constant(7))
	server := sluicetest.Serve(t, "standalone", "--queries-file", path)
	await(t, sluicetest.Connect(t, server.Address), "SELECT f()", "[7]")
}
