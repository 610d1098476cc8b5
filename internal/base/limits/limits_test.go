package limits_test

import (
	"go/ast"
	"go/constant"
	"go/parser"
	"go/token"
	"go/types"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"
)

var (
	tableRow = regexp.MustCompile("(?m)^\\|.*\\| ([\\d,]+) ?(\\w*) \\|[^|]*\\| `(\\w+)` \\|$")
	units    = map[string]int64{"": 1, "KiB": 1 << 10, "MiB": 1 << 20, "GiB": 1 << 30, "s": int64(time.Second), "min": int64(time.Minute), "h": int64(time.Hour)}
)

// durations stands in for package time, whose units are all that the limits use.
type durations struct{}

func (durations) Import(path string) (*types.Package, error) {
	pkg := types.NewPackage(path, path)
	for name, d := range map[string]time.Duration{"Millisecond": time.Millisecond, "Second": time.Second, "Minute": time.Minute, "Hour": time.Hour} {
		pkg.Scope().Insert(types.NewConst(token.NoPos, pkg, name, types.Typ[types.Int64], constant.MakeInt64(int64(d))))
	}
	pkg.MarkComplete()
	return pkg, nil
}

func TestTheDocsGiveEachLimitWithItsValue(t *testing.T) {
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	page, err := os.ReadFile("../../../docs/limits.md")
	must(err)
	documented := map[string]int64{}
	for _, row := range tableRow.FindAllStringSubmatch(string(page), -1) {
		n, err := strconv.ParseInt(strings.ReplaceAll(row[1], ",", ""), 10, 64)
		must(err)
		documented[row[3]] = n * units[row[2]]
	}
	paths, err := filepath.Glob("*.go")
	must(err)
	positions := token.NewFileSet()
	var files []*ast.File
	for _, path := range paths {
		if !strings.HasSuffix(path, "_test.go") {
			file, err := parser.ParseFile(positions, path, nil, 0)
			must(err)
			files = append(files, file)
		}
	}
	pkg, err := (&types.Config{Importer: durations{}}).Check("limits", positions, files, nil)
	must(err)
	for _, name := range pkg.Scope().Names() {
		if value, _ := constant.Int64Val(pkg.Scope().Lookup(name).(*types.Const).Val()); documented[name] != value {
			t.Errorf("docs/limits.md needs a row that gives %s as %d", name, value)
		}
		delete(documented, name)
	}
	for name := range documented {
		t.Errorf("docs/limits.md has %s, which is not a limit", name)
	}
}
