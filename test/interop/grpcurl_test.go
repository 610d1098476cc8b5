package interop_test

import (
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/sluice-sql/sluice/coordinator"
	"github.com/sluice-sql/sluice/standalone"
	"github.com/sluice-sql/sluice/standalone/node"
	"github.com/sluice-sql/sluice/test/sluicetest"
)

var (
	// A command goes on after a backslash. The comments below it quote parts of its output.
	command = regexp.MustCompile(`(?m)^[ \t]*(?:\$ )?(grpcurl (?:.*\\\n)*.*)\n((?:[ \t]*#.*\n)*)`)
	// mention also finds the commands that are not at the start of a line.
	mention = regexp.MustCompile(`grpcurl +-`)
	address = regexp.MustCompile(`(?:127\.0\.0\.1|localhost):74\d\d`)
)

// Each page runs in order on a sandbox of its own. Port 7400 stands for that sandbox,
// and each other one for a coordinator that has joined it.
func TestGrpcurlInTheDocs(t *testing.T) {
	requireClients(t)
	root, total := os.DirFS("../.."), 0
	for _, pattern := range []string{"*.md", "docs/*.md", "docs/*/*.md"} {
		pages, _ := fs.Glob(root, pattern)
		for _, page := range pages {
			text, err := fs.ReadFile(root, page)
			if err != nil {
				t.Fatal(err)
			}
			commands := command.FindAllStringSubmatch(string(text), -1)
			if len(commands) != len(mention.FindAll(text, -1)) {
				t.Errorf("%s has a grpcurl command that does not start a line, and so cannot be run", page)
			}
			if total += len(commands); len(commands) > 0 {
				t.Run(page, func(t *testing.T) { runPage(t, commands) })
			}
		}
	}
	if total == 0 {
		t.Error("no command was found")
	}
}

func runPage(t *testing.T, commands [][]string) {
	server := sluicetest.Start(t, func(config *standalone.Config) { config.Coordinator.ElectionTimeout = time.Second })
	actual := map[string]string{}
	for _, c := range commands {
		named := address.FindAllString(c[1], -1)
		if len(named) == 0 {
			t.Fatalf("the command names no address that this test can replace: %s", c[1])
		}
		for _, written := range named {
			if strings.HasSuffix(written, ":7400") {
				actual[written] = server.Address
			} else if actual[written] == "" {
				actual[written] = join(t, server)
			}
		}
	}
	for _, c := range commands {
		line := address.ReplaceAllStringFunc(c[1], func(written string) string { return actual[written] })
		attempt := func() error { return check(t, line, c[2]) }
		// A query may be ahead of the rows that it is to show. Anything else runs once.
		if strings.HasSuffix(line, "/Query") && !strings.Contains(c[2], "ERROR") {
			sluicetest.Eventually(t, attempt)
		} else if err := attempt(); err != nil {
			t.Fatal(err)
		}
	}
}

// check runs a command, which must fail if, and only if, its comments show an error. Spaces do not count.
func check(t *testing.T, line, comments string) error {
	output, err := run(t, "sh", "-c", "exec "+line)
	if (err != nil) != strings.Contains(comments, "ERROR") {
		return fmt.Errorf("%s: %v\n%s", line, err, output)
	}
	squeeze := func(text string) string { return strings.Join(strings.Fields(text), "") }
	for comment := range strings.Lines(comments) {
		if quoted := strings.TrimPrefix(squeeze(comment), "#"); !strings.Contains(squeeze(output), quoted) {
			return fmt.Errorf("%s\nshould print %s\n%s", line, quoted, output)
		}
	}
	return nil
}

func join(t *testing.T, server *standalone.Server) string {
	config := node.Config{Listen: "127.0.0.1:0", Logger: slog.New(slog.DiscardHandler)}
	config.Kafka.Brokers = []string{server.Kafka}
	n, err := node.Start(config, node.Roles{Coordinator: &coordinator.Config{Join: []string{server.Address}}})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = n.Stop() })
	sluicetest.Eventually(t, func() error { return n.Ready(t.Context()) })
	return n.Address
}
