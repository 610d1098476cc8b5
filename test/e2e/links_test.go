package e2e

import (
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

var (
	markdownLink = regexp.MustCompile(`\]\(([^)\s]+)\)`)
	// Code and scripts name a page by its path from the root.
	pagePath    = regexp.MustCompile(`\bdocs/[\w-]+\.md(#[\w-]+)?`)
	fencedCode  = regexp.MustCompile("(?ms)^ *```.*?^ *```")
	inlineCode  = regexp.MustCompile("`[^`\n]+`")
	heading     = regexp.MustCompile(`(?m)^#+ (.+)$`)
	punctuation = regexp.MustCompile(`[^\w -]`)
)

func TestLinksToPagesAndHeadingsResolve(t *testing.T) {
	links := 0
	must(t, filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && slices.Contains([]string{".git", ".deps", "bin", "dist", "node_modules", "target"}, entry.Name()):
			return fs.SkipDir
		case entry.IsDir():
			return nil
		}
		for _, link := range linksIn(t, path) {
			links++
			target, anchor, _ := strings.Cut(link, "#")
			if _, err := os.Stat(target); err != nil {
				t.Errorf("%s links to %s, which does not exist", path, target)
			} else if anchor != "" && !slices.Contains(anchorsOf(t, target), anchor) {
				t.Errorf("%s links to %s, which has no heading #%s", path, target, anchor)
			}
		}
		return nil
	}))
	if links == 0 {
		t.Fatal("there are no links")
	}
}

// linksIn lists a file's links within the repository, as paths from this directory.
func linksIn(t *testing.T, path string) (links []string) {
	switch filepath.Ext(path) {
	case ".md":
		for _, match := range markdownLink.FindAllStringSubmatch(inlineCode.ReplaceAllString(prose(t, path), ""), -1) {
			switch link := match[1]; {
			case strings.HasPrefix(link, "#"):
				links = append(links, path+link)
			case !strings.Contains(link, "://"):
				links = append(links, filepath.Join(filepath.Dir(path), link))
			}
		}
	case ".go", ".proto", ".sql", ".js", ".html", ".yml", "":
		text, err := os.ReadFile(path)
		must(t, err)
		for _, link := range pagePath.FindAllString(string(text), -1) {
			links = append(links, filepath.Join(root, link))
		}
	}
	return links
}

// anchorsOf spells a page's headings as GitHub does in links.
func anchorsOf(t *testing.T, path string) (anchors []string) {
	for _, match := range heading.FindAllStringSubmatch(prose(t, path), -1) {
		anchors = append(anchors, strings.ReplaceAll(punctuation.ReplaceAllString(strings.ToLower(match[1]), ""), " ", "-"))
	}
	return anchors
}

func prose(t *testing.T, path string) string {
	page, err := os.ReadFile(path)
	must(t, err)
	return fencedCode.ReplaceAllString(string(page), "")
}

func TestTheReadmeLinksEveryPage(t *testing.T) {
	pages, err := filepath.Glob(root + "/docs/*.md")
	must(t, err)
	links := linksIn(t, root+"/README.md")
	for _, page := range append(pages, root+"/CONTRIBUTING.md", root+"/CHANGELOG.md") {
		if !slices.Contains(links, page) {
			t.Errorf("the README does not link %s", page)
		}
	}
}
