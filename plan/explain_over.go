package plan

import (
	"fmt"
	"strings"

	"github.com/sluice-sql/sluice/internal/base/lists"
	"github.com/sluice-sql/sluice/plan/syntax"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// overLabel says what an Over node does. Its results are named as the query wrote them.
func overLabel(node *pb.Node, in []string) string {
	o := node.GetOver()
	text, results := "Over", fieldNames(node.Columns)[len(o.Columns):]
	switch {
	case o.Limit > 0 && !node.Table:
		text = "First " + plural(int(o.Limit), "row")
	case o.Limit > 0:
		text = fmt.Sprintf("Top %d by %s", o.Limit, strings.ToUpper(enumName(o.LimitBy, "RANKING_")))
	}
	order := lists.Map(o.Order, func(key *pb.SortKey) string { return sortKey(key, in) })
	text += " for each " + pick(in, o.Partition) + clause(" in order of ", commas(order)) + clause(": ", commas(results))
	if o.GraceMs != nil {
		text += ", grace " + syntax.FormatDuration(o.GetGraceMs())
	}
	return text + clause(", TTL ", describeTTL(o.TtlMs))
}
