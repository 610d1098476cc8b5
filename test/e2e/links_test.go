package e2e

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// fileLink leaves out URLs and places within a page.
var fileLink = regexp.MustCompile(`\]\(([\w./-]+)(?:#[\w-]+)?\)`)

func TestLinksLeadToFilesAndTheReadmeHasEveryPage(t *testing.T) {
	pages, err := filepath.Glob(root + "/docs/*.md")
	must(t, err)
	readme := root + "/README.md"
	pages = append(pages, root+"/CONTRIBUTING.md", root+"/CHANGELOG.md")
	unlisted := slices.Clone(pages)
	for _, path := range append(pages, readme) {
		text, err := os.ReadFile(path)
		must(t, err)
		for _, link := range fileLink.FindAllStringSubmatch(string(text), -1) {
			target := filepath.Join(filepath.Dir(path), link[1])
			if _, err := os.Stat(target); err != nil {
				t.Errorf("%s: %v", path, err)
			}
			if path == readme {
				unlisted = slices.DeleteFunc(unlisted, func(page string) bool { return page == target })
			}
		}
	}
	if len(unlisted) > 0 {
		t.Errorf("the README does not link %s", strings.Join(unlisted, ", "))
	}
}
