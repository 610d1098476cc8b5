package rewrite_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/sluice-sql/sluice/internal/base/lists"
	"github.com/sluice-sql/sluice/internal/data/types"
	"github.com/sluice-sql/sluice/plan/logical"
	"github.com/sluice-sql/sluice/plan/rewrite"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

var (
	id     = logical.Column{ID: 0, Name: "ID", Type: types.Int}
	region = logical.Column{ID: 1, Name: "REGION", Type: types.Int}
	unused = logical.Column{ID: 2, Name: "UNUSED", Type: types.Int}
)

// ranking is an operator that no pass has heard of. It needs a table's old rows, grouped by a column.
type ranking struct{ by []logical.Column }

func (r ranking) Columns([]*logical.Node) []logical.Column { return r.by }
func (r ranking) Key([]*logical.Node) []logical.Column     { return r.by }
func (ranking) Prune(logical.ColumnSet)                    {}
func (r ranking) Reads(int, logical.ColumnSet) logical.ColumnSet {
	return logical.ColumnSet{}.Add(r.by)
}
func (ranking) RewriteExpressions(func(*pb.Expr) *pb.Expr)                  {}
func (r ranking) Requires(int) (logical.Placement, []logical.Column)        { return logical.Grouped, r.by }
func (ranking) Distribution(in []logical.Distribution) logical.Distribution { return in[0] }
func (ranking) State() logical.State                                        { return logical.Stateful }
func (ranking) Retractions() logical.Retractions                            { return logical.CannotRetract }
func (ranking) Updates(int) logical.Updates                                 { return logical.OldRows }
func (ranking) PassFilter(int, *pb.Expr) (*pb.Expr, bool)                   { return nil, false }
func (ranking) RowWise() bool                                               { return false }
func (ranking) KeepsNullValues() bool                                       { return false }

func table() *logical.Node {
	scan := &logical.Scan{
		Source: &pb.Source{Topic: &pb.Topic{Partitions: 4, Key: &pb.Serde{Columns: []*pb.Field{{Name: id.Name}}}}},
		Fields: []logical.ScanColumn{{Column: id}, {Column: region}, {Column: unused}},
		Keys:   []logical.Column{id},
	}
	return &logical.Node{Op: scan, Table: true}
}

func names(columns []logical.Column) string {
	return strings.Join(lists.Map(columns, func(c logical.Column) string { return c.Name }), " ")
}

func describe(root *logical.Node) string {
	return logical.Derive(root, func(n *logical.Node, inputs []string) string {
		_, operator, _ := strings.Cut(fmt.Sprintf("%T", n.Op), ".")
		if n.OldRows {
			operator = "retracting " + operator
		}
		if n.Queryable {
			operator = "queryable " + operator
		}
		return strings.Join(append(inputs, operator+"("+names(n.Columns())+")"), " > ")
	})
}

func TestANewOperatorGetsWhatItDeclares(t *testing.T) {
	for by, want := range map[logical.Column]string{
		id:     "Scan(ID) > Shuffle(ID) > Latest(ID) > retracting Materialize(ID) > ranking(ID) > queryable Materialize(ID)",
		region: "Scan(ID REGION) > Shuffle(ID REGION) > Latest(ID REGION) > retracting Materialize(ID REGION) > Project(REGION) > Shuffle(REGION) > ranking(REGION) > queryable Materialize(REGION)",
	} {
		root := rewrite.Apply(table().Then(ranking{[]logical.Column{by}}), rewrite.Options{Queryable: true})
		if got := describe(root); got != want {
			t.Errorf("by %s:\ngot  %s\nwant %s", by.Name, got, want)
		}
	}
}

func TestAKeyLastsWhileItIsPassedOn(t *testing.T) {
	renamed := logical.Output{Column: logical.Column{ID: 3, Name: "K", Type: types.Int}, Expr: id.Ref()}
	for _, c := range []struct {
		project logical.Project
		want    string
	}{
		{logical.Project{Outputs: []logical.Output{renamed}}, "K"},
		{logical.Project{Outputs: []logical.Output{renamed}, Rekeys: true}, ""},
		{logical.Project{Outputs: logical.Pass([]logical.Column{region})}, ""},
	} {
		if got := names(table().Then(&logical.Filter{}).Then(&c.project).Key()); got != c.want {
			t.Errorf("%v has the key %q, not %q", c.project, got, c.want)
		}
	}
}
