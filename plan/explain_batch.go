package plan

import (
	"fmt"
	"slices"
	"strings"

	"github.com/sluice-sql/sluice/internal/base/lists"
	"github.com/sluice-sql/sluice/internal/eval/expr"
	"github.com/sluice-sql/sluice/internal/eval/summary"
	"github.com/sluice-sql/sluice/plan/syntax"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// temporary stands in EXPLAIN for the bound of a pull query's store.
const temporary = "  {temporary: in memory, then on disk}"

// batchText draws the steps of a pull query, the last one first. plan has the fragments that read topics.
func batchText(batch *pb.BatchPlan, plan *pb.Plan) string {
	var texts []string
	for i, step := range slices.Backward(batch.Steps) {
		title := fmt.Sprint("Step ", i)
		if i == len(batch.Steps)-1 && batch.Limit != nil {
			title += ", up to " + plural(int(batch.GetLimit()), "row")
		}
		texts = append(texts, stepText(batch, step, title, plan))
	}
	return strings.Join(texts, "\n")
}

func stepText(batch *pb.BatchPlan, step *pb.BatchStep, title string, plan *pb.Plan) string {
	d := drawing{temporary: true}
	inputs := commas(lists.Map(step.Inputs, func(i uint32) string { return fmt.Sprint("step ", i) }))
	switch kind := step.Kind.(type) {
	case *pb.BatchStep_TopicFragment:
		d.plan = plan
		d.fragment(undelivered(plan.Fragments[kind.TopicFragment]), title)
	case *pb.BatchStep_Pipeline:
		d.fragment(undelivered(kind.Pipeline.Fragment), title)
	case *pb.BatchStep_Stored:
		read := kind.Stored.Plan
		how := describeRead(read)
		if len(kind.Stored.KeyTypes) > 0 {
			how = "Look up the keys of the join in the state of " + read.QueryId
		}
		if s := read.Summary; !summary.OnlyProjects(s) {
			d.WriteString(strings.TrimSuffix(summaryText(s, title+": Summary of the rows below"), "\n"))
		} else {
			how = title + ": " + how
		}
		d.fragment(undelivered(read.Fragment), how)
	case *pb.BatchStep_Summary:
		return strings.TrimSuffix(summaryText(kind.Summary, title+": Summary of "+inputs), "\n")
	case *pb.BatchStep_OneRow:
		return title + "\n└─ One row\n"
	case *pb.BatchStep_Union:
		return title + "\n└─ Union of " + inputs + "\n"
	case *pb.BatchStep_Join:
		return title + "\n└─ " + hashJoinLabel(batch, step, inputs) + temporary + "\n"
	}
	return d.String()
}

// undelivered leaves out a fragment's Deliver, since its rows go to another step.
func undelivered(fragment *pb.Fragment) *pb.Fragment {
	return &pb.Fragment{Nodes: slices.DeleteFunc(slices.Clone(fragment.Nodes), func(n *pb.Node) bool { return n.GetDeliver() != nil })}
}

func hashJoinLabel(batch *pb.BatchPlan, step *pb.BatchStep, inputs string) string {
	spec := step.GetJoin()
	join, left, right := spec.Join, batch.Steps[step.Inputs[0]], batch.Steps[step.Inputs[1]]
	text := fmt.Sprintf("Hash %s join of %s", enumName(join.Kind, "JOIN_KIND_"), inputs)
	if len(join.LeftKeys) > 0 {
		text += fmt.Sprintf(" on %s = %s", pick(fieldNames(left.Columns), join.LeftKeys), pick(fieldNames(right.Columns), join.RightKeys))
	}
	if join.Condition != nil {
		text += " where " + expr.String(join.Condition, fieldNames(step.Columns))
	}
	if within := spec.Within; within != nil {
		text += fmt.Sprintf(", within (%s, %s)", syntax.FormatDuration(within.BeforeMs), syntax.FormatDuration(within.AfterMs))
	}
	if spec.FirstMatch {
		text += ", first match only"
	}
	return fmt.Sprintf("%s, storing step %d", text, step.Inputs[spec.Build])
}
