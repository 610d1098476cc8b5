package plan

import (
	"slices"

	"github.com/sluice-sql/sluice/plan/syntax"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// readEnrichment reads the properties that say how streams are joined with a table.
func (d *definition) readEnrichment() error {
	source := d.source
	source.Preload, source.Broadcast = d.with.text("PRELOAD") == "true", d.with.text("BROADCAST") == "true"
	for _, name := range []string{"PRELOAD", "BROADCAST"} {
		if d.with[name] != nil && !source.GetTable() {
			return syntax.Errorf(d.with[name], "%s is for a table that streams are joined with, and %s is a stream", name, syntax.QuoteName(source.GetName())).
				Suggest("write it in the table's own definition, as in CREATE TABLE ... WITH (%s = true)", name)
		}
	}
	if source.GetBroadcast() && source.GetTopic().GetWindow() != nil {
		return syntax.Errorf(d.with["BROADCAST"], "a windowed table cannot have BROADCAST, since it grows with each window").Suggest("remove it")
	}
	if d.replaced == nil || d.replaced.GetPreload() == source.GetPreload() && d.replaced.GetBroadcast() == source.GetBroadcast() {
		return nil
	}
	joiners := d.queriesWhere(func(q *pb.Query) bool {
		return slices.Contains(q.GetSources(), source.GetName()) && hasNode(q.GetPlan(), func(n *pb.Node) bool { return n.GetStreamTableJoin() != nil })
	})
	if len(joiners) > 0 {
		return d.cannotReplace("its PRELOAD or BROADCAST would change under query %s", joiners[0].GetId()).
			Suggest("TERMINATE that query first, or declare another table over topic %s", source.GetTopic().GetName())
	}
	return nil
}

func hasNode(plan *pb.Plan, matches func(*pb.Node) bool) bool {
	return slices.ContainsFunc(plan.GetFragments(), func(f *pb.Fragment) bool { return slices.ContainsFunc(f.GetNodes(), matches) })
}
