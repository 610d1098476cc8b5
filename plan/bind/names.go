package bind

import (
	"strconv"

	"github.com/sluice-sql/sluice/plan/syntax"
)

// namer makes up names for the result columns that have no alias.
type namer struct {
	scope *scope
	next  map[string]int // by stem, the lowest number that may be free
}

func newNamer(sc *scope) *namer { return &namer{scope: sc, next: map[string]int{}} }

func (n *namer) name(e syntax.Expr) string {
	switch e := e.(type) {
	case *syntax.ColumnRef:
		if found := n.scope.named(e.Name); n.scope.joined() && e.Source != "" && (len(found) > 1 || isReserved(e.Name)) {
			return e.Source + "_" + e.Name
		}
		return e.Name
	case *syntax.Field:
		return n.numbered(e.Name.Value)
	default:
		return n.numbered(generatedStem)
	}
}

const generatedStem = "KSQL_COL"

// numbered returns the first of STEM, STEM_1, STEM_2 ... that no source has and that it has not returned before.
func (n *namer) numbered(stem string) string {
	for {
		name, number := stem, n.next[stem]
		n.next[stem]++
		if number > 0 || stem == generatedStem {
			name += "_" + strconv.Itoa(number)
		}
		if len(n.scope.named(name)) == 0 {
			return name
		}
	}
}
