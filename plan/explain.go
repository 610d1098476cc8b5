package plan

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/sluice-sql/sluice/internal/base/lists"
	"github.com/sluice-sql/sluice/internal/eval/expr"
	"github.com/sluice-sql/sluice/plan/syntax"
	"github.com/sluice-sql/sluice/proto/plannode"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

func (c *compiler) explain(ctx context.Context, s *syntax.Explain) (*Explain, error) {
	if s.Statement == nil {
		query, err := FindQuery(c.catalog, s.QueryID)
		return &Explain{Query: query, Running: true}, err
	}
	noQuery := syntax.Errorf(s.Statement, "this statement starts no query, so there is nothing to explain").
		Suggest("EXPLAIN takes a SELECT, a CREATE ... AS SELECT, an INSERT INTO ... SELECT or the id of a query")
	switch s.Statement.(type) {
	case *syntax.Query, *syntax.CreateSource, *syntax.InsertSelect:
	default:
		return nil, noQuery
	}
	compiled, err := c.statement(ctx, s.Statement)
	if err != nil {
		return nil, err
	}
	switch a := compiled.(type) {
	case *Push:
		return &Explain{Query: a.Query, Summary: a.Summary, Batch: a.Batch, Header: a.Header}, nil
	case *Answer:
		return &Explain{Query: &pb.Query{Id: a.Header.GetQueryId(), Statement: syntax.Format(s.Statement) + ";"}, Header: a.Header}, nil
	case *Pull:
		sources := c.catalog.GetQueries()[a.Plan.GetQueryId()].GetSources()
		if sink := c.catalog.GetQueries()[a.Plan.GetQueryId()].GetSink(); sink != "" {
			sources = []string{sink}
		}
		query := &pb.Query{Id: a.Header.GetQueryId(), Statement: syntax.Format(s.Statement) + ";", Sources: sources}
		return &Explain{Query: query, Pull: a.Plan, Summary: a.Plan.GetSummary(), Header: a.Header}, nil
	case *Change:
		if queries := a.Catalog.GetPutQueries(); len(queries) > 0 {
			return &Explain{Query: cmp.Or(queries[0].GetRebuild().GetNext(), queries[0])}, nil
		}
		if running := c.catalog.GetQueries()[a.QueryID]; running != nil {
			return &Explain{Query: running, Running: true}, nil
		}
	}
	return nil, noQuery
}

// Text draws the query as ExplainText does.
func (e *Explain) Text(notes map[uint32]string) string {
	const title = "Summary of the rows below"
	switch {
	case e.Batch != nil:
		return batchText(e.Batch, e.Query.GetPlan())
	case e.Pull == nil && e.Query.GetPlan() == nil:
		return "Compute one row on the coordinator\n"
	case e.Pull == nil:
		return summaryText(e.Summary, title) + ExplainText(e.Query, notes)
	}
	d := drawing{}
	d.fragment(e.Pull.GetFragment(), describeRead(e.Pull))
	return summaryText(e.Summary, title) + d.String()
}

func describeRead(pull *pb.PullPlan) string {
	read := "Scan every row"
	if !pull.GetScan() {
		read = "Look up " + plural(len(pull.GetKeys()), "key")
	}
	return fmt.Sprintf("%s in the state of %s", read, pull.GetQueryId())
}

// summaryText draws the steps that follow a pull query's fragment, if there are any.
func summaryText(s *pb.Summary, title string) string {
	if s == nil {
		return ""
	}
	var steps []string
	names := fieldNames(s.GetColumns())
	if a := s.GetAggregate(); a != nil {
		steps = append(steps, aggregation(a, names))
		names = append(lists.Map(a.GetKeys(), func(i int32) string { return names[i] }), spellCalls(a, names)...)
	}
	if s.GetHaving() != nil {
		steps = append(steps, "Filter "+expr.String(s.GetHaving(), names))
	}
	if len(s.GetOrder()) > 0 {
		steps = append(steps, "Sort by "+commas(lists.Map(s.GetOrder(), func(key *pb.SortKey) string {
			return sortKey(key, names)
		})))
	}
	answer := "Answer " + commas(spell(s.GetOutputs(), names))
	if s.Limit != nil {
		answer += ", up to " + plural(int(s.GetLimit()), "row")
	}
	if s.Offset > 0 {
		answer += ", after the first " + plural(int(s.Offset), "row")
	}
	text := title + "\n└─ " + answer + "\n"
	for i := range steps {
		text += strings.Repeat("   ", i+1) + "└─ " + steps[len(steps)-1-i] + "\n"
	}
	return text + "\n"
}

