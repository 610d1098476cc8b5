package sqltest_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/sluice-sql/sluice/cli/sqltest"
)

const (
	declare = "CREATE STREAM s (n INT) WITH (KAFKA_TOPIC='s', VALUE_FORMAT='JSON');"
	derive  = "CREATE STREAM o AS SELECT n * 2 AS n FROM s WHERE n > 0;"
)

func TestThreeFiles(t *testing.T) {
	const (
		sql     = "SET CLI COLUMN-WIDTH 20\r\nset cli wrap off; " + declare + "\n" + derive
		inputs  = `{"inputs": [{"topic": "s", "timestamp": 7, "value": {"n": 0}}, {"topic": "s", "timestamp": 8, "value": {"n": 2}}]}`
		outputs = `{"outputs": [{"topic": "O", "timestamp": 8, "value": {"N": 4}}]}`
	)
	for _, c := range []struct{ sql, inputs, outputs, want string }{
		{sql, inputs, outputs, "<nil>"},
		{sql, "\ufeff" + inputs, outputs + "\r\n", "<nil>"},
		{sql + "INSERT INTO s (ROWTIME, n) VALUES (8, 2);", "", outputs, "<nil>"},
		{sql, inputs, strings.Replace(outputs, "4", "5", 1), "differs in value.N"},
		{sql, inputs, `{"outputs": []}`, "record 1 is not expected"},
		{sql, "", `{"outputs": []}`, "asserts nothing"},
		{sql, inputs, `{}`, `out.json should hold {"outputs": [...]}`},
		{sql, strings.Replace(inputs, "7", "7.0", 1), outputs, "timestamp must be a whole number"},
		{sql, outputs, inputs, `in.json should hold {"inputs": [...]}`},
		{sql + "\nSET CLI WRAP SOMETIMES", inputs, outputs, "ON or OFF"},
	} {
		dir := t.TempDir()
		write := func(name, text string) string {
			if text == "" {
				return ""
			}
			if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
				t.Fatal(err)
			}
			return filepath.Join(dir, name)
		}
		files := sqltest.Files{SQL: write("test.sql", c.sql), Input: write("in.json", c.inputs), Output: write("out.json", c.outputs)}
		results := slices.Collect(sqltest.RunFiles(t.Context(), files, sqltest.Options{}))
		if len(results) != 1 || !strings.Contains(fmt.Sprint(results[0].Err), c.want) {
			t.Errorf("%+v: got %v", c, results)
		}
	}
}

func TestAFileThatAssertsNothingFails(t *testing.T) {
	jsonCase := func(rest string, statements ...string) string {
		return fmt.Sprintf(`{"tests": [{"name": "n", "statements": [%q]%s}]}`, strings.Join(statements, " "), rest)
	}
	const rejected = `, "inputs": [{"topic": "s", "value": {"n": 0}}]`
	for _, c := range []struct{ name, text, want string }{
		{"a.sql", declare + derive + "INSERT INTO s VALUES (1); -- ASSERT", "asserts nothing"},
		{"a.sql", "--@test: empty\n", "asserts nothing"},
		{"a.sql", "--@test: runs\n" + declare + "\n--@test: asserts\n" + declare + "ASSERT STREAM s (n INT);", "<nil>"},
		{"a.json", jsonCase(`, "outputs": []`, declare, derive), "asserts nothing"},
		{"a.json", jsonCase(rejected, declare), "asserts nothing"},
		{"a.json", jsonCase(rejected, declare, derive), "<nil>"},
	} {
		if err := runText(t, c.name, c.text)[0].Err; !strings.Contains(fmt.Sprint(err), c.want) {
			t.Errorf("%s: got %v, want %s", c.text, err, c.want)
		}
	}
}
