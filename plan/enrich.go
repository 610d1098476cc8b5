package plan

import (
	"cmp"
	"slices"

	"github.com/sluice-sql/sluice/plan/syntax"
	"github.com/sluice-sql/sluice/proto/plannode"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// readEnrichment reads the properties that say how streams are joined with a table.
func (d *definition) readEnrichment() error {
	source := d.source
	source.Preload, source.Broadcast = d.with.text("PRELOAD") == "true", d.with.text("BROADCAST") == "true"
	for _, name := range []string{"PRELOAD", "BROADCAST", "HISTORY"} {
		if d.with[name] != nil && !source.GetTable() {
			return syntax.Errorf(d.with[name], "%s is for a table that streams are joined with, and %s is a stream", name, syntax.QuoteName(source.GetName())).
				Suggest("write it in the table's own definition, as in CREATE TABLE ... WITH (%s = %s)", name, syntax.Format(d.with[name].Value))
		}
	}
	if source.GetBroadcast() && source.GetTopic().GetWindow() != nil {
		return syntax.Errorf(d.with["BROADCAST"], "a windowed table cannot have BROADCAST, since it grows with each window").Suggest("remove it")
	}
	if err := d.readHistory(); err != nil {
		return err
	}
	old := d.replaced
	if old == nil || old.GetPreload() == source.GetPreload() && old.GetBroadcast() == source.GetBroadcast() && old.GetHistoryMs() == source.GetHistoryMs() {
		return nil
	}
	joiners := d.queriesWhere(func(q *pb.Query) bool {
		return slices.Contains(q.GetSources(), source.GetName()) && plannode.Any(q.GetPlan(), plannode.LooksUp)
	})
	if len(joiners) > 0 {
		return d.cannotReplace("its PRELOAD, BROADCAST or HISTORY would change under query %s", joiners[0].GetId()).
			Suggest("TERMINATE that query first, or declare another table over topic %s", source.GetTopic().GetName())
	}
	return nil
}

// noHistory is how a Source says HISTORY = '0 SECONDS', since zero stands for the default.
const noHistory = -1

func (d *definition) readHistory() error {
	history := d.with["HISTORY"]
	if history == nil {
		return nil
	}
	millis, err := durationOrZero(history, "'1 HOUR', or '0 SECONDS' to keep only current rows")
	switch {
	case err != nil:
		return err
	case millis > 0 && d.source.GetPreload():
		return syntax.Errorf(history, "a table with PRELOAD is joined as it is now, so it has no HISTORY").Suggest("remove one of the two")
	}
	d.source.HistoryMs = cmp.Or(millis, noHistory)
	return nil
}