// ExplainText draws a query's fragments as trees, the last one first, each
// with its output at the top. Notes, which may be nil, are shown beside the
// nodes with those ids: live counts, for example.
func ExplainText(query *pb.Query, notes map[uint32]string) string {
	d := drawing{plan: query.GetPlan(), notes: notes}
	fragments := query.GetPlan().GetFragments()
	for i := len(fragments) - 1; i >= 0; i-- {
		tasks := plural(int(fragments[i].GetPartitions()), "task")
		if plannode.SetByParallelism(query.GetPlan(), fragments[i]) {
			tasks += ", by " + parallelism
		}
		d.fragment(fragments[i], fmt.Sprintf("Fragment %d (%s)", fragments[i].GetId(), tasks))
	}
	return d.String()
}

// Labels says what each node of a plan does, by its id, in the words of ExplainText.
func Labels(plan *pb.Plan) map[uint32]string {
	d, labels := drawing{plan: plan, nodes: map[uint32]*pb.Node{}}, map[uint32]string{}
	for node := range plannode.All(plan) {
		d.nodes[node.GetId()] = node
		labels[node.GetId()] = d.label(node)
	}
	return labels
}

func plural(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

type drawing struct {
	strings.Builder
	plan  *pb.Plan
	notes map[uint32]string
	nodes map[uint32]*pb.Node // of the current fragment
	drawn map[uint32]bool
	// temporary says that the nodes are a pull query's, whose stores go with it.
	temporary bool
}

func (d *drawing) fragment(fragment *pb.Fragment, title string) {
	if d.Len() > 0 {
		d.WriteString("\n")
	}
	d.WriteString(title + "\n")
	d.nodes, d.drawn = map[uint32]*pb.Node{}, map[uint32]bool{}
	read := map[uint32]bool{}
	for _, node := range fragment.GetNodes() {
		d.nodes[node.GetId()] = node
		for _, input := range node.GetInputs() {
			read[input.GetNode()] = true
		}
	}
	var ends []*pb.Port
	for _, node := range fragment.GetNodes() {
		if !read[node.GetId()] {
			ends = append(ends, &pb.Port{Node: node.GetId()})
		}
	}
	d.branches(ends, "")
}

func (d *drawing) branches(ports []*pb.Port, indent string) {
	for i, port := range ports {
		branch, below := "├─ ", "│  "
		if i == len(ports)-1 {
			branch, below = "└─ ", "   "
		}
		node := d.nodes[port.GetNode()]
		d.WriteString(indent + branch + d.label(node))
		if d.drawn[node.GetId()] {
			d.WriteString(" (as above)\n")
			continue
		}
		if timeout := d.plan.GetIdleTimeoutMs(); timeout > 0 && holdsResults(node) {
			d.WriteString(", idle timeout " + syntax.FormatDuration(timeout))
		}
		d.WriteString(d.stores(node))
		d.drawn[node.GetId()] = true
		if note := d.notes[node.GetId()]; note != "" {
			d.WriteString("  [" + note + "]")
		}
		d.WriteString("\n")
		d.branches(node.GetInputs(), indent+below)
	}
}

func sortKey(key *pb.SortKey, names []string) string {
	text := expr.String(key.GetValue(), names)
	if key.GetDescending() {
		text += " DESC"
	}
	if key.GetNullsFirst() {
		text += " NULLS FIRST"
	}
	return text
}
