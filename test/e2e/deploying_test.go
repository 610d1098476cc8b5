package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/sluice-sql/sluice/test/sluicetest"
)

// deployingGuide has files and commands, where other pages have statements.
const deployingGuide = root + "/docs/deploying.md"

var guideBlock = regexp.MustCompile("(?ms)^```(?:sql|console)\n((?:-- (\\S+)\n)?.*?)^```")

// The guide's files, named in their first lines, are written and its commands run, in order. Each must succeed and print the lines
// that follow it, among others. In those, "..." stands for any text.
func TestTheDeployingGuide(t *testing.T) {
	t.Parallel()
	page, err := os.ReadFile(deployingGuide)
	must(t, err)
	dir, server := t.TempDir(), sluicetest.Start(t)
	run := func(command, lines string) {
		cmd := exec.CommandContext(t.Context(), "sh", "-c", command)
		cmd.Dir, cmd.Env = dir, []string{
			"PATH=" + filepath.Dir(sluicetest.Binary(t)) + string(os.PathListSeparator) + os.Getenv("PATH"), "SLUICE_SERVER=" + server.Address,
		}
		output, err := cmd.CombinedOutput()
		want := "(?ms)"
		for line := range strings.Lines(lines) {
			want += "^" + strings.ReplaceAll(regexp.QuoteMeta(line), `\.\.\.`, ".*") + ".*"
		}
		if err != nil || !regexp.MustCompile(want).Match(output) {
			t.Fatalf("$ %s\n%s%v\nwant:\n%s", command, output, err, lines)
		}
	}
	run("git init && git config user.name test && git config user.email test@example.com", "")
	blocks := guideBlock.FindAllStringSubmatch(string(page), -1)
	if fences := strings.Count(string(page), "```"); len(blocks) == 0 || fences != 2*len(blocks) {
		t.Fatalf("the guide has %d blocks, of which %d are files or commands", fences/2, len(blocks))
	}
	for _, block := range blocks {
		if text, name := block[1], block[2]; name != "" {
			must(t, os.MkdirAll(filepath.Join(dir, filepath.Dir(name)), 0o700))
			must(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
			continue
		}
		for _, step := range regexp.MustCompile(`(?m)^\$ `).Split(block[1], -1)[1:] {
			command, lines, _ := strings.Cut(step, "\n")
			run(command, lines)
		}
	}
}
