package interop_test

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sluice-sql/sluice/client"
	"github.com/sluice-sql/sluice/standalone"
	"github.com/sluice-sql/sluice/test/sluicetest"
)

var postgresClients = sync.OnceValues(exec.Command("../../scripts/postgres-clients").Output)

// startShop returns the folder of the clients, and the PostgreSQL address of a server that has a few rows.
func startShop(t *testing.T) (clients, address string) {
	requireClients(t)
	dir, err := postgresClients()
	require.NoError(t, err, "run scripts/postgres-clients to see why")
	server := sluicetest.Start(t, func(c *standalone.Config) { c.PostgresListen = "127.0.0.1:0" })
	c := sluicetest.Connect(t, server.Address)
	sluicetest.Exec(t, c, `
		CREATE TABLE deliveries (sku STRING PRIMARY KEY, qty BIGINT) WITH (KAFKA_TOPIC = 'deliveries', VALUE_FORMAT = 'JSON', PARTITIONS = 1);
		CREATE TABLE stock AS SELECT * FROM deliveries;
		CREATE STREAM sales (id INT KEY, sku STRING, price DECIMAL(9, 2), sold TIMESTAMP, tags ARRAY<STRING>)
			WITH (KAFKA_TOPIC = 'sales', VALUE_FORMAT = 'JSON', PARTITIONS = 1);
		CREATE VIEW cheap AS SELECT id, price FROM sales WHERE price < 5;
		INSERT INTO deliveries VALUES ('cup', 3);
		INSERT INTO sales VALUES (1, 'cup', 12.5, '2031-04-05T06:07:08', ARRAY['gift']), (2, 'pot', 3, '2031-04-05T06:07:08', NULL);`)
	sluicetest.Eventually(t, func() error {
		for _, err := range client.Select[int](t.Context(), c, "SELECT qty FROM stock") {
			return err
		}
		return fmt.Errorf("the table is still empty")
	})
	return strings.TrimSpace(string(dir)), server.PostgresAddress
}

func TestPsql(t *testing.T) {
	clients, address := startShop(t)
	psql := func(args ...string) (string, error) {
		output, err := run(t, filepath.Join(clients, "bin/psql"), append([]string{"-X", "postgres://ann@" + address + "/sluice"}, args...)...)
		return strings.Join(strings.Fields(output), " "), err
	}
	for command, parts := range map[string][]string{
		`\dt`:         {"public | DELIVERIES | table | ann", "public | SALES | table | ann", "public | STOCK | table | ann"},
		`\dt+ sal*`:   {"Stream on the topic sales (1 row)"},
		`\d`:          {"public | CHEAP | view | ann"},
		`\d stock`:    {`Table "public.STOCK"`, "SKU | text | | not null | QTY | bigint | | |", `"STOCK_pkey" PRIMARY KEY, btree ("SKU")`},
		`\d+ "SALES"`: {"PRICE | numeric(9,2) |", "SOLD | timestamp with time zone |", "ARRAY<STRING>"},
		`\d+ cheap`:   {`View "public.CHEAP"`, "WHERE PRICE < 5"},
		`\di`:         {"STOCK_pkey | index | ann | STOCK"},
		`\dn`:         {"public | ann (1 row)"},
		`\l`:          {"sluice | ann | UTF8"},
		`\du`:         {"ann"},
		`\df`:         {"(0 rows)"},

		"SELECT * FROM sales WHERE id = 1":           {`1 | cup | 12.50 | 2031-04-05 06:07:08+00 | ["gift"] (1 row)`},
		"DESCRIBE stock":                             {"QTY | BIGINT"},
		"INSERT INTO sales (id) VALUES (3), (4)":     {"INSERT 0 2"},
		"COPY (SELECT * FROM stock) TO STDOUT":       {"cup 3"},
		"SELECT sku FROM stock EMIT CHANGES LIMIT 1": {"cup | f (1 row)"},
	} {
		output, err := psql("-c", command)
		require.NoError(t, err, "%s: %s", command, output)
		for _, part := range parts {
			require.Contains(t, output, part, command)
		}
	}

	output, err := psql("-At", "-v", "FETCH_COUNT=1", "-c", "SET 'auto.offset.reset' = 'earliest'", "-c", "SELECT id FROM sales EMIT CHANGES LIMIT 2")
	require.NoError(t, err, output)
	require.Equal(t, "SET 1 2", output)
	output, err = psql("-c", "SELECT nope FROM sales")
	require.Error(t, err)
	require.Contains(t, output, "LINE 1: SELECT nope FROM sales ^")
}

func TestPsycopgAndPandas(t *testing.T) {
	clients, address := startShop(t)
	output, err := run(t, filepath.Join(clients, "bin/python"), "testdata/postgres/client.py", "postgres://ann@"+address+"/sluice")
	require.NoError(t, err, output)
	require.Equal(t, "done\n", output)
}

func TestJDBC(t *testing.T) {
	clients, address := startShop(t)
	output, err := run(t, "java", "-cp", filepath.Join(clients, "jdbc.jar"), "testdata/postgres/Client.java", "jdbc:postgresql://"+address+"/sluice?user=ann")
	require.NoError(t, err, output)
	require.True(t, strings.HasSuffix(output, "done\n"), output)
}
