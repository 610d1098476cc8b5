package check

import (
	"slices"

	"github.com/sluice-sql/sluice/plan/syntax"
	"github.com/sluice-sql/sluice/proto/plannode"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// defaultDifferences points out how a persistent query meets its input. Most queries of a script have
// these differences, so each is mentioned once, at the first.
func (c *Checker) defaultDifferences(query *pb.Query) []string {
	r := &c.mentioned
	r.lines = nil
	if settings := query.Plan.Settings; !settings.GetDiscard() && settings.GetDeadLetters().GetTopic() == "" {
		r.add(at("ON_ERROR"), "the records that this query and others leave out are kept in SLUICE_DEAD_LETTERS, where ksqlDB drops them; "+
			"write ON_ERROR = 'skip' if they must not be kept")
	}
	for _, fragment := range query.Plan.Fragments {
		if source := shuffledByKey(fragment); source != "" {
			r.add(at(syntax.QuoteName(source)), "here and in other joins, aggregates and tables, a source is repartitioned even by its own key, so equal keys meet "+
				"whichever producer wrote them, where ksqlDB trusts its partitions; allow for an internal topic each")
		}
	}
	if source := c.chainedBy(query); source != "" {
		r.add(at(syntax.QuoteName(source)), "a query waits for those that write its sources, so a backlog gives what live input does, where in ksqlDB "+
			"each runs ahead on its own; a paused or failing writer holds its readers back, unless they have max.task.idle.ms = -1")
	}
	return r.lines
}

// shuffledByKey names a source whose rows a fragment shuffles by their records' key, if there is one.
func shuffledByKey(fragment *pb.Fragment) string {
	nodes := map[uint32]*pb.Node{}
	for _, n := range fragment.Nodes {
		nodes[n.Id] = n
		keys := n.GetShuffleWrite().GetKeys()
		if len(keys) == 0 {
			continue
		}
		from, column := nodes[n.Inputs[0].Node], keys[0]
		for column != plannode.Unknown && len(from.Inputs) > 0 {
			from, column = nodes[from.Inputs[0].Node], plannode.InputColumn(from, column)
		}
		if scan := from.GetScan(); scan != nil && column != plannode.Unknown && scan.Columns[column].Part == pb.ScanColumn_PART_KEY {
			return scan.Source
		}
	}
	return ""
}

// chainedBy names a source by which a query feeds an earlier one or is fed by it, if there is one.
func (c *Checker) chainedBy(query *pb.Query) string {
	var links []string
	for _, other := range c.catalog.GetQueries() {
		if slices.Contains(query.Sources, other.Sink) {
			links = append(links, other.Sink)
		}
		if slices.Contains(other.Sources, query.Sink) {
			links = append(links, query.Sink)
		}
	}
	if len(links) == 0 {
		return ""
	}
	return slices.Min(links)
}
